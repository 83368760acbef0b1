package scheduler

import "cmp"

// A Class is the first thing that decides what goes next. Zero means the class
// of the stream, which in turn defaults to [Normal].
type Class uint8

// The classes, most urgent first. Control is for the control streams of a
// protocol, which must stay small: it alone is exempt from the [Shaper].
const (
	Control Class = iota + 1
	Critical
	High
	Normal
	Low
	Bulk
)

// Effective returns the class that c is sent in: Normal for zero, and Bulk for
// any number beyond it.
func (c Class) Effective() Class {
	if c == 0 {
		return Normal
	}
	return min(c, Bulk)
}

// An Order places a stream or a datagram among those of equal class and
// priority: lower Major first, then lower Minor.
type Order struct {
	Major, Minor uint64
	// Track is not compared. Streams with the same nonzero Track carry parts
	// of one flow, such as the layers of a video.
	Track uint64
}

// A Rank is everything that decides what goes next. Equals take turns.
type Rank struct {
	Class    Class
	Priority uint8
	Order    Order
}

// Compare returns a negative number if r goes before other, and zero if they
// are equals.
func (r *Rank) Compare(other *Rank) int {
	switch class, otherClass := r.Class.Effective(), other.Class.Effective(); {
	case class != otherClass:
		return int(class) - int(otherClass)
	case r.Priority != other.Priority:
		return int(other.Priority) - int(r.Priority)
	case r.Order.Major != other.Order.Major:
		return cmp.Compare(r.Order.Major, other.Order.Major)
	}
	return cmp.Compare(r.Order.Minor, other.Order.Minor)
}
