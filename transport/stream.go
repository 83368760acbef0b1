package transport

import (
	"net"
	"os"
	"sync"
	"time"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/internal/loop"
)

// A Stream is a stream in the blocking face. It is a net.Conn, and safe for
// concurrent use. A unidirectional stream fails in the direction that it lacks.
type Stream struct {
	conn           *Conn
	loop           *loop.Loop
	event          *EventStream
	reader, writer waiter
	// writing keeps the bytes of one write together while it waits.
	writing, closed bool
	flushing        int
}

var _ net.Conn = (*Stream)(nil)

// A waiter is where the callers of one direction wait, up to their deadline.
type waiter struct {
	cond     sync.Cond
	deadline time.Time
	timer    *loop.Timer
	timed    int // callers that rely on the timer
}

func (c *Conn) newStream(event *EventStream) *Stream {
	s := &Stream{conn: c, loop: c.loop, event: event}
	s.reader.cond.L, s.writer.cond.L = c.loop, c.loop
	event.SetHandler((*streamHandler)(s))
	if c.streams == nil {
		c.streams = make(map[*Stream]struct{})
	}
	c.streams[s] = struct{}{}
	return s
}

// check returns why a call must not go on.
func (s *Stream) check(w *waiter) error {
	switch {
	case s.closed:
		return net.ErrClosed
	case !w.deadline.IsZero() && !s.loop.Now().Before(w.deadline):
		return os.ErrDeadlineExceeded
	}
	return nil
}

// ID returns the stream's ID.
func (s *Stream) ID() uint64 { return s.event.ID() }

// Conn returns the stream's connection.
func (s *Stream) Conn() *Conn { return s.conn }

// LocalAddr is the connection's.
func (s *Stream) LocalAddr() net.Addr { return s.conn.LocalAddr() }

// RemoteAddr is the connection's.
func (s *Stream) RemoteAddr() net.Addr { return s.conn.RemoteAddr() }

// SetDeadline sets both deadlines.
func (s *Stream) SetDeadline(t time.Time) error {
	s.setDeadline(&s.reader, t)
	s.setDeadline(&s.writer, t)
	return nil
}

// SetReadDeadline makes reads fail from t on. The zero time is never.
func (s *Stream) SetReadDeadline(t time.Time) error {
	s.setDeadline(&s.reader, t)
	return nil
}

// SetWriteDeadline makes writes fail from t on. The zero time is never.
func (s *Stream) SetWriteDeadline(t time.Time) error {
	s.setDeadline(&s.writer, t)
	return nil
}

func (s *Stream) setDeadline(w *waiter, t time.Time) {
	s.loop.Lock()
	defer s.loop.Unlock()
	w.deadline = t
	s.loop.Signal(&w.cond)
}

// wait waits on the loop for a signal or the deadline. The timer runs only
// meanwhile, so that a deadline costs nothing and keeps no stream alive.
func (s *Stream) wait(w *waiter) {
	if w.deadline.IsZero() {
		w.cond.Wait()
		return
	}
	if w.timer == nil {
		w.timer = s.loop.NewTimer(func() { s.loop.Signal(&w.cond) })
	}
	w.timer.Reset(w.deadline)
	w.timed++
	w.cond.Wait()
	if w.timed--; w.timed == 0 {
		w.timer.Stop()
	}
}

// SetClass is [EventStream.SetClass].
func (s *Stream) SetClass(c scheduler.Class) { s.do(func() { s.event.SetClass(c) }) }

// SetOrder is [EventStream.SetOrder].
func (s *Stream) SetOrder(o scheduler.Order) { s.do(func() { s.event.SetOrder(o) }) }

// CloseWrite ends the stream after what has been written. Reading goes on.
func (s *Stream) CloseWrite() error {
	s.do(s.event.CloseWrite)
	return nil
}

// Close ends the stream after what has been written, and stops reading with
// code 0. It does not wait: see Flush.
func (s *Stream) Close() error {
	s.do(func() {
		s.closed = true
		s.event.CloseWrite()
		s.event.StopSending(0)
	})
	return nil
}

// Reset abandons what has been written, and tells the peer so.
func (s *Stream) Reset(code uint64) { s.do(func() { s.event.Reset(code) }) }

// ResetAt is [EventStream.ResetAt].
func (s *Stream) ResetAt(code uint64, reliableSize int64) (err error) {
	s.do(func() { err = s.event.ResetAt(code, reliableSize) })
	return err
}

// StopSending drops what is unread, and asks the peer to send no more.
func (s *Stream) StopSending(code uint64) { s.do(func() { s.event.StopSending(code) }) }

// do changes the stream on the loop, and has its waiters look again.
func (s *Stream) do(change func()) {
	s.loop.Lock()
	defer s.loop.Unlock()
	change()
	(*streamHandler)(s).wakeAll()
}

// A streamHandler turns a stream's events into wake-ups.
type streamHandler Stream

func (h *streamHandler) OnReadable(*EventStream) { h.loop.Signal(&h.reader.cond) }

func (h *streamHandler) OnWritable(s *EventStream) {
	h.loop.Signal(&h.writer.cond)
	h.OnDrained(s)
}

func (h *streamHandler) OnDrained(*EventStream) {
	if h.flushing > 0 {
		h.loop.Signal(&h.conn.changed)
	}
}

func (h *streamHandler) OnDone(*EventStream) {
	delete(h.conn.streams, (*Stream)(h))
	h.wakeAll()
}

func (h *streamHandler) wakeAll() {
	h.OnReadable(h.event)
	h.OnWritable(h.event)
}
