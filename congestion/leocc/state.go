package leocc

import (
	"math"
	"time"

	"github.com/plait-quic/plait/congestion"
	"github.com/plait-quic/plait/congestion/internal/model"
)

type state uint8

const (
	startup state = iota
	drain
	cruise
	probeRTT
)

// Cruise goes through eight phases of a round trip each: up, down, and six level.
const (
	phaseUp = iota
	phaseDown
	phases = 8
)

const (
	startupGain    = 2.885
	aggressiveGain = 1.25
	moderateGain   = 1.05
	downGain       = 0.75

	minRTTLifetime = 20 * time.Second
)

// machine is where the controller is in its cycle of states.
type machine struct {
	state   state
	plateau model.Plateau
	// reconfigured is set from a reconfiguration until the startup after it ends.
	reconfigured bool
	idleRestart  bool

	phase       int
	phaseStart  time.Time
	lostInPhase bool

	probe probe
}

// A probe is one stay in probeRTT.
type probe struct {
	// voluntary reports that the application drains the queue, so that no cap is needed.
	voluntary bool
	doneAt    time.Time // zero until the flight has shrunk
	roundDone bool
	lowest    time.Duration
	// seed is the rate to start again from: the last one before the backlog of
	// an outage cleared.
	seed, lastRate congestion.Rate
}

func (c *controller) pacingGain() congestion.Rate {
	switch {
	case c.state == startup:
		return startupGain
	case c.state == drain:
		return 1 / startupGain
	case c.state == probeRTT || c.phase > phaseDown:
		return 1
	case c.phase == phaseDown:
		return downGain
	case c.queueing():
		return moderateGain
	}
	return aggressiveGain
}

func (c *controller) windowGain() congestion.Rate {
	if c.state == startup || c.state == drain {
		return startupGain
	}
	return 2
}

func (c *controller) capped() bool       { return c.state == probeRTT && !c.probe.voluntary }
func (c *controller) drainedWindow() int { return max(c.bdp()/2, c.minWindow()) }

// ceiling returns the bound that the state puts on the window.
func (c *controller) ceiling() int {
	if c.capped() {
		return c.drainedWindow()
	}
	return math.MaxInt
}

func (c *controller) advance(ack *congestion.Ack, roundStart bool) {
	expired := c.minRTT > 0 && ack.Now.Sub(c.minRTTAt) > minRTTLifetime
	if c.state == startup && c.plateau.Reached() {
		c.state, c.reconfigured = drain, false
	}
	if c.state == drain && c.path.InFlight <= max(c.bdp(), c.minWindow()) {
		c.startCruise(ack.Now)
	}
	if c.state == cruise {
		c.advancePhase(ack)
		if c.reconfigured || expired && !c.idleRestart {
			c.saveWindow()
			c.state, c.probe = probeRTT, probe{voluntary: c.lull.Recent(ack.Now)}
		}
	}
	if c.state == probeRTT {
		c.advanceProbe(ack, roundStart)
	}
	if ack.RTT > 0 {
		c.rtt.step(float64(ack.RTT))
		// A flow that stays in startup or comes back from idle has no queue to drain.
		stale := expired && (c.state == startup || c.idleRestart)
		if c.minRTT == 0 || ack.RTT < c.minRTT || stale {
			c.minRTT, c.minRTTAt = ack.RTT, ack.Now
		}
	}
	c.idleRestart = false
}

// startCruise picks any phase but down, so that flows do not probe in step.
func (c *controller) startCruise(now time.Time) {
	c.state = cruise
	c.startPhase(now, phaseDown+1+c.path.Rand.IntN(phases-1))
}

func (c *controller) startPhase(now time.Time, phase int) {
	c.phase, c.phaseStart, c.lostInPhase = phase%phases, now, false
}

func (c *controller) advancePhase(ack *congestion.Ack) {
	over := ack.Now.Sub(c.phaseStart) > c.minRTT
	switch c.phase {
	case phaseUp:
		over = over && (c.lostInPhase || ack.PriorInFlight >= (c.pacingGain()*c.rate()).Bytes(c.minRTT))
	case phaseDown:
		over = over || ack.PriorInFlight <= c.rate().Bytes(c.minRTT)
	}
	if over {
		c.startPhase(ack.Now, c.phase+1)
	}
}

func (c *controller) advanceProbe(ack *congestion.Ack, roundStart bool) {
	p := &c.probe
	c.path.Delivery.MarkAppLimited(c.path.InFlight)
	if ack.RTT > 0 && ack.RTT+outageGap < time.Duration(c.rtt.value) {
		p.seed = p.lastRate
	}
	p.lastRate = ack.Sample.Rate

	if p.doneAt.IsZero() {
		if p.voluntary || c.path.InFlight <= c.drainedWindow() {
			p.doneAt = ack.Now.Add(model.DrainTime)
			c.round.Restart(c.path)
		}
		return
	}
	// A scheduled probe begins on the old route, so only its later half counts.
	if ack.RTT > 0 && p.doneAt.Sub(ack.NewestSent) <= model.DrainTime-scheduleLead && (p.lowest == 0 || ack.RTT < p.lowest) {
		p.lowest = ack.RTT
	}
	if p.roundDone = p.roundDone || roundStart; !p.roundDone || !ack.Now.After(p.doneAt) || p.lowest == 0 {
		return
	}

	c.minRTT, c.minRTTAt = p.lowest, ack.Now
	c.window = max(c.window, c.priorWindow)
	if !c.reconfigured {
		c.startCruise(ack.Now)
		return
	}
	c.state, c.aggressive = startup, model.Max[congestion.Rate]{}
	c.aggressive.Add(p.seed)
	c.plateau.Reset(0)
}
