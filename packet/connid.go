package packet

import "encoding/hex"

// MaxConnIDLen is the size of the longest connection ID.
const MaxConnIDLen = 20

// A ConnID is a connection ID, held by value so that it can be compared.
type ConnID struct {
	n uint8
	b [MaxConnIDLen]byte
}

// NewConnID returns the ID made of the first [MaxConnIDLen] bytes of b.
func NewConnID(b []byte) ConnID {
	var id ConnID
	id.n = uint8(copy(id.b[:], b))
	return id
}

// Len returns the ID's size.
func (id ConnID) Len() int { return int(id.n) }

// Bytes returns a view of the ID.
func (id *ConnID) Bytes() []byte { return id.b[:id.n] }

func (id ConnID) String() string { return hex.EncodeToString(id.Bytes()) }

// A ResetToken ends a stateless reset.
// https://www.rfc-editor.org/rfc/rfc9000#section-10.3
type ResetToken [16]byte

func (c *cursor) connID(n uint64) ConnID {
	c.require(n <= MaxConnIDLen)
	return NewConnID(c.bytes(n))
}

func appendShortPrefixed(b, id []byte) []byte { return append(append(b, byte(len(id))), id...) }
