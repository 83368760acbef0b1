package udp

import (
	"net/netip"
	"os"

	"golang.org/x/sys/unix"

	"github.com/plait-quic/plait/transport/internal/dgram"
)

// A socket is a non-blocking descriptor that Go's poller does not know: it
// would wake a thread each time that a send leaves the socket writable.
type socket struct {
	fd    int
	id    dgram.SocketID
	local netip.AddrPort
	gso   bool
	// anyLocal marks a wildcard listener, whose datagrams carry their local address.
	anyLocal bool

	// Under the driver's lock.
	source  source // of a socket made by Bind
	routes  int
	backlog backlog

	// For the driver's goroutine alone.
	queued bool   // in the receiver's ready list
	drops  uint32 // the kernel's count when last seen
}

// A host opens the sockets of all loops.
type host struct {
	gso, gro bool
	warn     *warnings
}

// open returns a bound socket. With join it becomes one more of the
// SO_REUSEPORT group at its address.
func (h *host) open(src source, join bool) (*socket, error) {
	domain := unix.AF_INET6
	if src.addr.Addr().Is4() {
		domain = unix.AF_INET
	}
	fd, err := unix.Socket(domain, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, unix.IPPROTO_UDP)
	if err != nil {
		return nil, src.bindError(os.NewSyscallError("socket", err))
	}
	s := &socket{fd: fd}
	h.tune(s, src)
	if err := s.bind(src, join); err != nil {
		s.close()
		return nil, src.bindError(err)
	}
	return s, nil
}

func (s *socket) bind(src source, join bool) error {
	addr, port := src.addr.Addr(), int(src.addr.Port())
	if join {
		if err := s.set(unix.SOL_SOCKET, unix.SO_REUSEPORT, 1); err != nil {
			return err
		}
	}
	var name unix.Sockaddr
	if addr.Is4() {
		name = &unix.SockaddrInet4{Addr: addr.As4(), Port: port}
	} else {
		name = &unix.SockaddrInet6{Addr: addr.As16(), Port: port, ZoneId: new(zones).index(addr.Zone())}
		only := 1
		if src.dualStack {
			only = 0
		}
		if err := s.set(unix.IPPROTO_IPV6, unix.IPV6_V6ONLY, only); err != nil {
			return err
		}
	}
	if err := unix.Bind(s.fd, name); err != nil {
		return err
	}
	name, err := unix.Getsockname(s.fd)
	switch name := name.(type) {
	case *unix.SockaddrInet4:
		port = name.Port
	case *unix.SockaddrInet6:
		port = name.Port
	}
	s.local = netip.AddrPortFrom(addr, uint16(port))
	return err
}

// tune sets the options that a socket can do without.
func (h *host) tune(s *socket, src source) {
	try := func(warning string, err error) bool {
		if err != nil {
			h.warn.once(warning, "err", err)
		}
		return err == nil
	}
	try(warnFragments, forbidFragments(uintptr(s.fd), src))
	try("cannot read ECN marks", s.enable(src, unix.IP_RECVTOS, unix.IPV6_RECVTCLASS))
	try("cannot count the kernel's drops", s.set(unix.SOL_SOCKET, unix.SO_RXQ_OVFL, 1))
	s.gso = h.gso && try("no GSO: sending costs more", s.set(unix.IPPROTO_UDP, unix.UDP_SEGMENT, 0))
	if h.gro {
		try("no GRO: receiving costs more", s.set(unix.IPPROTO_UDP, unix.UDP_GRO, 1))
	}
	if src.device != "" {
		try("cannot bind to an interface: the routing table picks it", unix.BindToDevice(s.fd, src.device))
	}
	receive := s.growBuffer(unix.SO_RCVBUFFORCE, unix.SO_RCVBUF)
	send := s.growBuffer(unix.SO_SNDBUFFORCE, unix.SO_SNDBUF)
	h.checkBuffers(receive, send)
}

func (h *host) checkBuffers(receive, send int) {
	if min(receive, send) < minSocketBuffer {
		h.warn.once("small socket buffers: bursts may be lost; raise net.core.rmem_max and net.core.wmem_max",
			"receive", receive, "send", send, "want", socketBuffer)
	}
}

// growBuffer returns the size that it got. Forcing takes CAP_NET_ADMIN, and the
// plain option is silently capped.
func (s *socket) growBuffer(force, plain int) int {
	if s.set(unix.SOL_SOCKET, force, socketBuffer) != nil {
		_ = s.set(unix.SOL_SOCKET, plain, socketBuffer) // the size tells
	}
	doubled, _ := unix.GetsockoptInt(s.fd, unix.SOL_SOCKET, plain)
	return doubled / 2
}

// forbidFragments sets DF and ignores the kernel's idea of the path MTU, which
// forged ICMP can lower: the engine probes for itself.
// https://www.rfc-editor.org/rfc/rfc9000#section-14-7
func forbidFragments(fd uintptr, src source) error {
	s := socket{fd: int(fd)}
	return src.eachFamily(
		func() error { return s.set(unix.IPPROTO_IP, unix.IP_MTU_DISCOVER, unix.IP_PMTUDISC_PROBE) },
		func() error { return s.set(unix.IPPROTO_IPV6, unix.IPV6_MTU_DISCOVER, unix.IPV6_PMTUDISC_PROBE) },
	)
}

func (s *socket) enable(src source, ipv4, ipv6 int) error {
	return src.eachFamily(
		func() error { return s.set(unix.IPPROTO_IP, ipv4, 1) },
		func() error { return s.set(unix.IPPROTO_IPV6, ipv6, 1) },
	)
}

func (s *socket) set(level, option, value int) error {
	return unix.SetsockoptInt(s.fd, level, option, value)
}

func (s *socket) close() { unix.Close(s.fd) }
