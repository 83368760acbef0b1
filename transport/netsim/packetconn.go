package netsim

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync"
	"time"

	"github.com/plait-quic/plait/transport/internal/dgram"
)

// maxUnread is a connection's receive buffer, in datagrams.
const maxUnread = 4096

// Pipe returns the two ends of a link that runs on Go's timers, and so also
// inside testing/synctest. The client is at its near end.
func Pipe(seed uint64, config LinkConfig) (client, server net.PacketConn) {
	rt := NewRealTime(seed, time.Now())
	return rt.ListenPacket(rt.NewLink(config)), rt.ListenPacket(nil)
}

// ListenPacket returns an in-memory UDP socket, with an address of its own
// behind link or, if that is nil, on the core.
func (rt *RealTime) ListenPacket(link *Link) net.PacketConn {
	c := &packetConn{rt: rt}
	c.changed.L = &rt.mu
	rt.Do(func() {
		host := rt.network.NewHost(link)
		c.ifc, c.addr = host.interfaces[0], netip.AddrPortFrom(host.Addr(0), host.freePort())
		host.open(c.addr.Port(), c.receive)
		rt.closers, c.closed = append(rt.closers, c), rt.closed
	})
	return c
}

// A packetConn's state is guarded by rt.mu.
type packetConn struct {
	rt   *RealTime
	ifc  *hostInterface
	addr netip.AddrPort

	changed sync.Cond
	inbox   packetQueue
	unread  int
	closed  bool

	readDeadline, writeDeadline time.Time
	readTimer                   *time.Timer
}

func (c *packetConn) receive(p *packet) {
	if c.closed || c.unread == maxUnread {
		c.rt.network.packets.release(p)
		return
	}
	c.inbox.push(p)
	c.unread++
	c.changed.Signal()
}

// check returns why an operation with this deadline cannot proceed.
func (c *packetConn) check(op string, deadline time.Time) error {
	switch {
	case c.closed:
		return c.opError(op, net.ErrClosed)
	case !deadline.IsZero() && time.Until(deadline) <= 0:
		return c.opError(op, os.ErrDeadlineExceeded)
	}
	return nil
}

func (c *packetConn) opError(op string, err error) error {
	return &net.OpError{Op: op, Net: "udp", Source: c.LocalAddr(), Err: err}
}

func (c *packetConn) ReadFrom(buf []byte) (int, net.Addr, error) {
	c.rt.mu.Lock()
	defer c.rt.mu.Unlock()
	for {
		if err := c.check("read", c.readDeadline); err != nil {
			return 0, nil, err
		}
		if c.unread > 0 {
			p := c.inbox.pop()
			c.unread--
			n, from := copy(buf, p.Data), net.UDPAddrFromAddrPort(p.From)
			c.rt.network.packets.release(p)
			return n, from, nil
		}
		c.changed.Wait()
	}
}

func (c *packetConn) WriteTo(data []byte, addr net.Addr) (n int, err error) {
	udp, ok := addr.(*net.UDPAddr)
	if !ok {
		return 0, c.opError("write", fmt.Errorf("%v is not a UDP address", addr))
	}
	to := netip.AddrPortFrom(udp.AddrPort().Addr().Unmap(), udp.AddrPort().Port())
	c.rt.Do(func() {
		switch err = c.check("write", c.writeDeadline); {
		case err != nil:
		case c.ifc.unplugged():
			err = c.opError("write", dgram.ErrUnreachable)
		case !c.ifc.fits(len(data), to.Addr()):
			err = c.opError("write", dgram.ErrTooLarge)
		default:
			c.rt.network.send(c.ifc, &Datagram{From: c.addr, To: to, Data: data})
			n = len(data)
		}
	})
	return n, err
}

func (c *packetConn) LocalAddr() net.Addr { return net.UDPAddrFromAddrPort(c.addr) }

func (c *packetConn) Close() error {
	c.update(func() { c.closed, c.readDeadline = true, time.Time{} })
	return nil
}

func (c *packetConn) SetDeadline(t time.Time) error {
	c.update(func() { c.readDeadline, c.writeDeadline = t, t })
	return nil
}

func (c *packetConn) SetReadDeadline(t time.Time) error {
	c.update(func() { c.readDeadline = t })
	return nil
}

func (c *packetConn) SetWriteDeadline(t time.Time) error {
	c.update(func() { c.writeDeadline = t })
	return nil
}

// update changes the state, and has readers look at it now and at their deadline.
func (c *packetConn) update(change func()) {
	c.rt.mu.Lock()
	defer c.rt.mu.Unlock()
	change()
	c.changed.Broadcast()
	if c.readTimer != nil {
		c.readTimer.Stop()
	}
	if wait := time.Until(c.readDeadline); wait > 0 {
		c.readTimer = time.AfterFunc(wait, func() { c.update(func() {}) })
	}
}
