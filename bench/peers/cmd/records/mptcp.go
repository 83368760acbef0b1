//go:build linux

package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/plait-quic/plait/bench/peers/internal/netns"
)

// The buffers start above twice the links' joint rate times the longest round trip
// with its queue, so that MPTCP never waits for them to be tuned.
const buffers = "4096 4194304 33554432"

// configureMPTCP sets up the caller's namespace. The receiver announces its second
// address, and the sender opens a subflow to that.
func configureMPTCP(r role) error {
	err := errors.Join(
		netns.Set("mptcp/enabled", "1"),
		netns.Set("ipv4/tcp_rmem", buffers),
		netns.Set("ipv4/tcp_wmem", buffers),
		netns.Set("ipv4/tcp_slow_start_after_idle", "0"),
		netns.Run("ip mptcp limits set subflows 1 add_addr_accepted 1"))
	if err == nil && r == receiver {
		err = netns.Run(fmt.Sprintf("ip mptcp endpoint add %v signal", r.addr(1)))
	}
	return err
}

// tune sets a socket's options, which its subflows inherit.
func tune(s stack, socket int) error {
	controller := strings.TrimPrefix(string(s), "mptcp-")
	if err := unix.SetsockoptString(socket, unix.IPPROTO_TCP, unix.TCP_CONGESTION, controller); err != nil {
		return fmt.Errorf("choosing the controller %s: %w", controller, err)
	}
	return os.NewSyscallError("setting TCP_NODELAY", unix.SetsockoptInt(socket, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1))
}

func probeMPTCP(s stack) error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, unix.IPPROTO_MPTCP)
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	defer unix.Close(socket)
	return tune(s, socket)
}

func withSocket(c syscall.RawConn, f func(socket int) error) (err error) {
	controlErr := c.Control(func(socket uintptr) { err = f(int(socket)) })
	return errors.Join(controlErr, err)
}

// control is the Control of a dialer or listener.
func (s stack) control(_, _ string, c syscall.RawConn) error {
	return withSocket(c, func(socket int) error { return tune(s, socket) })
}

func dialMPTCP(s stack, config *tls.Config) (net.Conn, error) {
	dialer := net.Dialer{Control: s.control}
	dialer.SetMultipathTCP(true)
	tcp, err := dialer.Dial("tcp4", serverAddr(0).String())
	if err != nil {
		return nil, err
	}
	config.DynamicRecordSizingDisabled = true // one TLS record and one write for each of ours
	conn := tls.Client(tcp, config)
	raw, err := tcp.(*net.TCPConn).SyscallConn()
	if err := errors.Join(err, conn.Handshake()); err != nil {
		return nil, err
	}
	return conn, awaitSecondPath(func() (up bool, err error) {
		err = withSocket(raw, func(socket int) error {
			// This fails after a fallback to TCP. Its first byte counts the added subflows.
			const mptcpInfo = 1
			added, err := unix.GetsockoptByte(socket, unix.SOL_MPTCP, mptcpInfo)
			up = added > 0
			return os.NewSyscallError("reading MPTCP_INFO", err)
		})
		return up, err
	})
}

func listenMPTCP(s stack, addr string, config *tls.Config) (accept func() (net.Conn, error), err error) {
	lc := net.ListenConfig{Control: s.control}
	lc.SetMultipathTCP(true)
	listener, err := lc.Listen(context.Background(), "tcp4", addr)
	if err != nil {
		return nil, err
	}
	return tls.NewListener(listener, config).Accept, nil
}
