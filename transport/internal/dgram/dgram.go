// Package dgram holds what the engine and its drivers exchange: datagrams, in
// batches, and the routes that they take. It imports nothing else of Plait's.
package dgram

import "net/netip"

// A SocketID names one of a loop's sockets. Zero names none.
type SocketID uint32

// A Route is the two ends of a datagram. IPv4 addresses are never in their
// IPv6-mapped form.
type Route struct {
	Socket SocketID
	// Local is where a datagram arrived, or is to leave from. With an
	// unspecified address the system chooses.
	Local, Remote netip.AddrPort
}

// ECN is the codepoint in the IP header.
type ECN uint8

// The codepoints.
// https://www.rfc-editor.org/rfc/rfc3168#section-5
const (
	NotECT ECN = iota
	ECT1
	ECT0
	CE
)

// A Message is one or more datagrams on one route, back to back in Data, as
// segmentation offload has them. All but the last are Segment bytes long, and
// the last is no longer.
type Message struct {
	Route   Route
	ECN     ECN
	Segment int
	Data    []byte
}

// Count returns the number of datagrams.
func (m *Message) Count() int {
	if len(m.Data) == 0 {
		return 0
	}
	return (len(m.Data) + m.Segment - 1) / m.Segment
}

// Datagrams yields each datagram.
func (m *Message) Datagrams(yield func([]byte) bool) {
	for rest := m.Data; len(rest) > 0; {
		n := min(m.Segment, len(rest))
		if !yield(rest[:n:n]) {
			return
		}
		rest = rest[n:]
	}
}
