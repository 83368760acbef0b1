package wire

import (
	"cmp"
	"math"
)

// The properties that the protocol defines.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-moqt-properties
const (
	PropertyObjectTimeout   = 0x02
	PropertyCacheDuration   = 0x04
	PropertySubgroupTimeout = 0x06
	PropertyTimescale       = 0x08
	PropertyImmutable       = 0x0b
	PropertyPriority        = 0x0e
	PropertyGroupOrder      = 0x22
	PropertyDynamicGroups   = 0x30
	propertyGroupGap        = 0x3c
	propertyObjectGap       = 0x3e
)

// A Pair is a property or a setup option. An even type has a Value and an odd
// one has Bytes.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-key-value-pair-structure
type Pair struct {
	Type, Value uint64
	Bytes       []byte
}

// Pair replaces p, the previous pair of the sequence or zero, with the next. It
// reports whether there was one.
func (r *Reader) Pair(p *Pair) bool {
	if len(r.B) == 0 {
		return false
	}
	*p = Pair{Type: r.add(p.Type, r.Varint())}
	if p.Type%2 == 0 {
		p.Value = r.Varint()
	} else {
		p.Bytes = r.Bytes("a value", math.MaxUint16)
	}
	return r.Err == nil
}

// AppendPairs appends pairs that are in order of type.
func AppendPairs(b []byte, pairs []Pair) []byte { return builder{b: b}.pairs(pairs).b }

func (b builder) pairs(pairs []Pair) builder {
	var previous uint64
	for i := range pairs {
		b, previous = b.pair(&pairs[i], previous), pairs[i].Type
	}
	return b
}

func (b builder) pair(p *Pair, previous uint64) builder {
	if b = b.varint(p.Type - previous); p.Type%2 == 0 {
		return b.varint(p.Value)
	}
	return b.bytes(p.Bytes)
}

// FindProperty returns the first property of a type, which may be among the
// immutable ones.
func FindProperty(properties []byte, typ uint64) (Pair, bool) {
	var found Pair
	ok := false
	_ = walkProperties(properties, func(p Pair) bool { // what precedes a fault still counts
		if ok = p.Type == typ; ok {
			found = p
		}
		return !ok
	})
	return found, ok
}

// walkProperties visits the properties, immutable ones included, until visit
// returns false.
func walkProperties(properties []byte, visit func(Pair) bool) error {
	r := Reader{B: properties}
	for p := (Pair{}); r.Pair(&p); {
		if !visit(p) {
			return nil
		}
		if p.Type != PropertyImmutable {
			continue
		}
		inner := Reader{B: p.Bytes}
		for q := (Pair{}); inner.Pair(&q); {
			if q.Type == PropertyImmutable {
				return &Error{KeyValueFormatting, "immutable properties are nested"}
			}
			if !visit(q) {
				return nil
			}
		}
		if err := inner.finish(KeyValueFormatting, "an immutable property"); err != nil {
			return err
		}
	}
	return r.finish(ProtocolViolation, "a property")
}

// HasMandatory reports whether a property is of the kind that a receiver must understand.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-mandatory-track-properties
func HasMandatory(properties []byte) (found bool) {
	_ = walkProperties(properties, func(p Pair) bool { // what precedes a fault still counts
		found = p.mandatory()
		return !found
	})
	return found
}

func (p *Pair) mandatory() bool { return 0x4000 <= p.Type && p.Type <= 0x7fff }

// CheckObjectProperties returns why the properties of the object at a location
// make its track malformed, if they do.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-prior-group-id-gap
func CheckObjectProperties(properties []byte, at Location) error {
	var fault error
	var seen uint64
	err := walkProperties(properties, func(p Pair) bool {
		switch single := p.Type == PropertyImmutable || p.Type == propertyGroupGap || p.Type == propertyObjectGap; {
		case p.mandatory():
			fault = Violation("an object has a property of tracks")
		case !single:
		case seen&(1<<p.Type) != 0:
			fault = Violation("an object has property %#x twice", p.Type)
		case p.Type == propertyGroupGap && p.Value > at.Group, p.Type == propertyObjectGap && p.Value > at.Object:
			fault = Violation("the gap before an object reaches below zero")
		default:
			seen |= 1 << p.Type
		}
		return fault == nil
	})
	return cmp.Or(err, fault)
}

// CheckTrackProperties returns an error if the properties are malformed, or one
// has a value that the protocol forbids.
func CheckTrackProperties(properties []byte) error {
	var forbidden error
	err := walkProperties(properties, func(p Pair) bool {
		if p.Type == PropertyPriority && p.Value > math.MaxUint8 ||
			p.Type == PropertyGroupOrder && p.Value != Ascending && p.Value != Descending ||
			p.Type == PropertyDynamicGroups && p.Value > 1 {
			forbidden = Violation("track property %#x is %d", p.Type, p.Value)
		}
		return forbidden == nil
	})
	return cmp.Or(err, forbidden)
}
