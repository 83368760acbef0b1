package loop

import "time"

// A Timer runs a function on its loop. Its methods are called there too.
type Timer struct {
	loop  *Loop
	fire  func()
	at    time.Time
	index int // in the heap, plus one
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
	if len(h.entries) == 0 {
		h.epoch = t.loop.now
	}
	if t.at = at; t.index == 0 {
		h.entries = append(h.entries, timerEntry{})
		t.index = len(h.entries)
	}
	h.resets++
	h.place(t.index-1, timerEntry{at.Sub(h.epoch), h.resets, t})
}

// Stop keeps the timer from firing.
func (t *Timer) Stop() {
	if t.index == 0 {
		return
	}
	h := &t.loop.timers
	hole, end := t.index-1, len(h.entries)-1
	last := h.entries[end]
	h.entries[end], h.entries, t.index = timerEntry{}, h.entries[:end], 0
	if hole < end {
		h.place(hole, last)
	}
}

// A timerHeap holds its keys itself. With container/heap every comparison would
// reach into two connections that the processor's cache has long dropped.
type timerHeap struct {
	entries []timerEntry
	epoch   time.Time
	resets  uint64
}

type timerEntry struct {
	after time.Duration // the epoch
	order uint64        // among timers of one instant
	timer *Timer
}

func (e *timerEntry) before(other *timerEntry) bool {
	return e.after < other.after || e.after == other.after && e.order < other.order
}

// place moves the hole at i to where e belongs, and fills it.
func (h *timerHeap) place(i int, e timerEntry) {
	for parent := (i - 1) / 2; i > 0 && e.before(&h.entries[parent]); i, parent = parent, (parent-1)/2 {
		h.set(i, h.entries[parent])
	}
	for child := 2*i + 1; child < len(h.entries); i, child = child, 2*child+1 {
		if child+1 < len(h.entries) && h.entries[child+1].before(&h.entries[child]) {
			child++
		}
		if !h.entries[child].before(&e) {
			break
		}
		h.set(i, h.entries[child])
	}
	h.set(i, e)
}

func (h *timerHeap) set(i int, e timerEntry) { h.entries[i], e.timer.index = e, i+1 }

func (h *timerHeap) next() time.Time {
	if len(h.entries) == 0 {
		return time.Time{}
	}
	return h.entries[0].timer.at
}

// fire runs the timers that are due, but none that those set in turn, so that
// one that keeps setting itself to now cannot hold the loop.
func (h *timerHeap) fire(now time.Time) {
	for last := h.resets; len(h.entries) > 0 && h.entries[0].order <= last && !h.next().After(now); {
		t := h.entries[0].timer
		t.Stop()
		t.fire()
	}
}
