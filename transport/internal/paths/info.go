package paths

import (
	"net/netip"
	"slices"
	"time"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/internal/recovery"
)

// maxPast is how many closed paths the statistics keep.
const maxPast = 16

// A State is how a path is doing.
type State uint8

// The states.
const (
	Validating State = iota
	Active
	Degraded
	Closed
)

func (s State) String() string {
	return [...]string{"validating", "active", "degraded", "closed"}[s]
}

// Info is a snapshot of a path.
type Info struct {
	ID            scheduler.PathID
	State         State
	Local, Remote netip.AddrPort
	// Labels must not be changed.
	Labels scheduler.Labels
	// Backup reports that either end keeps the path as a last resort.
	Backup bool
	// ECN reports that the path has been shown to carry congestion marks.
	ECN bool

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

// Limits divide a path's life by what kept it from sending more.
type Limits struct {
	Window, Pacer, FlowControl, Application, Socket time.Duration
}

// A summary is the part of an Info whose changes are events.
type summary struct {
	state                  State
	link                   *Link
	begun, backup, hopeful bool
	mtu                    int
}

func (p *Path) state() State {
	switch {
	case p.Closed():
		return Closed
	case !p.opened:
		return Validating
	case p.down || p.degraded:
		return Degraded
	}
	return Active
}

// Info returns a snapshot.
func (p *Path) Info(now time.Time) Info {
	s := &p.Sender
	return Info{
		ID: p.ID, State: p.state(), Local: p.Active.Route.Local, Remote: p.Active.Route.Remote,
		Labels: p.Labels, Backup: p.Backup(), ECN: s.UsesECN(),
		RTT: s.RTT().Smoothed(), MinRTT: s.RTT().Min(),
		Window: s.Window(), ConservativeWindow: s.ConservativeWindow(), InFlight: s.InFlight(), MTU: s.MTU.Size(),
		Rate: float64(s.Rate()), Loss: s.Loss,
		BytesSent: s.BytesSent, BytesReceived: p.BytesReceived,
		PacketsSent: s.PacketsSent, PacketsReceived: p.PacketsReceived,
		PacketsLost: s.PacketsLost, SpuriousLosses: s.SpuriousLosses,
		Limited: Limits{
			Window:      s.Limited(now, recovery.ByWindow),
			Pacer:       s.Limited(now, recovery.ByPacer),
			FlowControl: s.Limited(now, recovery.ByFlowControl),
			Application: s.Limited(now, recovery.ByApplication),
			Socket:      s.Limited(now, recovery.BySocket),
		},
	}
}

// NextChange returns a path whose state, addresses, status or MTU has changed
// since it was last returned, or nil.
func (s *Set) NextChange(now time.Time) *Path {
	if len(s.ended) > 0 {
		p := s.ended[0]
		s.ended = slices.Delete(s.ended, 0, 1)
		s.past = append(s.past[max(len(s.past)-maxPast+1, 0):], p.Info(now))
		return p
	}
	for _, p := range s.Live {
		mtu := &p.Sender.MTU
		if current := (summary{p.state(), p.Active, s.begun, p.Backup(), mtu.Hopeful(), mtu.Size()}); current != p.reported {
			p.reported = current
			return p
		}
	}
	return nil
}

// Past returns the latest closed paths.
func (s *Set) Past() []Info { return s.past }
