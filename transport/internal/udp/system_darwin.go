package udp

import "golang.org/x/sys/unix"

func forbidFragments(fd uintptr, src source) error {
	// An IPv6 socket takes no IPv4 options here, even if it is dual-stack.
	if src.addr.Addr().Is4() {
		return unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_DONTFRAG, 1)
	}
	return unix.SetsockoptInt(int(fd), unix.IPPROTO_IPV6, unix.IPV6_DONTFRAG, 1)
}
