package netsim

import (
	"fmt"
	"math"
	"net/netip"
)

const firstEphemeralPort = 49152

// A Host is a machine with one or more interfaces. Each interface has an IPv4
// and an IPv6 address, and a port belongs to all of a host's addresses.
type Host struct {
	network    *Network
	interfaces []*hostInterface
	sockets    map[uint16]receiver
	ephemerals int
}

// A receiver takes over the packets that arrive at a port.
type receiver func(*packet)

type hostInterface struct {
	addresses
	host *Host
	link *Link // nil on the core
}

func (ifc *hostInterface) unplugged() bool { return ifc.link != nil && ifc.link.config.Unplugged }

// fits reports whether the interface's own MTU lets a payload out.
func (ifc *hostInterface) fits(payload int, to netip.Addr) bool {
	return ifc.link == nil || ifc.link.config.LocalMTU == 0 || payload+headerSize(to) <= ifc.link.config.LocalMTU
}

type addresses struct{ v4, v6 netip.Addr }

// like returns the address of the same family as other.
func (a addresses) like(other netip.Addr) netip.Addr {
	if other.Is4() {
		return a.v4
	}
	return a.v6
}

// newAddresses routes a fresh pair of private addresses to ifc.
func (n *Network) newAddresses(ifc *hostInterface) addresses {
	n.addresses++
	x, y, z := byte(n.addresses>>16), byte(n.addresses>>8), byte(n.addresses)
	a := addresses{
		v4: netip.AddrFrom4([4]byte{10, x, y, z}),
		v6: netip.AddrFrom16([16]byte{0: 0xfd, 13: x, 14: y, 15: z}),
	}
	n.interfaces[a.v4], n.interfaces[a.v6] = ifc, ifc
	return a
}

// NewHost adds a host with an interface on each link. A nil link, or none at
// all, attaches it directly to the core. Any number of hosts may share a link.
func (n *Network) NewHost(links ...*Link) *Host {
	if len(links) == 0 {
		links = []*Link{nil}
	}
	h := &Host{network: n, sockets: map[uint16]receiver{}}
	for _, link := range links {
		ifc := &hostInterface{host: h, link: link}
		ifc.addresses = n.newAddresses(ifc)
		h.interfaces = append(h.interfaces, ifc)
	}
	return h
}

// Addr returns the IPv4 address of the host's interface i, counting from zero.
func (h *Host) Addr(i int) netip.Addr { return h.interfaces[i].v4 }

// Addr6 returns the IPv6 address of the host's interface i.
func (h *Host) Addr6(i int) netip.Addr { return h.interfaces[i].v6 }

// Handle calls handler with each datagram that arrives at port, for tests that
// play a peer by hand. It panics if the port is taken.
func (h *Host) Handle(port uint16, handler func(*Datagram)) {
	h.open(port, func(p *packet) {
		handler(&p.Datagram)
		h.network.packets.release(p)
	})
}

func (h *Host) open(port uint16, r receiver) {
	if h.sockets[port] != nil {
		panic(fmt.Sprintf("netsim: port %d of %v is taken", port, h.Addr(0)))
	}
	h.sockets[port] = r
}

// freePort returns a port that is not taken, or zero.
func (h *Host) freePort() uint16 {
	const ports = math.MaxUint16 + 1 - firstEphemeralPort
	for range ports {
		port := uint16(firstEphemeralPort + h.ephemerals%ports)
		if h.ephemerals++; h.sockets[port] == nil {
			return port
		}
	}
	return 0
}

// pick returns the interface with the given address and name, either of which
// may be left out. Among several it prefers the first that is up.
func (h *Host) pick(addr netip.Addr, name string) (picked *hostInterface) {
	anyAddr := !addr.IsValid() || addr.IsUnspecified()
	for _, ifc := range h.interfaces {
		named := name == "" || ifc.link != nil && ifc.link.Name() == name
		if named && (anyAddr || ifc.like(addr) == addr) {
			if picked = ifc; !ifc.unplugged() {
				break
			}
		}
	}
	return picked
}

// Send sends a copy of d as if the owner of d.From had, through its link. If
// nobody owns the address, the datagram starts at the core.
func (n *Network) Send(d Datagram) { n.send(n.interfaces[d.From.Addr()], &d) }

// Inject hands a copy of d to the host that owns d.To, past all links.
func (n *Network) Inject(d Datagram) {
	if ifc := n.interfaces[d.To.Addr()]; ifc != nil {
		ifc.receive(n.packets.clone(&d))
	}
}

func (n *Network) send(from *hostInterface, d *Datagram) {
	switch {
	case from == nil || from.link == nil:
		n.crossCore(n.packets.clone(d))
	case !from.unplugged():
		from.link.enter(Up, n.packets.clone(d))
	}
}

func (n *Network) crossCore(p *packet) {
	if p.destination = n.interfaces[p.To.Addr()]; p.destination == nil {
		n.packets.release(p)
		return
	}
	n.descend(p, nil)
}

// descend takes a packet one step towards its destination, from the near end of
// a link or, if that is nil, from the core.
func (n *Network) descend(p *packet, from *Link) {
	link := p.destination.link
	if link == from {
		p.destination.receive(p)
		return
	}
	for link.config.Via != from {
		link = link.config.Via
	}
	link.enter(Down, p)
}

func (ifc *hostInterface) receive(p *packet) {
	if r := ifc.host.sockets[p.To.Port()]; r != nil && !ifc.unplugged() {
		r(p)
	} else {
		ifc.host.network.packets.release(p)
	}
}
