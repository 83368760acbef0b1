package engine

import (
	"errors"
	"strings"
	"time"

	"github.com/plait-quic/plait/crypto"
	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport/internal/paths"
	"github.com/plait-quic/plait/transport/internal/recovery"
)

const (
	// maxReason keeps a CONNECTION_CLOSE frame within a packet.
	maxReason = 256
	// minCloseSize holds a packet with one that gives no reason.
	minCloseSize = 1 + packet.MaxConnIDLen + 4 + 18 + crypto.Overhead
)

// A manner is how a connection ends.
// https://www.rfc-editor.org/rfc/rfc9000#section-10
type manner uint8

const (
	silently manner = iota
	draining        // the peer has ended it
	closing         // the peer must be told
)

// ending is the state of a connection that has ended.
type ending struct {
	err    error // nil while it is open
	manner manner
	// local reports that the application closed it, and wants to hear no more.
	local bool
	// It ended at one time, and keeps its connection IDs until another.
	at, until time.Time
	done      bool

	owed  bool // a CONNECTION_CLOSE
	heard int  // datagrams since
}

// Err returns why the connection has ended, or nil.
func (c *Conn) Err() error { return c.end.err }

// Done reports whether the driver can forget the connection.
func (c *Conn) Done() bool { return c.end.done }

// Close ends the connection at the application's request. Unsent data is dropped.
func (c *Conn) Close(now time.Time, code uint64, reason string) {
	if c.end.err == nil {
		c.terminate(now, &ApplicationError{Code: code, Reason: reason}, closing)
		c.end.local = true
	}
}

// Refuse is Close with a transport error.
func (c *Conn) Refuse(now time.Time, err error) {
	c.fail(now, err)
	c.end.local = true
}

// OnStatelessReset ends the connection because the peer has forgotten it.
// https://www.rfc-editor.org/rfc/rfc9000#section-10.3.1
func (c *Conn) OnStatelessReset(now time.Time) {
	c.terminate(now, ErrStatelessReset, draining)
	c.end.manner, c.end.owed = draining, false
}

// fail ends the connection if there is an error.
func (c *Conn) fail(now time.Time, err error) {
	if err != nil {
		c.terminate(now, err, closing)
	}
}

func (c *Conn) onPeerClose(now time.Time, f *packet.ConnectionClose) {
	var err error = &ApplicationError{Code: f.Code, Reason: string(f.Reason), Remote: true}
	if !f.Application {
		err = &packet.Error{Code: packet.ErrorCode(f.Code), Frame: f.Frame, Reason: string(f.Reason), Remote: true}
	}
	c.terminate(now, err, draining)
}

func (c *Conn) terminate(now time.Time, err error, how manner) {
	if c.end.err != nil {
		return
	}
	c.end = ending{err: err, manner: how, at: now, until: now.Add(3 * c.paths.PTO()), owed: how == closing}
	if h := c.handshake; h != nil {
		c.end.until = paths.Earliest(c.end.until, h.deadline)
	}
	c.streams.Close(err)
	c.tls.close()
	if c.tracer != nil {
		c.tracer.Close(now, err)
		c.tracer = nil
	}
	if how == silently {
		c.linger(c.end.until)
	}
}

func (c *Conn) linger(now time.Time) {
	if due(c.end.until, now) {
		c.end.done, c.end.until = true, time.Time{}
		c.paths.Close()
	}
}

// onLateDatagram repeats the close to a peer that goes on sending, ever more rarely.
// https://www.rfc-editor.org/rfc/rfc9000#section-10.2.1
func (e *ending) onLateDatagram() {
	e.heard++
	e.owed = e.manner == closing && (e.owed || e.heard&(e.heard-1) == 0)
}

// sendClose says goodbye on every path, and at every level that the peer may be
// able to read.
// https://www.rfc-editor.org/rfc/rfc9000#section-10.2.3
func (c *Conn) sendClose(b *builder) {
	if h := c.handshake; h != nil && !muted(h.path) {
		for level, space := range h.spaces {
			if space != nil && space.write != nil && b.open(h.path, typeOf(recovery.Level(level))) {
				b.pkt.Buf = c.closeFrame(false).Append(b.pkt.Buf)
			}
		}
	}
	for _, p := range c.farewellPaths() {
		if c.keys.CanWrite() {
			c.sendCloseOn(b, p)
		}
	}
	c.end.owed = b.stalled
}

func (c *Conn) sendCloseOn(b *builder, p *paths.Path) {
	f := c.closeFrame(true)
	switch credit := p.Active.Credit(); {
	case credit >= p.Sender.MTU.Size() && b.open(p, packet.OneRTT):
	case credit >= minCloseSize && b.openAlone(p, p.Active, packet.OneRTT, min(credit, packet.MinDatagramSize)):
		f.Reason = nil
	default:
		return
	}
	b.pkt.Buf = f.Append(b.pkt.Buf)
}

// farewellPaths are the live ones, or for want of any the one closed last.
func (c *Conn) farewellPaths() []*paths.Path {
	if len(c.paths.Live) == 0 {
		return c.paths.Closing[max(len(c.paths.Closing)-1, 0):]
	}
	return c.paths.Live
}

// closeFrame describes the error. The application's is told only in private.
func (c *Conn) closeFrame(private bool) *packet.ConnectionClose {
	trim := func(reason string) []byte {
		return []byte(strings.ToValidUTF8(reason[:min(len(reason), maxReason)], ""))
	}
	if e, ok := errors.AsType[*ApplicationError](c.end.err); ok && private {
		return &packet.ConnectionClose{Application: true, Code: e.Code, Reason: trim(e.Reason)}
	}
	if e, ok := errors.AsType[*packet.Error](c.end.err); ok {
		return &packet.ConnectionClose{Code: uint64(e.Code), Frame: e.Frame, Reason: trim(e.Reason)}
	}
	return &packet.ConnectionClose{Code: uint64(packet.ApplicationError)}
}
