package stream

import (
	"cmp"
	"maps"
	"slices"
)

// All returns the streams that are not done, by ID.
func (set *Set) All() []*Stream {
	return slices.SortedFunc(maps.Values(set.streams), func(a, b *Stream) int { return cmp.Compare(a.id, b.id) })
}
