package packet

import "slices"

// Padding is a run of Len PADDING frames.
type Padding struct{ Len int }

// Append implements [Frame].
func (f *Padding) Append(b []byte) []byte {
	end := len(b) + f.Len
	b = slices.Grow(b, f.Len)[:end]
	clear(b[end-f.Len:])
	return b
}

// Ping is a PING frame.
type Ping struct{}

// Append implements [Frame].
func (*Ping) Append(b []byte) []byte { return appendFrame(b, TypePing) }

// Crypto is a CRYPTO frame.
type Crypto struct {
	Offset uint64
	Data   []byte
}

// Append implements [Frame].
func (f *Crypto) Append(b []byte) []byte {
	return append(AppendCryptoHeader(b, f.Offset, len(f.Data)), f.Data...)
}

// AppendCryptoHeader appends a CRYPTO frame up to its size bytes of data.
func AppendCryptoHeader(b []byte, offset uint64, size int) []byte {
	return appendFrame(b, TypeCrypto, offset, uint64(size))
}

// NewToken is a NEW_TOKEN frame.
type NewToken struct{ Token []byte }

// Append implements [Frame].
func (f *NewToken) Append(b []byte) []byte {
	return appendPrefixed(appendFrame(b, TypeNewToken), f.Token)
}

// HandshakeDone is a HANDSHAKE_DONE frame.
type HandshakeDone struct{}

// Append implements [Frame].
func (*HandshakeDone) Append(b []byte) []byte { return appendFrame(b, TypeHandshakeDone) }

// ConnectionClose is a CONNECTION_CLOSE frame, of the transport or of the
// application.
type ConnectionClose struct {
	Application bool
	Code        uint64
	Frame       FrameType // the transport's only
	Reason      []byte
}

// Append implements [Frame].
func (f *ConnectionClose) Append(b []byte) []byte {
	b = appendFrame(b, TypeConnectionClose.plus(f.Application), f.Code)
	if !f.Application {
		b = AppendVarint(b, uint64(f.Frame))
	}
	return appendPrefixed(b, f.Reason)
}

// Datagram is a DATAGRAM frame.
// https://www.rfc-editor.org/rfc/rfc9221#section-4
type Datagram struct {
	Data []byte
	// Last leaves out the length, for a frame that ends its packet.
	Last bool
}

// Append implements [Frame].
func (f *Datagram) Append(b []byte) []byte {
	if f.Last {
		return append(appendFrame(b, TypeDatagram), f.Data...)
	}
	return appendPrefixed(appendFrame(b, TypeDatagram+1), f.Data)
}
