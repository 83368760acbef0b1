package wire

import (
	"encoding/binary"
	"math/bits"
)

// AppendVarint appends v as a vi64, whose leading one bits count the bytes that
// follow the first.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-variable-length-integers
func AppendVarint(b []byte, v uint64) []byte {
	if v < 0x80 {
		return append(b, byte(v))
	}
	extra := min((bits.Len64(v)-1)/7, 8)
	b = append(b, ^byte(0xff>>extra)|byte(v>>(8*extra)))
	for i := extra - 1; i >= 0; i-- {
		b = append(b, byte(v>>(8*i)))
	}
	return b
}

// ReadVarint returns the vi64 that starts b and its length, which is zero if b
// is too short.
func ReadVarint(b []byte) (v uint64, n int) {
	if len(b) == 0 {
		return 0, 0
	}
	if b[0] < 0x80 {
		return uint64(b[0]), 1
	}
	extra := bits.LeadingZeros8(^b[0])
	if len(b) <= extra {
		return 0, 0
	}
	v = uint64(b[0] & (0x7f >> extra))
	for _, c := range b[1 : 1+extra] {
		v = v<<8 | uint64(c)
	}
	return v, 1 + extra
}

// AppendBytes appends p after its length.
func AppendBytes[T ~string | ~[]byte](b []byte, p T) []byte {
	return append(AppendVarint(b, uint64(len(p))), p...)
}

// CutBytes splits b after a field that [AppendBytes] appended, if it starts with one.
func CutBytes(b []byte) (field, rest []byte, ok bool) {
	size, n := ReadVarint(b)
	if n == 0 || size > uint64(len(b)-n) {
		return nil, nil, false
	}
	end := n + int(size)
	return b[n:end:end], b[end:], true
}

const maxQUICVarint = 1<<62 - 1

// appendQUICVarint appends the integer of draft 16. A value that is too large
// for it saturates, which keeps the meaning of a limit or an open end.
// https://www.rfc-editor.org/rfc/rfc9000.html#section-16
func appendQUICVarint(b []byte, v uint64) []byte {
	switch {
	case v < 1<<6:
		return append(b, byte(v))
	case v < 1<<14:
		return binary.BigEndian.AppendUint16(b, 1<<14|uint16(v))
	case v < 1<<30:
		return binary.BigEndian.AppendUint32(b, 2<<30|uint32(v))
	}
	return binary.BigEndian.AppendUint64(b, 3<<62|min(v, maxQUICVarint))
}

func readQUICVarint(b []byte) (v uint64, n int) {
	if len(b) == 0 || len(b) < 1<<(b[0]>>6) {
		return 0, 0
	}
	v, n = uint64(b[0]&0x3f), 1<<(b[0]>>6)
	for _, c := range b[1:n] {
		v = v<<8 | uint64(c)
	}
	return v, n
}
