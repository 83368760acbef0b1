package wire

import (
	"slices"
	"time"
)

// An Optional is a field that a message may omit.
type Optional[T any] struct {
	Value T
	Set   bool
}

// Some returns a field that is present.
func Some[T any](v T) Optional[T] { return Optional[T]{v, true} }

// Or returns the value, or fallback if there is none.
func (o Optional[T]) Or(fallback T) T {
	if o.Set {
		return o.Value
	}
	return fallback
}

func (o *Optional[T]) dropIf(drop bool) {
	if drop {
		*o = Optional[T]{}
	}
}

// The group orders.
const (
	Ascending  = 1
	Descending = 2
)

// Params are the parameters of a message.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-message-parameters
type Params struct {
	Tokens []Token

	ObjectTimeout, SubgroupTimeout Optional[time.Duration]
	Rendezvous, Fill, Expires      Optional[time.Duration]

	Largest         Optional[Location]
	Forward         Optional[bool]
	Priority, Order Optional[uint8]
	Filter          Optional[Filter]
	NewGroup        Optional[uint64]
	Prefix          Optional[[]string]
	Ranges          RangeFilters
}

// Merge takes over the parameters that an update to a subscription has.
func (p *Params) Merge(update *Params) {
	merge(&p.ObjectTimeout, update.ObjectTimeout)
	merge(&p.SubgroupTimeout, update.SubgroupTimeout)
	merge(&p.Forward, update.Forward)
	merge(&p.Priority, update.Priority)
	merge(&p.Filter, update.Filter)
	merge(&p.NewGroup, update.NewGroup)
	p.Ranges = p.Ranges.merged(update.Ranges)
}

func merge[T any](field *Optional[T], update Optional[T]) {
	if update.Set {
		*field = update
	}
}

// A Scope is the set of parameters that a kind of message may carry.
type Scope uint16

const (
	hasTokens Scope = 1 << iota
	hasTimeouts
	hasRendezvous
	hasFill
	hasExpires
	hasLargest
	hasForward
	hasPriority
	hasOrder
	hasFilter
	hasNewGroup
	hasPrefix
	hasRanges
	hasTrackRanges

	hasDelivery  = hasTimeouts | hasForward | hasPriority | hasFilter | hasNewGroup | hasRanges
	hasSubscribe = hasTokens | hasDelivery | hasOrder | hasRendezvous
)

// The scopes of an update, which depend on its request.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-parameter-scope
const (
	ScopeUpdate             = hasTokens
	ScopeUpdateSubscription = hasTokens | hasDelivery
	ScopeUpdatePublish      = ScopeUpdateSubscription &^ hasRanges
	ScopeUpdateFetch        = hasTokens | hasTimeouts | hasPriority
	scopeUpdatePrefix       = hasTokens | hasPrefix
)

// ScopeUpdatePrefix is the scope of an update to a request for the namespaces,
// or the tracks, under a prefix.
func (d Draft) ScopeUpdatePrefix(tracks bool) Scope {
	if tracks && d >= Draft19 {
		return scopeUpdatePrefix | hasDelivery | hasTrackRanges
	}
	return scopeUpdatePrefix
}

// An Answer says what a [RequestOK] accepts.
type Answer uint8

// The answers. NamespaceOK accepts an announcement, or a request for a prefix.
const (
	PublishOK Answer = iota
	UpdateOK
	TrackStatusOK
	NamespaceOK
)

// CheckOK returns an error unless m is a [RequestOK] that fits the answer.
func (d Draft) CheckOK(m Message, answer Answer) error {
	ok, is := m.(*RequestOK)
	switch {
	case !is:
		return Violation("a request has the answer of another kind")
	case len(ok.Properties) > 0 && answer != TrackStatusOK:
		return Violation("REQUEST_OK has track properties")
	case d == Draft16: // which ignores what is out of place
		return nil
	case answer == PublishOK && d == Draft18:
		return ok.Params.Check(hasDelivery | hasExpires | hasOrder)
	case answer == PublishOK:
		return ok.Params.Check(hasDelivery | hasExpires)
	case answer == NamespaceOK && d == Draft18:
		return ok.Params.Check(0)
	case answer == NamespaceOK:
		return ok.Params.Check(hasExpires)
	}
	return ok.Params.Check(hasExpires | hasLargest)
}

// Check returns an error if a parameter lies outside the scope.
func (p *Params) Check(scope Scope) error {
	if rest := *p; rest.restrict(scope) {
		return Violation("a parameter does not belong in its message")
	}
	return nil
}

// restrict drops the parameters outside the scope, and reports whether there
// were any. Range filters go all together.
func (p *Params) restrict(scope Scope) (dropped bool) {
	drop := func(kind Scope, present bool) bool {
		outside := present && scope&kind == 0
		dropped = dropped || outside
		return outside
	}
	if drop(hasTokens, len(p.Tokens) > 0) {
		p.Tokens = nil
	}
	ofTracks := slices.ContainsFunc(p.Ranges, func(f RangeFilter) bool { return f.Field == FieldTrackProperty })
	if drop(hasRanges, len(p.Ranges) > 0) || drop(hasTrackRanges, ofTracks) {
		p.Ranges = nil
	}
	p.ObjectTimeout.dropIf(drop(hasTimeouts, p.ObjectTimeout.Set))
	p.SubgroupTimeout.dropIf(drop(hasTimeouts, p.SubgroupTimeout.Set))
	p.Rendezvous.dropIf(drop(hasRendezvous, p.Rendezvous.Set))
	p.Fill.dropIf(drop(hasFill, p.Fill.Set))
	p.Expires.dropIf(drop(hasExpires, p.Expires.Set))
	p.Largest.dropIf(drop(hasLargest, p.Largest.Set))
	p.Forward.dropIf(drop(hasForward, p.Forward.Set))
	p.Priority.dropIf(drop(hasPriority, p.Priority.Set))
	p.Order.dropIf(drop(hasOrder, p.Order.Set))
	p.Filter.dropIf(drop(hasFilter, p.Filter.Set))
	p.NewGroup.dropIf(drop(hasNewGroup, p.NewGroup.Set))
	p.Prefix.dropIf(drop(hasPrefix, p.Prefix.Set))
	return dropped
}

// A FilterKind says where a subscription starts.
type FilterKind uint64

// The kinds of filter.
const (
	NextGroup FilterKind = iota + 1
	AfterLargest
	AbsoluteStart
	AbsoluteRange
)

// A Filter selects the objects of a subscription. The absolute kinds have a
// Start, and a range has an EndGroup, which is inclusive.
type Filter struct {
	Kind     FilterKind
	Start    Location
	EndGroup uint64
}

// A TokenAction says what a [Token] does with its alias.
type TokenAction uint64

// The actions.
const (
	DeleteAlias TokenAction = iota
	RegisterAlias
	UseAlias
	UseValue
)

// A Token authorizes a session or a request.
type Token struct {
	Action      TokenAction
	Alias, Type uint64
	Value       []byte
}

func (t *Token) hasAlias() bool { return t.Action != UseValue }
func (t *Token) hasValue() bool { return t.Action == UseValue || t.Action == RegisterAlias }
