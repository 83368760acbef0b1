package loop

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/internal/dgram"
	"github.com/plait-quic/plait/transport/internal/engine"
	"github.com/plait-quic/plait/transport/internal/paths"
)

// A PathConfig says where a client's path is to run.
type PathConfig struct {
	Local     netip.Addr
	Interface string
	Remote    netip.AddrPort
	Labels    scheduler.Labels
	Backup    bool
}

// A dialer is the client's side of a connection: its sockets, and the paths
// that it keeps open.
type dialer struct {
	conn   *Conn
	server serverKey
	bound  []dgram.Route
	wanted []*wanted
	timer  Timer
	// turn is which of the wanted paths a connection without multipath tries next.
	turn int
}

// Dial starts a connection over whichever of the paths reaches remote first.
func (l *Loop) Dial(remote netip.AddrPort, cfg *engine.Config, configs []PathConfig, o engine.Observer) (*Conn, error) {
	if l.closed {
		return nil, net.ErrClosed
	}
	if len(configs) == 0 {
		configs = []PathConfig{{}}
	}
	d := &dialer{conn: &Conn{loop: l}, server: serverKey{cfg.TLS.ServerName, remote}}
	var specs []paths.Spec
	var failure error
	for _, config := range configs {
		w := &wanted{config: config}
		d.wanted = append(d.wanted, w)
		if spec, err := d.bind(config); err == nil {
			w.route, specs = spec.Route, append(specs, spec)
		} else if failure == nil {
			failure = err
		} else {
			failure = fmt.Errorf("%w; %w", failure, err)
		}
	}
	if len(specs) == 0 {
		return nil, failure
	}
	if failure != nil {
		l.group.cfg.Logger.Warn("dialling without some paths for now", "error", failure)
	}
	c := l.newConn()
	c.observer, c.dialer, d.conn, d.timer = o, d, c, Timer{loop: l, fire: d.review}
	c.Engine = engine.Dial(l.now, cfg, &l.shared, (*host)(c), specs, l.group.tokens.take(tokenKey{d.server, cfg.Versions[0]}))
	c.Touch()
	return c, nil
}

func (d *dialer) bind(config PathConfig) (paths.Spec, error) {
	driver, remote := d.conn.loop.driver, cmp.Or(config.Remote, d.server.addr)
	route, err := driver.Bind(config.Local.Unmap(), config.Interface, netip.AddrPortFrom(remote.Addr().Unmap(), remote.Port()))
	if err != nil {
		return paths.Spec{}, err
	}
	if slices.ContainsFunc(d.bound, func(r dgram.Route) bool { return r.Socket == route.Socket }) {
		driver.Release(route)
	} else {
		d.bound = append(d.bound, route)
	}
	return paths.Spec{Route: route, Labels: config.Labels, Backup: config.Backup}, nil
}

func (d *dialer) releaseUnused() {
	d.bound = slices.DeleteFunc(d.bound, func(route dgram.Route) bool {
		used := !d.conn.gone && d.conn.Engine.UsesSocket(route.Socket)
		if !used && !d.conn.loop.closed {
			d.conn.loop.driver.Release(route)
		}
		return !used
	})
}

func (d *dialer) close() {
	d.timer.Stop()
	d.releaseUnused()
}

// OpenPath opens a path that is not opened again if it fails.
func (c *Conn) OpenPath(config PathConfig) (id scheduler.PathID, err error) {
	err = c.withRoute(config, func(spec paths.Spec) error {
		id, err = c.Engine.OpenPath(c.loop.now, spec)
		return err
	})
	return id, err
}

// MigratePath moves a path to other addresses.
func (c *Conn) MigratePath(id scheduler.PathID, config PathConfig) error {
	return c.withRoute(config, func(spec paths.Spec) error { return c.Engine.MigratePath(c.loop.now, id, spec.Route) })
}

func (c *Conn) withRoute(config PathConfig, use func(paths.Spec) error) error {
	if err := c.Engine.Err(); err != nil {
		return err
	}
	if c.dialer == nil {
		return paths.ErrServer
	}
	spec, err := c.dialer.bind(config)
	if err != nil {
		return err
	}
	defer c.dialer.releaseUnused()
	c.Touch()
	return use(spec)
}

// AbandonPath closes a path for good.
func (c *Conn) AbandonPath(id scheduler.PathID) error {
	err := c.Engine.AbandonPath(c.loop.now, id)
	if err == nil && c.dialer != nil {
		c.dialer.wanted = slices.DeleteFunc(c.dialer.wanted, func(w *wanted) bool { return w.live && w.id == id })
	}
	c.Touch()
	return err
}
