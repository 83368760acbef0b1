package cache

import (
	"time"

	"github.com/plait-quic/plait/moqt/internal/wire"
)

// PageSize is about how many bytes one Read returns.
const PageSize = 64 << 10

// A Cursor is the progress of a fetch. It holds on to no object, so a slow
// reader costs nothing.
type Cursor struct {
	start      wire.Location
	descending bool
	// What is being read runs from next to last: the rest of the range or, when
	// descending, the rest of one group.
	next, last wire.Location
	done       bool
}

// NewCursor returns a cursor for the range, both ends included.
func NewCursor(start, end wire.Location, descending bool) *Cursor {
	c := &Cursor{start: start, descending: descending, next: start, last: end}
	if descending {
		c.next = latest(start, wire.Location{Group: end.Group})
	}
	return c
}

// Done reports whether the whole range has been read.
func (c *Cursor) Done() bool { return c.done }

// Next returns the location to be read next.
func (c *Cursor) Next() wire.Location { return c.next }

// Rest returns a range that covers all that is still to be read.
func (c *Cursor) Rest() (start, end wire.Location) {
	if c.descending && c.start.Group < c.last.Group {
		return c.start, c.last
	}
	return c.next, c.last
}

// pass moves beyond an entry, before which nothing exists back to from.
func (c *Cursor) pass(from, at wire.Location) {
	switch {
	case at.Compare(c.last) < 0:
		c.next = at.Next()
	case !c.descending || c.last.Group == c.start.Group:
		c.done = true
	default:
		group := max(c.start.Group, min(c.last.Group-1, from.Group))
		c.next = latest(c.start, wire.Location{Group: group})
		c.last = wire.Location{Group: group, Object: wire.WholeGroup}
	}
}

// Read returns the pieces of the next whole objects. If there are none and the
// cursor is not done, what comes next is unknown or still arriving.
func (t *Track[P]) Read(now time.Time, c *Cursor) (pieces []P) {
	for size := 0; !c.done && size < PageSize; {
		e := t.covering(now, c.next)
		if e == nil {
			break
		}
		if e.at.Compare(c.last) <= 0 {
			if e.partial() {
				c.next = e.at
				break
			}
			if len(e.pieces) > 0 {
				pieces = append(pieces, e.pieces...)
				size += e.cost
			}
		}
		c.pass(e.from, e.at)
	}
	return pieces
}

// Arriving reports whether the cursor waits for the rest of an object.
func (t *Track[P]) Arriving(c *Cursor) bool {
	i, found := t.search(c.next)
	return found && t.entries[i].partial()
}

// Skip moves an ascending cursor past what Read stopped at, and returns the last
// location that it passed.
func (t *Track[P]) Skip(c *Cursor) wire.Location {
	to := c.last
	if i, _ := t.search(c.next); i < len(t.entries) {
		if e := t.entries[i]; e.from.Compare(c.next) > 0 {
			to = earliest(to, e.from.Previous())
		} else {
			to = earliest(to, e.at)
		}
	}
	c.pass(to, to)
	return to
}

// covering returns the entry that knows about a location, or nil.
func (t *Track[P]) covering(now time.Time, at wire.Location) *entry[P] {
	i, _ := t.search(at)
	if i == len(t.entries) || t.entries[i].from.Compare(at) > 0 {
		return nil
	}
	if t.Lifetime > 0 && now.Sub(t.entries[i].arrived) > t.Lifetime {
		t.remove(i)
		return nil
	}
	return t.entries[i]
}
