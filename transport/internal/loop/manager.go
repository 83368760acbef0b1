package loop

import (
	"errors"
	"time"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/internal/dgram"
	"github.com/plait-quic/plait/transport/internal/paths"
)

const (
	// reviewPeriod is how often a missing or ailing path is looked into.
	reviewPeriod = time.Second
	// maxPause caps the wait before a path that keeps failing is opened again.
	maxPause = 8 * time.Second
)

var errUnchanged = errors.New("the route is the one in use")

// wanted is a path of the client's configuration, which is kept open for as
// long as the connection lasts.
type wanted struct {
	config PathConfig
	route  dgram.Route

	live, degraded bool
	id             scheduler.PathID
	retryAt        time.Time
	pause          time.Duration
}

func (d *dialer) onPath(info *paths.Info) {
	now := d.conn.loop.now
	if !d.conn.Engine.Multipath() {
		d.claim()
	}
	for _, w := range d.wanted {
		if !w.live || w.id != info.ID {
			continue
		}
		switch w.degraded = info.State == paths.Degraded; info.State {
		case paths.Active:
			w.pause = 0
		case paths.Closed:
			w.live, w.pause = false, min(max(2*w.pause, reviewPeriod), maxPause)
			w.retryAt = now.Add(w.pause)
			d.timer.Reset(now)
		case paths.Degraded:
			d.timer.Reset(now)
		}
	}
}

// claim finds which of the wanted paths is path 0.
func (d *dialer) claim() {
	route, _ := d.conn.Engine.Route(0)
	var owner *wanted
	for _, w := range d.wanted {
		if w.route.Socket == route.Socket && (owner == nil || owner.route.Remote != route.Remote && w.route.Remote == route.Remote) {
			owner = w
		}
	}
	if owner != nil && !owner.live {
		for _, w := range d.wanted {
			w.live = w == owner
		}
		if owner.config.Labels != nil {
			_ = d.conn.Engine.SetPathLabels(0, owner.config.Labels) // before the handshake's end it has them already
		}
	}
}

// review opens the wanted paths that are missing, and follows an interface to
// its new address. While all is well it is not called.
func (d *dialer) review() {
	c := d.conn
	if c.Engine.Err() != nil {
		return
	}
	again := false
	for _, w := range d.wanted {
		switch {
		case w.live && !w.degraded:
		case c.Engine.Multipath():
			d.reopen(w)
			again = again || !w.live || w.degraded
		case w.live:
			d.failOver()
			again = true
		}
	}
	if again {
		d.timer.Reset(c.loop.now.Add(reviewPeriod))
	}
}

func (d *dialer) reopen(w *wanted) {
	c := d.conn
	if w.live && w.config.Interface == "" || c.loop.now.Before(w.retryAt) {
		return
	}
	err := c.withRoute(w.config, func(spec paths.Spec) error {
		if w.live && spec.Route == w.route {
			return errUnchanged
		}
		id, err := c.Engine.OpenPath(c.loop.now, spec)
		if err != nil {
			return err
		}
		if w.live {
			err = c.Engine.AbandonPath(c.loop.now, w.id)
		}
		w.id, w.route, w.live, w.degraded = id, spec.Route, true, false
		return err
	})
	d.log(w, err)
}

// failOver moves the only path of a connection without multipath to the next
// of the wanted addresses.
func (d *dialer) failOver() {
	c := d.conn
	d.turn++
	w := d.wanted[d.turn%len(d.wanted)]
	d.log(w, c.withRoute(w.config, func(spec paths.Spec) error {
		if current, _ := c.Engine.Route(0); spec.Route.Socket == current.Socket {
			return errUnchanged
		}
		w.route = spec.Route
		return c.Engine.MigratePath(c.loop.now, 0, spec.Route)
	}))
}

func (d *dialer) log(w *wanted, err error) {
	if err != nil && !errors.Is(err, errUnchanged) {
		d.conn.loop.group.cfg.Logger.Debug("path unavailable", "local", w.config.Local, "interface", w.config.Interface, "error", err)
	}
}
