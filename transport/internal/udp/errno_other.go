//go:build !windows

package udp

import "syscall"

const (
	errMessageSize   = syscall.EMSGSIZE
	errNoSuchAddress = syscall.EADDRNOTAVAIL
	errNoBuffers     = syscall.ENOBUFS
)
