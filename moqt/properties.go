package moqt

import (
	"iter"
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

// propertyMetadata lies in the range for applications, so every relay forwards it.
const propertyMetadata = 0x3801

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

// Metadata returns an object's metadata, or nil.
func (p Properties) Metadata() Metadata {
	// It is looked up per subscriber, and is usually short and the first property.
	if len(p) > 2 && p[0] == 0x80|propertyMetadata>>8 && p[1] == propertyMetadata&0xff && p[2] < 0x80 {
		if end := 3 + int(p[2]); end <= len(p) {
			return Metadata(p[3:end:end])
		}
	}
	b, _ := p.Bytes(propertyMetadata)
	return b
}

// Metadata describes an object in keys and values that only the application
// understands. Each key and each value follows its length, a vi64.
type Metadata []byte

// Add appends a pair, as append would.
func (m Metadata) Add(key, value string) Metadata {
	return wire.AppendBytes(wire.AppendBytes(m, key), value)
}

// Properties returns object properties that hold the metadata alone.
func (m Metadata) Properties() Properties { return Properties(nil).WithBytes(propertyMetadata, m) }

// All yields the pairs in order, up to the first that is malformed.
func (m Metadata) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for at := 0; at < len(m); {
			// Every subscriber's rules read every object, so lengths of one byte cost no call.
			key, keyEnd := at+1, at+1+int(m[at])
			if m[at] >= 0x80 {
				key, keyEnd = m.longField(at)
			}
			if keyEnd >= len(m) {
				return
			}
			value, end := keyEnd+1, keyEnd+1+int(m[keyEnd])
			if m[keyEnd] >= 0x80 {
				value, end = m.longField(keyEnd)
			}
			if end > len(m) || !yield(m[key:keyEnd:keyEnd], m[value:end:end]) {
				return
			}
			at = end
		}
	}
}

// longField returns the bounds of the field whose length begins at an offset.
// They lie beyond m if the field does.
func (m Metadata) longField(at int) (start, end int) {
	field, rest, ok := wire.CutBytes(m[at:])
	if end = len(m) - len(rest); !ok {
		end++
	}
	return end - len(field), end
}

// Lookup returns the first value of key. It does not allocate.
func (m Metadata) Lookup(key string) ([]byte, bool) {
	for k, value := range m.All() {
		if string(k) == key {
			return value, true
		}
	}
	return nil, false
}
