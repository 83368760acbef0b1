//go:build linux

package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/plait-quic/plait/bench/peers/internal/netns"
	"github.com/plait-quic/plait/transport"
)

// A stack is Plait with its defaults, which include Cubic, or MPTCP with one of
// the kernel's controllers.
type stack string

const (
	plait      stack = "plait"
	mptcpCubic stack = "mptcp-cubic"
	mptcpBBR   stack = "mptcp-bbr"
)

const port = 4443

func serverAddr(link int) netip.AddrPort { return netip.AddrPortFrom(receiver.addr(link), port) }

// availableStacks fails if this machine cannot run the comparison at all.
func availableStacks(progress io.Writer) (stacks []stack, err error) {
	if err := netns.Check(); err != nil {
		return nil, err
	}
	err = netns.Within(func() error {
		device, err := openTUN("probe")
		if err != nil {
			return err
		}
		unix.Close(device)
		if err := errors.Join(configureMPTCP(receiver), probeMPTCP(mptcpCubic)); err != nil {
			return fmt.Errorf("no MPTCP: %w", err)
		}
		stacks = []stack{plait, mptcpCubic}
		if err := probeMPTCP(mptcpBBR); err != nil {
			fmt.Fprintf(progress, "leaving out %s: %v\n", mptcpBBR, err)
		} else {
			stacks = append(stacks, mptcpBBR)
		}
		return nil
	})
	return stacks, err
}

// dial returns once both paths are up.
func (s stack) dial(config *tls.Config) (net.Conn, error) {
	if s != plait {
		return dialMPTCP(s, config)
	}
	ctx := context.Background()
	paths := []transport.PathConfig{{Local: sender.addr(0)}, {Local: sender.addr(1), Remote: serverAddr(1)}}
	conn, err := transport.Dial(ctx, serverAddr(0).String(), config, &transport.Config{Paths: paths})
	if err != nil {
		return nil, err
	}
	err = awaitSecondPath(func() (bool, error) {
		active := slices.DeleteFunc(conn.Paths(), func(p transport.PathInfo) bool { return p.State != transport.PathActive })
		return len(active) == len(paths), conn.Err()
	})
	if err != nil {
		return nil, err
	}
	return conn.OpenStream(ctx)
}

func awaitSecondPath(isUp func() (bool, error)) error {
	for deadline := time.Now().Add(patience / 2); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if up, err := isUp(); up || err != nil {
			return err
		}
	}
	return errors.New("the second path did not come up")
}

// listen listens on both links.
func (s stack) listen(config *tls.Config) (accept func() (net.Conn, error), err error) {
	addr := netip.AddrPortFrom(netip.IPv4Unspecified(), port).String()
	if s != plait {
		return listenMPTCP(s, addr, config)
	}
	listener, err := transport.Listen(addr, config, nil)
	return func() (net.Conn, error) {
		conn, err := listener.Accept(context.Background())
		if err != nil {
			return nil, err
		}
		return conn.AcceptStream(context.Background())
	}, err
}
