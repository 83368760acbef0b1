package wire

import "time"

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

func (b builder) params(p *Params) builder {
	var (
		list            builder
		count, previous uint64
	)
	// begin starts a parameter; the types must ascend.
	begin := func(typ uint64) builder {
		delta := typ - previous
		count, previous = count+1, typ
		return list.varint(delta)
	}
	duration := func(typ uint64, d Optional[time.Duration]) {
		if d.Set {
			list = begin(typ).varint(ToMilliseconds(d.Value))
		}
	}
	duration(paramObjectTimeout, p.ObjectTimeout)
	for i := range p.Tokens {
		list = AppendBytes(begin(paramToken), builder(nil).token(&p.Tokens[i]))
	}
	duration(paramRendezvous, p.Rendezvous)
	duration(paramSubgroupTimeout, p.SubgroupTimeout)
	duration(paramExpires, p.Expires)
	if p.Largest.Set {
		list = begin(paramLargest).location(p.Largest.Value)
	}
	duration(paramFill, p.Fill)
	if p.Forward.Set {
		list = begin(paramForward).flag(p.Forward.Value)
	}
	if p.Priority.Set {
		list = append(begin(paramPriority), p.Priority.Value)
	}
	if p.Filter.Set {
		list = AppendBytes(begin(paramFilter), builder(nil).filter(p.Filter.Value))
	}
	if p.Order.Set {
		list = append(begin(paramOrder), p.Order.Value)
	}
	if p.NewGroup.Set {
		list = begin(paramNewGroup).varint(p.NewGroup.Value)
	}
	if p.Prefix.Set {
		list = begin(paramPrefix).namespace(p.Prefix.Value)
	}
	return append(b.varint(count), list...)
}

func (r *Reader) params(scope Scope) (p Params) {
	var typ uint64
	for n := r.Varint(); n > 0 && r.Err == nil; n-- {
		delta := r.Varint()
		if typ = r.add(typ, delta); delta == 0 && typ != paramToken {
			r.Fail(Violation("parameter %#x is repeated", typ))
		}
		r.param(typ, &p)
	}
	if err := p.Check(scope); err != nil {
		r.Fail(err)
	}
	return p
}

func (r *Reader) param(typ uint64, p *Params) {
	switch typ {
	case paramObjectTimeout:
		p.ObjectTimeout = Some(Milliseconds(r.Varint()))
	case paramToken:
		p.Tokens = append(p.Tokens, r.token(r.Bytes("a token", MaxMessageSize)))
	case paramRendezvous:
		p.Rendezvous = Some(Milliseconds(r.Varint()))
	case paramSubgroupTimeout:
		p.SubgroupTimeout = Some(Milliseconds(r.Varint()))
	case paramExpires:
		p.Expires = Some(Milliseconds(r.Varint()))
	case paramLargest:
		p.Largest = Some(r.location())
	case paramFill:
		p.Fill = Some(Milliseconds(r.Varint()))
	case paramForward:
		p.Forward = Some(r.flag("FORWARD"))
	case paramPriority:
		p.Priority = Some(r.Uint8())
	case paramFilter:
		p.Filter = Some(r.filter(r.Bytes("a filter", MaxMessageSize)))
	case paramOrder:
		if p.Order = Some(r.Uint8()); p.Order.Value != Ascending && p.Order.Value != Descending {
			r.Fail(Violation("GROUP_ORDER is %d", p.Order.Value))
		}
	case paramNewGroup:
		p.NewGroup = Some(r.Varint())
	case paramPrefix:
		p.Prefix = Some(r.namespace())
	default:
		r.Fail(Violation("parameter %#x is unknown", typ))
	}
}

// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-subscription-filters
func (b builder) filter(f Filter) builder {
	b = b.varint(uint64(f.Kind))
	if f.Kind >= AbsoluteStart {
		b = b.location(f.Start)
	}
	if f.Kind == AbsoluteRange {
		b = b.varint(f.EndGroup - f.Start.Group)
	}
	return b
}

func (r *Reader) filter(value []byte) Filter {
	in := Reader{B: value}
	f := Filter{Kind: FilterKind(in.Varint())}
	switch f.Kind {
	case NextGroup, AfterLargest:
	case AbsoluteStart:
		f.Start = in.location()
	case AbsoluteRange:
		f.Start = in.location()
		f.EndGroup = in.add(f.Start.Group, in.Varint())
	default:
		in.Fail(Violation("filter type %#x is unknown", f.Kind))
	}
	if err := in.finish(ProtocolViolation, "a filter"); err != nil {
		r.Fail(err)
	}
	return f
}

// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-authorization-token-paramet
func (b builder) token(t *Token) builder {
	b = b.varint(uint64(t.Action))
	if t.hasAlias() {
		b = b.varint(t.Alias)
	}
	if t.hasValue() {
		b = append(b.varint(t.Type), t.Value...)
	}
	return b
}

func (r *Reader) token(value []byte) Token {
	in := Reader{B: value}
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
	if err := in.finish(KeyValueFormatting, "a token"); err != nil {
		r.Fail(err)
	}
	return t
}
