package stream

import (
	"math"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport/internal/outbox"
)

const (
	// maxCryptoBuffer bounds the handshake bytes that wait for TLS.
	// https://www.rfc-editor.org/rfc/rfc9000#section-7.5
	maxCryptoBuffer = 64 << 10
	maxCryptoGaps   = 256
	// cryptoOverhead is the most that a CRYPTO frame's header takes.
	cryptoOverhead = 1 + 4 + 2
)

// Crypto carries TLS at one encryption level. The zero value is ready.
type Crypto struct {
	out outgoing
	in  incoming
}

// Write queues bytes from TLS.
func (c *Crypto) Write(p []byte) { c.out.write(p) }

// Pending reports whether there is something to send.
func (c *Crypto) Pending() bool { return len(c.out.lost) > 0 || c.out.next < c.out.end }

// Fill adds CRYPTO frames to p.
func (c *Crypto) Fill(p *outbox.Packet) {
	for c.Pending() && p.Room() > cryptoOverhead {
		r := c.out.pending()
		n := min(int(r.End-r.Start), p.Room()-cryptoOverhead)
		buf := c.out.take(packet.AppendCryptoHeader(p.Buf, r.Start, n), r.Start, n)
		p.Add(buf, outbox.Ref{Kind: outbox.Crypto, Offset: r.Start, Len: uint16(n)})
	}
}

// Acked notes that a frame arrived.
func (c *Crypto) Acked(ref *outbox.Ref) { c.out.onAcked(ref.Offset, ref.Offset+uint64(ref.Len)) }

// Lost queues a frame's bytes again.
func (c *Crypto) Lost(ref *outbox.Ref) { c.out.onLost(ref.Offset, ref.Offset+uint64(ref.Len)) }

// Repeat queues all that is unacknowledged again.
func (c *Crypto) Repeat() { c.out.onLost(0, c.out.next) }

// Receive takes a CRYPTO frame, and reports whether it had anything new.
func (c *Crypto) Receive(f *packet.Crypto) (fresh bool, err error) {
	end := f.Offset + uint64(len(f.Data))
	if end > c.in.read+maxCryptoBuffer || c.in.gaps() > maxCryptoGaps {
		return false, packet.CryptoBufferExceeded.Because("too much handshake data out of order")
	}
	fresh = len(f.Data) > 0 && !c.in.got.Covers(f.Offset, end)
	c.in.put(f.Offset, f.Data)
	return fresh, nil
}

// Readable reports whether bytes wait for TLS.
func (c *Crypto) Readable() bool { return c.in.got.Prefix() > c.in.read }

// Take returns the bytes that wait for TLS.
func (c *Crypto) Take() (data []byte) {
	for c.Readable() {
		part := c.in.peek(math.MaxUint64)
		data = append(data, part...)
		c.in.discard(len(part))
	}
	return data
}

// Free gives up the buffers.
func (c *Crypto) Free() {
	c.out.free()
	c.in.free()
	*c = Crypto{}
}
