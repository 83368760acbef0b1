package transport

import (
	"net/netip"
	"time"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/internal/paths"
)

// A PathState is how a path is doing.
type PathState uint8

// The states of a path.
const (
	// PathValidating waits for the peer's first answer.
	PathValidating PathState = iota
	PathActive
	// PathDegraded has gone silent. It is probed, and is active again once it answers.
	PathDegraded
	PathClosed
)

func (s PathState) String() string { return paths.State(s).String() }

// PathInfo is a snapshot of a path.
type PathInfo struct {
	ID            scheduler.PathID
	State         PathState
	Local, Remote netip.AddrPort
	// Labels must not be changed.
	Labels scheduler.Labels
	// Backup reports that either end keeps the path as a last resort.
	Backup bool
	// ECN reports that the path has been shown to carry congestion marks.
	ECN bool

	// RTT is smoothed.
	RTT, MinRTT time.Duration
	// Window is the congestion window, and ConservativeWindow what a round trip
	// surely carries. MTU is the largest UDP payload found to get through.
	Window, ConservativeWindow, InFlight, MTU int
	// Rate is what the path is thought to deliver, in bytes per second.
	Rate float64
	// Loss is the smoothed share of packets lost.
	Loss float64

	// Bytes are those of whole packets. SpuriousLosses are among PacketsLost.
	BytesSent, BytesReceived                                  int64
	PacketsSent, PacketsReceived, PacketsLost, SpuriousLosses int64
	Limited                                                   Limits
}

// Limits divide a path's life by what kept it from sending more. Socket is a full
// send buffer, or the amplification limit.
type Limits struct {
	Window, Pacer, FlowControl, Application, Socket time.Duration
}

func newPathInfo(p *paths.Info) PathInfo {
	return PathInfo{
		ID: p.ID, State: PathState(p.State), Local: p.Local, Remote: p.Remote,
		Labels: p.Labels, Backup: p.Backup, ECN: p.ECN, RTT: p.RTT, MinRTT: p.MinRTT,
		Window: p.Window, ConservativeWindow: p.ConservativeWindow, InFlight: p.InFlight, MTU: p.MTU,
		Rate: p.Rate, Loss: p.Loss, BytesSent: p.BytesSent, BytesReceived: p.BytesReceived,
		PacketsSent: p.PacketsSent, PacketsReceived: p.PacketsReceived,
		PacketsLost: p.PacketsLost, SpuriousLosses: p.SpuriousLosses, Limited: Limits(p.Limited),
	}
}
