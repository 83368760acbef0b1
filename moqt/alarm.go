package moqt

import (
	"time"

	"github.com/plait-quic/plait/transport"
)

// An alarm is a timer that costs nothing until it is first set.
type alarm struct {
	timer *transport.Timer
	ring  func()
}

// set replaces what the alarm was set for.
func (a *alarm) set(loop *transport.Loop, after time.Duration, ring func()) {
	if a.timer == nil {
		a.timer = loop.NewTimer(func() {
			ring := a.ring
			a.ring = nil
			ring()
		})
	}
	a.ring = ring
	a.timer.Reset(loop.Now().Add(after))
}

func (a *alarm) isSet() bool { return a.ring != nil }

func (a *alarm) stop() {
	if a.isSet() {
		a.ring = nil
		a.timer.Stop()
	}
}
