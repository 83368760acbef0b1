package scheduler

import (
	"math"
	"time"
)

// BLEST returns the scheduler of "BLEST: Blocking Estimation-based MPTCP
// Scheduler for Heterogeneous Networks". It is MinRTT, except that it leaves a
// slower path idle if a packet there would hold the peer's flow-control window
// shut against the fastest. It ignores directives.
func BLEST() Scheduler { return &blest{lambda: 1.2} }

// The correction factor moves as in Linux's implementation.
const (
	minLambda, maxLambda = 1.0, 1.3
	lambdaUp, lambdaDown = 0.04, 0.01
)

type blest struct {
	lambda    float64
	blocked   bool // since lambda was adjusted
	adjustAt  time.Time
	slowStart slowStart
}

func (b *blest) Pick(paths []Path, item *Item) Choice {
	fast, choice := overflow(paths, item)
	f, s := &paths[fast], &paths[choice.Path]
	b.slowStart.observe(item.Now, f)
	inFlight := 0
	for i := range paths {
		inFlight += paths[i].InFlight
	}
	b.blocked = b.blocked || item.SendWindow < inFlight+2*f.MSS
	if choice.Path == fast {
		return choice
	}
	b.adjust(item.Now, s.RTT)

	// x is what the fast path could send during a round trip of the slow one.
	rounds := float64(s.RTT) / float64(f.RTT)
	x := (float64(f.Window) + float64(f.MSS)*(rounds-1)/2) * rounds
	if !b.slowStart.over {
		x = float64(f.Window) * (math.Exp2(rounds) - 1)
	}
	spare := float64(item.SendWindow-s.InFlight) - b.lambda*x
	if spare < float64(s.MSS) {
		return Choice{Path: fast}
	}
	if choice.Bytes == 0 || float64(choice.Bytes) > spare {
		choice.Bytes = int(spare) - s.MSS + 1
	}
	return choice
}

func (b *blest) adjust(now time.Time, period time.Duration) {
	if now.Before(b.adjustAt) {
		return
	}
	if b.blocked {
		b.lambda = min(b.lambda+lambdaUp, maxLambda)
	} else if !b.adjustAt.IsZero() {
		b.lambda = max(b.lambda-lambdaDown, minLambda)
	}
	b.blocked, b.adjustAt = false, now.Add(period)
}

// slowStart tells a path's initial slow start by its window, which grows by half
// at least every other round trip until that is over.
type slowStart struct {
	window int
	grewAt time.Time
	over   bool
}

func (s *slowStart) observe(now time.Time, p *Path) {
	if p.Window >= s.window*3/2 {
		s.window, s.grewAt = p.Window, now
	}
	s.over = s.over || p.Loss > 0 || now.Sub(s.grewAt) > 2*p.RTT
}
