package udp

import (
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// listen returns a socket at src for each loop.
func (h *host) listen(src source, loops int) ([]*socket, error) {
	// The first socket allows others only once it is bound. So it fails if the
	// port is taken, where it would otherwise join another server's group.
	first, err := h.open(src, false)
	if err != nil {
		return nil, err
	}
	src.addr = first.local
	group := []*socket{first}
	var unshared error
	if loops > 1 {
		unshared = first.set(unix.SOL_SOCKET, unix.SO_REUSEPORT, 1)
	}
	for len(group) < loops {
		var s *socket
		if unshared == nil {
			s, unshared = h.open(src, true)
		}
		if unshared != nil {
			h.warn.once("no SO_REUSEPORT: loops share a socket and hand datagrams over", "err", unshared)
			if s, err = first.duplicate(); err != nil {
				closeAll(group)
				return nil, src.bindError(err)
			}
		}
		group = append(group, s)
	}
	if loops > 1 && unshared == nil {
		if err := first.steer(loops); err != nil {
			h.warn.once("cannot steer by connection ID: loops hand datagrams over", "err", err)
		}
	}
	if src.addr.Addr().IsUnspecified() {
		for _, s := range group {
			h.learnDestinations(s)
		}
	}
	return group, nil
}

// learnDestinations lets a wildcard listener reply from the address that was dialled.
func (h *host) learnDestinations(s *socket) {
	level, option := unix.IPPROTO_IPV6, unix.IPV6_RECVPKTINFO // covers mapped IPv4 too
	if s.local.Addr().Is4() {
		level, option = unix.IPPROTO_IP, unix.IP_PKTINFO
	}
	if err := s.set(level, option, 1); err != nil {
		h.warn.once(warnSourceAddress, "err", err)
		return
	}
	s.anyLocal = true
}

// steer has the kernel choose among the group's sockets, which it numbers in
// order of binding, by the first byte of the destination connection ID.
// https://www.rfc-editor.org/rfc/rfc8999#section-5
func (s *socket) steer(loops int) error {
	const longHeader, longOffset, shortOffset = 0x80, 6, 1
	program, err := bpf.Assemble([]bpf.Instruction{
		bpf.LoadAbsolute{Off: 0, Size: 1},
		bpf.JumpIf{Cond: bpf.JumpBitsSet, Val: longHeader, SkipTrue: 2},
		bpf.LoadAbsolute{Off: shortOffset, Size: 1},
		bpf.Jump{Skip: 1},
		bpf.LoadAbsolute{Off: longOffset, Size: 1},
		bpf.ALUOpConstant{Op: bpf.ALUOpMod, Val: uint32(loops)},
		bpf.RetA{},
	})
	if err != nil {
		return err
	}
	filter := make([]unix.SockFilter, len(program))
	for i, op := range program {
		filter[i] = unix.SockFilter{Code: op.Op, Jt: op.Jt, Jf: op.Jf, K: op.K}
	}
	return unix.SetsockoptSockFprog(s.fd, unix.SOL_SOCKET, unix.SO_ATTACH_REUSEPORT_CBPF,
		&unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})
}

func (s *socket) duplicate() (*socket, error) {
	fd, err := unix.FcntlInt(uintptr(s.fd), unix.F_DUPFD_CLOEXEC, 0)
	return &socket{fd: fd, local: s.local, gso: s.gso}, err
}

func closeAll(sockets []*socket) {
	for _, s := range sockets {
		s.close()
	}
}
