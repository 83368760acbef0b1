package cache

import (
	"container/list"
	"slices"
	"time"

	"github.com/plait-quic/plait/moqt/internal/wire"
)

const (
	// What an entry and a piece cost beyond their bytes, so that empty objects
	// and one-byte pieces cannot outgrow the budget.
	entryCost, pieceCost = 256, 128
	// maxEntries bounds the work of inserting an object out of order.
	maxEntries = 1 << 15
	// MaxAge is how long objects stay once their track has a newer group.
	MaxAge = 30 * time.Second
)

// A Budget is shared by tracks, and evicts what arrived first.
type Budget struct {
	Limit   int
	used    int
	entries list.List // of evictable
}

type evictable interface {
	evict()
	arrival() time.Time
}

// Used returns the bytes that count against the limit.
func (b *Budget) Used() int { return b.used }

// Oldest returns when the entry that Evict would take arrived, if there is one.
func (b *Budget) Oldest() (time.Time, bool) {
	if b.entries.Len() == 0 {
		return time.Time{}, false
	}
	return b.entries.Front().Value.(evictable).arrival(), true
}

// Evict drops the entry that arrived first, and reports whether there was one.
func (b *Budget) Evict() bool {
	if b.entries.Len() == 0 {
		return false
	}
	b.entries.Front().Value.(evictable).evict()
	return true
}

func (b *Budget) enforce() {
	for b.used > b.Limit && b.entries.Len() > 0 {
		b.Evict()
	}
}

// A Track holds the objects of one track.
type Track[P any] struct {
	// Lifetime, unless zero, is how long after its first byte an object may be read.
	Lifetime time.Duration

	budget  *Budget
	entries []*entry[P] // in order of location
}

// An entry says that nothing exists from one location up to another, at which
// it holds an object unless it has no pieces.
type entry[P any] struct {
	track            *Track[P]
	element          *list.Element
	from, at         wire.Location
	arrived          time.Time
	pieces           []P
	have, size, cost int
	extra            int
}

// New returns an empty track.
func New[P any](budget *Budget) *Track[P] { return &Track[P]{budget: budget} }

// A Span places a piece: it is Len bytes from Offset on, in an object of Size
// bytes that has Extra bytes of properties.
type Span struct {
	At                       wire.Location
	Offset, Len, Size, Extra int
}

// Add stores a piece, unless it is held already or follows one that is not.
func (t *Track[P]) Add(now time.Time, s Span, piece P) {
	i, found := t.search(s.At)
	if !found && s.Offset > 0 {
		return
	}
	if !found {
		t.insert(i, s.At)
	}
	e := t.entries[i]
	switch {
	case len(e.pieces) > 0 && !e.partial():
		return
	case s.Offset == 0:
		e.pieces, e.have, e.size, e.extra, e.arrived = nil, 0, s.Size, s.Extra, now
	case s.Offset != e.have || s.Size != e.size:
		return
	}
	e.pieces = append(e.pieces, piece)
	e.have += s.Len
	e.charge()
	t.trim(now)
}

// Absent records that no object exists in the range, both ends included.
func (t *Track[P]) Absent(now time.Time, from, to wire.Location) {
	i, found := t.search(to)
	if !found && (i == len(t.entries) || t.entries[i].at != to.Next()) {
		t.insert(i, to)
		t.entries[i].arrived = now
		t.entries[i].charge()
	}
	// The range may span entries. Going back over a few covers the markers at
	// the ends of groups, and keeps a peer from making this slow.
	for stop := max(0, i-16); i >= stop && t.entries[i].at.Compare(from) >= 0; i-- {
		e, floor := t.entries[i], from
		if i > 0 {
			floor = latest(floor, t.entries[i-1].at.Next())
		}
		e.from = earliest(e.from, floor)
	}
	t.trim(now)
}

// Abandon forgets an object if it is incomplete.
func (t *Track[P]) Abandon(at wire.Location) {
	if i, found := t.search(at); found && t.entries[i].partial() {
		t.remove(i)
	}
}

// Clear returns all that the track holds to the budget.
func (t *Track[P]) Clear() {
	for len(t.entries) > 0 {
		t.remove(0)
	}
}

// search returns the index of the first entry at or after a location.
func (t *Track[P]) search(at wire.Location) (int, bool) {
	return slices.BinarySearchFunc(t.entries, at, func(e *entry[P], at wire.Location) int { return e.at.Compare(at) })
}

func (t *Track[P]) insert(i int, at wire.Location) {
	e := &entry[P]{track: t, from: at, at: at}
	if i < len(t.entries) && t.entries[i].from.Compare(at) <= 0 {
		e.from, t.entries[i].from = t.entries[i].from, at.Next()
	}
	e.element = t.budget.entries.PushBack(e)
	t.entries = slices.Insert(t.entries, i, e)
}

func (t *Track[P]) remove(i int) {
	e := t.entries[i]
	t.budget.used -= e.cost
	t.budget.entries.Remove(e.element)
	if i == 0 {
		t.entries[0], t.entries = nil, t.entries[1:]
	} else {
		t.entries = slices.Delete(t.entries, i, i+1)
	}
}

// trim spares the newest group from age, since late joiners start there.
func (t *Track[P]) trim(now time.Time) {
	newest := t.entries[len(t.entries)-1].at.Group
	for len(t.entries) > maxEntries || t.entries[0].at.Group < newest && now.Sub(t.entries[0].arrived) > MaxAge {
		t.remove(0)
	}
	t.budget.enforce()
}

func (e *entry[P]) partial() bool { return e.have < e.size }

func (e *entry[P]) arrival() time.Time { return e.arrived }

func (e *entry[P]) evict() {
	i, _ := e.track.search(e.at)
	e.track.remove(i)
}

// charge counts the room that is set aside for an object as it arrives.
func (e *entry[P]) charge() {
	cost := entryCost + e.extra + pieceCost*len(e.pieces) + min(e.size, Reserve*e.have)
	e.track.budget.used += cost - e.cost
	e.cost = cost
}

// Reserve bounds the memory held for an object in progress, as a multiple of
// the bytes that have arrived.
const Reserve = 4

func earliest(a, b wire.Location) wire.Location {
	if a.Compare(b) < 0 {
		return a
	}
	return b
}

func latest(a, b wire.Location) wire.Location {
	if a.Compare(b) > 0 {
		return a
	}
	return b
}
