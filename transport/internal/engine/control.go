package engine

import (
	"math"
	"time"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/internal/outbox"
	"github.com/plait-quic/plait/transport/internal/paths"
	"github.com/plait-quic/plait/transport/internal/recovery"
	"github.com/plait-quic/plait/transport/internal/sendq"
)

// A controlSource is a connection's control frames, as the send queue sees them.
type controlSource Conn

var controlRank = scheduler.Rank{Class: scheduler.Control, Priority: math.MaxUint8}

func (s *controlSource) pending() bool { return s.control.Len() > 0 || s.tls.crypto.Pending() }

func (s *controlSource) Refresh() {
	if !s.pending() {
		s.queue.Remove(&s.controlEntry)
	} else if !s.controlEntry.Queued() {
		s.queue.Update(&s.controlEntry, controlRank, 0)
	}
}

func (s *controlSource) Describe(_ time.Time, h *sendq.Head) bool {
	*h = sendq.Head{Kind: scheduler.ControlFrames, Size: outbox.MaxControlSize, SendWindow: math.MaxInt32, MinRoom: outbox.MaxControlSize}
	return s.pending()
}

func (*controlSource) Bind(scheduler.PathID) {}

func (s *controlSource) Write(now time.Time, p *outbox.Packet, _ scheduler.PathID) sendq.Outcome {
	for s.control.Len() > 0 && p.Room() >= outbox.MaxControlSize {
		ref := s.control.Pop()
		if buf := (*Conn)(s).appendControl(p.Buf, ref, now); len(buf) > len(p.Buf) {
			p.Add(buf, ref)
			// A new path may be waiting for the acknowledgment.
			p.Urgent = p.Urgent || ref.Kind == outbox.NewConnectionID
		}
	}
	if s.tls.crypto.Fill(p); s.pending() {
		return sendq.Full
	}
	return sendq.Ended
}

func (c *Conn) appendControl(b []byte, ref outbox.Ref, now time.Time) []byte {
	switch {
	case ref.Kind.OfStreams():
		return c.streams.AppendControl(b, ref, now, c.paths.RTT())
	case ref.Kind.OfPaths():
		return c.paths.AppendControl(b, ref)
	case ref.Kind == outbox.AckFrequency:
		return c.acks.request.Append(b)
	case ref.Kind == outbox.NewToken:
		return (&packet.NewToken{Token: c.shared.Tokens.ForFrame(now, c.version, c.provenAddr)}).Append(b)
	}
	return (&packet.HandshakeDone{}).Append(b)
}

// A frameOwner passes the fate of each frame on to the part that wrote it.
type frameOwner Conn

func (o *frameOwner) Acked(now time.Time, on *paths.Path, level recovery.Level, ref *outbox.Ref) {
	switch c := (*Conn)(o); {
	case ref.Kind.OfStreams():
		c.streams.Acked(now, ref)
	case ref.Kind.OfPaths():
		c.paths.Acked(now, ref)
	case ref.Kind == outbox.Ack:
		if p := c.paths.Find(scheduler.PathID(ref.ID)); p != nil {
			p.Acks.OnReportAcked(ref.Offset)
		}
	case ref.Kind == outbox.PathResponse:
		on.OnTrusted()
	case ref.Kind == outbox.Datagram:
		c.datagrams.Settle(ref, now)
	case ref.Kind == outbox.Crypto:
		c.cryptoStream(level).Acked(ref)
	case ref.Kind == outbox.AckFrequency:
		c.acks.onRequestAcked(ref.Offset, &c.paths.Peer)
	}
}

func (o *frameOwner) Lost(p *paths.Path, level recovery.Level, ref *outbox.Ref, overdue bool) {
	switch c := (*Conn)(o); {
	case ref.Kind.OfStreams():
		c.streams.Lost(ref, p.ID, overdue)
	case ref.Kind == outbox.Ack, ref.Kind == outbox.PathResponse:
	case ref.Kind == outbox.AckFrequency && ref.Offset != c.acks.request.Sequence: // superseded
	case ref.Kind == outbox.Datagram:
		c.datagrams.Settle(ref, time.Time{})
	case ref.Kind == outbox.Crypto:
		if out := c.cryptoStream(level); out != nil {
			out.Lost(ref)
		}
	default:
		c.control.Push(*ref)
	}
}

func (o *frameOwner) PacketLost(now time.Time, p *paths.Path, level recovery.Level, number uint64) {
	if o.tracer != nil {
		o.tracer.PacketLost(now, p.ID, level, number)
	}
}
