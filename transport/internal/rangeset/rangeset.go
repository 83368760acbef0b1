// Package rangeset holds sets of packet numbers or stream offsets as ranges.
package rangeset

import (
	"slices"
	"sort"
)

// A Range is the numbers from Start up to, but not including, End.
type Range struct{ Start, End uint64 }

// A Set is ranges in ascending order, none empty and no two touching.
type Set []Range

// Add adds the numbers from start up to end.
func (s *Set) Add(start, end uint64) {
	if n := len(*s); n > 0 && (*s)[n-1].End == start {
		(*s)[n-1].End = end
	} else if start < end {
		s.insert(start, end)
	}
}

func (s *Set) insert(start, end uint64) {
	set := *s
	i := sort.Search(len(set), func(i int) bool { return set[i].End >= start })
	j := i
	for ; j < len(set) && set[j].Start <= end; j++ {
		start, end = min(start, set[j].Start), max(end, set[j].End)
	}
	*s = slices.Replace(set, i, j, Range{start, end})
}

// Remove removes the numbers from start up to end.
func (s *Set) Remove(start, end uint64) {
	set := *s
	i := set.After(start)
	j := i
	for j < len(set) && set[j].Start < end {
		j++
	}
	if i == j || start >= end {
		return
	}
	kept := make([]Range, 0, 2)
	if set[i].Start < start {
		kept = append(kept, Range{set[i].Start, start})
	}
	if set[j-1].End > end {
		kept = append(kept, Range{end, set[j-1].End})
	}
	*s = slices.Replace(set, i, j, kept...)
}

// After returns the index of the first range that reaches past n, or len(s).
func (s Set) After(n uint64) int {
	return sort.Search(len(s), func(i int) bool { return s[i].End > n })
}

// Covers reports whether the set has every number from start up to end.
func (s Set) Covers(start, end uint64) bool {
	i := s.After(start)
	return i < len(s) && s[i].Start <= start && end <= s[i].End
}

// Prefix returns the first number that is not in the set.
func (s Set) Prefix() uint64 {
	if len(s) == 0 || s[0].Start > 0 {
		return 0
	}
	return s[0].End
}

// Size counts the numbers in the set.
func (s Set) Size() (n uint64) {
	for _, r := range s {
		n += r.End - r.Start
	}
	return n
}
