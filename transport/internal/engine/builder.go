package engine

import (
	"time"

	"github.com/plait-quic/plait/crypto"
	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/internal/dgram"
	"github.com/plait-quic/plait/transport/internal/outbox"
	"github.com/plait-quic/plait/transport/internal/paths"
	"github.com/plait-quic/plait/transport/internal/recovery"
)

// minCoalesced is the room in a datagram that is worth another packet.
const minCoalesced = 384

// A builder writes packets into a batch, and seals them where they lie. One
// packet is open at a time, until the next is opened or the round ends.
type builder struct {
	conn *Conn
	out  *dgram.Batch
	now  time.Time
	// stalled reports that the batch filled up before the round was over.
	stalled bool
	// class is what packets count as, in a connection that uses classes.
	class scheduler.Class

	// The datagram being written, of which sealed bytes are finished packets.
	path          *paths.Path // nil if there is none
	link          *paths.Link
	limit, sealed int
	padded        bool // up to the limit
	ecn           dgram.ECN

	// The open packet.
	pkt             outbox.Packet
	kind            packet.Type
	key             *crypto.Key // nil for 1-RTT
	number          uint64
	offset, payload int // where its number and its frames start
	mtuProbe        bool

	ack packet.Ack
}

func (b *builder) start(c *Conn, now time.Time, out *dgram.Batch) {
	b.conn, b.now, b.out, b.stalled = c, now, out, false
}

// switchTo has what follows count as class, in packets of its own.
func (b *builder) switchTo(class scheduler.Class) {
	if class != b.class {
		b.finish()
		b.class = class
	}
}

// holds reports whether the open packet is for p's data, and has room.
func (b *builder) holds(p *paths.Path, room int) bool {
	return b.path == p && b.kind != packet.Initial && b.kind != packet.Handshake && b.pkt.Room() >= room
}

// open begins a packet on p's active link, in the current datagram if it can.
func (b *builder) open(p *paths.Path, t packet.Type) bool {
	if b.path == p && b.kind != packet.OneRTT && t != packet.Initial && b.pkt.Room() >= minCoalesced {
		b.seal()
		b.begin(t)
		return true
	}
	size := packet.MinDatagramSize
	if t == packet.OneRTT {
		size = p.Sender.MTU.Size()
	}
	return b.openAlone(p, p.Active, t, size)
}

// openAlone begins a packet in a new datagram of at most size bytes, if the
// batch and the link's credit allow.
func (b *builder) openAlone(p *paths.Path, l *paths.Link, t packet.Type, size int) bool {
	b.finish()
	if b.stalled = b.stalled || b.out.Full(); b.stalled || l.Credit() < size {
		return false
	}
	b.path, b.link, b.limit, b.sealed, b.padded, b.ecn = p, l, size, 0, false, dgram.NotECT
	b.begin(t)
	return true
}

func (b *builder) begin(t packet.Type) {
	c, buf, dest := b.conn, b.out.Next()[b.sealed:b.sealed], b.link.Dest.ID.Bytes()
	number, numberLen := b.path.Sender.Next(levelOf(t))
	if t == packet.OneRTT {
		buf, b.key = packet.AppendShortHeader(buf, dest, c.keys.KeyPhase(), number, numberLen), nil
	} else {
		h := c.handshake
		header := packet.Header{Type: t, Version: c.version, Dest: dest, Source: h.source.Bytes(), Token: h.token}
		if t == packet.ZeroRTT {
			header.Version, b.key = h.firstVersion, h.early
		} else {
			b.key = h.spaces[levelOf(t)].write
		}
		buf = header.Append(buf, number, numberLen)
	}
	b.kind, b.number, b.offset, b.payload, b.mtuProbe = t, number, len(buf)-numberLen, len(buf), false
	b.pkt.Reset(buf, b.limit-b.sealed-crypto.Overhead)
}

// addAck adds an ACK frame about a path, unless that would leave less than keep bytes.
func (b *builder) addAck(acks *recovery.Receiver, path scheduler.PathID, keep int) {
	if !acks.Report(b.now, &b.ack, b.pkt.Room()-keep) {
		return
	}
	b.ack.Path, b.ack.Multipath = uint64(path), b.kind == packet.OneRTT && b.conn.paths.Multipath && b.conn.handshake == nil
	b.pkt.Buf = b.ack.Append(b.pkt.Buf)
	if b.kind == packet.OneRTT {
		b.pkt.Refs = append(b.pkt.Refs, outbox.Ref{Kind: outbox.Ack, ID: uint64(path), Offset: b.ack.Ranges[0].Largest})
	}
}

func (b *builder) ping() {
	b.pkt.Buf, b.pkt.Eliciting = append(b.pkt.Buf, byte(packet.TypePing)), true
}

// finish ends the open packet and its datagram.
func (b *builder) finish() {
	if b.path == nil {
		return
	}
	if b.needsPadding() {
		b.pad(b.pkt.Room())
	}
	if b.seal(); b.sealed > 0 {
		b.out.Commit(&b.link.Route, b.ecn, b.sealed)
		b.link.OnSent(b.sealed)
	}
	b.path = nil
}

// https://www.rfc-editor.org/rfc/rfc9000#section-14.1
func (b *builder) needsPadding() bool {
	return b.padded || b.kind == packet.Initial && (b.conn.client || b.pkt.Eliciting)
}

func (b *builder) pad(n int) { b.pkt.Buf = (&packet.Padding{Len: n}).Append(b.pkt.Buf) }

// seal protects the open packet and records it, unless it is empty.
func (b *builder) seal() {
	c, p := b.conn, b.path
	if len(b.pkt.Buf) == b.payload {
		return
	}
	b.padded = b.needsPadding()
	if b.pkt.Urgent && b.pkt.Room() > 0 && b.key == nil && c.acks.supported {
		b.pkt.Buf = append(b.pkt.Buf, byte(packet.TypeImmediateAck))
	}
	if short := crypto.MinSealed - (len(b.pkt.Buf) - b.offset); short > 0 {
		b.pad(short)
	}
	buf := b.pkt.Buf
	sent := recovery.Sent{
		Level: levelOf(b.kind), Size: len(buf) + crypto.Overhead, Refs: b.pkt.Refs,
		InFlight: b.pkt.Eliciting, MTUProbe: b.mtuProbe, Timely: b.pkt.Timely, Class: b.class,
	}
	if c.tracer != nil {
		c.tracer.Packet(b.now, true, p.ID, b.kind, b.number, sent.Size, buf[b.payload:])
	}
	if b.key != nil {
		packet.SetLength(buf, b.offset, sent.Size)
		b.key.Seal(buf, b.offset, 0, b.number)
	} else {
		c.keys.Seal(buf, b.offset, uint32(p.ID), b.number, &p.Phase)
		if b.sealed == 0 && sent.InFlight && !b.mtuProbe {
			b.ecn = p.Sender.ECN()
			sent.ECN = b.ecn != dgram.NotECT
		}
	}
	b.sealed += sent.Size
	p.Sender.OnSent(b.now, &sent)
	if sent.InFlight {
		p.Room -= sent.Size
		c.idle.onAsked(b.now)
	}
}

// room returns how many bytes of packets may yet be begun on p in this round.
func (b *builder) room(p *paths.Path) int {
	if b.path == p {
		return p.Room - len(b.pkt.Buf) - crypto.Overhead
	}
	return p.Room
}
