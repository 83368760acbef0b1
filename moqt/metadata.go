package moqt

import (
	"iter"

	"github.com/plait-quic/plait/moqt/internal/wire"
)

// propertyMetadata lies in the range for applications, so every relay forwards it.
const propertyMetadata = 0x3801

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
