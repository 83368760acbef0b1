package engine

import (
	"github.com/plait-quic/plait/crypto"
	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/internal/datagram"
	"github.com/plait-quic/plait/transport/internal/paths"
)

// maxDatagramFrame is this end's max_datagram_frame_size: whatever fits a packet.
const maxDatagramFrame = 65535

// SendDatagram queues a copy of p.
func (c *Conn) SendDatagram(p []byte, order scheduler.Order, d *scheduler.Directive) (scheduler.MessageID, error) {
	switch {
	case c.end.err != nil:
		return 0, c.end.err
	case c.peerDatagramLimit == 0:
		return 0, datagram.ErrUnsupported
	case len(p) > c.datagrams.MaxSize:
		c.sizeDatagrams()
	}
	id, err := c.datagrams.Push(p, order, d)
	c.events.wantDatagramRoom = c.events.wantDatagramRoom || c.datagrams.Len() >= datagram.Capacity
	return id, err
}

// MaxDatagramSize returns the size of the largest datagram that can be sent now,
// and whether MTU discovery may be about to raise it.
func (c *Conn) MaxDatagramSize() (size int, rising bool) {
	c.sizeDatagrams()
	for _, p := range c.paths.Live {
		rising = rising || p.Sender.MTU.Hopeful() && p.Healthy()
	}
	return c.datagrams.MaxSize, rising || !c.tls.done
}

// DatagramBacklog counts the bytes of the datagrams that wait.
func (c *Conn) DatagramBacklog() int { return c.datagrams.Backlog() }

func (c *Conn) sizeDatagrams() {
	room := packet.MinDatagramSize - maxHeaderSize - crypto.Overhead
	for _, p := range c.paths.Eligible {
		room = max(room, c.payloadRoom(p))
	}
	c.datagrams.MaxSize = max(min(room, c.peerDatagramLimit)-datagram.Overhead, 0)
	c.datagrams.Multipath = len(c.paths.Live) > 1
}

// maxHeaderSize is that of the longest 0-RTT header.
const maxHeaderSize = 1 + 4 + 2*(1+packet.MaxConnIDLen) + 2 + 4

// payloadRoom returns what a packet of its own on p is sure to hold.
func (c *Conn) payloadRoom(p *paths.Path) int {
	header := maxHeaderSize
	if c.keys.CanWrite() && p.Active.Dest != nil {
		header = 1 + p.Active.Dest.ID.Len() + 4
	}
	return p.Sender.MTU.Size() - header - crypto.Overhead
}
