package bbr

import (
	"math"
	"time"

	"github.com/plait-quic/plait/congestion"
	"github.com/plait-quic/plait/congestion/internal/model"
)

func init() { congestion.Register("bbr3", New) }

type state uint8

const (
	startup state = iota
	drain
	probeDown
	probeCruise
	probeRefill
	probeUp
	probeRTT
)

func (s state) inProbeBW() bool { return probeDown <= s && s <= probeUp }

func (s state) accelerating() bool { return s == startup || s == probeRefill || s == probeUp }

// https://www.ietf.org/archive/id/draft-ietf-ccwg-bbr-06.html#summary-of-control-behavior-in-the-state-machine
var gains = [...]struct{ pacing, window float64 }{
	startup:     {4 * math.Ln2, 2},
	drain:       {0.5, 2},
	probeDown:   {0.9, 2},
	probeCruise: {1, 2},
	probeRefill: {1, 2},
	probeUp:     {1.25, 2.25},
	probeRTT:    {1, 0.5},
}

const (
	pacingMargin = 0.01
	maxBWCycles  = 2
	drainRounds  = 3

	// unbounded is the draft's Infinity, with room to add to it.
	unbounded = math.MaxInt / 2
)

type controller struct {
	path       *congestion.Path
	state      state
	window     int
	pacingRate congestion.Rate // zero until the round trip is known
	// filled is the last time that the window had no room for another packet.
	filled time.Time

	round      model.Round
	rounds     int
	roundStart bool

	maxBW       model.Max[congestion.Rate]
	cycleEnded  bool // maxBW moves on with the next sample, so that it is never empty
	trains      model.Trains
	aggregation model.Aggregation
	plateau     model.Plateau
	pipeFilled  bool // full_bw_reached
	drainStart  int  // in rounds

	bounds
	cycle    cycle
	minRTT   minRTT
	signals  signals
	recovery recovery
}

// bounds are the limits that loss has put on the model.
type bounds struct {
	shortTermBW                         congestion.Rate
	shortTermInFlight, longTermInFlight int
}

// New returns a BBRv3 controller for path. It is also a [congestion.Undoer], a
// [congestion.Quantizer] and a [congestion.Estimator].
func New(path *congestion.Path) congestion.Controller {
	c := &controller{path: path, window: path.InitialWindow()}
	c.longTermInFlight = unbounded
	c.resetShortTerm()
	return c
}

func (c *controller) Window() int      { return max(c.window, c.minWindow()) }
func (c *controller) SendQuantum() int { return model.Quantum(c.PacingRate(), c.path.MSS) }

// Bandwidth is BBR.bw.
func (c *controller) Bandwidth() congestion.Rate { return min(c.maxBW.Value(), c.shortTermBW) }

// https://www.ietf.org/archive/id/draft-ietf-ccwg-bbr-06.html#pacing-rate-bbrpacingrate
func (c *controller) PacingRate() congestion.Rate {
	if c.pacingRate > 0 {
		return c.pacingRate
	}
	rtt := time.Millisecond
	if c.path.RTT.Measured() {
		rtt = c.path.RTT.Smoothed()
	}
	return congestion.Rate(gains[startup].pacing) * congestion.RateOf(c.path.InitialWindow(), rtt)
}

// https://www.ietf.org/archive/id/draft-ietf-ccwg-bbr-06.html#restarting-from-idle
func (c *controller) OnSent(now time.Time, size int) {
	c.trains.OnSent(c.path, now, size, c.PacingRate())
	if c.path.InFlight+size+c.path.MSS > c.Window() {
		c.filled = now
	}
	if c.path.InFlight > 0 || !c.path.Delivery.AppLimited() {
		return
	}
	c.minRTT.idleRestart = true
	c.aggregation.Restart(now)
	if c.state.inProbeBW() {
		c.setPacingRate(1)
	} else if c.state == probeRTT {
		c.checkProbeRTTDone(now)
	}
}

// https://www.ietf.org/archive/id/draft-ietf-ccwg-bbr-06.html#per-ack-steps
func (c *controller) OnAck(ack *congestion.Ack) {
	if c.roundStart = c.round.Advance(c.path, ack); c.roundStart {
		c.rounds++
		c.cycle.rounds++
	}
	c.updateMaxBW(ack)
	c.updateSignals(ack)
	c.updateAggregation(ack)
	c.checkFullPipe(ack)
	if c.state == drain && (c.path.InFlight <= c.quantize(c.bdp(1)) || c.rounds > c.drainStart+drainRounds) {
		c.startDown(ack.Now)
	}
	c.updateCycle(ack)
	c.updateMinRTT(ack)
	c.checkRecoveryDone(ack)

	c.setPacingRate(gains[c.state].pacing)
	c.setWindow(ack.Bytes)
}

// https://www.ietf.org/archive/id/draft-ietf-ccwg-bbr-06.html#updating-the-bbrmaxbw-max-filter
func (c *controller) updateMaxBW(ack *congestion.Ack) {
	if s := &ack.Sample; s.Rate > 0 && (s.Rate >= c.maxBW.Value() || !s.Stamp.AppLimited) {
		c.addBandwidth(s.Rate)
	}
	// A burst that saturates the path is a probing cycle in itself. Without that
	// an application-limited flow would never forget a rate.
	train := c.trains.OnAck(c.path, ack)
	c.cycleEnded = c.cycleEnded || train.Saturated
	if train.Saturated || train.Rate > c.maxBW.Value() {
		c.addBandwidth(train.Rate)
	}
	if train.Saturated && c.state == startup {
		c.plateau.Update(train.Rate)
	}
}

func (c *controller) addBandwidth(rate congestion.Rate) {
	if c.cycleEnded {
		c.maxBW.Advance(maxBWCycles)
		c.cycleEnded = false
	}
	c.maxBW.Add(rate)
}

// https://www.ietf.org/archive/id/draft-ietf-ccwg-bbr-06.html#bbrextraacked
func (c *controller) updateAggregation(ack *congestion.Ack) {
	if c.roundStart && c.pipeFilled {
		c.aggregation.Advance(model.MaxPeriods)
	} else if c.roundStart {
		c.aggregation.Advance(2) // The whole of one round, besides the one just begun.
	}
	c.aggregation.Update(ack, c.Bandwidth(), c.window)
}

// https://www.ietf.org/archive/id/draft-ietf-ccwg-bbr-06.html#exiting-acceleration-based-on-bandwidth-plateau
func (c *controller) checkFullPipe(ack *congestion.Ack) {
	if c.roundStart && !ack.Sample.Stamp.AppLimited && !c.plateau.Reached() {
		c.plateau.Update(ack.Sample.Rate)
	}
	c.pipeFilled = c.pipeFilled || c.plateau.Reached()
	if c.state == startup && c.pipeFilled {
		c.state, c.drainStart = drain, c.rounds
	}
}

func (c *controller) setPacingRate(gain float64) {
	rate := congestion.Rate(gain*(1-pacingMargin)) * c.Bandwidth()
	if !c.pipeFilled || rate == 0 {
		rate = max(rate, c.PacingRate())
	}
	if c.path.RTT.Measured() {
		c.pacingRate = rate
	}
}

// https://www.ietf.org/archive/id/draft-ietf-ccwg-bbr-06.html#cwnd-adjustment-mechanism
func (c *controller) setWindow(acked int) {
	target := c.quantize(c.bdp(gains[c.state].window) + c.aggregation.Value())
	if c.pipeFilled {
		c.window = min(c.window+acked, target)
	} else if c.window < target || c.path.Delivery.Delivered() < int64(c.path.InitialWindow()) {
		c.window += acked
	}

	// https://www.ietf.org/archive/id/draft-ietf-ccwg-bbr-06.html#bounding-cwnd-based-on-recent-congestion
	limit := unbounded
	switch c.state {
	case probeDown, probeRefill, probeUp:
		limit = c.longTermInFlight
	case probeCruise:
		limit = c.inFlightWithHeadroom()
	case probeRTT:
		limit = min(c.inFlightWithHeadroom(), c.probeRTTWindow())
	}
	c.window = max(min(c.window, limit, c.shortTermInFlight), c.minWindow())
}

// bdp returns a multiple of the bandwidth-delay product.
func (c *controller) bdp(gain float64) int {
	if c.minRTT.value == 0 {
		return c.path.InitialWindow()
	}
	return (congestion.Rate(gain) * c.Bandwidth()).Bytes(c.minRTT.value)
}

// quantize raises a flight to what batching and delayed ACKs need.
// https://www.ietf.org/archive/id/draft-ietf-ccwg-bbr-06.html#computing-bbrmaxinflight
func (c *controller) quantize(inFlight int) int {
	inFlight = max(inFlight, c.SendQuantum(), c.minWindow())
	if c.state == probeUp {
		inFlight += 2 * c.path.MSS
	}
	return inFlight
}

func (c *controller) minWindow() int { return 4 * c.path.MSS }
