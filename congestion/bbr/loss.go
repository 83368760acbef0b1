package bbr

import (
	"math"
	"time"

	"github.com/plait-quic/plait/congestion"
	"github.com/plait-quic/plait/congestion/internal/model"
)

const (
	lossThreshold = 0.02
	beta          = 0.7
	// startupLossRanges is how many separate losses in a round end Startup.
	startupLossRanges = 6
)

// signals are what a round trip, counted from its first loss, says of congestion.
type signals struct {
	round model.Round
	// rate and volume are bw_latest and inflight_latest.
	rate   congestion.Rate
	volume int

	lost, ranges int // bytes lost or marked, and the separate occasions
	// congested reports that the losses call for a lower short-term bound.
	congested bool
}

func (s *signals) reset() { *s = signals{round: s.round} }

// recovery is the state of an episode of loss, and what it takes to undo it.
type recovery struct {
	start       time.Time // zero outside an episode
	priorWindow int

	undoable bool
	prior    bounds
	// left is startup or probeUp if loss ended that state.
	left    state
	hasLeft bool
}

// https://www.ietf.org/archive/id/draft-ietf-ccwg-bbr-06.html#updating-the-model-upon-packet-loss
func (c *controller) OnLoss(loss *congestion.Loss) {
	r, s := &c.recovery, &c.signals
	if loss.NewestSent.After(r.start) {
		c.saveWindow()
		*r = recovery{start: loss.Now, priorWindow: r.priorWindow, undoable: true, prior: c.bounds}
	}
	if s.lost == 0 {
		s.round.Restart(c.path)
	}
	s.lost += loss.Bytes + loss.Marked*c.path.MSS

	// Delivery already counts all of these packets as lost.
	lostSoFar := c.path.Delivery.Lost() - int64(loss.Bytes)
	for i := range loss.Packets {
		p := &loss.Packets[i]
		if i == 0 || !adjacent(&loss.Packets[i-1], p) {
			s.ranges++
		}
		s.congested = s.congested || !p.Stamp.AppLimited || c.lostTooMuch(s.lost, &p.Stamp)
		lostSoFar += int64(p.Size)
		if lost := int(lostSoFar - p.Stamp.Lost); c.cycle.sampling && c.lostTooMuch(lost, &p.Stamp) {
			c.probedTooHigh(loss.Now, inFlightAtLoss(p, lost), p.Stamp.AppLimited)
		}
	}
	if loss.Marked > 0 {
		r.undoable, s.congested = false, true
		s.ranges += loss.Marked
		if c.cycle.sampling && float64(s.lost) > lossThreshold*float64(c.path.InFlight) {
			c.probedTooHigh(loss.Now, c.path.InFlight, c.path.Delivery.AppLimited())
		}
	}
	if loss.Persistent {
		// This is QUIC's counterpart of a retransmission timeout.
		// https://www.ietf.org/archive/id/draft-ietf-ccwg-bbr-06.html#modulating-cwnd-in-loss-recovery
		c.saveWindow()
		c.window, r.start = min(c.window, c.path.InFlight+c.path.MSS), loss.Now
	}
}

// adjacent reports whether q was sent right after p. All that was ever sent is
// delivered, lost or in flight, so the three add up to a packet's place in the stream.
func adjacent(p, q *congestion.LostPacket) bool {
	end := func(s *congestion.Stamp) int64 { return s.Delivered + s.Lost + int64(s.InFlight) }
	return end(&q.Stamp)-end(&p.Stamp) == int64(q.Size)
}

// lostTooMuch is IsInflightTooHigh. One random loss is far over the threshold in
// a small flight, so one that the application kept small counts as a full pipe.
func (c *controller) lostTooMuch(lost int, stamp *congestion.Stamp) bool {
	flight := stamp.InFlight
	if stamp.AppLimited && c.state != probeRTT {
		flight = max(flight, c.bdp(1))
	}
	return float64(lost) > lossThreshold*float64(flight)
}

// inFlightAtLoss returns the flight at which losses crossed the threshold.
func inFlightAtLoss(p *congestion.LostPacket, lost int) int {
	before := float64(p.Stamp.InFlight - p.Size)
	return int(before + (lossThreshold*before-float64(lost-p.Size))/(1-lossThreshold))
}

// https://www.ietf.org/archive/id/draft-ietf-ccwg-bbr-06.html#probing-for-bandwidth-in-probebw
func (c *controller) probedTooHigh(now time.Time, inFlight int, appLimited bool) {
	c.cycle.tooHigh, c.cycle.sampling = true, false
	if !appLimited {
		c.longTermInFlight = max(inFlight, int(beta*float64(c.targetInFlight())))
	}
	if c.state == probeUp {
		c.recovery.left, c.recovery.hasLeft = probeUp, true
		c.startDown(now)
	}
}

// updateSignals answers a round's losses once that round is over.
// https://www.ietf.org/archive/id/draft-ietf-ccwg-bbr-06.html#when-not-probing-for-bandwidth
func (c *controller) updateSignals(ack *congestion.Ack) {
	s := &c.signals
	s.rate, s.volume = max(s.rate, ack.Sample.Rate), max(s.volume, ack.Sample.Delivered)
	if !s.round.Advance(c.path, ack) {
		return
	}
	switch {
	case c.state == startup:
		c.checkStartupLoss(ack)
	case s.congested && !c.state.accelerating():
		if math.IsInf(float64(c.shortTermBW), 1) {
			c.shortTermBW = c.maxBW.Value()
		}
		if c.shortTermInFlight == unbounded {
			c.shortTermInFlight = c.window
		}
		c.shortTermBW = max(s.rate, beta*c.shortTermBW)
		c.shortTermInFlight = max(s.volume, int(beta*float64(c.shortTermInFlight)))
	}
	*s = signals{round: s.round, rate: ack.Sample.Rate, volume: ack.Sample.Delivered}
}

// https://www.ietf.org/archive/id/draft-ietf-ccwg-bbr-06.html#exiting-startup-based-on-packet-loss
func (c *controller) checkStartupLoss(ack *congestion.Ack) {
	s := &c.signals
	if s.ranges >= startupLossRanges && float64(s.lost) > lossThreshold*float64(ack.Sample.Stamp.InFlight) {
		c.recovery.left, c.recovery.hasLeft = startup, true
		c.pipeFilled, c.longTermInFlight = true, max(c.bdp(1), s.volume)
	}
}

func (c *controller) resetShortTerm() {
	c.shortTermBW, c.shortTermInFlight = congestion.Rate(math.Inf(1)), unbounded
}

func (c *controller) checkRecoveryDone(ack *congestion.Ack) {
	if r := &c.recovery; !r.start.IsZero() && ack.NewestSent.After(r.start) {
		r.start = time.Time{}
		c.restoreWindow()
	}
}

func (c *controller) saveWindow() {
	r := &c.recovery
	if r.start.IsZero() && c.state != probeRTT {
		r.priorWindow = 0
	}
	r.priorWindow = max(r.priorWindow, c.window)
}

func (c *controller) restoreWindow() { c.window = max(c.window, c.recovery.priorWindow) }

// https://www.ietf.org/archive/id/draft-ietf-ccwg-bbr-06.html#handling-spurious-loss-recovery
func (c *controller) OnSpuriousLoss(time.Time) {
	r := &c.recovery
	if !r.undoable {
		return
	}
	c.restoreWindow()
	c.signals.lost, c.signals.ranges, c.signals.congested = 0, 0, false
	c.shortTermBW = max(c.shortTermBW, r.prior.shortTermBW)
	c.shortTermInFlight = max(c.shortTermInFlight, r.prior.shortTermInFlight)
	c.longTermInFlight = max(c.longTermInFlight, r.prior.longTermInFlight)
	if r.hasLeft {
		// The draft does this on every undo, which on a path that often reorders
		// keeps Startup and ProbeBW_UP from ever ending.
		c.plateau.Reset(0)
		c.pipeFilled = r.left != startup
		switch {
		case c.state == probeRTT:
		case r.left == startup:
			c.state = startup
		case c.state != probeUp:
			c.startRefill()
		}
	}
	r.undoable = false
}
