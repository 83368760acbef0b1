package moqt

import (
	"slices"

	"github.com/plait-quic/plait/moqt/internal/wire"
)

// Properties are the fields of a track or an object that relays can see, in
// their encoded form. An even type has an integer value and an odd one bytes.
type Properties []byte

// The properties of a track that sessions and relays act on. Durations are in
// milliseconds.
const (
	PropertyObjectTimeout   = wire.PropertyObjectTimeout
	PropertyCacheDuration   = wire.PropertyCacheDuration
	PropertySubgroupTimeout = wire.PropertySubgroupTimeout
	PropertyGroupOrder      = wire.PropertyGroupOrder
	PropertyDynamicGroups   = wire.PropertyDynamicGroups
)

// Uint returns the value of an even type, mutable or immutable.
func (p Properties) Uint(typ uint64) (uint64, bool) {
	pair, ok := wire.FindProperty(p, typ)
	return pair.Value, ok
}

// Bytes returns the value of an odd type, mutable or immutable.
func (p Properties) Bytes(typ uint64) ([]byte, bool) {
	pair, ok := wire.FindProperty(p, typ)
	return pair.Bytes, ok
}

// WithUint returns a copy in which typ has the value. It panics if typ is odd.
func (p Properties) WithUint(typ, value uint64) Properties {
	if typ%2 != 0 {
		panic("moqt: a property of odd type holds bytes")
	}
	return p.with(wire.Pair{Type: typ, Value: value})
}

// WithBytes returns a copy in which typ has the value. It panics if typ is even.
func (p Properties) WithBytes(typ uint64, value []byte) Properties {
	if typ%2 == 0 {
		panic("moqt: a property of even type holds an integer")
	}
	return p.with(wire.Pair{Type: typ, Bytes: value})
}

func (p Properties) with(added wire.Pair) Properties {
	pairs := make([]wire.Pair, 0, 4)
	at := 0
	r := wire.Reader{B: p}
	for pair := (wire.Pair{}); r.Pair(&pair); {
		if pair.Type < added.Type {
			at++
		}
		if pair.Type != added.Type {
			pairs = append(pairs, pair)
		}
	}
	return wire.AppendPairs(nil, slices.Insert(pairs, at, added))
}
