package wire

import "time"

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
}

// Merge takes over the parameters that an update to a subscription has.
func (p *Params) Merge(update *Params) {
	merge(&p.ObjectTimeout, update.ObjectTimeout)
	merge(&p.SubgroupTimeout, update.SubgroupTimeout)
	merge(&p.Forward, update.Forward)
	merge(&p.Priority, update.Priority)
	merge(&p.Filter, update.Filter)
	merge(&p.NewGroup, update.NewGroup)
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

	hasDelivery = hasTimeouts | hasForward | hasPriority | hasFilter | hasNewGroup
)

// The scopes that depend on which request a message answers or updates.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-parameter-scope
const (
	ScopeNone               Scope = 0
	ScopePublishOK                = hasDelivery | hasOrder | hasExpires
	ScopeUpdateOK                 = hasExpires | hasLargest
	ScopeTrackStatusOK            = hasExpires | hasLargest
	ScopeUpdate                   = hasTokens
	ScopeUpdateSubscription       = hasTokens | hasDelivery
	ScopeUpdateFetch              = hasTokens | hasTimeouts | hasPriority
	ScopeUpdatePrefix             = hasTokens | hasPrefix
)

// Check returns an error if a parameter lies outside the scope.
func (p *Params) Check(scope Scope) error {
	for i, present := range [...]bool{
		len(p.Tokens) > 0, p.ObjectTimeout.Set || p.SubgroupTimeout.Set, p.Rendezvous.Set,
		p.Fill.Set, p.Expires.Set, p.Largest.Set, p.Forward.Set, p.Priority.Set, p.Order.Set,
		p.Filter.Set, p.NewGroup.Set, p.Prefix.Set,
	} {
		if present && scope&(1<<i) == 0 {
			return Violation("a parameter does not belong in its message")
		}
	}
	return nil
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
