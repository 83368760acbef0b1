package netsim

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/plait-quic/plait/transport/internal/dgram"
	"github.com/plait-quic/plait/transport/internal/loop"
)

// A driver runs one event loop in virtual time. It implements [loop.Driver].
type driver struct {
	host   *Host
	loop   *loop.Loop
	stats  dgram.Stats
	closed bool

	// The listening sockets come first, and have the same IDs on all loops.
	ports      map[dgram.SocketID]uint16
	lastSocket dgram.SocketID

	inbox       packetQueue
	batch       []dgram.Message
	wake, ready Timer
}

func newDriver(h *Host, listening []uint16) *driver {
	d := &driver{host: h, ports: map[dgram.SocketID]uint16{}}
	d.wake = Timer{network: h.network, fire: d.run}
	d.ready = d.wake
	for _, port := range listening {
		d.addSocket(port)
	}
	return d
}

func (d *driver) addSocket(port uint16) dgram.SocketID {
	d.lastSocket++
	d.ports[d.lastSocket] = port
	return d.lastSocket
}

func (d *driver) receive(socket dgram.SocketID, p *packet) {
	if d.closed || len(p.Data) == 0 {
		d.host.network.packets.release(p)
		return
	}
	p.socket = socket
	d.inbox.push(p)
	d.runSoon()
}

// runSoon runs the loop after the events already due, so that the datagrams of
// one instant make one batch.
func (d *driver) runSoon() {
	if !d.ready.armed() {
		d.ready.Reset(0)
	}
}

func (d *driver) run() {
	if d.closed {
		return
	}
	var taken packetQueue
	d.batch = d.batch[:0]
	for d.inbox.head != nil && len(d.batch) < dgram.MaxMessages {
		p := d.inbox.pop()
		taken.push(p)
		route := dgram.Route{Socket: p.socket, Local: p.To, Remote: p.From}
		d.batch = append(d.batch, dgram.Message{Route: route, ECN: dgram.ECN(p.ECN), Segment: len(p.Data), Data: p.Data})
		d.stats.DatagramsReceived++
		d.stats.BytesReceived += int64(len(p.Data))
	}
	if len(d.batch) > 0 {
		d.stats.ReceiveCalls++
	}
	if d.inbox.head != nil {
		d.runSoon()
	}
	d.loop.Run(d.batch)
	for taken.head != nil {
		d.host.network.packets.release(taken.pop())
	}
}

func (d *driver) Now() time.Time { return d.host.network.Now() }

func (d *driver) Bind(local netip.Addr, iface string, remote netip.AddrPort) (dgram.Route, error) {
	if d.closed {
		return dgram.Route{}, net.ErrClosed
	}
	ifc := d.host.pick(local, iface)
	switch {
	case ifc == nil && iface != "":
		return dgram.Route{}, fmt.Errorf("this host has no interface %q", iface)
	case ifc == nil:
		return dgram.Route{}, fmt.Errorf("this host has no address %v", local)
	case local.IsValid() && !local.IsUnspecified() && local.Is4() != remote.Addr().Is4():
		return dgram.Route{}, fmt.Errorf("%v and %v are of different address families", local, remote)
	case ifc.unplugged():
		return dgram.Route{}, fmt.Errorf("%w: %s is down", dgram.ErrUnreachable, ifc.link.Name())
	}
	port := d.host.freePort()
	if port == 0 {
		return dgram.Route{}, errors.New("this host has no free port")
	}
	socket := d.addSocket(port)
	d.host.open(port, func(p *packet) { d.receive(socket, p) })
	return dgram.Route{Socket: socket, Local: netip.AddrPortFrom(ifc.like(remote.Addr()), port), Remote: remote}, nil
}

func (d *driver) Release(route dgram.Route) {
	delete(d.host.sockets, d.ports[route.Socket])
	delete(d.ports, route.Socket)
}

func (d *driver) Send(messages []dgram.Message, fail func(*dgram.Message, error)) {
	d.stats.SendCalls++
	for i := range messages {
		if err := d.send(&messages[i]); err != nil {
			d.stats.SendErrors++
			fail(&messages[i], err)
		}
	}
}

func (d *driver) send(m *dgram.Message) error {
	to := m.Route.Remote
	ifc := d.host.pick(m.Route.Local.Addr(), "")
	if d.closed || ifc == nil || ifc.unplugged() {
		return dgram.ErrUnreachable
	}
	if !ifc.fits(min(m.Segment, len(m.Data)), to.Addr()) {
		return dgram.ErrTooLarge
	}
	from := netip.AddrPortFrom(ifc.like(to.Addr()), m.Route.Local.Port())
	for data := range m.Datagrams {
		d.host.network.send(ifc, &Datagram{From: from, To: to, ECN: ECN(m.ECN), Data: data})
	}
	count := int64(m.Count())
	d.stats.DatagramsSent += count
	d.stats.BytesSent += int64(len(m.Data))
	if count > 1 {
		d.stats.GSOSegments += count
	}
	return nil
}

func (d *driver) Wake(at time.Time) {
	if at.IsZero() || d.closed {
		d.wake.Stop()
		return
	}
	if when := at.Sub(d.host.network.start); !d.wake.armed() || d.wake.at != when {
		d.wake.set(when)
	}
}

func (d *driver) Interrupt() { d.host.network.interrupt(d) }

// Offload declines: work on another goroutine would not repeat.
func (d *driver) Offload(func()) bool { return false }

func (d *driver) Stats() dgram.Stats { return d.stats }

func (d *driver) Close() error {
	d.closed = true
	d.wake.Stop()
	for _, port := range d.ports {
		delete(d.host.sockets, port)
	}
	clear(d.ports)
	return nil
}
