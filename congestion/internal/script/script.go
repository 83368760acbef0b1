// Package script plays the transport's part by hand, event by event, in the tests
// of window-based controllers. It imports only congestion.
package script

import (
	"testing"
	"time"

	"github.com/plait-quic/plait/congestion"
)

// MSS is the packet size that a script starts with.
const MSS = 1000

// A Script is a controller, its path and the time.
type Script struct {
	congestion.Controller
	Path congestion.Path
	Now  time.Time
	// RTT is the round trip of the packets in the next event.
	RTT time.Duration
	// AppLimited says that the window is not what holds data back.
	AppLimited bool

	t *testing.T
}

// New starts a script on a path with a round trip of 100 ms.
func New(t *testing.T, factory congestion.Factory) *Script {
	s := &Script{Path: congestion.Path{MSS: MSS}, Now: time.Unix(0, 0), RTT: 100 * time.Millisecond, t: t}
	s.Controller = factory(&s.Path)
	return s
}

// Ack acknowledges packets out of a full window.
func (s *Script) Ack(packets int) {
	s.OnAck(&congestion.Ack{
		Now: s.Now, NewestSent: s.Now.Add(-s.RTT), RTT: s.Path.RTT.Update(s.RTT, 0),
		Bytes: packets * s.Path.MSS, Packets: packets,
		PriorInFlight: s.Window(), WindowLimited: !s.AppLimited,
	})
}

// Rounds lets n round trips pass, each of which ends with a window's worth of
// ACKs of at most perAck packets.
func (s *Script) Rounds(n, perAck int) {
	for range n {
		s.Now = s.Now.Add(s.RTT + time.Microsecond)
		for left := s.Window() / s.Path.MSS; left > 0; left -= perAck {
			s.Ack(min(left, perAck))
		}
	}
}

// Lose reports a loss, completed with the times of a packet sent a round trip ago.
func (s *Script) Lose(loss congestion.Loss) {
	loss.Now, loss.NewestSent = s.Now, s.Now.Add(-s.RTT)
	s.OnLoss(&loss)
}

// Undo reports that the latest losses were spurious.
func (s *Script) Undo() { s.Controller.(congestion.Undoer).OnSpuriousLoss(s.Now) }

// Want fails the test unless the window is between low and high times [MSS].
func (s *Script) Want(when string, low, high float64) {
	s.t.Helper()
	if got := float64(s.Window()) / MSS; got < low || got > high {
		s.t.Errorf("%s: the window is %v packets, want %v to %v", when, got, low, high)
	}
}
