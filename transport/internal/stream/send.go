package stream

import (
	"cmp"
	"time"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/internal/outbox"
	"github.com/plait-quic/plait/transport/internal/sendq"
)

// minFrameRoom holds the longest STREAM header and some data.
const minFrameRoom = 24

// A source is a stream as the send queue sees it.
type source Stream

// Refresh gives the stream its place in the send queue, by its next bytes.
func (s *Stream) Refresh() {
	w := &s.send
	s.announceReset()
	s.offerRoom()
	r := w.pending()
	fresh := len(w.lost) == 0
	if fresh && r.Start < r.End && r.Start >= w.limit && !w.blocked {
		w.blocked = true
		s.set.control.Push(outbox.Ref{Kind: outbox.StreamDataBlocked, ID: uint64(s.id)})
	}
	if w.done || fresh && r.Start >= min(r.End, w.limit) && (w.fin != unsent || r.Start < r.End) {
		s.set.queue.Remove(&w.entry)
		return
	}
	rank, id := scheduler.Rank{Class: w.class, Order: w.order}, scheduler.MessageID(0)
	if m, _ := w.messageAt(r.Start); m != nil {
		rank.Class, rank.Priority, id = cmp.Or(m.directive.Class, w.class), m.directive.Priority, m.id
	}
	s.set.queue.Update(&w.entry, rank, id)
}

func (src *source) Refresh() { (*Stream)(src).Refresh() }

func (src *source) Describe(_ time.Time, h *sendq.Head) bool {
	w, set := &src.send, src.set
	r := w.pending()
	m, end := w.messageAt(r.Start)
	w.head, w.headEnd = m, min(end, r.End)
	credit := set.creditFor(w.entry.Class())
	*h = sendq.Head{
		Size: int(end - r.Start), MinRoom: minFrameRoom, Saturated: w.waiting,
		SendWindow: int(min(w.limit, w.next+credit, w.next+1<<30) - w.acked.Prefix()),
	}
	switch {
	case len(w.lost) == 0:
		h.Starved, h.Following = r.Start < r.End && credit == 0, int(max(w.end, end)-end)
		w.headEnd = min(w.headEnd, w.limit, w.next+credit)
	case w.overdue:
		h.Kind, h.Size, h.Failed = scheduler.Reinjection, int(w.headEnd-r.Start), w.failed
	default:
		h.Kind, h.Size, h.Failed = scheduler.Retransmission, int(w.headEnd-r.Start), w.failed
	}
	if h.Starved {
		set.noteBlocked()
	}
	if m != nil {
		h.Message, h.Directive, h.Total, h.Bound = m.id, &m.directive, int(m.end-m.start), m.bound
	}
	return true
}

func (src *source) Bind(path scheduler.PathID) {
	if m := src.send.head; m != nil {
		m.bound = sendq.On(path)
		src.set.queue.History.Place(m.id, path)
	}
}

func (src *source) Write(now time.Time, p *outbox.Packet, path scheduler.PathID) sendq.Outcome {
	w, set := &src.send, src.set
	offset := w.pending().Start
	f := packet.Stream{ID: uint64(src.id), Offset: offset}
	n := fit(&f, int(w.headEnd-offset), p.Room())
	end := offset + uint64(n)
	if f.Fin = w.fin == unsent && end == w.end; f.Fin {
		w.fin = sent
	}
	if offset == w.next {
		set.sent += uint64(n)
		set.backlog -= n
	}
	if m := w.head; m != nil {
		if m.firstSent.IsZero() {
			m.firstSent, m.firstPath = now, path
			set.queue.History.Place(m.id, path)
		}
		timely := !m.directive.Deadline.IsZero()
		p.Timely = p.Timely || timely
		p.Urgent = p.Urgent || (timely || m.directive.Report) && (end == m.end || offset < w.next && end == w.headEnd)
	}
	p.Add(w.take(f.AppendHeader(p.Buf, n), offset, n),
		outbox.Ref{Kind: outbox.Stream, ID: f.ID, Offset: offset, Len: uint16(n), Fin: f.Fin})
	if end == w.headEnd {
		return sendq.Ended
	}
	return sendq.Full
}

// fit returns how many of size bytes a frame carries in room. One that fills
// the packet exactly needs no length, and keeps the datagrams of a batch equal.
func fit(f *packet.Stream, size, room int) int {
	const lengthSize = 2
	room -= f.Overhead()
	if f.Last = size >= room; f.Last {
		return room
	}
	return min(size, room-lengthSize)
}

// WriteCopy adds to p the bytes of ref that are still unacknowledged, and
// advances ref past them. It reports whether any remain.
func (set *Set) WriteCopy(p *outbox.Packet, ref *outbox.Ref) (more bool) {
	s := set.find(ID(ref.ID))
	if s == nil || !s.needs(ref) {
		return false
	}
	if p.Room() < minFrameRoom {
		return true
	}
	end := ref.Offset + uint64(ref.Len)
	f := packet.Stream{ID: ref.ID, Offset: max(ref.Offset, s.send.acked.Prefix())}
	n := fit(&f, int(end-f.Offset), p.Room())
	ref.Offset = f.Offset + uint64(n)
	ref.Len = uint16(end - ref.Offset)
	f.Fin = ref.Fin && ref.Len == 0
	p.Add(s.send.appendTo(f.AppendHeader(p.Buf, n), f.Offset, ref.Offset),
		outbox.Ref{Kind: outbox.StreamCopy, ID: f.ID, Offset: f.Offset, Len: uint16(n), Fin: f.Fin})
	return ref.Len > 0
}

// Needs reports whether the peer may still lack the bytes of ref.
func (set *Set) Needs(ref *outbox.Ref) bool {
	s := set.find(ID(ref.ID))
	return s != nil && s.needs(ref)
}

func (s *Stream) needs(ref *outbox.Ref) bool {
	w := &s.send
	return !w.done && w.reset == absent && ref.Len > 0 && !w.acked.Covers(ref.Offset, ref.Offset+uint64(ref.Len))
}

func (s *Stream) onDataAcked(now time.Time, ref *outbox.Ref) {
	w := &s.send
	end := ref.Offset + uint64(ref.Len)
	queued := len(w.lost) > 0 || ref.Fin && w.fin == unsent
	chunks := w.chunks.Len()
	w.onAcked(ref.Offset, end)
	if ref.Fin && w.fin != absent {
		w.fin = acked
	}
	if w.messages.Len() > 0 {
		s.ackMessages(now, ref.Offset, end)
	}
	if queued {
		s.Refresh()
	} else if w.chunks.Len() < chunks {
		s.offerRoom()
	}
	if w.acked.Prefix() == w.end {
		s.signal(Drained)
	}
	s.settleSend()
}

func (s *Stream) onDataLost(ref *outbox.Ref, path scheduler.PathID, overdue bool) {
	w := &s.send
	end := ref.Offset + uint64(ref.Len)
	if w.reset != absent {
		end = min(end, w.reliable)
	}
	w.onLost(ref.Offset, end)
	if ref.Fin && w.fin == sent {
		w.fin = unsent
	}
	w.failed, w.overdue = sendq.On(path), overdue
	s.Refresh()
}

func (s *Stream) settleSend() {
	w := &s.send
	if w.fin == acked && w.acked.Prefix() == w.end || w.reset == acked && w.acked.Prefix() >= w.reliable {
		w.done = true
		w.free()
		s.set.queue.Remove(&w.entry)
		s.settle()
	}
}
