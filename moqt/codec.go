package moqt

import (
	"errors"

	"github.com/plait-quic/plait/moqt/internal/wire"
)

// AppendVarint appends v as a vi64, the protocol's integer of 1 to 9 bytes.
func AppendVarint(b []byte, v uint64) []byte { return wire.AppendVarint(b, v) }

// AppendString appends the length of s as a vi64, then s.
func AppendString(b []byte, s string) []byte { return wire.AppendBytes(b, s) }

// A Decoder takes the fields off the body of an extension's message. Once the
// body runs out it yields zeros, so that a parser need check only at the end,
// and in loops whose count the peer chose.
type Decoder struct{ r wire.Reader }

// NewDecoder returns a decoder of body.
func NewDecoder(body []byte) *Decoder { return &Decoder{wire.Reader{B: body}} }

// Varint takes a vi64.
func (d *Decoder) Varint() uint64 { return d.r.Varint() }

// Uint8 takes one byte.
func (d *Decoder) Uint8() uint8 { return d.r.Uint8() }

// Bytes takes what [AppendString] appends. The result is part of the body.
func (d *Decoder) Bytes() []byte { return d.r.Take(d.r.Varint()) }

// Len returns how many bytes are left.
func (d *Decoder) Len() int { return len(d.r.B) }

var (
	errBodyShort = errors.New("the message ends inside a field")
	errBodyLong  = errors.New("the message goes on after its last field")
)

// Err returns an error if the body has run out.
func (d *Decoder) Err() error {
	if d.r.Err != nil {
		return errBodyShort
	}
	return nil
}

// Finish is Err, except that bytes left over are an error too.
func (d *Decoder) Finish() error {
	if d.Len() > 0 {
		return errBodyLong
	}
	return d.Err()
}
