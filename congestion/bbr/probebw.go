package bbr

import (
	"time"

	"github.com/plait-quic/plait/congestion"
)

const (
	headroom = 0.15
	// renoRounds is the longest wait between probes, in round trips.
	renoRounds = 63
)

// cycle is the state of ProbeBW.
// https://www.ietf.org/archive/id/draft-ietf-ccwg-bbr-06.html#probebw-algorithm-details
type cycle struct {
	probeAt time.Time
	rounds  int // since the last probe

	// Of the draft's five ACK phases only ACKS_PROBE_STOPPING has an effect.
	stopping bool
	// sampling reports that losses are those of a probe.
	sampling bool
	// tooHigh reports that the last probe lost too much, and cautious that the
	// one after it stopped short.
	tooHigh, cautious bool

	// The long-term bound grows by a packet for each bytesPerStep acknowledged.
	upRounds, upAcked, bytesPerStep int
}

func (c *controller) startDown(now time.Time) {
	c.signals.reset()
	c.cycle.rounds = c.path.Rand.IntN(2)
	c.cycle.probeAt = now.Add(2*time.Second + time.Duration(c.path.Rand.Int64N(int64(time.Second))))
	c.state, c.cycle.stopping = probeDown, true
	c.round.Restart(c.path)
}

func (c *controller) startRefill() {
	c.resetShortTerm()
	c.cycle.upRounds, c.cycle.upAcked, c.cycle.cautious = 0, 0, false
	c.state, c.cycle.stopping = probeRefill, false
	c.round.Restart(c.path)
}

func (c *controller) startUp(rate congestion.Rate) {
	c.state, c.cycle.sampling = probeUp, true
	c.round.Restart(c.path)
	c.plateau.Reset(rate)
	c.steepen()
}

func (c *controller) updateCycle(ack *congestion.Ack) {
	if !c.pipeFilled || c.adaptLongTerm(ack) {
		return
	}
	switch c.state {
	case probeDown, probeCruise:
		if c.timeToProbe(ack.Now) {
			c.startRefill()
		} else if c.path.InFlight <= min(c.inFlightWithHeadroom(), c.quantize(c.maxBW.Value().Bytes(c.minRTT.value))) {
			c.state = probeCruise
		}
	case probeRefill:
		if c.roundStart {
			c.startUp(ack.Sample.Rate)
		}
	case probeUp:
		if c.timeToGoDown(ack) {
			c.cycle.tooHigh = false
			c.startDown(ack.Now)
		}
	}
}

// timeToProbe lets a Reno flow regrow its window between probes, within limits.
// https://www.ietf.org/archive/id/draft-ietf-ccwg-bbr-06.html#time-scale-for-bandwidth-probing-
func (c *controller) timeToProbe(now time.Time) bool {
	return now.After(c.cycle.probeAt) || c.cycle.rounds >= min(c.targetInFlight()/c.path.MSS, renoRounds)
}

func (c *controller) timeToGoDown(ack *congestion.Ack) bool {
	// Packets are whole, so a flight is at its bound when no other fits.
	if c.cycle.tooHigh && ack.PriorInFlight+c.path.MSS > c.longTermInFlight {
		c.cycle.cautious = true
		return true
	}
	if c.heldByLongTerm(ack) {
		c.plateau.Reset(ack.Sample.Rate) // The bound, not the path, flattens the rate.
	}
	return c.plateau.Reached()
}

// adaptLongTerm reports whether it changed the state.
func (c *controller) adaptLongTerm(ack *congestion.Ack) bool {
	s := &ack.Sample
	if c.cycle.stopping && c.roundStart {
		c.cycle.stopping, c.cycle.sampling = false, false
		if c.state.inProbeBW() {
			c.cycleEnded = c.cycleEnded || !s.Stamp.AppLimited
			if c.cycle.cautious && !c.cycle.tooHigh {
				c.startRefill()
				return true
			}
		}
	}
	if c.longTermInFlight == unbounded || c.lostTooMuch(s.Lost, &s.Stamp) {
		return false
	}
	c.longTermInFlight = max(c.longTermInFlight, s.Stamp.InFlight)
	if c.state == probeUp && c.heldByLongTerm(ack) {
		c.cycle.upAcked += ack.Bytes
		c.longTermInFlight += c.cycle.upAcked / c.cycle.bytesPerStep * c.path.MSS
		c.cycle.upAcked %= c.cycle.bytesPerStep
		if c.roundStart {
			c.steepen()
		}
	}
	return false
}

// steepen doubles the growth of the long-term bound per round.
func (c *controller) steepen() {
	c.cycle.bytesPerStep = max(c.window>>c.cycle.upRounds, c.path.MSS)
	c.cycle.upRounds = min(c.cycle.upRounds+1, 30)
}

// heldByLongTerm reports whether the flight met the long-term bound in the last
// round trip. The window follows that bound one ACK behind.
func (c *controller) heldByLongTerm(ack *congestion.Ack) bool {
	return !c.filled.Before(ack.NewestSent) && c.window+ack.Bytes >= c.longTermInFlight
}

func (c *controller) inFlightWithHeadroom() int {
	if c.longTermInFlight == unbounded {
		return unbounded
	}
	spare := max(int(headroom*float64(c.longTermInFlight)), c.path.MSS)
	return max(c.longTermInFlight-spare, c.minWindow())
}

func (c *controller) targetInFlight() int { return min(c.bdp(1), c.window) }
