package udp

import (
	"fmt"
	"net"
	"net/netip"

	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"

	"github.com/plait-quic/plait/transport/internal/dgram"
)

// socketBuffer holds a few milliseconds of the fastest transfer, for when a
// loop is not scheduled.
const socketBuffer = 8 << 20

// minSocketBuffer is the size below which bursts are lost often enough to warn.
const minSocketBuffer = 1 << 20

// A conn is a socket of the portable driver.
type conn struct {
	net.PacketConn
	udp   *net.UDPConn // the same, if it is one: it takes addresses without allocating
	id    dgram.SocketID
	local netip.AddrPort
	// control is room for a datagram's destination, on a wildcard listener.
	control []byte

	given  bool   // by the caller
	source source // of a socket made by Bind
	routes int
	closed chan struct{}
}

func newConn(pc net.PacketConn) (*conn, error) {
	local, ok := addrPort(pc.LocalAddr())
	if !ok {
		return nil, fmt.Errorf("the local address of a PacketConn must be an IP address and a port, not %v", pc.LocalAddr())
	}
	udp, _ := pc.(*net.UDPConn)
	return &conn{PacketConn: pc, udp: udp, local: local, closed: make(chan struct{})}, nil
}

func addrPort(a net.Addr) (netip.AddrPort, bool) {
	switch a := a.(type) {
	case nil:
		return netip.AddrPort{}, false
	case *net.UDPAddr:
		return unmap(a.AddrPort()), a.AddrPort().IsValid()
	default:
		parsed, err := netip.ParseAddrPort(a.String())
		return unmap(parsed), err == nil
	}
}

func openConn(src source, warn *warnings) (*conn, error) {
	network := "udp6"
	if src.dualStack {
		network = "udp"
	} else if src.addr.Addr().Is4() {
		network = "udp4"
	}
	udp, err := net.ListenUDP(network, net.UDPAddrFromAddrPort(src.addr))
	if err != nil {
		return nil, src.bindError(err)
	}
	// Some systems refuse a size above their limit instead of capping it.
	size := socketBuffer
	for size >= minSocketBuffer && (udp.SetReadBuffer(size) != nil || udp.SetWriteBuffer(size) != nil) {
		size /= 2
	}
	if size < minSocketBuffer {
		warn.once("small socket buffers: bursts may be lost")
	}
	raw, err := udp.SyscallConn()
	if err == nil {
		_ = raw.Control(func(fd uintptr) { err = forbidFragments(fd, src) }) // fails only once closed
	}
	if err != nil {
		warn.once(warnFragments, "err", err)
	}
	return newConn(udp)
}

// learnDestinations lets a wildcard listener reply from the address that was dialled.
func (c *conn) learnDestinations(warn *warnings) {
	var err error
	if c.local.Addr().Is4() {
		err = ipv4.NewPacketConn(c.udp).SetControlMessage(ipv4.FlagDst, true)
	} else {
		err = ipv6.NewPacketConn(c.udp).SetControlMessage(ipv6.FlagDst, true)
	}
	if err != nil {
		warn.once(warnSourceAddress, "err", err)
		return
	}
	c.control = make([]byte, 128)
}

// read waits for a datagram. Its route has no valid remote if it came from
// something other than an IP address.
func (c *conn) read(buf []byte) (n int, route dgram.Route, err error) {
	route = dgram.Route{Socket: c.id, Local: c.local}
	if c.udp == nil {
		var from net.Addr
		if n, from, err = c.ReadFrom(buf); err == nil {
			route.Remote, _ = addrPort(from)
		}
		return n, route, err
	}
	n, controlLen, _, from, err := c.udp.ReadMsgUDPAddrPort(buf, c.control)
	route.Remote = unmap(from)
	if controlLen > 0 {
		route.Local = netip.AddrPortFrom(c.destination(c.control[:controlLen]), c.local.Port())
	}
	return n, route, err
}

func (c *conn) destination(control []byte) netip.Addr {
	var (
		v4  ipv4.ControlMessage
		v6  ipv6.ControlMessage
		dst net.IP
	)
	if c.local.Addr().Is4() && v4.Parse(control) == nil {
		dst = v4.Dst
	} else if v6.Parse(control) == nil {
		dst = v6.Dst
	}
	if addr, ok := netip.AddrFromSlice(dst); ok {
		return addr.Unmap()
	}
	return c.local.Addr()
}

func (c *conn) write(p []byte, route *dgram.Route) (err error) {
	switch from := route.Local.Addr(); {
	case c.udp == nil:
		_, err = c.WriteTo(p, net.UDPAddrFromAddrPort(route.Remote))
	case c.control == nil || !from.IsValid() || from.IsUnspecified():
		_, err = c.udp.WriteToUDPAddrPort(p, route.Remote)
	case from.Is4():
		_, _, err = c.udp.WriteMsgUDPAddrPort(p, (&ipv4.ControlMessage{Src: from.AsSlice()}).Marshal(), route.Remote)
	default:
		_, _, err = c.udp.WriteMsgUDPAddrPort(p, (&ipv6.ControlMessage{Src: from.AsSlice()}).Marshal(), route.Remote)
	}
	return err
}

// serves reports whether a caller's PacketConn can carry a path from src.
func (c *conn) serves(src source) bool {
	have, want := c.local.Addr(), src.addr.Addr()
	if want.IsUnspecified() {
		return have.Is4() == want.Is4() || have == netip.IPv6Unspecified()
	}
	return have == want
}

func (c *conn) close() error {
	close(c.closed)
	return c.Close()
}
