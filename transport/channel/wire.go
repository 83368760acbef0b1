package channel

import (
	"errors"
	"fmt"
	"strings"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport"
)

// ALPN is the application protocol that [Dial] and [Listen] use unless given another.
const ALPN = "plait-channel/1"

// A channel's stream begins with the first, and is answered with the second. They
// differ so that a peer that echoes is not taken for one that understands.
const (
	openMagic   = "PLC1"
	acceptMagic = "plc1"
)

// The first byte of a datagram.
const (
	kindFragment = 0
	kindSymbol   = 1
)

// The codes that reset a stream or close the connection. They are far from zero,
// which any peer might use.
const (
	codeRefused = 0x504c00 + iota
	codeStopped
	codeProtocol
)

const (
	// With every header, a repair symbol over fragments of this size fits the
	// transport's smallest datagram, so no change of path or MTU strands a block.
	fragmentSize = 1100
	maxFragments = (MaxMessageSize + fragmentSize - 1) / fragmentSize
)

// idOf numbers the channels that one end has opened.
func idOf(s *transport.EventStream) uint64 { return s.ID() / 4 }

func appendOpen(b []byte, name string, d Delivery) []byte {
	return append(append(append(b, openMagic...), byte(d), byte(len(name))), name...)
}

// parseOpen returns the size of the header that b begins, as far as b tells. The
// name and delivery count once b is that long.
func parseOpen(b []byte) (name string, d Delivery, size int, err error) {
	const fixed = len(openMagic) + 2
	if !strings.HasPrefix(openMagic, string(b[:min(len(b), len(openMagic))])) {
		return "", 0, 0, ErrProtocol
	}
	if len(b) < fixed {
		return "", 0, fixed, nil
	}
	if d, size = Delivery(b[fixed-2]), fixed+int(b[fixed-1]); d > Rateless {
		return "", 0, 0, ErrProtocol
	}
	return string(b[fixed:min(size, len(b))]), d, size, nil
}

// parseRecord is parseOpen for a reliable message, whose data begins at start.
func parseRecord(b []byte) (start, size int, err error) {
	length, n := packet.ReadVarint(b)
	switch {
	case n == 0:
		return 0, len(b) + 1, nil
	case length > MaxMessageSize:
		return 0, 0, ErrProtocol
	}
	return n, n + int(length), nil
}

// A fragment is one datagram's worth of a message.
type fragment struct {
	channel, message uint64
	index, count     uint64
	data             []byte
}

func (f *fragment) append(b []byte) []byte {
	for _, v := range [...]uint64{f.channel, f.message, f.index, f.count} {
		b = packet.AppendVarint(b, v)
	}
	return append(b, f.data...)
}

func parseFragment(b []byte) (fragment, error) {
	var header [4]uint64
	for i := range header {
		v, n := packet.ReadVarint(b)
		if n == 0 {
			return fragment{}, ErrProtocol
		}
		header[i], b = v, b[n:]
	}
	f := fragment{header[0], header[1], header[2], header[3], b}
	if f.index >= f.count || f.count > maxFragments || len(b) > fragmentSize ||
		f.index < f.count-1 && len(b) != fragmentSize || int(f.index)*fragmentSize+len(b) > MaxMessageSize {
		return fragment{}, ErrProtocol
	}
	return f, nil
}

// explain turns the end of a channel's stream into the channel's error.
func explain(err error, accepted bool) error {
	reset, isReset := errors.AsType[*transport.StreamError](err)
	switch {
	case !isReset:
		return err
	case reset.Code == codeRefused:
		return ErrRefused
	case reset.Code == codeStopped || accepted:
		return ErrStopped
	}
	return fmt.Errorf("%w: %w", ErrNoChannels, err)
}

func abort(s *transport.EventStream, code uint64) {
	s.Reset(code)
	s.StopSending(code)
}
