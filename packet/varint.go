package packet

import "encoding/binary"

// MaxVarint is the largest variable-length integer.
// https://www.rfc-editor.org/rfc/rfc9000#section-16
const MaxVarint = 1<<62 - 1

// VarintLen returns the size of v's shortest encoding.
func VarintLen(v uint64) int {
	switch {
	case v < 1<<6:
		return 1
	case v < 1<<14:
		return 2
	case v < 1<<30:
		return 4
	}
	return 8
}

// AppendVarint appends v's shortest encoding. Values beyond [MaxVarint] are
// encoded as MaxVarint.
func AppendVarint(b []byte, v uint64) []byte {
	switch {
	case v < 1<<6:
		return append(b, byte(v))
	case v < 1<<14:
		return binary.BigEndian.AppendUint16(b, 0x4000|uint16(v))
	case v < 1<<30:
		return binary.BigEndian.AppendUint32(b, 0x8000_0000|uint32(v))
	}
	return binary.BigEndian.AppendUint64(b, 3<<62|min(v, MaxVarint))
}

// ReadVarint decodes the integer that b starts with, and returns it with its
// size. The size is zero if b is too short.
func ReadVarint(b []byte) (v uint64, n int) {
	if len(b) == 0 {
		return 0, 0
	}
	switch n = 1 << (b[0] >> 6); {
	case len(b) < n:
		return 0, 0
	case n == 1:
		return uint64(b[0]), n
	case n == 2:
		return uint64(binary.BigEndian.Uint16(b) & (1<<14 - 1)), n
	case n == 4:
		return uint64(binary.BigEndian.Uint32(b) & (1<<30 - 1)), n
	}
	return binary.BigEndian.Uint64(b) & MaxVarint, n
}

func appendVarints(b []byte, values ...uint64) []byte {
	for _, v := range values {
		b = AppendVarint(b, v)
	}
	return b
}

func appendPrefixed(b, data []byte) []byte {
	return append(AppendVarint(b, uint64(len(data))), data...)
}

// A cursor reads fields in turn. Past the end it yields zeros and is bad, so
// that a decoder checks once.
type cursor struct {
	rest []byte
	bad  bool
}

func (c *cursor) varint() uint64 {
	v, n := ReadVarint(c.rest)
	c.rest, c.bad = c.rest[n:], c.bad || n == 0
	return v
}

func (c *cursor) bytes(n uint64) []byte {
	if n > uint64(len(c.rest)) {
		c.rest, c.bad = nil, true
		return nil
	}
	b := c.rest[:n:n]
	c.rest = c.rest[n:]
	return b
}

func (c *cursor) uint(size uint64) (v uint64) {
	for _, b := range c.bytes(size) {
		v = v<<8 | uint64(b)
	}
	return v
}

func (c *cursor) prefixed() []byte { return c.bytes(c.varint()) }

func (c *cursor) remainder() []byte { return c.bytes(uint64(len(c.rest))) }

// require makes the cursor bad unless ok.
func (c *cursor) require(ok bool) { c.bad = c.bad || !ok }
