package udp

import (
	"errors"
	"os"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/plait-quic/plait/transport/internal/dgram"
)

// A poller is an edge-triggered epoll descriptor that itself waits in Go's
// poller, so one goroutine sleeps on many descriptors without holding a thread.
type poller struct {
	fd     int
	file   *os.File
	events [32]unix.EpollEvent
}

func newPoller() (*poller, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	// Go polls only what is non-blocking, and only what it polls has deadlines.
	err = unix.SetNonblock(fd, true)
	p := &poller{fd: fd, file: os.NewFile(uintptr(fd), "epoll")}
	if err = errors.Join(err, p.file.SetReadDeadline(time.Time{})); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

// control adds, changes or removes fd. Its events carry id.
func (p *poller) control(op, fd int, id dgram.SocketID, events uint32) error {
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(p.fd, op, fd, &unix.EpollEvent{Events: events | unix.EPOLLET, Fd: int32(id)}))
}

// serve calls work at once, and again after each event or call of rouse, until
// it returns true. Go forgets a pending event when a Read starts, so staying
// inside one spares work a last look before each sleep.
func (p *poller) serve(work func() (done bool)) {
	raw, _ := p.file.SyscallConn() // fails only for a nil file
	callback := func(uintptr) bool { return work() }
	for errors.Is(raw.Read(callback), os.ErrDeadlineExceeded) {
		_ = p.file.SetReadDeadline(time.Time{}) // newPoller has seen it work
	}
}

// rouse ends serve's sleep. Unlike an eventfd, a deadline in the past readies
// the goroutine without a system call, and even if no processor is free to poll.
func (p *poller) rouse() { _ = p.file.SetReadDeadline(time.Unix(1, 0)) }

// collect returns the pending events, and whether there may be more.
func (p *poller) collect() (events []unix.EpollEvent, more bool) {
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(p.fd), uintptr(unsafe.Pointer(&p.events)), uintptr(len(p.events)), 0, 0, 0)
	if errno != 0 {
		return nil, errno == unix.EINTR
	}
	return p.events[:n], int(n) == len(p.events)
}

func (p *poller) close() { p.file.Close() }

// edgesRepeat reports whether an epoll descriptor signals a new event while an
// earlier one is uncollected. If so, a loop with one socket need never collect.
// Linux does so but does not promise it, and emulations of Linux may differ.
var edgesRepeat = sync.OnceValue(func() bool {
	outer, err1 := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	defer unix.Close(outer)
	inner, err2 := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	defer unix.Close(inner)
	source, err3 := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	defer unix.Close(source)
	p := poller{fd: outer}
	err4 := p.control(unix.EPOLL_CTL_ADD, inner, 0, unix.EPOLLIN)
	err5 := (&poller{fd: inner}).control(unix.EPOLL_CTL_ADD, source, 0, unix.EPOLLIN)
	if errors.Join(err1, err2, err3, err4, err5) != nil {
		return false
	}
	count := [8]byte{3: 1}
	for range 2 {
		_, err1 = unix.Write(source, count[:])
		events, _ := p.collect()
		_, err2 = unix.Read(source, count[:])
		if err1 != nil || err2 != nil || len(events) == 0 {
			return false
		}
	}
	return true
})
