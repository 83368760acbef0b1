package moqt

import (
	"cmp"
	"math"
	"time"

	"github.com/plait-quic/plait/moqt/internal/wire"
)

// A GroupOrder says which of a track's groups go first. Zero leaves it to the
// publisher, and means Ascending in a fetch.
type GroupOrder uint8

// The group orders.
const (
	Ascending  GroupOrder = wire.Ascending
	Descending GroupOrder = wire.Descending
)

// A Filter selects among the objects that are published during a subscription.
// The zero value passes them all.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-subscription-filters
type Filter struct{ f wire.Filter }

// FromNextGroup starts with the group after the largest so far.
func FromNextGroup() Filter { return Filter{wire.Filter{Kind: wire.NextGroup}} }

// AfterLargest starts just after the largest object so far.
func AfterLargest() Filter { return Filter{wire.Filter{Kind: wire.AfterLargest}} }

// From starts at a location.
func From(start Location) Filter {
	return Filter{wire.Filter{Kind: wire.AbsoluteStart, Start: wire.Location(start)}}
}

// Between starts at a location and passes nothing after the end group.
func Between(start Location, endGroup uint64) Filter {
	return Filter{wire.Filter{Kind: wire.AbsoluteRange, Start: wire.Location(start), EndGroup: max(endGroup, start.Group)}}
}

// bounds returns the first location and the last group that pass.
func (f Filter) bounds(info *TrackInfo) (start Location, endGroup uint64) {
	switch last := wire.Location(info.Largest); {
	case f.f.Kind == wire.AbsoluteRange:
		return Location(f.f.Start), f.f.EndGroup
	case f.f.Kind == wire.NextGroup && info.HasLargest:
		last.Object = WholeGroup
		return Location(last.Next()), math.MaxUint64
	case f.f.Kind == wire.AfterLargest && info.HasLargest:
		return Location(last.Next()), math.MaxUint64
	}
	return Location(f.f.Start), math.MaxUint64
}

// SubscribeOptions say how a subscriber wants a track.
type SubscribeOptions struct {
	// Wait is how long a relay may hold the request until the track has a
	// publisher. In draft 16 the session asks again for so long instead.
	Wait time.Duration
	// Join also fetches the past: 1 is the current group from its start, 2 adds
	// the group before, and so on. It takes the place of Filter.
	Join   int
	Filter Filter
	Select Selection
	// Priority ranks the subscription among the session's. Lower goes first,
	// and zero means the default, 128.
	Priority uint8
	Order    GroupOrder
	// Paused has the publisher send no objects.
	Paused bool
	// ObjectTimeout drops an object that has waited so long to be sent, and the
	// rest of its subgroup. SubgroupTimeout drops what is left of a subgroup so
	// long after its end. Zero is never.
	ObjectTimeout, SubgroupTimeout time.Duration
	// NewGroup asks a track with dynamic groups to begin one.
	NewGroup bool
}

func nonzero[T comparable](v T) wire.Optional[T] {
	var zero T
	return wire.Optional[T]{Value: v, Set: v != zero}
}

// params returns what the options say at the start of a subscription.
func (o *SubscribeOptions) params() wire.Params {
	p := wire.Params{
		Filter: nonzero(o.Filter.f), Priority: nonzero(o.Priority), Order: nonzero(uint8(o.Order)),
		Forward:       wire.Optional[bool]{Value: !o.Paused, Set: o.Paused},
		ObjectTimeout: nonzero(o.ObjectTimeout), SubgroupTimeout: nonzero(o.SubgroupTimeout),
		Ranges: o.Select.filters(),
	}
	if o.Join > 0 {
		p.Filter = wire.Some(AfterLargest().f)
	}
	return p
}

// update returns the parameters that turn earlier options into these.
func (o *SubscribeOptions) update(earlier *SubscribeOptions) wire.Params {
	p := wire.Params{
		Filter: nonzero(o.Filter.f), Priority: wire.Some(cmp.Or(o.Priority, defaultPriority)), Forward: wire.Some(!o.Paused),
	}
	if o.ObjectTimeout != earlier.ObjectTimeout || o.SubgroupTimeout != earlier.SubgroupTimeout {
		p.ObjectTimeout, p.SubgroupTimeout = wire.Some(o.ObjectTimeout), wire.Some(o.SubgroupTimeout)
	}
	if o.Select != earlier.Select {
		p.Ranges = replacement(earlier.Select.filters(), o.Select.filters())
	}
	return p
}

// duration returns a property that counts milliseconds, or zero.
func (p Properties) duration(typ uint64) time.Duration {
	ms, _ := p.Uint(typ)
	return wire.Milliseconds(ms)
}

func (p Properties) dynamicGroups() bool {
	v, _ := p.Uint(PropertyDynamicGroups)
	return v == 1
}

// sooner returns the shorter of two timeouts, where zero is never.
func sooner(a, b time.Duration) time.Duration { return min(cmp.Or(a, b), cmp.Or(b, a)) }
