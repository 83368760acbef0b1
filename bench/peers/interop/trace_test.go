package interop

import (
	"fmt"
	"slices"
	"strings"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport/netsim"
)

// A seenPacket is a packet of a capture. It has frames only if it could be opened.
type seenPacket struct {
	*datagram
	packet.Header
	connection string // the TLS client random, from the Handshake packets on
	suite      uint16
	path       uint32
	number     uint64
	keyUpdates uint64 // that its sender has made so far
	frames     []packet.Frame
}

// A trace is packets in the order in which they were sent.
type trace []*seenPacket

func (t trace) where(match func(*seenPacket) bool) (found trace) {
	for _, p := range t {
		if match(p) {
			found = append(found, p)
		}
	}
	return found
}

func (t trace) sent(dir netsim.Direction, typ packet.Type) trace {
	return t.where(func(p *seenPacket) bool { return p.dir == dir && p.Type == typ })
}

func (t trace) of(connection string) trace {
	return t.where(func(p *seenPacket) bool { return p.connection == connection })
}

// distinct returns the values that a property takes, in order of appearance.
func distinct[V comparable](t trace, property func(*seenPacket) V) (values []V) {
	for _, p := range t {
		if v := property(p); !slices.Contains(values, v) {
			values = append(values, v)
		}
	}
	return values
}

func (t trace) opened() trace { return t.where(func(p *seenPacket) bool { return p.frames != nil }) }

// connections are those whose handshake the client completed.
func (t trace) connections() []string {
	return distinct(t.sent(fromClient, packet.OneRTT).opened(), func(p *seenPacket) string { return p.connection })
}

func (t trace) versions() []packet.Version {
	return distinct(t, func(p *seenPacket) packet.Version { return p.Version })
}

func framesIn[F packet.Frame](packets ...*seenPacket) (frames []F) {
	for _, p := range packets {
		for _, f := range p.frames {
			if f, ok := f.(F); ok {
				frames = append(frames, f)
			}
		}
	}
	return frames
}

func has[F packet.Frame](p *seenPacket) bool { return len(framesIn[F](p)) > 0 }

func (t trace) streamBytes() (total int) {
	for _, f := range framesIn[*packet.Stream](t...) {
		total += len(f.Data)
	}
	return total
}

// cryptoStream puts together the CRYPTO frames of one sender and packet type.
func (t trace) cryptoStream() (stream []byte) {
	for _, f := range framesIn[*packet.Crypto](t...) {
		stream = append(stream, make([]byte, max(int(f.Offset)+len(f.Data)-len(stream), 0))...)
		copy(stream[f.Offset:], f.Data)
	}
	return stream
}

// hasCertificate reports whether the server's Handshake packets carry one.
// https://www.rfc-editor.org/rfc/rfc8446#section-4
func (t trace) hasCertificate() bool {
	const certificate, headerLen = 11, 4
	for s := t.sent(fromServer, packet.Handshake).cryptoStream(); len(s) >= headerLen; {
		if s[0] == certificate {
			return true
		}
		s = s[min(headerLen+int(s[1])<<16+int(s[2])<<8+int(s[3]), len(s)):]
	}
	return false
}

// String lists both ends of the trace, to explain a failure.
func (t trace) String() string {
	const shown = 40
	var b strings.Builder
	for i, p := range t {
		if i >= shown && i < len(t)-shown {
			continue
		}
		name := [...]string{"Initial", "0-RTT", "Handshake", "Retry", "1-RTT", "versions", "unknown"}[p.Type]
		fmt.Fprintf(&b, "\n%12v %-4v %v > %v %s %d/%d, %d bytes:", p.at, p.dir, p.from, p.to, name, p.path, p.number, p.Len)
		for _, f := range p.frames {
			b.WriteString(strings.Replace(fmt.Sprintf(" %T", f), "*packet.", "", 1))
		}
		if p.harmed {
			b.WriteString(" (harmed)")
		}
	}
	return b.String()
}
