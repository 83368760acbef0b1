package leocc

import (
	"time"

	"github.com/plait-quic/plait/congestion"
	"github.com/plait-quic/plait/congestion/internal/model"
)

func init() { congestion.Register("leocc", New) }

const (
	defaultBand  = 10 * time.Millisecond
	pacingMargin = 0.01
	// maxAggregation bounds the allowance for batched ACKs, as time at full rate.
	maxAggregation = 100 * time.Millisecond
)

// Config adapts LeoCC to a link. The zero value knows no schedule.
type Config struct {
	// Period and Offset schedule reconfigurations at Offset + n·Period of Unix
	// time, so that those too short to detect are answered too. Starlink's are
	// 15 and 12 seconds. Unscheduled ones are detected all the same.
	Period, Offset time.Duration
	// Band is how far above its minimum the round trip varies without a queue.
	// The default is 10 ms.
	Band time.Duration
}

type controller struct {
	config     Config
	path       *congestion.Path
	window     int
	pacingRate congestion.Rate // zero until the round trip is known

	machine
	round       model.Round
	trains      model.Trains
	aggregation model.Aggregation
	lull        model.Lull
	gaps        gapDetector

	aggressive model.Max[congestion.Rate] // BW_a
	moderate   kalman                     // BW_m
	// roundRate is the round's best sample, and roundTested whether the
	// application left any of them to the network.
	roundRate   congestion.Rate
	roundTested bool

	rtt      kalman
	minRTT   time.Duration
	minRTTAt time.Time

	recovery
}

// New returns a LeoCC controller for path, with the zero [Config].
func New(path *congestion.Path) congestion.Controller { return Config{}.New(path) }

// New returns a LeoCC controller for path. It is also a [congestion.Prober], a
// [congestion.Estimator] and a [congestion.Conservative].
func (c Config) New(path *congestion.Path) congestion.Controller {
	if c.Band <= 0 {
		c.Band = defaultBand
	}
	return &controller{config: c, path: path, window: path.InitialWindow(), moderate: newKalman(), rtt: newKalman()}
}

func (c *controller) Window() int                  { return max(c.window, c.minWindow()) }
func (c *controller) ProbeInterval() time.Duration { return probeInterval }

func (c *controller) PacingRate() congestion.Rate {
	if c.pacingRate > 0 {
		return c.pacingRate
	}
	return startupGain * congestion.RateOf(c.path.InitialWindow(), c.path.RTT.Smoothed())
}

// Bandwidth is the moderate estimate, or the aggressive one until there is one.
func (c *controller) Bandwidth() congestion.Rate {
	if c.moderate.value > 0 {
		return congestion.Rate(c.moderate.value)
	}
	return c.aggressive.Value()
}

// ConservativeWindow is one bandwidth-delay product, without gain or allowance.
func (c *controller) ConservativeWindow() int {
	return min(max(c.Bandwidth().Bytes(c.minRTT), c.path.InitialWindow()), c.Window())
}

func (c *controller) OnSent(now time.Time, size int) {
	c.gaps.onSent(now)
	c.trains.OnSent(c.path, now, size, c.PacingRate())
	if c.path.InFlight == 0 && c.path.Delivery.AppLimited() {
		c.idleRestart = true
		c.aggregation.Restart(now)
	}
}

func (c *controller) OnAck(ack *congestion.Ack) {
	roundStart := c.round.Advance(c.path, ack)
	if roundStart {
		c.aggregation.Advance(model.MaxPeriods)
	}
	c.updateBandwidth(ack, roundStart)
	c.aggregation.Update(ack, c.aggressive.Value(), c.window)
	c.lull.Update(ack.Now, !c.capped() && ack.Sample.Stamp.AppLimited && ack.PriorInFlight <= c.drainedWindow())

	var serialization time.Duration
	if rate := c.Bandwidth(); rate > 0 {
		serialization = rate.Time(2 * c.path.MSS)
	}
	if c.gaps.onAck(ack, serialization) || c.config.imminent(ack.Now) {
		c.reconfigured = true
	}
	c.advance(ack, roundStart)

	c.setPacingRate()
	c.setWindow(ack)
}

func (c *controller) updateBandwidth(ack *congestion.Ack, roundStart bool) {
	if roundStart {
		c.endRound(c.roundRate, c.roundTested)
		c.roundRate, c.roundTested = 0, false
	}
	s := &ack.Sample
	c.roundRate = max(c.roundRate, s.Rate)
	c.roundTested = c.roundTested || s.Rate > 0 && !s.Stamp.AppLimited
	// An application-limited sample under the maximum would outlive it in the filter.
	if !s.Stamp.AppLimited || s.Rate >= c.aggressive.Value() {
		c.aggressive.Add(s.Rate)
	}

	if train := c.trains.OnAck(c.path, ack); train.Saturated || train.Rate > c.Bandwidth() || train.Rate > c.aggressive.Value() {
		c.aggressive.Add(train.Rate)
		c.endRound(train.Rate, train.Saturated)
	}
}

// endRound takes the best rate of a round or of a burst. Unless that tested the
// path, it is only a lower bound.
func (c *controller) endRound(rate congestion.Rate, tested bool) {
	if c.state == cruise && (tested || rate > c.Bandwidth()) {
		c.moderate.step(float64(rate))
	}
	if !tested {
		return
	}
	if c.state == startup {
		c.plateau.Update(c.aggressive.Value())
	}
	c.aggressive.Advance(model.MaxPeriods)
}

// queueing reports whether the round trip has left its band, so that the
// moderate estimate rules.
func (c *controller) queueing() bool {
	return c.state == cruise && !c.reconfigured && c.moderate.value > 0 &&
		time.Duration(c.rtt.value) >= c.minRTT+c.config.Band
}

// rate returns the bandwidth estimate in force.
func (c *controller) rate() congestion.Rate {
	if c.queueing() {
		return congestion.Rate(c.moderate.value)
	}
	return c.aggressive.Value()
}

func (c *controller) setPacingRate() {
	rate := c.pacingGain() * (1 - pacingMargin) * c.rate()
	if c.state == startup || rate == 0 {
		rate = max(rate, c.PacingRate())
	}
	if c.path.RTT.Measured() {
		c.pacingRate = rate
	}
}

func (c *controller) setWindow(ack *congestion.Ack) {
	if c.conserving(ack) {
		c.window = min(max(c.window, c.path.InFlight+ack.Bytes), c.ceiling())
		return
	}
	target := (c.windowGain() * c.rate()).Bytes(c.minRTT) + 3*model.Quantum(c.PacingRate(), c.path.MSS) +
		min(c.aggregation.Value(), c.aggressive.Value().Bytes(maxAggregation))
	if c.state != startup {
		c.window = min(c.window+ack.Bytes, target)
	} else if c.window < target {
		c.window += ack.Bytes
	}
	c.window = min(max(c.window, c.minWindow()), c.ceiling())
}

func (c *controller) bdp() int       { return c.aggressive.Value().Bytes(c.minRTT) }
func (c *controller) minWindow() int { return 4 * c.path.MSS }
