package sendq

import "github.com/plait-quic/plait/scheduler"

// A Lane holds entries that wait for the same thing. The zero value is empty.
type Lane struct {
	// usual has the classes Control and Normal, which is all that most connections
	// use. Each of the others has its own heap, so that it can be passed over.
	usual  heap
	others *[scheduler.Bulk + 1]heap
	large  *transmission
	size   int32
	// settled are the classes that have been told to wait here in this round.
	settled Classes
}

// Len returns the number of entries.
func (l *Lane) Len() int { return int(l.size) }

// Queued returns the bytes that are bound to the lane's path, apart from e's and
// from those that class c goes before. Without a class they all count.
func (l *Lane) Queued(e *Entry, c scheduler.Class) (bytes int) {
	if c == 0 {
		c = scheduler.Bulk
	}
	if c >= scheduler.Normal {
		bytes = l.usual.bound
	}
	if l.others != nil {
		for i := range l.others[:c+1] {
			bytes += l.others[i].bound
		}
	}
	if e != nil && e.lane == l {
		bytes = max(bytes-e.bound, 0)
	}
	return bytes
}

// Offers reports whether the lane has an entry to consider once classes are let go.
func (l *Lane) Offers(classes Classes) bool { return l.size > 0 && l.first(nil, ^classes) != nil }

// Reopen has a class considered again in this round.
func (l *Lane) Reopen(c scheduler.Class) { l.settled &^= Only(c) }

// better returns the lane's head if that is to be considered before best.
func (l *Lane) better(best *Entry) *Entry {
	if l.size == 0 {
		return best
	}
	return l.first(best, l.settled)
}

// first returns the first in rank of best and the heads of the classes that are not skipped.
func (l *Lane) first(best *Entry, skipped Classes) *Entry {
	best = l.usual.better(best, skipped)
	if l.others != nil {
		for i := range l.others {
			best = l.others[i].better(best, skipped)
		}
	}
	return best
}

func (h *heap) better(best *Entry, skipped Classes) *Entry {
	if len(h.entries) == 0 {
		return best
	}
	if top := h.entries[0]; !skipped.Has(top.rank.Class) && (best == nil || top.before(best)) {
		return top
	}
	return best
}

func (l *Lane) heapOf(e *Entry) *heap {
	if c := e.rank.Class; c == scheduler.Normal || c == scheduler.Control {
		return &l.usual
	}
	if l.others == nil {
		l.others = new([scheduler.Bulk + 1]heap)
	}
	return &l.others[e.rank.Class]
}

func (l *Lane) push(e *Entry) {
	e.lane = l
	l.size++
	l.heapOf(e).push(e)
}

func (l *Lane) remove(e *Entry) {
	l.heapOf(e).remove(e)
	l.size--
	e.lane = nil
}
