package engine

import (
	"time"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport/internal/paths"
	"github.com/plait-quic/plait/transport/internal/recovery"
)

// An idleTimer ends a connection that hears nothing.
// https://www.rfc-editor.org/rfc/rfc9000#section-10.1
type idleTimer struct {
	timeout time.Duration
	since   time.Time
	asked   bool // something that needs an answer has been sent since the last packet came
}

func (t *idleTimer) onReceived(now time.Time) { t.since, t.asked = now, false }

func (t *idleTimer) onAsked(now time.Time) {
	if !t.asked {
		t.since, t.asked = now, true
	}
}

func (t *idleTimer) deadline(pto time.Duration) time.Time { return t.since.Add(max(t.timeout, 3*pto)) }

func due(at, now time.Time) bool { return !at.IsZero() && !at.After(now) }

// Deadline returns when Advance and Send are next due, or the zero time.
func (c *Conn) Deadline() time.Time {
	if c.end.err != nil {
		return c.end.until
	}
	at := paths.Earliest(c.idle.deadline(c.paths.PTO()), paths.Earliest(c.nextRound, c.paths.Deadline()))
	if h := c.handshake; h != nil {
		at = paths.Earliest(at, paths.Earliest(h.deadline, h.race.nextAt))
	}
	for _, p := range c.paths.Live {
		at = paths.Earliest(at, p.Sender.Deadline(muted(p)))
		if p.Acks.Waiting() && c.keys.CanWrite() && c.ackCarrier(p) != nil {
			at = paths.Earliest(at, p.Acks.Deadline())
		}
	}
	return at
}

// muted reports whether p could not send a probe.
func muted(p *paths.Path) bool { return p.Active.Credit() < packet.MinDatagramSize }

// Advance handles the timers that have expired.
func (c *Conn) Advance(now time.Time) {
	h := c.handshake
	switch {
	case c.end.err != nil:
		c.linger(now)
		return
	case h != nil && !c.tls.done && due(h.deadline, now):
		c.terminate(now, ErrHandshakeTimeout, silently)
		return
	case due(c.idle.deadline(c.paths.PTO()), now):
		c.terminate(now, ErrIdleTimeout, silently)
		return
	case h != nil && due(h.race.nextAt, now):
		c.nextAttempt(now)
	}
	for _, p := range c.paths.Live {
		if due(p.Sender.Deadline(muted(p)), now) {
			c.onPathTimeout(now, p)
		}
	}
	c.fail(now, c.paths.Advance(now))
}

func (c *Conn) onPathTimeout(now time.Time, p *paths.Path) {
	level, timedOut := p.OnTimeout(now)
	switch {
	case !timedOut:
	case level == recovery.Application:
		// With another path to turn to, the survey requeues all the rest.
		p.Sender.Requeue(level, 2)
	default:
		c.handshake.repeat()
		if c.tls.done {
			// The server may be done, and deaf to all but 1-RTT packets. Only one of
			// those can show it that a NAT has moved this client.
			p.Sender.Ask(recovery.Application)
		}
	}
}
