package moqt

import (
	"cmp"
	"slices"

	"github.com/plait-quic/plait/moqt/internal/wire"
)

// A Range holds First, Last and all between.
type Range struct{ First, Last uint64 }

// A Selection picks objects by their fields, as draft 19's range filters do. The
// zero value picks them all. If the publisher cannot apply it the subscriber
// does, so the outcome is the same with any draft, at the cost of the bytes.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-19.html#name-range-filters
type Selection struct{ sets *wire.RangeFilters }

// Subgroups picks the objects of these subgroups, and so no datagram. Here and
// below the ranges must ascend.
func Subgroups(ranges ...Range) Selection { return selectBy(wire.FieldSubgroup, 0, ranges) }

// ObjectIDs picks the objects with these IDs.
func ObjectIDs(ranges ...Range) Selection { return selectBy(wire.FieldObjectID, 0, ranges) }

// Priorities picks the objects with these publisher priorities.
func Priorities(ranges ...Range) Selection { return selectBy(wire.FieldPriority, 0, ranges) }

// PropertyValues picks the objects that have a property, of even type, with one
// of these values.
func PropertyValues(typ uint64, ranges ...Range) Selection {
	return selectBy(wire.FieldObjectProperty, typ, ranges)
}

func selectBy(field wire.Field, property uint64, ranges []Range) Selection {
	f := wire.RangeFilter{Field: field, Property: property}
	for _, r := range ranges {
		f.Ranges = append(f.Ranges, wire.Range{Start: r.First, End: r.Last})
	}
	return Selection{&wire.RangeFilters{f}}
}

// And picks what both pick. They must not test the same field.
func (s Selection) And(other Selection) Selection {
	if s.sets == nil || other.sets == nil {
		return cmp.Or(s, other)
	}
	var sets []wire.RangeFilters
	for _, a := range s.split() {
		for _, b := range other.split() {
			sets = append(sets, slices.Concat(a, b))
		}
	}
	return anyOf(sets)
}

// Or picks what either picks.
func (s Selection) Or(other Selection) Selection {
	if s.sets == nil || other.sets == nil {
		return Selection{}
	}
	return anyOf(append(s.split(), other.split()...))
}

func (s Selection) split() (sets []wire.RangeFilters) {
	for _, f := range *s.sets {
		for len(sets) <= int(f.Set) {
			sets = append(sets, nil)
		}
		sets[f.Set] = append(sets[f.Set], f)
	}
	return sets
}

// anyOf numbers the sets. More than there are numbers for are also more than
// maxRanges, so the request fails before that matters.
func anyOf(sets []wire.RangeFilters) Selection {
	var all wire.RangeFilters
	for i, set := range sets {
		for _, f := range set {
			f.Set = uint8(i)
			all = append(all, f)
		}
	}
	slices.SortStableFunc(all, func(a, b wire.RangeFilter) int { return cmp.Compare(a.Field, b.Field) })
	return Selection{&all}
}

func (s Selection) filters() wire.RangeFilters {
	if s.sets == nil {
		return nil
	}
	return *s.sets
}

// replacement returns the update that puts the filters of to in the place of from.
func replacement(from, to wire.RangeFilters) (update wire.RangeFilters) {
	for field := wire.FieldSubgroup; field <= wire.FieldObjectProperty; field++ {
		other := func(f wire.RangeFilter) bool { return f.Field != field }
		if kept := slices.DeleteFunc(slices.Clone(to), other); len(kept) > 0 {
			update = append(update, kept...)
		} else if len(slices.DeleteFunc(slices.Clone(from), other)) > 0 {
			update = append(update, wire.RangeFilter{Field: field, Removed: true})
		}
	}
	return update
}

// checkRanges returns the refusal of filters that an update, or a request that
// had none, would make invalid.
func checkRanges(before, update wire.RangeFilters) *RequestError {
	if len(update) > 2*maxRanges { // removals have no ranges, yet take memory
		return &RequestError{Code: CodeInvalidFilter, Reason: "too many filters"}
	}
	if err := before.Updated(update).Check(maxRanges); err != nil {
		return &RequestError{Code: CodeInvalidFilter, Reason: err.Error()}
	}
	return nil
}

// fitRanges asks for every object if the peer does not take so many ranges.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-19.html#name-max-filter-ranges
func (s *Session) fitRanges(params *wire.Params) {
	switch {
	case s.peer.maxRanges == 0:
		params.Ranges = nil
	case wire.RangeFilters(nil).Updated(params.Ranges).Check(s.peer.maxRanges) != nil:
		params.Ranges = replacement(params.Ranges, nil)
	}
}

// passes reports whether an object of a track with these properties passes the
// request's range filters.
func (r *request) passes(track Properties, o *Object) bool {
	return len(r.ranges) == 0 || r.ranges.Pass(track, &wire.Object{
		Subgroup: o.Subgroup, ID: o.ID, Priority: o.Priority, Datagram: o.Datagram, Properties: o.Properties,
	})
}
