package engine

import (
	"errors"
	"time"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/internal/dgram"
	"github.com/plait-quic/plait/transport/internal/paths"
)

// Multipath reports whether both ends support multipath.
func (c *Conn) Multipath() bool { return c.paths.Multipath }

// AppendPaths appends a snapshot of each live path.
func (c *Conn) AppendPaths(now time.Time, infos []paths.Info) []paths.Info {
	if c.end.err != nil {
		now = c.end.at
	}
	for _, p := range c.paths.Live {
		infos = append(infos, p.Info(now))
	}
	return infos
}

// Route returns the addresses of a live path.
func (c *Conn) Route(id scheduler.PathID) (dgram.Route, bool) {
	if p := c.paths.Find(id); p != nil {
		return p.Active.Route, true
	}
	return dgram.Route{}, false
}

// OldestRoute returns the addresses of the oldest live path, or else of the last.
func (c *Conn) OldestRoute() dgram.Route {
	if last := c.farewellPaths(); len(last) > 0 {
		return last[0].Active.Route
	}
	return dgram.Route{}
}

// UsesSocket reports whether the connection still needs a socket.
func (c *Conn) UsesSocket(id dgram.SocketID) bool {
	return c.handshake != nil || c.paths.UsesSocket(id)
}

// OpenPath starts a further path.
func (c *Conn) OpenPath(now time.Time, spec paths.Spec) (scheduler.PathID, error) {
	if err := c.ready(); err != nil {
		return 0, err
	}
	p, err := c.paths.Open(now, spec)
	if err != nil {
		return 0, err
	}
	return p.ID, nil
}

// MigratePath moves a path to another route.
func (c *Conn) MigratePath(now time.Time, id scheduler.PathID, route dgram.Route) error {
	p, err := c.livePath(id)
	switch {
	case err != nil:
		return err
	case c.handshake != nil:
		return ErrNotReady
	}
	return c.paths.Migrate(now, p, route)
}

// AbandonPath closes a path.
func (c *Conn) AbandonPath(now time.Time, id scheduler.PathID) error {
	p, err := c.livePath(id)
	if err != nil {
		return err
	}
	return c.paths.Abandon(now, p)
}

// SetPathBackup says whether a path is only a last resort.
func (c *Conn) SetPathBackup(id scheduler.PathID, backup bool) error {
	p, err := c.livePath(id)
	if err == nil {
		c.paths.SetBackup(p, backup)
	}
	return err
}

// SetPathLabels replaces the labels that directives are matched against.
func (c *Conn) SetPathLabels(id scheduler.PathID, labels scheduler.Labels) error {
	p, err := c.livePath(id)
	if err == nil {
		p.Labels = labels
	}
	return err
}

func (c *Conn) livePath(id scheduler.PathID) (*paths.Path, error) {
	if err := c.ready(); err != nil {
		return nil, err
	}
	if p := c.paths.Find(id); p != nil {
		return p, nil
	}
	return nil, paths.ErrUnknown
}

func (c *Conn) ready() error {
	if c.end.err == nil && !c.tls.done {
		return ErrNotReady
	}
	return c.end.err
}

// OnSendError notes that the system refused datagrams of a size on a route, and
// reports whether that changes anything.
func (c *Conn) OnSendError(now time.Time, route *dgram.Route, size int, err error) (concerned bool) {
	switch {
	case c.end.err != nil:
	case errors.Is(err, dgram.ErrTooLarge):
		for _, p := range c.paths.Live {
			if p.LinkOf(route) == p.Active && size > packet.MinDatagramSize {
				p.Sender.OnTooLarge(now, size)
				concerned = true
			}
		}
	case c.client && c.handshake != nil && !c.handshake.answered:
		return c.onAttemptFailed(now, route, err)
	default:
		return c.paths.OnUnreachable(route)
	}
	return concerned
}
