package webtransport

import (
	"bytes"
	"context"
	"errors"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/internal/ring"
)

// These bound the datagrams that wait to be read. The oldest give way.
const maxInboxCount, maxInboxBytes = 1024, 2 << 20

// A Session is a session in the blocking face. It is safe for concurrent use.
type Session struct {
	loop     *transport.Loop
	event    *EventSession
	endpoint *transport.Endpoint // a client's own
	listener *Listener           // a server's
	done     chan struct{}

	// The rest belongs to the loop.
	changed    signal
	bidi, uni  ring.Queue[*Stream]
	inbox      ring.Queue[[]byte]
	inboxBytes int
}

func newSession() *Session { return &Session{done: make(chan struct{})} }

// A signal wakes all who wait for it. It is nil while nobody does.
type signal chan struct{}

func (g *signal) next() <-chan struct{} {
	if *g == nil {
		*g = make(signal)
	}
	return *g
}

func (g *signal) raise() {
	if *g != nil {
		close(*g)
		*g = nil
	}
}

// await runs try on the loop, and again at each signal, until it succeeds or fails.
func (s *Session) await(ctx context.Context, g *signal, try func() (done bool, err error)) (err error) {
	for {
		var raised <-chan struct{}
		s.loop.Do(func() {
			var done bool
			if done, err = try(); done || err != nil {
				return
			}
			select {
			case <-s.done:
				err = s.event.Err()
			default:
				raised = g.next()
			}
		})
		if raised == nil {
			return err
		}
		select {
		case <-raised:
		case <-s.done:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Request returns what the client asked for.
func (s *Session) Request() Request { return s.event.Request() }

// Protocol returns the one of [Config.Protocols] that was agreed on, if any.
func (s *Session) Protocol() string { return s.event.Protocol() }

// Do runs f on the session's loop, where its connection's paths and statistics
// are at hand.
func (s *Session) Do(f func(*EventSession)) { s.loop.Do(func() { f(s.event) }) }

// OpenStream opens a bidirectional stream, waiting if the peer allows no more for now.
func (s *Session) OpenStream(ctx context.Context) (*Stream, error) {
	return s.open(ctx, s.event.OpenStream)
}

// OpenUniStream is OpenStream for a stream that only this end writes.
func (s *Session) OpenUniStream(ctx context.Context) (*Stream, error) {
	return s.open(ctx, s.event.OpenUniStream)
}

func (s *Session) open(ctx context.Context, open func(transport.StreamHandler) (*transport.EventStream, error)) (stream *Stream, err error) {
	err = s.await(ctx, &s.changed, func() (bool, error) {
		event, err := open(nil)
		if err == nil {
			stream = s.newStream(event)
		}
		return unless(transport.ErrStreamLimit, err)
	})
	return stream, err
}

// unless is the outcome of a try that is done, unless it met the error that passes.
func unless(passing, err error) (bool, error) {
	if errors.Is(err, passing) {
		return false, nil
	}
	return true, err
}

// AcceptStream waits for the peer to open a bidirectional stream.
func (s *Session) AcceptStream(ctx context.Context) (*Stream, error) { return s.accept(ctx, &s.bidi) }

// AcceptUniStream waits for the peer to open a stream that only it writes.
func (s *Session) AcceptUniStream(ctx context.Context) (*Stream, error) { return s.accept(ctx, &s.uni) }

func (s *Session) accept(ctx context.Context, queue *ring.Queue[*Stream]) (stream *Stream, err error) {
	err = s.await(ctx, &s.changed, func() (bool, error) {
		if queue.Len() > 0 {
			stream = queue.Pop()
		}
		return stream != nil, nil
	})
	return stream, err
}

// SendDatagram queues a copy of p, to be sent at most once. It waits while the
// queue is full, and fails with transport.ErrDatagramTooLarge. 1,100 bytes fit on
// any path.
func (s *Session) SendDatagram(ctx context.Context, p []byte) error {
	return s.await(ctx, &s.changed, func() (bool, error) {
		_, err := s.event.SendDatagram(p, scheduler.Order{}, scheduler.Directive{})
		return unless(transport.ErrDatagramQueueFull, err)
	})
}

// ReceiveDatagram waits for a datagram.
func (s *Session) ReceiveDatagram(ctx context.Context) (p []byte, err error) {
	err = s.await(ctx, &s.changed, func() (bool, error) {
		if s.inbox.Len() == 0 {
			return false, nil
		}
		p = s.takeDatagram()
		return true, nil
	})
	return p, err
}

func (s *Session) takeDatagram() []byte {
	p := s.inbox.Pop()
	s.inboxBytes -= len(p)
	return p
}

// Wait waits for the session to end, and returns why: a [*SessionError] if either
// end closed it.
func (s *Session) Wait(ctx context.Context) error {
	return s.await(ctx, &s.changed, func() (bool, error) { return false, nil })
}

// Close is CloseWithError with code 0.
func (s *Session) Close() error { return s.CloseWithError(0, "") }

// CloseWithError ends the session, and waits up to 2 s for the peer to hear why.
// What the peer has not read by then is lost, so let the end that reads last close.
func (s *Session) CloseWithError(code uint32, reason string) error {
	s.loop.Do(func() { s.event.Close(code, reason) })
	if <-s.done; s.endpoint != nil {
		return s.endpoint.Close()
	}
	return nil
}

// sessionEvents turns a session's events into wake-ups.
type sessionEvents Session

func (e *sessionEvents) OnEstablished(*transport.EventConn) {
	if e.changed.raise(); e.listener != nil {
		e.listener.offer((*Session)(e))
	}
}

func (e *sessionEvents) OnStream(event *transport.EventStream) {
	queue := &e.uni
	if event.Bidirectional() {
		queue = &e.bidi
	}
	queue.Push((*Session)(e).newStream(event))
	e.changed.raise()
}

func (e *sessionEvents) OnDatagram(_ *transport.EventConn, p []byte) {
	e.inbox.Push(bytes.Clone(p))
	for e.inboxBytes += len(p); e.inbox.Len() > maxInboxCount || e.inboxBytes > maxInboxBytes; {
		(*Session)(e).takeDatagram()
	}
	e.changed.raise()
}

func (e *sessionEvents) OnStreamCredit(*transport.EventConn)               { e.changed.raise() }
func (e *sessionEvents) OnDatagramRoom(*transport.EventConn)               { e.changed.raise() }
func (e *sessionEvents) OnReceipt(*transport.EventConn, transport.Receipt) {}
func (e *sessionEvents) OnPath(*transport.EventConn, transport.PathInfo)   {}
func (e *sessionEvents) OnClosed(*transport.EventConn, error)              { close(e.done) }
