package stream

import (
	"io"
	"math"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport/internal/outbox"
)

// unknownSize stands for a size that the peer has not told.
const unknownSize = math.MaxUint64

// recvHalf is the receiving part of a stream.
// https://www.rfc-editor.org/rfc/rfc9000#section-3.2
type recvHalf struct {
	incoming
	flow window
	// final is the stream's size. The reader gets the bytes up to end, which a
	// reset may set lower, and then err.
	final, end uint64
	err        error
	reset      *Error // the peer's
	stop       *Error // this end's
	done       bool
}

// Peek returns the next run of bytes, which is empty if there is none yet.
func (s *Stream) Peek() []byte { return s.recv.peek(s.recv.end) }

// Discard consumes n bytes, at most those that have arrived in order.
func (s *Stream) Discard(n int) {
	r := &s.recv
	n = int(min(uint64(max(n, 0)), max(min(r.end, r.got.Prefix()), r.read)-r.read))
	if n == 0 {
		return
	}
	r.discard(n)
	if r.flow.consume(uint64(n)) && r.final == unknownSize {
		s.set.control.Push(outbox.Ref{Kind: outbox.MaxStreamData, ID: uint64(s.id)})
	}
	s.set.consume(uint64(n))
}

// Read copies what has arrived. It returns 0 and nil if nothing has.
func (s *Stream) Read(p []byte) (n int, err error) {
	for b := s.Peek(); len(b) > 0 && n < len(p); b = s.Peek() {
		copied := copy(p[n:], b)
		s.Discard(copied)
		n += copied
	}
	return n, s.ReadErr()
}

// ReadErr returns why no more can be read, or nil. Hearing it ends the half.
func (s *Stream) ReadErr() error {
	r := &s.recv
	if r.read < r.end {
		return nil
	}
	if r.final != unknownSize && !r.done {
		s.endReceive()
	}
	return r.err
}

// StopSending drops what is unread, and asks the peer to send no more.
func (s *Stream) StopSending(code uint64) {
	r := &s.recv
	if r.done || r.stop != nil {
		return
	}
	r.stop = &Error{Code: code}
	s.cutShort(0, r.stop)
	if r.final == unknownSize {
		s.set.control.Push(outbox.Ref{Kind: outbox.StopSending, ID: uint64(s.id)})
	}
	s.settleStopped()
}

// cutShort ends what the reader gets at end, with err.
func (s *Stream) cutShort(end uint64, err error) {
	r := &s.recv
	if r.end, r.err = end, err; r.read >= end {
		s.dropUnread()
	}
}

// dropUnread returns the credit of bytes that nobody will read.
func (s *Stream) dropUnread() {
	r := &s.recv
	s.set.gaps -= r.gaps()
	r.free()
	r.got = nil
	s.set.consume(r.flow.received - r.flow.consumed)
	r.flow.consumed = r.flow.received
}

// settleStopped ends a stopped half as soon as its size is known.
func (s *Stream) settleStopped() {
	if s.recv.stop != nil && s.recv.final != unknownSize && !s.recv.done {
		s.endReceive()
	}
}

func (s *Stream) endReceive() {
	s.dropUnread()
	s.recv.done = true
	s.settle()
}

// reach accounts for the peer's having sent up to end, which may be the size.
// https://www.rfc-editor.org/rfc/rfc9000#section-4.5
func (s *Stream) reach(end uint64, final bool) error {
	r := &s.recv
	if end > r.final || final && (end < r.flow.received || r.final != unknownSize && end != r.final) {
		return packet.FinalSizeError.Because("the size of a stream changed")
	}
	if final {
		r.final = end
	}
	if end <= r.flow.received {
		return nil
	}
	n := end - r.flow.received
	if err := r.flow.receive(n); err != nil {
		return err
	}
	return s.set.flow.receive(n)
}

func (s *Stream) onData(f *packet.Stream) error {
	r := &s.recv
	if err := s.reach(f.Offset+uint64(len(f.Data)), f.Fin); err != nil {
		return err
	}
	if r.read >= r.end {
		s.dropUnread()
		s.settleStopped()
		return nil
	}
	prefix, gaps := r.got.Prefix(), r.gaps()
	r.put(f.Offset, f.Data)
	if s.set.gaps += r.gaps() - gaps; s.set.gaps > s.set.maxGaps() {
		return packet.InternalError.Because("too many gaps in received streams")
	}
	if f.Fin && r.err == nil {
		r.end, r.err = r.final, io.EOF
	}
	if r.got.Prefix() > prefix || r.read >= r.end {
		s.signal(Readable)
	}
	return nil
}

func (s *Stream) onReset(f *packet.ResetStream) error {
	r := &s.recv
	complete := r.final != unknownSize && r.got.Prefix() == r.final && r.reset == nil
	if err := s.reach(f.FinalSize, true); err != nil {
		return err
	}
	if r.reset != nil && r.reset.Code != f.Code {
		return packet.StreamStateError.Because("the error code of a stream changed")
	}
	if complete || r.done {
		return nil
	}
	r.reset = &Error{Code: f.Code, Remote: true}
	if r.stop != nil {
		s.settleStopped()
		return nil
	}
	s.cutShort(min(r.end, f.ReliableSize), r.reset)
	s.signal(Readable)
	return nil
}
