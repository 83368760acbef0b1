package wire

import (
	"cmp"
	"math"
	"time"
)

// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-message-parameters
const (
	paramObjectTimeout   = 0x02
	paramToken           = 0x03
	paramRendezvous      = 0x04
	paramSubgroupTimeout = 0x06
	paramExpires         = 0x08
	paramLargest         = 0x09
	paramFill            = 0x0a
	paramForward         = 0x10
	paramPriority        = 0x20
	paramFilter          = 0x21
	paramOrder           = 0x22
	paramNewGroup        = 0x32
	paramPrefix          = 0x34
)

// hasParam reports whether the draft defines a parameter.
func (d Draft) hasParam(typ uint64) bool {
	switch typ {
	case paramObjectTimeout, paramToken, paramExpires, paramLargest, paramForward,
		paramPriority, paramFilter, paramOrder, paramNewGroup:
		return true
	case paramRendezvous, paramSubgroupTimeout, paramFill, paramPrefix:
		return d >= Draft18
	}
	return d >= Draft19 && uint64(FieldSubgroup) <= typ && typ <= uint64(FieldTrackProperty)
}

// params appends the parameters that the draft has.
func (b builder) params(p *Params) builder {
	var count, previous uint64
	start := len(b.b)
	// begin starts a parameter; the types must ascend.
	begin := func(typ uint64, present bool) bool {
		if present = present && b.draft.hasParam(typ); present {
			b, count, previous = b.varint(typ-previous), count+1, typ
		}
		return present
	}
	duration := func(typ uint64, d Optional[time.Duration]) {
		if begin(typ, d.Set) {
			b = b.varint(ToMilliseconds(d.Value))
		}
	}
	if b.draft == Draft16 {
		duration(paramObjectTimeout, p.deliveryTimeout())
	} else {
		duration(paramObjectTimeout, p.ObjectTimeout)
	}
	for i := range p.Tokens {
		begin(paramToken, true)
		b = b.token(&p.Tokens[i]).sized(len(b.b))
	}
	duration(paramRendezvous, p.Rendezvous)
	duration(paramSubgroupTimeout, p.SubgroupTimeout)
	duration(paramExpires, p.Expires)
	if begin(paramLargest, p.Largest.Set) {
		b = b.largest(p.Largest.Value)
	}
	duration(paramFill, p.Fill)
	if begin(paramForward, p.Forward.Set) {
		b = b.flag(p.Forward.Value)
	}
	if begin(paramPriority, p.Priority.Set) {
		b = b.small(p.Priority.Value)
	}
	if begin(paramFilter, p.Filter.Set) {
		b = b.filter(p.Filter.Value).sized(len(b.b))
	}
	if begin(paramOrder, p.Order.Set) {
		b = b.small(p.Order.Value)
	}
	for i := range p.Ranges {
		if begin(uint64(p.Ranges[i].Field), true) {
			b = b.rangeFilter(&p.Ranges[i]).sized(len(b.b))
		}
	}
	if begin(paramNewGroup, p.NewGroup.Set) {
		b = b.varint(p.NewGroup.Value)
	}
	if begin(paramPrefix, p.Prefix.Set) {
		b = b.namespace(p.Prefix.Value)
	}
	return b.insert(start, count)
}

// deliveryTimeout returns draft 16's one timeout, which has no value for never.
func (p *Params) deliveryTimeout() Optional[time.Duration] {
	never := Milliseconds(math.MaxUint64)
	sooner := min(cmp.Or(p.ObjectTimeout.Value, never), cmp.Or(p.SubgroupTimeout.Value, never))
	return Optional[time.Duration]{sooner, p.ObjectTimeout.Set || p.SubgroupTimeout.Set}
}

func (r *Reader) params(scope Scope) (p Params) {
	var typ uint64
	for n := r.Varint(); n > 0 && r.Err == nil; n-- {
		delta := r.Varint()
		typ = r.add(typ, delta)
		switch mayRepeat := typ == paramToken || paramOrder < typ && typ < paramNewGroup; {
		case !r.draft.hasParam(typ):
			r.Fail(Violation("parameter %#x is unknown", typ))
		case delta == 0 && !mayRepeat:
			r.Fail(Violation("parameter %#x is repeated", typ))
		default:
			r.param(typ, &p)
		}
	}
	// https://www.ietf.org/archive/id/draft-ietf-moq-transport-16.html#name-message-parameters
	if r.draft == Draft16 {
		p.restrict(scope)
	} else if err := p.Check(scope); err != nil {
		r.Fail(err)
	}
	return p
}

func (r *Reader) param(typ uint64, p *Params) {
	switch typ {
	case paramObjectTimeout:
		p.ObjectTimeout = Some(Milliseconds(r.Varint()))
	case paramToken:
		p.Tokens = r.appendToken(p.Tokens, r.Bytes("a token", MaxMessageSize))
	case paramRendezvous:
		p.Rendezvous = Some(Milliseconds(r.Varint()))
	case paramSubgroupTimeout:
		p.SubgroupTimeout = Some(Milliseconds(r.Varint()))
	case paramExpires:
		p.Expires = Some(Milliseconds(r.Varint()))
	case paramLargest:
		p.Largest = Some(r.largest())
	case paramFill:
		p.Fill = Some(Milliseconds(r.Varint()))
	case paramForward:
		p.Forward = Some(r.small("FORWARD", 0, 1) == 1)
	case paramPriority:
		p.Priority = Some(r.small("SUBSCRIBER_PRIORITY", 0, math.MaxUint8))
	case paramFilter:
		p.Filter = Some(r.filter())
	case paramOrder:
		p.Order = Some(r.small("GROUP_ORDER", Ascending, Descending))
	case paramNewGroup:
		p.NewGroup = Some(r.Varint())
	case paramPrefix:
		p.Prefix = Some(r.namespace())
	default:
		p.Ranges = append(p.Ranges, r.rangeFilter(Field(typ)))
	}
}

// Draft 16's parameters are key-value pairs, so a byte is an integer there, and a
// location follows its length.

func (b builder) small(v uint8) builder {
	if b.draft == Draft16 {
		return b.varint(uint64(v))
	}
	return b.uint8(v)
}

func (r *Reader) small(what string, least, most uint64) uint8 {
	var v uint64
	if r.draft == Draft16 {
		v = r.Varint()
	} else {
		v = uint64(r.Uint8())
	}
	if v < least || v > most {
		r.Fail(Violation("%s is %d", what, v))
	}
	return uint8(v)
}

func (b builder) largest(l Location) builder {
	if b.draft == Draft16 {
		return b.location(l).sized(len(b.b))
	}
	return b.location(l)
}

func (r *Reader) largest() Location {
	if r.draft != Draft16 {
		return r.location()
	}
	in := r.value("LARGEST_OBJECT")
	l := in.location()
	r.adopt(&in, KeyValueFormatting, "LARGEST_OBJECT")
	return l
}

// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-subscription-filters
func (b builder) filter(f Filter) builder {
	b = b.varint(uint64(f.Kind))
	if f.Kind >= AbsoluteStart {
		b = b.location(f.Start)
	}
	switch {
	case f.Kind != AbsoluteRange:
		return b
	case b.draft == Draft16:
		return b.varint(f.EndGroup)
	}
	return b.varint(f.EndGroup - f.Start.Group)
}

func (r *Reader) filter() Filter {
	in := r.value("a filter")
	f := Filter{Kind: FilterKind(in.Varint())}
	switch f.Kind {
	case NextGroup, AfterLargest:
	case AbsoluteStart:
		f.Start = in.location()
	case AbsoluteRange:
		if f.Start, f.EndGroup = in.location(), in.Varint(); r.draft != Draft16 {
			f.EndGroup = in.add(f.Start.Group, f.EndGroup)
		} else if f.EndGroup < f.Start.Group {
			in.Fail(Violation("a filter ends before it starts"))
		}
	default:
		in.Fail(Violation("filter type %#x is unknown", f.Kind))
	}
	r.adopt(&in, ProtocolViolation, "a filter")
	return f
}

// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-authorization-token-paramet
func (b builder) token(t *Token) builder {
	b = b.varint(uint64(t.Action))
	if t.hasAlias() {
		b = b.varint(t.Alias)
	}
	if t.hasValue() {
		b = b.varint(t.Type).raw(t.Value)
	}
	return b
}

func (r *Reader) appendToken(tokens []Token, value []byte) []Token {
	if len(tokens) == maxTokens {
		r.Fail(Violation("a message has more than %d tokens", maxTokens))
	}
	in := Reader{B: value, draft: r.draft}
	t := Token{Action: TokenAction(in.Varint())}
	if t.Action > UseValue {
		in.Fail(&Error{KeyValueFormatting, "a token's alias type is unknown"})
	}
	if t.hasAlias() {
		t.Alias = in.Varint()
	}
	if t.hasValue() {
		t.Type, t.Value = in.Varint(), in.Rest()
	}
	r.adopt(&in, KeyValueFormatting, "a token")
	return append(tokens, t)
}
