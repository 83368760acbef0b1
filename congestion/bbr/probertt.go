package bbr

import (
	"time"

	"github.com/plait-quic/plait/congestion"
	"github.com/plait-quic/plait/congestion/internal/model"
)

const (
	minRTTLifetime   = 10 * time.Second
	probeRTTInterval = 5 * time.Second
)

// minRTT is the estimate of the propagation delay, and the state of ProbeRTT.
// https://www.ietf.org/archive/id/draft-ietf-ccwg-bbr-06.html#probertt-logic
type minRTT struct {
	value, recent time.Duration // over minRTTLifetime and probeRTTInterval; zero if unknown
	at, recentAt  time.Time

	doneAt      time.Time // zero until the flight has shrunk
	roundDone   bool
	idleRestart bool
	lull        model.Lull
}

// update reports whether the recent minimum had expired.
func (m *minRTT) update(now time.Time, rtt time.Duration) (expired bool) {
	expired = m.recent > 0 && now.Sub(m.recentAt) > probeRTTInterval
	if rtt > 0 && (rtt < m.recent || m.recent == 0 || expired) {
		m.recent, m.recentAt = rtt, now
	}
	if m.recent < m.value || now.Sub(m.at) > minRTTLifetime {
		m.value, m.at = m.recent, m.recentAt
	}
	return expired
}

func (c *controller) updateMinRTT(ack *congestion.Ack) {
	m := &c.minRTT
	expired := m.update(ack.Now, ack.RTT)
	m.lull.Update(ack.Now, c.state != probeRTT && ack.Sample.Stamp.AppLimited && ack.PriorInFlight <= c.probeRTTWindow())
	if c.state != probeRTT && expired && !m.idleRestart && !m.lull.Recent(ack.Now) {
		c.saveWindow()
		c.state, c.cycle.stopping, m.doneAt = probeRTT, true, time.Time{}
		c.round.Restart(c.path)
	}
	m.idleRestart = false
	if c.state != probeRTT {
		return
	}

	c.path.Delivery.MarkAppLimited(c.path.InFlight)
	if !m.doneAt.IsZero() {
		if m.roundDone = m.roundDone || c.roundStart; m.roundDone {
			c.checkProbeRTTDone(ack.Now)
		}
	} else if c.path.InFlight <= c.probeRTTWindow() {
		m.doneAt, m.roundDone = ack.Now.Add(model.DrainTime), false
		c.round.Restart(c.path)
	}
}

// https://www.ietf.org/archive/id/draft-ietf-ccwg-bbr-06.html#exiting-probertt
func (c *controller) checkProbeRTTDone(now time.Time) {
	if c.minRTT.doneAt.IsZero() || !now.After(c.minRTT.doneAt) {
		return
	}
	c.minRTT.recentAt = now
	c.restoreWindow()
	c.resetShortTerm()
	c.state = startup
	if c.pipeFilled {
		c.startDown(now)
		c.state = probeCruise
	}
}

func (c *controller) probeRTTWindow() int {
	return max(c.bdp(gains[probeRTT].window), c.minWindow())
}
