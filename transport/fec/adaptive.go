package fec

import (
	"math"
	"slices"

	"github.com/plait-quic/plait/scheduler"
)

const (
	// A path's loss is averaged over about lossMemory of its symbols: enough to
	// hold a few losses at 2%. Its first ones count as one of leastMemory.
	lossMemory  = 256
	leastMemory = 32
	// More than longestRun losses in a row are an outage, or a stall that had a
	// whole flight written off. Parity sent afterwards mends neither, and they say
	// nothing of the path that comes back, so a run counts only once it has ended short.
	longestRun = 3
	// shareMemory is about a block, so that parity follows a change of path at once.
	shareMemory = 32
	// A path is forgotten when its share has fallen to idleShare, some 900 symbols
	// after its last.
	idleShare = 1e-12

	// Parity aims to leave unrepaired at most this part of the lost symbols, or
	// this share of all symbols if that is more.
	residualPart  = 0.2
	residualFloor = 0.001
)

// An Estimator predicts the loss of the next symbols from the fate of the last.
// It smooths each path's loss, and weighs it by the share of recent symbols that
// took the path, so it needs to know nothing of the scheduler. The zero value
// expects no loss.
type Estimator struct{ paths []pathLoss }

type pathLoss struct {
	id           scheduler.PathID
	samples, run int
	loss, share  float64
}

// Observe takes the transport's verdict on a symbol, whether or not it was repaired.
func (e *Estimator) Observe(path scheduler.PathID, lost bool) {
	e.paths = slices.DeleteFunc(e.paths, func(p pathLoss) bool { return p.share < idleShare })
	at := -1
	for i := range e.paths {
		e.paths[i].share *= 1 - 1.0/shareMemory
		if e.paths[i].id == path {
			at = i
		}
	}
	if at < 0 {
		at, e.paths = len(e.paths), append(e.paths, pathLoss{id: path, samples: leastMemory - 1})
	}
	p := &e.paths[at]
	p.share += 1.0 / shareMemory
	if lost {
		p.run++
		return
	}
	if p.run <= longestRun {
		for range p.run {
			p.add(1)
		}
	}
	p.run = 0
	p.add(0)
}

func (p *pathLoss) add(sample float64) {
	p.samples = min(p.samples+1, lossMemory)
	p.loss += (sample - p.loss) / float64(p.samples)
}

// Loss returns the share of symbols that is expected to be lost.
func (e *Estimator) Loss() float64 {
	var lost, all float64
	for _, p := range e.paths {
		lost, all = lost+p.share*p.loss, all+p.share
	}
	if all == 0 {
		return 0
	}
	return lost / all
}

// Parity returns the fewest repair symbols with which a block loses for good at
// most a fifth of what the paths lose, or one symbol in a thousand if that is
// more, were losses independent. It is at most sources: more than doubling the
// load does a path in such trouble no good.
func Parity(sources int, loss float64) int {
	sources = min(sources, MaxSources)
	repairs := 0
	// A lost symbol stays lost if as many others are lost as there are repairs.
	for repairs < sources && loss*atLeast(repairs, sources+repairs-1, loss) > max(loss*residualPart, residualFloor) {
		repairs++
	}
	return repairs
}

// atLeast returns the chance of k or more events in n trials of probability p.
func atLeast(k, n int, p float64) float64 {
	if p >= 1 {
		return 1
	}
	tail, term := 1.0, math.Pow(1-p, float64(n))
	for i := range k {
		tail -= term
		term *= float64(n-i) / float64(i+1) * p / (1 - p)
	}
	return tail
}
