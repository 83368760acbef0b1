package sendq

import (
	"math/bits"

	"github.com/plait-quic/plait/scheduler"
)

// Classes is a set of effective classes.
type Classes uint8

// AllClasses has every class.
const AllClasses = ^Classes(0)

// Only returns the set of c alone.
func Only(c scheduler.Class) Classes { return 1 << c }

// Below returns the classes that are less urgent than c.
func Below(c scheduler.Class) Classes { return AllClasses << (c + 1) }

// Has reports whether c is in the set.
func (s Classes) Has(c scheduler.Class) bool { return s&Only(c) != 0 }

// Lowest returns the least urgent class of a set that is not empty.
func (s Classes) Lowest() scheduler.Class { return scheduler.Class(bits.Len8(uint8(s)) - 1) }

// census counts the entries of each class.
type census [scheduler.Bulk + 1]int32

// Classed reports whether the connection has had any use for classes: critical
// data, or data of two classes apart from Control.
func (q *Queue) Classed() bool {
	used := q.used &^ Only(scheduler.Control)
	return used&(used-1) != 0 || used.Has(scheduler.Critical)
}

// Waiting returns the classes that have entries.
func (q *Queue) Waiting() (classes Classes) {
	for c, n := range q.census {
		if n > 0 {
			classes |= Only(scheduler.Class(c))
		}
	}
	return classes
}

// Close passes over a class for the rest of the round.
func (q *Queue) Close(c scheduler.Class) {
	q.fresh.settled |= Only(c)
	q.Starved.settled |= Only(c)
	for _, l := range q.paths {
		l.settled |= Only(c)
	}
}
