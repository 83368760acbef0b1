package transport

import (
	"context"
	"fmt"
	"net/netip"
	"strings"

	"github.com/plait-quic/plait/scheduler"
)

// A PathConfig says where a client's path is to run. The zero value leaves that
// to the system.
type PathConfig struct {
	// Local is the address to send from.
	Local netip.Addr
	// Interface is the name of the one to send through, from whichever address it has.
	Interface string
	// Remote is the server's address on this path, if not the one dialled.
	Remote netip.AddrPort
	// Labels describe the path to directives and controllers.
	Labels scheduler.Labels
	// Backup asks both ends to use the path only while no other works.
	Backup bool
}

// ParsePath reads a local address or an interface name, followed by labels:
//
//	eth1,link_type=satellite,cost_class=free
func ParsePath(spec string) (PathConfig, error) {
	fields := strings.Split(spec, ",")
	var path PathConfig
	source := strings.TrimSpace(fields[0])
	addr, err := netip.ParseAddr(strings.Trim(source, "[]"))
	switch {
	case err == nil:
		path.Local = addr.Unmap()
	case source == "" || strings.Contains(source, "="):
		return path, fmt.Errorf("path %q must start with a local address or an interface name", spec)
	case strings.Trim(source, "0123456789.:[]") == "":
		return path, fmt.Errorf("path %q: %q is not an IP address", spec, source)
	default:
		path.Interface = source
	}
	for _, field := range fields[1:] {
		key, value, ok := strings.Cut(strings.TrimSpace(field), "=")
		if _, twice := path.Labels[key]; !ok || key == "" || twice {
			return path, fmt.Errorf("path %q: label %q must be key=value, each key once", spec, field)
		}
		if path.Labels == nil {
			path.Labels = scheduler.Labels{}
		}
		path.Labels[key] = value
	}
	return path, nil
}

// A Path is a handle on one path of a [Conn].
type Path struct {
	conn *Conn
	id   scheduler.PathID
}

// Path returns a handle on the path with an ID.
func (c *Conn) Path(id scheduler.PathID) *Path { return &Path{c, id} }

// OpenPath opens a further path from a client, and waits until it works. Unlike
// those of [Config.Paths], it is not opened again if it fails later.
func (c *Conn) OpenPath(ctx context.Context, config PathConfig) (*Path, error) {
	c.loop.Lock()
	defer c.loop.Unlock()
	if err := c.await(ctx, func() bool { return c.event.TLS().HandshakeComplete }); err != nil {
		return nil, err
	}
	id, err := c.event.OpenPath(config)
	if err != nil {
		return nil, err
	}
	p := c.Path(id)
	if err := c.await(ctx, func() bool { return p.info().State != PathValidating }); err != nil {
		_ = c.event.AbandonPath(id) // it may have gone with the connection
		return nil, err
	}
	if p.info().State == PathClosed {
		return nil, ErrPathFailed
	}
	return p, nil
}

// Paths returns a snapshot of the paths that are not closed.
func (c *Conn) Paths() []PathInfo {
	c.loop.Lock()
	defer c.loop.Unlock()
	return c.event.AppendPaths(nil)
}

// NextPathEvent waits for a change in any path's state, addresses, status or
// MTU. The latest 64 changes are kept for it.
func (c *Conn) NextPathEvent(ctx context.Context) (PathInfo, error) {
	c.loop.Lock()
	defer c.loop.Unlock()
	if err := c.await(ctx, func() bool { return c.pathEvents.Len() > 0 }); err != nil {
		return PathInfo{}, err
	}
	return c.pathEvents.Pop(), nil
}

// ID returns the path's ID.
func (p *Path) ID() scheduler.PathID { return p.id }

// Info returns a snapshot. That of a closed path has only its ID and State.
func (p *Path) Info() PathInfo {
	p.conn.loop.Lock()
	defer p.conn.loop.Unlock()
	return p.info()
}

func (p *Path) info() PathInfo {
	for _, info := range p.conn.event.AppendPaths(nil) {
		if info.ID == p.id {
			return info
		}
	}
	return PathInfo{ID: p.id, State: PathClosed}
}

// SetBackup is [EventConn.SetPathBackup].
func (p *Path) SetBackup(backup bool) error {
	return p.conn.do(func(c *EventConn) error { return c.SetPathBackup(p.id, backup) })
}

// SetLabels is [EventConn.SetPathLabels].
func (p *Path) SetLabels(labels scheduler.Labels) error {
	return p.conn.do(func(c *EventConn) error { return c.SetPathLabels(p.id, labels) })
}

// Migrate is [EventConn.MigratePath].
func (p *Path) Migrate(to PathConfig) error {
	return p.conn.do(func(c *EventConn) error { return c.MigratePath(p.id, to) })
}

// Abandon is [EventConn.AbandonPath].
func (p *Path) Abandon() error {
	return p.conn.do(func(c *EventConn) error { return c.AbandonPath(p.id) })
}
