package loop

import (
	"container/heap"
	"time"
)

// A Timer runs a function on its loop. Its methods are called there too.
type Timer struct {
	loop  *Loop
	fire  func()
	at    time.Time
	order uint64 // among timers of one instant
	index int    // in the heap, plus one
}

// NewTimer returns a stopped timer.
func (l *Loop) NewTimer(fire func()) *Timer { return &Timer{loop: l, fire: fire} }

// Reset sets the timer to fire at at, or with the zero time stops it.
func (t *Timer) Reset(at time.Time) {
	h := &t.loop.timers
	if at.IsZero() {
		t.Stop()
		return
	}
	if t.index > 0 && at.Equal(t.at) {
		return
	}
	h.resets++
	if t.at, t.order = at, h.resets; t.index == 0 {
		heap.Push(h, t)
	} else {
		heap.Fix(h, t.index-1)
	}
}

// Stop keeps the timer from firing.
func (t *Timer) Stop() {
	if t.index > 0 {
		heap.Remove(&t.loop.timers, t.index-1)
	}
}

type timerHeap struct {
	timers []*Timer
	resets uint64
}

func (h *timerHeap) next() time.Time {
	if len(h.timers) == 0 {
		return time.Time{}
	}
	return h.timers[0].at
}

// fire runs the timers that are due, but none that those set in turn, so that
// one that keeps setting itself to now cannot hold the loop.
func (h *timerHeap) fire(now time.Time) {
	for last := h.resets; len(h.timers) > 0 && !h.timers[0].at.After(now) && h.timers[0].order <= last; {
		t := h.timers[0]
		t.Stop()
		t.fire()
	}
}

func (h *timerHeap) Len() int { return len(h.timers) }

func (h *timerHeap) Less(i, j int) bool {
	a, b := h.timers[i], h.timers[j]
	if c := a.at.Compare(b.at); c != 0 {
		return c < 0
	}
	return a.order < b.order
}

func (h *timerHeap) Swap(i, j int) {
	h.timers[i], h.timers[j] = h.timers[j], h.timers[i]
	h.timers[i].index, h.timers[j].index = i+1, j+1
}

func (h *timerHeap) Push(x any) {
	t := x.(*Timer)
	h.timers = append(h.timers, t)
	t.index = len(h.timers)
}

func (h *timerHeap) Pop() any {
	last := len(h.timers) - 1
	t := h.timers[last]
	h.timers[last], h.timers, t.index = nil, h.timers[:last], 0
	return t
}
