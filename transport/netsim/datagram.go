package netsim

import (
	"net/netip"
	"time"

	"github.com/plait-quic/plait/transport/internal/dgram"
)

// A Datagram is one UDP datagram. One that a filter or handler is given is
// valid only during the call.
type Datagram struct {
	From, To netip.AddrPort
	ECN      ECN
	Data     []byte
}

// Size returns the length of the IP packet, which is what links count.
func (d *Datagram) Size() int { return len(d.Data) + headerSize(d.To.Addr()) }

func headerSize(addr netip.Addr) int {
	const udp, ipv4, ipv6 = 8, 20, 40
	if addr.Is4() {
		return ipv4 + udp
	}
	return ipv6 + udp
}

// ECN is the codepoint in the IP header.
type ECN uint8

// The codepoints.
const (
	NotECT = ECN(dgram.NotECT)
	ECT1   = ECN(dgram.ECT1)
	ECT0   = ECN(dgram.ECT0)
	CE     = ECN(dgram.CE)
)

// A packet is a datagram on its way.
type packet struct {
	Datagram
	destination *hostInterface // known once it has crossed the core
	at          time.Duration  // when it joined a queue, or leaves a wire
	socket      dgram.SocketID // where it has arrived
	next        *packet
}

// A packetQueue is first in, first out.
type packetQueue struct{ head, tail *packet }

func (q *packetQueue) push(p *packet) {
	if q.head == nil {
		q.head = p
	} else {
		q.tail.next = p
	}
	q.tail = p
}

func (q *packetQueue) pop() *packet {
	p := q.head
	q.head, p.next = p.next, nil
	return p
}

// A packetPool hands out the packet freed last, which is still in the cache.
type packetPool struct{ free *packet }

// clone returns a packet with a copy of d.
func (pool *packetPool) clone(d *Datagram) *packet {
	p := pool.free
	if p == nil {
		p = &packet{Datagram: Datagram{Data: make([]byte, 0, defaultMTU)}}
	}
	pool.free, p.next = p.next, nil
	p.From, p.To, p.ECN, p.Data = d.From, d.To, d.ECN, append(p.Data[:0], d.Data...)
	return p
}

func (pool *packetPool) release(p *packet) { p.next, pool.free = pool.free, p }
