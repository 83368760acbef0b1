package udp

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
)

// A source is what a socket is bound to. Client paths with equal sources share
// a socket.
type source struct {
	addr      netip.AddrPort
	dualStack bool
	// The interface, if any. Its index changes when it is removed and comes
	// back, and a socket bound to the old one stays dead.
	device string
	index  int
}

func unmap(a netip.AddrPort) netip.AddrPort { return netip.AddrPortFrom(a.Addr().Unmap(), a.Port()) }

func wildcard(like netip.Addr) netip.Addr {
	if like.Is4() {
		return netip.IPv4Unspecified()
	}
	return netip.IPv6Unspecified()
}

func family(a netip.Addr) string {
	if a.Is4() {
		return "IPv4"
	}
	return "IPv6"
}

// listenSources resolves the addresses to listen on.
func listenSources(addrs []string) ([]source, error) {
	sources := make([]source, len(addrs))
	for i, name := range addrs {
		resolved, err := net.ResolveUDPAddr("udp", name)
		if err != nil {
			return nil, fmt.Errorf("listen on %s: %w", name, err)
		}
		if resolved.IP == nil {
			resolved.IP = net.IPv4zero
			if hasIPv6() {
				resolved.IP = net.IPv6unspecified
			}
		}
		sources[i].addr = unmap(resolved.AddrPort())
	}
	for i, s := range sources {
		ipv4 := source{addr: netip.AddrPortFrom(netip.IPv4Unspecified(), s.addr.Port())}
		sources[i].dualStack = s.addr.Addr() == netip.IPv6Unspecified() && !slices.Contains(sources, ipv4)
	}
	return sources, nil
}

func hasIPv6() bool {
	conn, err := net.ListenUDP("udp6", nil)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

// pathSource returns the source for a client's path to remote.
func pathSource(local netip.Addr, iface string, remote netip.Addr) (source, error) {
	local = local.Unmap()
	if local.IsUnspecified() {
		local = netip.Addr{}
	}
	switch {
	case !remote.IsValid():
		return source{}, errors.New("a path needs a remote address")
	case local.IsValid() && local.Is4() != remote.Is4():
		return source{}, fmt.Errorf("the %s address %s cannot reach %s", family(local), local, remote)
	case iface != "":
		return interfaceSource(local, iface, remote)
	case !local.IsValid():
		local = wildcard(remote)
	}
	return source{addr: netip.AddrPortFrom(local, 0)}, nil
}

func interfaceSource(local netip.Addr, name string, remote netip.Addr) (source, error) {
	all, err := net.Interfaces()
	if err != nil {
		return source{}, fmt.Errorf("look up interface %q: %w", name, err)
	}
	i := slices.IndexFunc(all, func(iface net.Interface) bool { return iface.Name == name })
	if i < 0 {
		return source{}, fmt.Errorf("this host has no interface %q", name)
	}
	if up := net.FlagUp | net.FlagRunning; all[i].Flags&up != up {
		return source{}, fmt.Errorf("interface %s is down", name)
	}
	if !local.IsValid() {
		addrs, err := all[i].Addrs()
		if err != nil {
			return source{}, fmt.Errorf("look up the addresses of %s: %w", name, err)
		}
		if local = pickAddress(addrs, remote); !local.IsValid() {
			return source{}, fmt.Errorf("interface %s has no %s address that can reach %s", name, family(remote), remote)
		}
	}
	if local.IsLinkLocalUnicast() {
		local = local.WithZone(name)
	}
	return source{addr: netip.AddrPortFrom(local, 0), device: name, index: all[i].Index}, nil
}

// pickAddress returns the address in remote's subnet, or else the first of its
// family and scope, where a private address for a public remote is a last resort.
func pickAddress(addrs []net.Addr, remote netip.Addr) netip.Addr {
	var best netip.Addr
	for _, a := range addrs {
		subnet, err := netip.ParsePrefix(a.String())
		addr := subnet.Addr()
		switch {
		case err != nil, addr.Is4() != remote.Is4(), addr.IsLinkLocalUnicast() != remote.IsLinkLocalUnicast():
		case subnet.Contains(remote):
			return addr
		case !best.IsValid(), best.IsPrivate() != remote.IsPrivate() && addr.IsPrivate() == remote.IsPrivate():
			best = addr
		}
	}
	return best
}

// bindError explains why a socket cannot be bound to s.
func (s source) bindError(err error) error {
	if errors.Is(err, errNoSuchAddress) {
		return fmt.Errorf("this host has no address %s: %w", s.addr.Addr(), errNoSuchAddress)
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err // without the address a second time
	}
	return fmt.Errorf("open %s: %w", s.addr, err)
}

// eachFamily sets an option for each IP version that a socket bound to s carries.
func (s source) eachFamily(ipv4, ipv6 func() error) error {
	if s.addr.Addr().Is4() {
		return ipv4()
	}
	if err := ipv6(); err != nil || !s.dualStack {
		return err
	}
	return ipv4()
}
