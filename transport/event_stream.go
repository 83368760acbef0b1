package transport

import (
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/internal/stream"
)

// An EventStream is a stream in the event face. Its methods must be called on
// its connection's loop. None blocks.
type EventStream struct {
	conn    *EventConn
	stream  *stream.Stream
	handler StreamHandler
}

// inner returns the stream's state for changing it.
func (s *EventStream) inner() *stream.Stream {
	s.conn.conn.Touch()
	return s.stream
}

// ID returns the stream's ID.
func (s *EventStream) ID() uint64 { return uint64(s.stream.ID()) }

// Conn returns the stream's connection.
func (s *EventStream) Conn() *EventConn { return s.conn }

// Bidirectional reports whether both ends can write.
func (s *EventStream) Bidirectional() bool { return s.stream.ID().Bidirectional() }

// SetHandler replaces the handler. It may be nil.
func (s *EventStream) SetHandler(h StreamHandler) {
	if s.handler = h; h == nil {
		s.handler = NopStreamHandler{}
	}
}

// Peek returns the next run of received bytes without consuming them, or none.
// More may follow the run. It is valid until Discard, or the callback's end.
func (s *EventStream) Peek() []byte { return s.stream.Peek() }

// Discard consumes n received bytes. Until then they hold the peer back.
func (s *EventStream) Discard(n int) { s.inner().Discard(n) }

// Read copies and consumes what has arrived, which may be nothing. Along with
// the last bytes it returns io.EOF, a [*StreamError] or the connection's error.
func (s *EventStream) Read(p []byte) (int, error) { return s.inner().Read(p) }

// ReadErr returns the error that ends reading once every byte before it has been
// consumed, and otherwise nil. A stream is not done until that has been heard.
func (s *EventStream) ReadErr() error { return s.inner().ReadErr() }

// StopSending drops what is unread, and asks the peer to send no more.
func (s *EventStream) StopSending(code uint64) { s.inner().StopSending(code) }

// Write queues a copy of all of p. It is for the writer to stay within Room, or
// to watch Buffered.
func (s *EventStream) Write(p []byte) (int, error) {
	if err := s.inner().Write(p); err != nil {
		return 0, err
	}
	return len(p), nil
}

// WriteShared queues p without copying it, so p must never change again. Any
// number of streams, on any loops, can share it.
func (s *EventStream) WriteShared(p []byte) error { return s.inner().WriteShared(p) }

// StartMessage makes the next size bytes, in any number of writes, one message
// with a directive. A message that is still short of bytes ends there, as Lost.
func (s *EventStream) StartMessage(size int, d scheduler.Directive) scheduler.MessageID {
	return s.inner().StartMessage(size, &d)
}

// SetClass sets the class of the stream's bytes, queued ones too, where no
// directive names another.
func (s *EventStream) SetClass(c scheduler.Class) { s.inner().SetClass(c) }

// SetOrder sets the stream's place among those of equal class and priority.
func (s *EventStream) SetOrder(o scheduler.Order) { s.inner().SetOrder(o) }

// Room returns how many more bytes it is useful to write now. Once that has been
// zero, [StreamHandler.OnWritable] follows.
func (s *EventStream) Room() int { return s.stream.Room() }

// Unsent counts the bytes written that have never been sent.
func (s *EventStream) Unsent() int { return s.stream.Unsent() }

// Buffered counts the bytes written from the first that is unacknowledged.
func (s *EventStream) Buffered() int { return s.stream.Buffered() }

// WriteErr returns why the stream takes no more writes, or nil.
func (s *EventStream) WriteErr() error { return s.stream.WriteErr() }

// CloseWrite ends the stream after what has been written.
func (s *EventStream) CloseWrite() { s.inner().CloseWrite() }

// Reset abandons what has been written, and tells the peer so.
func (s *EventStream) Reset(code uint64) {
	_ = s.ResetAt(code, 0) // every peer supports that much
}

// ResetAt is Reset, except that the first reliableSize bytes are still
// delivered. It fails with [ErrNoResetAt] and no effect if the peer cannot do that.
func (s *EventStream) ResetAt(code uint64, reliableSize int64) error {
	return s.inner().Reset(code, uint64(max(reliableSize, 0)))
}
