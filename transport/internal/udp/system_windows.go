package udp

import "golang.org/x/sys/windows"

const (
	errMessageSize   = windows.WSAEMSGSIZE
	errNoSuchAddress = windows.WSAEADDRNOTAVAIL
	errNoBuffers     = windows.WSAENOBUFS
)

func forbidFragments(fd uintptr, src source) error {
	// IP_DONTFRAGMENT and IPV6_DONTFRAG, which package windows lacks.
	const dontFragment = 14
	return src.eachFamily(
		func() error { return windows.SetsockoptInt(windows.Handle(fd), windows.IPPROTO_IP, dontFragment, 1) },
		func() error { return windows.SetsockoptInt(windows.Handle(fd), windows.IPPROTO_IPV6, dontFragment, 1) },
	)
}
