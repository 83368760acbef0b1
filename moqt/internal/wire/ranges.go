package wire

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// A Field is what a [RangeFilter] tests. Its value is the parameter's type.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-19.html#name-range-filters
type Field uint8

// The fields.
const (
	FieldSubgroup Field = 0x25 + iota
	FieldObjectID
	FieldPriority
	FieldObjectProperty
	FieldTrackProperty
)

// A Range holds its Start, its End and all between.
type Range struct{ Start, End uint64 }

// A RangeFilter passes what has a Field in one of the Ranges, which ascend.
type RangeFilter struct {
	Field Field
	Set   uint8
	// Property is the type of the property, for the fields that are one.
	Property uint64
	Ranges   []Range
	// Removed, in an update, says that the Field is no longer tested.
	Removed bool
}

// RangeFilters pass what passes all the filters of some set, or everything if
// there are none. They are in order of Field.
type RangeFilters []RangeFilter

// Updated returns the filters after an update, which replaces all those of the
// fields that it names.
func (filters RangeFilters) Updated(update RangeFilters) RangeFilters {
	return slices.DeleteFunc(filters.merged(update), func(f RangeFilter) bool { return f.Removed })
}

func (filters RangeFilters) merged(update RangeFilters) (result RangeFilters) {
	for field := FieldSubgroup; field <= FieldTrackProperty; field++ {
		from := filters
		if slices.ContainsFunc(update, func(f RangeFilter) bool { return f.Field == field }) {
			from = update
		}
		for _, f := range from {
			if f.Field == field {
				result = append(result, f)
			}
		}
	}
	return result
}

// Check returns why the filters deserve INVALID_FILTER, if they do.
func (filters RangeFilters) Check(maxRanges uint64) error {
	var count uint64
	for i, f := range filters {
		if count += uint64(max(len(f.Ranges), 1)); count > maxRanges {
			return fmt.Errorf("the filters have more than %d ranges", maxRanges)
		}
		if f.Property%2 != 0 {
			return fmt.Errorf("property %#x is no integer", f.Property)
		}
		if slices.ContainsFunc(filters[:i], func(g RangeFilter) bool {
			return g.Field == f.Field && g.Set == f.Set && g.Property == f.Property
		}) {
			return errors.New("a set tests a field twice")
		}
		var previous uint64
		for _, r := range f.Ranges {
			switch {
			case r.Start < previous || r.End < r.Start:
				return errors.New("a filter's ranges do not ascend")
			case f.Field == FieldPriority && (r.Start > math.MaxUint8 || r.End > math.MaxUint8 && r.End != math.MaxUint64):
				return errors.New("a priority exceeds 255")
			}
			previous = r.End
		}
	}
	return nil
}

// Pass reports whether an object of a track with these properties passes or,
// if o is nil, whether any could.
func (filters RangeFilters) Pass(track []byte, o *Object) bool {
	var present, failed [4]uint64 // a bit per set
	for i := range filters {
		f := &filters[i]
		word, mask := f.Set/64, uint64(1)<<(f.Set%64)
		if present[word] |= mask; failed[word]&mask == 0 && !f.pass(track, o) {
			failed[word] |= mask
		}
	}
	return len(filters) == 0 || present != failed
}

// pass fails what lacks the field: a property, or a datagram's subgroup.
func (f *RangeFilter) pass(track []byte, o *Object) bool {
	var pair Pair
	has := true
	switch {
	case f.Field == FieldTrackProperty:
		pair, has = FindProperty(track, f.Property)
	case o == nil:
		return true
	case f.Field == FieldObjectProperty:
		pair, has = FindProperty(o.Properties, f.Property)
	case f.Field == FieldSubgroup:
		pair.Value, has = o.Subgroup, !o.Datagram
	case f.Field == FieldObjectID:
		pair.Value = o.ID
	default:
		pair.Value = uint64(o.Priority)
	}
	return has && slices.ContainsFunc(f.Ranges, func(r Range) bool { return r.Start <= pair.Value && pair.Value <= r.End })
}

func (b builder) rangeFilter(f *RangeFilter) builder {
	if f.Removed {
		return b
	}
	if b = b.uint8(f.Set); f.Field >= FieldObjectProperty {
		b = b.varint(f.Property)
	}
	var previous uint64
	for i, r := range f.Ranges {
		if b = b.varint(r.Start - previous); r.End != math.MaxUint64 || i < len(f.Ranges)-1 {
			b = b.varint(r.End - r.Start)
		}
		previous = r.End
	}
	return b
}

// rangeFilter lets deltas wrap, since that costs only the request: the ranges
// then fail to ascend.
func (r *Reader) rangeFilter(field Field) RangeFilter {
	in := r.value("a filter")
	if len(in.B) == 0 {
		return RangeFilter{Field: field, Removed: true}
	}
	f := RangeFilter{Field: field, Set: in.Uint8()}
	if field >= FieldObjectProperty {
		f.Property = in.Varint()
	}
	for previous := uint64(0); len(in.B) > 0; {
		next := Range{previous + in.Varint(), math.MaxUint64}
		if len(in.B) > 0 {
			next.End = next.Start + in.Varint()
		}
		f.Ranges, previous = append(f.Ranges, next), next.End
	}
	r.adopt(&in, ProtocolViolation, "a filter")
	return f
}
