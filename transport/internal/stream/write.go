package stream

import (
	"math"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/internal/outbox"
	"github.com/plait-quic/plait/transport/internal/ring"
	"github.com/plait-quic/plait/transport/internal/sendq"
)

// A writer is invited to keep the streams of a connection sharedBacklog ahead of
// the network, each between minBacklog and maxBacklog. More would only push the
// bytes out of the processor's cache before they are sent.
const (
	sharedBacklog = 1 << 20
	minBacklog    = 32 << 10
	maxBacklog    = 512 << 10
)

// sendHalf is the sending part of a stream.
// https://www.rfc-editor.org/rfc/rfc9000#section-3.1
type sendHalf struct {
	outgoing
	entry    sendq.Entry
	class    scheduler.Class
	order    scheduler.Order
	messages ring.Queue[message] // from the oldest that is not fully acknowledged
	reports  int                 // messages that are owed a receipt
	limit    uint64              // the peer's credit
	blocked  bool                // the peer has been told that the credit is used up

	// What Describe told of is the bytes up to headEnd, of head if not nil.
	head    *message
	headEnd uint64
	// failed lost the latest bytes, or is only overdue with them.
	failed  sendq.OptionalPath
	overdue bool

	fin   progress
	reset progress
	// header counts the bytes of WriteHeader.
	header uint8
	// reliable is how much is delivered in spite of the reset.
	reliable uint64
	code     uint64

	err     error // what a write returns
	waiting bool  // for Room
	done    bool
}

// progress is how far the end of a stream has come.
type progress uint8

const (
	absent progress = iota
	unsent
	sent
	acked
)

// WriteErr returns why the stream takes no more writes, or nil.
func (s *Stream) WriteErr() error { return s.send.err }

// Write queues a copy of p.
func (s *Stream) Write(p []byte) error {
	if s.send.err == nil {
		s.send.write(p)
		s.wrote(len(p))
	}
	return s.send.err
}

// WriteShared queues p itself, which must never change.
func (s *Stream) WriteShared(p []byte) error {
	if s.send.err == nil {
		s.send.adopt(p, nil)
		s.wrote(len(p))
	}
	return s.send.err
}

// A Buffer is memory that a stream can take over, which saves a copy.
type Buffer struct{ page *page }

// NewBuffer returns a pooled buffer.
func NewBuffer() Buffer { return Buffer{newPage(largePage)} }

// Bytes returns the memory.
func (b Buffer) Bytes() []byte { return b.page.b }

// Free returns the buffer to the pool.
func (b Buffer) Free() { b.page.free() }

// WriteBuffer queues the first n bytes of b, and takes b.
func (s *Stream) WriteBuffer(b Buffer, n int) error {
	if s.send.err != nil || n < largePage/2 {
		defer b.Free()
		return s.Write(b.Bytes()[:n])
	}
	s.send.adopt(b.Bytes()[:n], b.page)
	s.wrote(n)
	return nil
}

func (s *Stream) wrote(n int) {
	s.set.backlog += n
	s.send.waiting = s.send.waiting || s.Room() == 0
	s.Refresh()
}

// Unsent counts the bytes that have never been sent.
func (s *Stream) Unsent() int { return int(s.send.end - s.send.next) }

// Buffered counts the bytes that the stream keeps for sending.
func (s *Stream) Buffered() int {
	if s.send.done || s.send.reset != absent && s.send.reliable <= uint64(s.send.header) {
		return 0
	}
	return int(s.send.end - s.send.acked.Prefix())
}

// Delivered reports whether all that was written has been acknowledged, its end
// included if there is one.
func (s *Stream) Delivered() bool {
	w := &s.send
	return w.reset == absent && w.acked.Prefix() == w.end && (w.fin == absent || w.fin == acked)
}

// Abandoned reports whether the stream has been reset.
func (s *Stream) Abandoned() bool { return s.send.reset != absent }

// Room returns how many more bytes it is useful to write now. A Writable event
// follows a zero.
func (s *Stream) Room() int {
	room := max(min(s.backlogTarget()-s.Unsent(), s.set.cfg.SendBuffer-s.Buffered()), 0)
	s.send.waiting = s.send.waiting || room == 0
	return room
}

func (s *Stream) backlogTarget() int {
	return min(max(sharedBacklog/(s.set.queue.Len()+1), minBacklog), maxBacklog, s.set.cfg.SendBuffer)
}

// offerRoom wakes a waiting writer once a worthwhile amount has drained.
func (s *Stream) offerRoom() {
	if s.send.waiting && s.Room() >= s.backlogTarget()/2 {
		s.send.waiting = false
		s.signal(Writable)
	}
}

// CloseWrite ends the stream after what has been written.
func (s *Stream) CloseWrite() {
	if s.send.err == nil {
		s.send.fin, s.send.err = unsent, ErrFinished
		s.endMessage()
		s.Refresh()
	}
}

// Reset abandons what has been written, except for the first reliable bytes.
// https://datatracker.ietf.org/doc/html/draft-ietf-quic-reliable-stream-reset#section-5
func (s *Stream) Reset(code, reliable uint64) error {
	if reliable > 0 && !s.set.peerResetsAt {
		return ErrNoResetAt
	}
	if s.send.header > 0 {
		s.resetAfterHeader(code, reliable)
	} else {
		s.abort(&Error{Code: code}, reliable)
	}
	return nil
}

func (s *Stream) abort(cause *Error, reliable uint64) {
	w := &s.send
	reliable = min(reliable, w.end)
	if w.done || w.reset != absent && reliable >= w.reliable {
		return
	}
	if w.reset == absent {
		w.code, w.err = cause.Code, cause
	}
	w.reset, w.reliable, w.fin = unsent, reliable, absent
	end := max(w.next, reliable)
	s.set.backlog -= int(w.end - end)
	w.end = end
	w.lost.Remove(reliable, math.MaxUint64)
	s.dropMessages(reliable)
	if reliable == 0 {
		w.free()
	}
	s.signal(Writable)
	s.Refresh()
}

// announceReset sends the reset once the reliable bytes have been sent, when it
// is sure to be within the peer's credit.
func (s *Stream) announceReset() {
	if w := &s.send; w.reset == unsent && w.next >= w.reliable {
		w.reset = sent
		s.set.control.Push(outbox.Ref{Kind: outbox.ResetStream, ID: uint64(s.id), Offset: w.reliable})
	}
}

// SetClass sets the class of the bytes whose directive names none.
func (s *Stream) SetClass(c scheduler.Class) {
	s.send.class = c
	s.set.noteClass(c)
	s.Refresh()
}

// SetOrder sets the stream's place among those of its class and priority.
func (s *Stream) SetOrder(o scheduler.Order) {
	s.send.order = o
	s.Refresh()
}
