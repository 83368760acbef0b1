package netsim

import "time"

// A Timer calls a function at a virtual time. Timers of one instant fire in the
// order in which they were set.
type Timer struct {
	network *Network
	fire    func()
	at      time.Duration
	order   uint64
	slot    int // one more than its index in the heap; zero while stopped
}

// After calls f once d has passed. It is called outside any event loop.
func (n *Network) After(d time.Duration, f func()) *Timer {
	t := &Timer{network: n, fire: f}
	t.Reset(d)
	return t
}

// Reset makes the timer fire once d has passed, and not before.
func (t *Timer) Reset(d time.Duration) { t.set(t.network.now + d) }

// Stop keeps the timer from firing.
func (t *Timer) Stop() {
	if t.armed() {
		t.network.timers.remove(t)
	}
}

func (t *Timer) armed() bool { return t.slot != 0 }

func (t *Timer) set(at time.Duration) {
	n := t.network
	n.armings++
	t.at, t.order = max(at, n.now), n.armings
	if !t.armed() {
		n.timers = append(n.timers, t)
		t.slot = len(n.timers)
	}
	n.timers.settle(t)
}

func (t *Timer) before(u *Timer) bool {
	return t.at < u.at || t.at == u.at && t.order < u.order
}

// timerHeap is a binary min-heap. It stays small, since a link has a timer for
// each queue and not for each packet.
type timerHeap []*Timer

func (h *timerHeap) remove(t *Timer) {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	if last != t {
		last.slot = t.slot
		h.settle(last)
	}
	t.slot = 0
}

// settle moves t from its slot to where it belongs.
func (h timerHeap) settle(t *Timer) {
	i := t.slot - 1
	for i > 0 && t.before(h[(i-1)/2]) {
		h.put(i, h[(i-1)/2])
		i = (i - 1) / 2
	}
	for child := 2*i + 1; child < len(h); child = 2*i + 1 {
		if child+1 < len(h) && h[child+1].before(h[child]) {
			child++
		}
		if !h[child].before(t) {
			break
		}
		h.put(i, h[child])
		i = child
	}
	h.put(i, t)
}

func (h timerHeap) put(i int, t *Timer) { h[i], t.slot = t, i+1 }
