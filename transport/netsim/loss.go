package netsim

import (
	"math/rand/v2"
	"time"
)

// A lossProcess drops packets independently, or in spells. Spells are a
// two-state Markov chain in time and not in packets, so they fall at the same
// moments whatever is sent, and a sender can outwait one.
type lossProcess struct {
	rand  *rand.Rand
	loss  float64
	spell time.Duration // the mean length of a bad one; zero for independent loss

	bad   bool
	until time.Duration
}

func (lp *lossProcess) configure(now time.Duration, loss float64, spell time.Duration) {
	if loss == lp.loss && spell == lp.spell {
		return
	}
	if lp.inSpells() {
		lp.advance(now) // so that the draws used do not depend on the traffic
	}
	lp.loss, lp.spell = loss, spell
	if lp.inSpells() {
		lp.bad = lp.rand.Float64() < loss
		lp.until = now + lp.draw()
	}
}

func (lp *lossProcess) inSpells() bool { return lp.spell > 0 && lp.loss > 0 && lp.loss < 1 }

func (lp *lossProcess) drops(now time.Duration) bool {
	if !lp.inSpells() {
		return lp.loss > 0 && lp.rand.Float64() < lp.loss
	}
	lp.advance(now)
	return lp.bad
}

func (lp *lossProcess) advance(now time.Duration) {
	for lp.until <= now {
		lp.bad = !lp.bad
		lp.until += lp.draw()
	}
}

// draw returns the length of the spell that begins. Good spells have the mean
// that leaves the chain bad for the share loss of the time.
func (lp *lossProcess) draw() time.Duration {
	mean := float64(lp.spell)
	if !lp.bad {
		mean *= (1 - lp.loss) / lp.loss
	}
	return exponential(lp.rand, mean)
}

// forever is later than any simulation runs, and far from overflow.
const forever = time.Duration(1) << 61

// exponential draws a positive time with a mean given in nanoseconds.
func exponential(r *rand.Rand, mean float64) time.Duration {
	return 1 + time.Duration(min(r.ExpFloat64()*mean, float64(forever)))
}
