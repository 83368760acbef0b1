package engine

import (
	"time"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport/internal/paths"
)

const (
	// calmFor is how long a trickle must have gone well before its ACKs can wait.
	calmFor = time.Second
	// patientPackets may wait for one ACK. So may one part in patientShare of the
	// window, which leaves the rest for a burst.
	patientPackets = 32
	patientShare   = 4
)

// patience lets the peer hold back the ACKs of a steady trickle, such as live
// media, which otherwise cost nearly as much as the data. It is safe because a
// gap is still reported at once: the next packet shows a loss, not the timer.
// Only a packet that no other follows is repaired later.
type patience struct {
	delay time.Duration // zero if the application has none
	asked bool

	calmSince, lastAck time.Time
	lost               int64
}

// calm reports whether the connection's only path has carried a trickle for a
// while, without loss or pause.
func (w *patience) calm(now time.Time, live []*paths.Path, trickle bool) bool {
	if w.delay == 0 {
		return false
	}
	lost := live[0].Sender.PacketsLost
	if !trickle || len(live) > 1 || lost != w.lost || now.Sub(w.lastAck) > 2*w.delay+live[0].Sender.RTT().Smoothed() {
		w.calmSince = now
	}
	w.lost, w.lastAck = lost, now
	return now.Sub(w.calmSince) >= calmFor
}

// hurry makes the packet just opened on p ask for its ACK, if enough of the
// window waits for one.
func (w *patience) hurry(b *builder, p *paths.Path, keep int) {
	if w.asked && p.Sender.InFlight() >= p.Sender.Window()/patientShare && b.pkt.Room() > keep {
		b.pkt.Buf, b.pkt.Eliciting = append(b.pkt.Buf, byte(packet.TypeImmediateAck)), true
	}
}
