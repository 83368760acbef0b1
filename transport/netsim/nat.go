package netsim

import "net/netip"

// Rebind makes the link's hosts appear behind new ports, as when a NAT forgets
// its mappings. They are not told, and what is sent to the old ports is lost.
func (l *Link) Rebind() {
	l.nat.outside = map[netip.AddrPort]netip.AddrPort{}
	l.nat.inside = map[netip.AddrPort]netip.AddrPort{}
}

// RebindAddress is [Link.Rebind] with new addresses as well.
func (l *Link) RebindAddress() {
	l.Rebind()
	l.nat.aliases = map[netip.Addr]netip.Addr{}
}

// A nat sits at the near end of a link, and does nothing until the first rebinding.
type nat struct {
	outside, inside map[netip.AddrPort]netip.AddrPort
	aliases         map[netip.Addr]netip.Addr // nil while only ports change
	mappings        int
}

func (t *nat) outbound(n *Network, p *packet) {
	if t.outside == nil {
		return
	}
	public, ok := t.outside[p.From]
	if !ok {
		// The ports lie below those that hosts choose.
		const firstPort, ports = 20000, firstEphemeralPort - 20000
		public = netip.AddrPortFrom(t.publicAddr(n, p.From.Addr()), uint16(firstPort+t.mappings%ports))
		t.mappings++
		t.outside[p.From], t.inside[public] = public, p.From
	}
	p.From = public
}

func (t *nat) publicAddr(n *Network, private netip.Addr) netip.Addr {
	if t.aliases == nil {
		return private
	}
	if _, ok := t.aliases[private]; !ok {
		t.aliases[private] = n.newAddresses(n.interfaces[private]).like(private)
	}
	return t.aliases[private]
}

// inbound reports whether the packet's destination has a mapping.
func (t *nat) inbound(p *packet) (ok bool) {
	if t.inside == nil {
		return true
	}
	p.To, ok = t.inside[p.To]
	return ok
}
