package udp

import (
	"maps"
	"net"
	"net/netip"

	"golang.org/x/sys/unix"

	"github.com/plait-quic/plait/transport/internal/dgram"
)

// A socketTable never changes, so the driver's goroutine reads it without a lock.
type socketTable struct {
	byID map[dgram.SocketID]*socket
	// only is the single socket of a loop that can do without collecting events.
	only *socket
}

// with returns a copy in which id names s, or nothing if s is nil.
func (t *socketTable) with(id dgram.SocketID, s *socket) *socketTable {
	next := &socketTable{byID: map[dgram.SocketID]*socket{}}
	maps.Copy(next.byID, t.byID)
	if next.byID[id] = s; s == nil {
		delete(next.byID, id)
	}
	if len(next.byID) == 1 && edgesRepeat() {
		for _, s := range next.byID {
			next.only = s
		}
	}
	return next
}

func (d *native) Bind(local netip.Addr, iface string, remote netip.AddrPort) (dgram.Route, error) {
	remote = unmap(remote)
	src, err := pathSource(local, iface, remote.Addr())
	if err != nil {
		return dgram.Route{}, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	s, err := d.socketFrom(src)
	if err != nil {
		return dgram.Route{}, err
	}
	s.routes++
	return dgram.Route{Socket: s.id, Local: s.local, Remote: remote}, nil
}

func (d *native) socketFrom(src source) (*socket, error) {
	if d.closed.Load() {
		return nil, net.ErrClosed
	}
	for _, s := range d.sockets.Load().byID {
		if s.source == src {
			return s, nil
		}
	}
	s, err := d.host.open(src, false)
	if err != nil {
		return nil, err
	}
	s.source = src
	if err := d.add(s, dgram.SocketID(d.lastID.Add(1))); err != nil {
		d.retire(s)
		return nil, err
	}
	return s, nil
}

// add enters s in the table first, so that no event of its is unknown.
func (d *native) add(s *socket, id dgram.SocketID) error {
	s.id = id
	d.sockets.Store(d.sockets.Load().with(id, s))
	return d.poller.control(unix.EPOLL_CTL_ADD, s.fd, id, unix.EPOLLIN)
}

func (d *native) Release(route dgram.Route) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if s := d.sockets.Load().byID[route.Socket]; s != nil {
		if s.routes--; s.routes == 0 {
			d.retire(s)
		}
	}
}

// retire takes s out of use, after a last chance for its backlog.
func (d *native) retire(s *socket) {
	if d.flush(s); s.backlog.waiting() {
		for i := range s.backlog.messages {
			d.counters.add(dgram.Stats{SendDrops: int64(s.backlog.messages[i].Count())})
		}
		s.backlog.keep(nil)
		d.congested.Add(-1)
	}
	d.sockets.Store(d.sockets.Load().with(s.id, nil))
	d.retired = append(d.retired, s)
	d.retiring.Store(true)
	d.Interrupt()
}

func (d *native) closeRetired() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, s := range d.retired {
		d.receiver.forget(s)
	}
	closeAll(d.retired)
	d.retired = nil
	d.retiring.Store(false)
}
