package stream

import (
	"time"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/internal/sendq"
)

// A message is the bytes of a stream that share a directive.
type message struct {
	id         scheduler.MessageID
	start, end uint64
	directive  scheduler.Directive
	bound      sendq.OptionalPath
	firstPath  scheduler.PathID
	firstSent  time.Time
}

// StartMessage makes the next size bytes written one message. An earlier
// message that is short of bytes ends here.
func (s *Stream) StartMessage(size int, d *scheduler.Directive) scheduler.MessageID {
	w := &s.send
	m := message{id: s.set.queue.History.NewMessage(), start: w.messageStart(), end: w.end + uint64(max(size, 0)), directive: *d}
	s.endMessage()
	s.set.noteClass(d.Class)
	if d.Report {
		w.reports++
	}
	if w.err != nil || size <= 0 {
		s.report(&m, time.Time{})
	} else {
		w.messages.Push(m)
	}
	return m.id
}

// endMessage cuts the last message down to what has been written of it.
func (s *Stream) endMessage() {
	w := &s.send
	if w.messages.Len() > 0 && w.messages.Back().end > w.end {
		m := w.messages.Back()
		m.end = w.end
		s.report(m, time.Time{})
	}
}

// messageAt returns the message with the byte at offset, or nil, and where that
// message or the plain bytes end.
func (w *sendHalf) messageAt(offset uint64) (m *message, end uint64) {
	i := w.messages.Search(func(m *message) bool { return m.end > offset })
	if i == w.messages.Len() {
		return nil, w.end
	}
	if m = w.messages.At(i); offset < m.start {
		return nil, m.start
	}
	return m, m.end
}

// ackMessages reports the messages that the bytes from start to end complete,
// and forgets those that are wholly behind.
func (s *Stream) ackMessages(now time.Time, start, end uint64) {
	w := &s.send
	if w.reports > 0 {
		i := w.messages.Search(func(m *message) bool { return m.end > start })
		for ; i < w.messages.Len() && w.messages.At(i).start < end; i++ {
			if m := w.messages.At(i); w.acked.Covers(m.start, m.end) {
				s.report(m, now)
			}
		}
	}
	for w.messages.Len() > 0 && w.messages.At(0).end <= w.acked.Prefix() {
		w.messages.Drop()
	}
}

// dropMessages gives up the messages that reach past offset.
func (s *Stream) dropMessages(offset uint64) {
	for i := range s.send.messages.Len() {
		if m := s.send.messages.At(i); m.end > offset {
			s.report(m, time.Time{})
		}
	}
}

// report issues m's receipt if one is owed. It was given up if ackedAt is zero.
func (s *Stream) report(m *message, ackedAt time.Time) {
	if m.directive.Report {
		m.directive.Report = false
		s.send.reports--
		s.set.queue.History.Receipts.Push(sendq.Receipt{
			ID: m.id, FirstSent: m.firstSent, Path: m.firstPath, Acked: ackedAt, Lost: ackedAt.IsZero(),
		})
	}
}
