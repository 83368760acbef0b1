package udp

import (
	"encoding/binary"
	"net"
	"net/netip"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/plait-quic/plait/transport/internal/dgram"
)

// A header is the kernel's struct mmsghdr.
type header struct {
	unix.Msghdr
	length uint32
}

// An envelope is the memory that a header points to.
type envelope struct {
	data    unix.Iovec // first, to align control
	control [128]byte
	name    unix.RawSockaddrInet6 // or the shorter RawSockaddrInet4
}

func link(headers []header, envelopes []envelope) {
	for i := range headers {
		h, e := &headers[i], &envelopes[i]
		h.Name, h.Control, h.Iov = (*byte)(unsafe.Pointer(&e.name)), &e.control[0], &e.data
		h.SetIovlen(1)
	}
}

// transfer calls sendmmsg or recvmmsg. Neither blocks, so Go's scheduler need
// not hear of it.
func transfer(call uintptr, fd int, headers []header) (int, unix.Errno) {
	for {
		n, _, errno := unix.RawSyscall6(call, uintptr(fd), uintptr(unsafe.Pointer(&headers[0])), uintptr(len(headers)), 0, 0, 0)
		switch errno {
		case 0:
			return int(n), 0
		case unix.EINTR:
		default:
			return 0, errno
		}
	}
}

func (e *envelope) name4() *unix.RawSockaddrInet4 {
	return (*unix.RawSockaddrInet4)(unsafe.Pointer(&e.name))
}

// port is at the same place in both kinds of name.
func (e *envelope) port() []byte { return (*[2]byte)(unsafe.Pointer(&e.name.Port))[:] }

// setRemote returns the length of the name.
func (e *envelope) setRemote(to netip.AddrPort, ipv4Socket bool, z *zones) uint32 {
	addr, size := to.Addr(), uint32(unix.SizeofSockaddrInet6)
	if ipv4Socket && addr.Is4() {
		*e.name4() = unix.RawSockaddrInet4{Family: unix.AF_INET, Addr: addr.As4()}
		size = unix.SizeofSockaddrInet4
	} else {
		e.name = unix.RawSockaddrInet6{Family: unix.AF_INET6, Addr: addr.As16(), Scope_id: z.index(addr.Zone())}
	}
	binary.BigEndian.PutUint16(e.port(), to.Port())
	return size
}

func (e *envelope) remote(z *zones) netip.AddrPort {
	port := binary.BigEndian.Uint16(e.port())
	if e.name.Family == unix.AF_INET {
		return netip.AddrPortFrom(netip.AddrFrom4(e.name4().Addr), port)
	}
	return netip.AddrPortFrom(z.qualify(netip.AddrFrom16(e.name.Addr).Unmap(), e.name.Scope_id), port)
}

// appendControl appends one control message within b's capacity.
func appendControl[T uint16 | int32 | unix.Inet4Pktinfo | unix.Inet6Pktinfo](b []byte, level, kind int32, value T) []byte {
	start, size := len(b), int(unsafe.Sizeof(value))
	b = b[:start+unix.CmsgSpace(size)]
	h := (*unix.Cmsghdr)(unsafe.Pointer(&b[start]))
	h.Level, h.Type = level, kind
	h.SetLen(unix.CmsgLen(size))
	*(*T)(unsafe.Pointer(&b[start+unix.CmsgLen(0)])) = value
	return b
}

// appendSource and appendECN go by the IP version of the packet, not of the socket.
func appendSource(b []byte, from netip.Addr, z *zones) []byte {
	switch {
	case !from.IsValid() || from.IsUnspecified():
		return b
	case from.Is4():
		return appendControl(b, unix.IPPROTO_IP, unix.IP_PKTINFO, unix.Inet4Pktinfo{Spec_dst: from.As4()})
	default:
		return appendControl(b, unix.IPPROTO_IPV6, unix.IPV6_PKTINFO, unix.Inet6Pktinfo{Addr: from.As16(), Ifindex: z.index(from.Zone())})
	}
}

func appendECN(b []byte, ecn dgram.ECN, to netip.Addr) []byte {
	switch {
	case ecn == dgram.NotECT:
		return b
	case to.Is4():
		return appendControl(b, unix.IPPROTO_IP, unix.IP_TOS, int32(ecn))
	default:
		return appendControl(b, unix.IPPROTO_IPV6, unix.IPV6_TCLASS, int32(ecn))
	}
}

// readControl completes m from the control messages that came with it, and
// updates the socket's running count of drops.
func readControl(control []byte, m *dgram.Message, drops *uint32, z *zones) {
	const ecnMask = 3
	type kind struct{ level, name int32 }
	for len(control) >= unix.SizeofCmsghdr {
		h, data, rest, err := unix.ParseOneSocketControlMessage(control)
		if err != nil {
			return
		}
		control = rest
		var number uint32
		if len(data) >= 4 {
			number = binary.NativeEndian.Uint32(data)
		} else if len(data) > 0 {
			number = uint32(data[0])
		}
		switch (kind{h.Level, h.Type}) {
		case kind{unix.IPPROTO_IP, unix.IP_TOS}, kind{unix.IPPROTO_IPV6, unix.IPV6_TCLASS}:
			m.ECN = dgram.ECN(number & ecnMask)
		case kind{unix.IPPROTO_UDP, unix.UDP_GRO}:
			if 0 < number && number < uint32(len(m.Data)) {
				m.Segment = int(number)
			}
		case kind{unix.SOL_SOCKET, unix.SO_RXQ_OVFL}:
			*drops = number
		case kind{unix.IPPROTO_IP, unix.IP_PKTINFO}:
			if len(data) >= unix.SizeofInet4Pktinfo {
				info := (*unix.Inet4Pktinfo)(unsafe.Pointer(&data[0]))
				m.Route.Local = netip.AddrPortFrom(netip.AddrFrom4(info.Addr), m.Route.Local.Port())
			}
		case kind{unix.IPPROTO_IPV6, unix.IPV6_PKTINFO}:
			if len(data) >= unix.SizeofInet6Pktinfo {
				info := (*unix.Inet6Pktinfo)(unsafe.Pointer(&data[0]))
				addr := z.qualify(netip.AddrFrom16(info.Addr).Unmap(), info.Ifindex)
				m.Route.Local = netip.AddrPortFrom(addr, m.Route.Local.Port())
			}
		}
	}
}

// zones translates between the zone of a link-local IPv6 address and the
// kernel's interface index. It remembers answers, since each takes a netlink dump.
type zones struct {
	indexes map[string]uint32
	names   map[uint32]string
}

func (z *zones) index(zone string) uint32 {
	if zone == "" {
		return 0
	}
	if index, ok := z.indexes[zone]; ok {
		return index
	}
	index, _ := strconv.Atoi(zone) // without an index the kernel refuses the address
	if iface, err := net.InterfaceByName(zone); err == nil {
		index = iface.Index
	}
	if z.indexes == nil {
		z.indexes = make(map[string]uint32)
	}
	z.indexes[zone] = uint32(index)
	return uint32(index)
}

func (z *zones) qualify(addr netip.Addr, index uint32) netip.Addr {
	if index == 0 || !addr.Is6() || !addr.IsLinkLocalUnicast() {
		return addr
	}
	name, ok := z.names[index]
	if !ok {
		name = strconv.Itoa(int(index))
		if iface, err := net.InterfaceByIndex(int(index)); err == nil {
			name = iface.Name
		}
		if z.names == nil {
			z.names = make(map[uint32]string)
		}
		z.names[index] = name
	}
	return addr.WithZone(name)
}
