package transport

import (
	"crypto/tls"
	"net/netip"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/internal/dgram"
	"github.com/plait-quic/plait/transport/internal/engine"
	"github.com/plait-quic/plait/transport/internal/loop"
	"github.com/plait-quic/plait/transport/internal/paths"
	"github.com/plait-quic/plait/transport/internal/stream"
)

// An EventConn is a connection in the event face. Except for Loop, its methods
// must be called on its loop. None blocks.
type EventConn struct {
	conn    *loop.Conn
	handler Handler
}

// engine returns the connection's state for changing it.
func (c *EventConn) engine() *engine.Conn {
	c.conn.Touch()
	return c.conn.Engine
}

// Loop returns the loop that owns the connection.
func (c *EventConn) Loop() *Loop { return (*Loop)(c.conn.Loop()) }

// IsClient reports whether this end dialled.
func (c *EventConn) IsClient() bool { return c.conn.Engine.IsClient() }

// TLS returns the outcome of the handshake.
func (c *EventConn) TLS() tls.ConnectionState { return c.conn.Engine.TLS() }

// LocalAddr returns this end's address on the oldest path.
func (c *EventConn) LocalAddr() netip.AddrPort { return c.route().Local }

// RemoteAddr returns the peer's address on the oldest path.
func (c *EventConn) RemoteAddr() netip.AddrPort { return c.route().Remote }

func (c *EventConn) route() dgram.Route { return c.conn.Engine.OldestRoute() }

// Stats returns the connection's counters.
func (c *EventConn) Stats() ConnStats { return newConnStats(c.conn.Engine.Stats(c.Loop().Now())) }

// Err returns why the connection has ended, or nil.
func (c *EventConn) Err() error { return c.conn.Engine.Err() }

// Close ends the connection at once, and tells the peer why. Whatever has not
// been acknowledged may never arrive.
func (c *EventConn) Close(code uint64, reason string) { c.engine().Close(c.Loop().Now(), code, reason) }

// OpenStream opens a bidirectional stream, or returns [ErrStreamLimit]. The peer
// learns of it with its first bytes. The handler may be nil.
func (c *EventConn) OpenStream(h StreamHandler) (*EventStream, error) { return c.open(true, h) }

// OpenUniStream is OpenStream for a stream that only this end writes.
func (c *EventConn) OpenUniStream(h StreamHandler) (*EventStream, error) { return c.open(false, h) }

func (c *EventConn) open(bidirectional bool, h StreamHandler) (*EventStream, error) {
	s, err := c.engine().OpenStream(bidirectional)
	if err != nil {
		return nil, err
	}
	return c.wrap(s, h), nil
}

func (c *EventConn) wrap(inner *stream.Stream, h StreamHandler) *EventStream {
	s := &EventStream{conn: c, stream: inner}
	s.SetHandler(h)
	inner.Observer = (*streamObserver)(s)
	return s
}

// SendDatagram queues a copy of p, to be sent at most once. It fails with
// [ErrNoDatagrams], [ErrDatagramTooLarge] or [ErrDatagramQueueFull].
func (c *EventConn) SendDatagram(p []byte, order scheduler.Order, d scheduler.Directive) (scheduler.MessageID, error) {
	return c.engine().SendDatagram(p, order, &d)
}

// MaxDatagramSize returns the size of the largest datagram that can be sent now.
// It starts at 1129 bytes or more, and follows the paths' MTUs.
func (c *EventConn) MaxDatagramSize() int {
	size, _ := c.conn.Engine.MaxDatagramSize()
	return size
}

// Multipath reports whether both ends support multipath.
func (c *EventConn) Multipath() bool { return c.conn.Engine.Multipath() }

// AppendPaths appends a snapshot of each path that is not closed, by ID.
func (c *EventConn) AppendPaths(infos []PathInfo) []PathInfo {
	var room [8]paths.Info // on the stack
	live := c.conn.Engine.AppendPaths(c.Loop().Now(), room[:0])
	for i := range live {
		infos = append(infos, newPathInfo(&live[i]))
	}
	return infos
}

// OpenPath starts a further path from a client. [Handler.OnPath] tells how it fares.
func (c *EventConn) OpenPath(config PathConfig) (scheduler.PathID, error) {
	return c.conn.OpenPath(loop.PathConfig(config))
}

// AbandonPath closes a path, and sends what was in flight on it elsewhere. It
// takes effect once another path is healthy, and validated by both ends.
func (c *EventConn) AbandonPath(id scheduler.PathID) error { return c.conn.AbandonPath(id) }

// MigratePath moves a client's path to the addresses of to, if those turn out to
// work. It needs no multipath.
func (c *EventConn) MigratePath(id scheduler.PathID, to PathConfig) error {
	return c.conn.MigratePath(id, loop.PathConfig(to))
}

// SetPathBackup says whether both ends should use a path only while no other works.
func (c *EventConn) SetPathBackup(id scheduler.PathID, backup bool) error {
	return c.engine().SetPathBackup(id, backup)
}

// SetPathLabels replaces the labels that directives are matched against, and
// keeps the map. Controllers never see them.
func (c *EventConn) SetPathLabels(id scheduler.PathID, labels scheduler.Labels) error {
	return c.engine().SetPathLabels(id, labels)
}

// SetScheduler replaces the scheduler. Nil restores the configured one.
func (c *EventConn) SetScheduler(s scheduler.Scheduler) { c.engine().SetScheduler(s) }

// MessagePath returns the path of one of the last 1024 messages, if it has one yet.
func (c *EventConn) MessagePath(id scheduler.MessageID) (scheduler.PathID, bool) {
	return c.conn.Engine.MessagePath(id)
}

// ConservativeWindow returns what one round trip surely carries on a message's
// path. For zero, or a message that has none, it is the least of any path that has worked.
func (c *EventConn) ConservativeWindow(id scheduler.MessageID) int {
	return c.conn.Engine.ConservativeWindow(id)
}

// UpdateKeys replaces the packet protection keys as soon as the protocol allows.
// That happens by itself long before they wear out.
func (c *EventConn) UpdateKeys() { c.engine().UpdateKeys() }
