package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/internal/loop"
	"github.com/plait-quic/plait/transport/internal/ring"
)

const maxPathEvents = 64

// A Conn is a connection in the blocking face. It is safe for concurrent use.
type Conn struct {
	loop  *loop.Loop
	event *EventConn
	// changed is signalled by everything that concerns no single stream.
	changed sync.Cond
	done    chan struct{}

	established bool
	accepted    [2]ring.Queue[*Stream] // bidirectional, and not
	streams     map[*Stream]struct{}
	datagrams   datagramInbox
	pathEvents  ring.Queue[PathInfo]
	messages    map[scheduler.MessageID]*Message // that await their receipts
}

func newConn(l *loop.Loop) *Conn {
	c := &Conn{loop: l, done: make(chan struct{})}
	c.changed.L = l
	return c
}

// await waits on the loop until ready, the context's end or the connection's.
func (c *Conn) await(ctx context.Context, ready func() bool) error {
	if ready() {
		return nil
	}
	if ctx.Done() != nil {
		defer context.AfterFunc(ctx, c.interrupt)()
	}
	for !ready() {
		if err := c.event.Err(); err != nil {
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		c.changed.Wait()
	}
	return nil
}

func (c *Conn) interrupt() {
	c.loop.Lock()
	defer c.loop.Unlock()
	c.loop.Signal(&c.changed)
}

func (c *Conn) do(f func(*EventConn) error) error {
	c.loop.Lock()
	defer c.loop.Unlock()
	return f(c.event)
}

// OpenStream opens a bidirectional stream, waiting if the peer allows no more
// for now. The peer learns of it with its first bytes.
func (c *Conn) OpenStream(ctx context.Context) (*Stream, error) { return c.open(ctx, true) }

// OpenUniStream is OpenStream for a stream that only this end writes.
func (c *Conn) OpenUniStream(ctx context.Context) (*Stream, error) { return c.open(ctx, false) }

func (c *Conn) open(ctx context.Context, bidirectional bool) (*Stream, error) {
	c.loop.Lock()
	defer c.loop.Unlock()
	var s *EventStream
	var openErr error
	err := c.await(ctx, func() bool {
		s, openErr = c.event.open(bidirectional, nil)
		return !errors.Is(openErr, ErrStreamLimit)
	})
	if err != nil {
		return nil, err
	}
	if openErr != nil {
		return nil, openErr
	}
	return c.newStream(s), nil
}

// AcceptStream waits for the peer to open a bidirectional stream.
func (c *Conn) AcceptStream(ctx context.Context) (*Stream, error) {
	return c.accept(ctx, &c.accepted[0])
}

// AcceptUniStream waits for the peer to open a stream that only it writes.
func (c *Conn) AcceptUniStream(ctx context.Context) (*Stream, error) {
	return c.accept(ctx, &c.accepted[1])
}

func (c *Conn) accept(ctx context.Context, queue *ring.Queue[*Stream]) (*Stream, error) {
	c.loop.Lock()
	defer c.loop.Unlock()
	if err := c.await(ctx, func() bool { return queue.Len() > 0 }); err != nil {
		return nil, err
	}
	return queue.Pop(), nil
}

// TLS returns the outcome of the handshake.
func (c *Conn) TLS() tls.ConnectionState {
	c.loop.Lock()
	defer c.loop.Unlock()
	return c.event.TLS()
}

// LocalAddr returns this end's address on the oldest path.
func (c *Conn) LocalAddr() net.Addr {
	c.loop.Lock()
	defer c.loop.Unlock()
	return net.UDPAddrFromAddrPort(c.event.LocalAddr())
}

// RemoteAddr returns the peer's address on the oldest path.
func (c *Conn) RemoteAddr() net.Addr {
	c.loop.Lock()
	defer c.loop.Unlock()
	return net.UDPAddrFromAddrPort(c.event.RemoteAddr())
}

// Multipath reports whether both ends support multipath.
func (c *Conn) Multipath() bool {
	c.loop.Lock()
	defer c.loop.Unlock()
	return c.event.Multipath()
}

// Stats returns the connection's counters.
func (c *Conn) Stats() ConnStats {
	c.loop.Lock()
	defer c.loop.Unlock()
	stats := c.event.Stats()
	stats.DatagramsDropped += c.datagrams.dropped
	return stats
}

// UpdateKeys is [EventConn.UpdateKeys].
func (c *Conn) UpdateKeys() {
	c.loop.Lock()
	defer c.loop.Unlock()
	c.event.UpdateKeys()
}

// Endpoint returns the connection's endpoint.
func (c *Conn) Endpoint() *Endpoint { return (*Endpoint)(c.loop.Group()) }

// Done is closed when the connection has ended.
func (c *Conn) Done() <-chan struct{} { return c.done }

// Err returns why the connection has ended, or nil.
func (c *Conn) Err() error { return c.do((*EventConn).Err) }

// Close is CloseWithError with code 0.
func (c *Conn) Close() error { return c.CloseWithError(0, "") }

// CloseWithError ends the connection at once, and tells the peer why. Whatever
// has not been acknowledged may never arrive: see [Stream.Flush].
func (c *Conn) CloseWithError(code uint64, reason string) error {
	c.loop.Lock()
	defer c.loop.Unlock()
	c.loop.Settle() // writes that are being gathered into a batch go first
	c.event.Close(code, reason)
	return nil
}

// A connHandler turns a connection's events into wake-ups.
type connHandler Conn

func (h *connHandler) wake() { h.loop.Signal(&h.changed) }

func (h *connHandler) OnEstablished(*EventConn) {
	h.established = true
	h.wake()
}

func (h *connHandler) OnStream(s *EventStream) {
	queue := &h.accepted[1]
	if s.Bidirectional() {
		queue = &h.accepted[0]
	}
	queue.Push((*Conn)(h).newStream(s))
	h.wake()
}

func (h *connHandler) OnStreamCredit(*EventConn) { h.wake() }

func (h *connHandler) OnDatagramRoom(*EventConn) { h.wake() }

func (h *connHandler) OnDatagram(_ *EventConn, p []byte) {
	h.datagrams.put(p)
	h.wake()
}

func (h *connHandler) OnReceipt(_ *EventConn, r Receipt) {
	if m := h.messages[r.ID]; m != nil {
		delete(h.messages, r.ID)
		m.receipt = &r
		h.wake()
	}
}

func (h *connHandler) OnPath(_ *EventConn, info PathInfo) {
	if h.pathEvents.Len() == maxPathEvents {
		h.pathEvents.Drop()
	}
	h.pathEvents.Push(info)
	h.wake()
}

func (h *connHandler) OnClosed(*EventConn, error) {
	close(h.done)
	h.wake()
	for s := range h.streams {
		(*streamHandler)(s).wakeAll()
	}
	h.streams, h.messages = nil, nil
}
