package wire

import "math/bits"

// A Reader takes fields off the front of B. After the first error it yields
// zeros, so that a parser checks Err once.
type Reader struct {
	B   []byte
	Err error
	// draft chooses the integers. Zero is any that has the vi64.
	draft Draft
}

// Fail records err unless an earlier error stands.
func (r *Reader) Fail(err error) {
	if r.Err == nil {
		r.B, r.Err = nil, err
	}
}

// Varint takes an integer.
func (r *Reader) Varint() (v uint64) {
	var n int
	if r.draft == Draft16 {
		v, n = readQUICVarint(r.B)
	} else {
		v, n = ReadVarint(r.B)
	}
	if n == 0 {
		r.Fail(ErrShort)
	}
	r.B = r.B[n:]
	return v
}

// Uint8 takes one byte.
func (r *Reader) Uint8() uint8 {
	if b := r.Take(1); len(b) == 1 {
		return b[0]
	}
	return 0
}

// Take takes n bytes, or returns nil for none.
func (r *Reader) Take(n uint64) []byte {
	if n > uint64(len(r.B)) {
		r.Fail(ErrShort)
	}
	if n == 0 || r.Err != nil {
		return nil
	}
	b := r.B[:n:n]
	r.B = r.B[n:]
	return b
}

// Rest takes all that is left.
func (r *Reader) Rest() []byte { return r.Take(uint64(len(r.B))) }

// Bytes takes a field that follows its length, which is at most limit.
func (r *Reader) Bytes(what string, limit int) []byte {
	n := r.Varint()
	if n > uint64(limit) {
		r.Fail(Violation("%s of %d bytes exceeds %d", what, n, limit))
	}
	return r.Take(n)
}

// add returns a+b. No delta of the protocol may wrap.
func (r *Reader) add(a, b uint64) uint64 {
	sum, carry := bits.Add64(a, b, 0)
	if carry != 0 {
		r.Fail(Violation("a delta overflows 64 bits"))
	}
	return sum
}

// flag takes a byte that is 0 or 1.
func (r *Reader) flag(what string) bool {
	v := r.Uint8()
	if v > 1 {
		r.Fail(Violation("%s is %d", what, v))
	}
	return v == 1
}

func (r *Reader) location() Location { return Location{r.Varint(), r.Varint()} }

// value takes a structure that follows its length, to be ended with adopt.
func (r *Reader) value(what string) Reader {
	return Reader{B: r.Bytes(what, MaxMessageSize), draft: r.draft}
}

// adopt finishes an inner structure, and takes over its fault.
func (r *Reader) adopt(in *Reader, code uint64, what string) {
	if err := in.finish(code, what); err != nil {
		r.Fail(err)
	}
}

// finish ends a structure whose length is known, so that missing bytes are as
// wrong as spare ones.
func (r *Reader) finish(code uint64, what string) error {
	if r.Err == ErrShort || r.Err == nil && len(r.B) > 0 { //nolint:errorlint // never wrapped
		return &Error{code, what + " does not match its length"}
	}
	return r.Err
}
