package leocc

import (
	"time"

	"github.com/plait-quic/plait/congestion"
)

// A recovery lasts until all that was lost from its first flight has been sent
// again and acknowledged.
type recovery struct {
	recoveryStart time.Time // zero outside one
	repairedAt    time.Time // when the latest of those losses was found
	priorWindow   int
}

// OnLoss holds the flight steady for a round, and lowers no estimate.
func (c *controller) OnLoss(loss *congestion.Loss) {
	c.lostInPhase = true
	// Holding a flight that the application kept small would stall its next burst.
	bursty := c.lull.Recent(loss.Now) && !loss.Persistent
	if c.recoveryStart.IsZero() && !bursty {
		c.saveWindow()
		c.window, c.recoveryStart = min(c.window, c.path.InFlight+c.path.MSS), loss.Now
	} else {
		c.window = max(c.window-loss.Bytes, c.minWindow())
	}
	if !loss.NewestSent.After(c.recoveryStart) {
		c.repairedAt = loss.Now
	}
}

// conserving reports whether ack belongs to a recovery's first round, in which a
// packet leaves for each that arrives. It ends a recovery that is over.
func (c *controller) conserving(ack *congestion.Ack) bool {
	if !c.recoveryStart.IsZero() && ack.NewestSent.After(c.repairedAt) {
		c.window, c.recoveryStart = max(c.window, c.priorWindow), time.Time{}
	}
	return !ack.NewestSent.After(c.recoveryStart)
}

func (c *controller) saveWindow() {
	if c.recoveryStart.IsZero() && c.state != probeRTT {
		c.priorWindow = 0
	}
	c.priorWindow = max(c.priorWindow, c.window)
}
