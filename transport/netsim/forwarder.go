package netsim

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"

	"github.com/plait-quic/plait/transport/internal/dgram"
)

const (
	// maxForwarded bounds a forwarder's clients, and its sockets to the target.
	maxForwarded = 256
	// forwarderBuffer holds a burst while the forwarder waits for a processor.
	forwarderBuffer = 4 << 20
)

// A Forwarder relays UDP between its clients and a target across a link. Like a
// NAT, it gives each client a port of its own towards the target. It does not
// carry ECN.
type Forwarder struct {
	rt     *RealTime
	front  *net.UDPConn
	target netip.AddrPort
	// The clients and the target have stand-ins on the simulated network.
	near    *Host
	far     netip.AddrPort
	readers sync.WaitGroup

	// These belong to rt.Do.
	standIns map[netip.AddrPort]netip.AddrPort // by the client's real address
	backs    map[netip.AddrPort]*net.UDPConn   // by the address that the link shows
	closed   bool
}

// Forward opens a port on the loopback address, and relays between whoever
// sends to it and target, which is on loopback too. Up is towards the target.
func (rt *RealTime) Forward(link *Link, target netip.AddrPort) (*Forwarder, error) {
	target = netip.AddrPortFrom(target.Addr().Unmap(), target.Port())
	if !target.Addr().IsLoopback() {
		return nil, fmt.Errorf("netsim: cannot forward to %v, which is not on loopback", target)
	}
	f := &Forwarder{
		rt: rt, target: target,
		standIns: map[netip.AddrPort]netip.AddrPort{},
		backs:    map[netip.AddrPort]*net.UDPConn{},
	}
	var err error
	if f.front, err = f.listen(); err != nil {
		return nil, err
	}
	rt.Do(func() {
		if rt.closed {
			err = errors.Join(net.ErrClosed, f.front.Close())
			return
		}
		rt.sharpen()
		rt.closers = append(rt.closers, f)
		far := rt.network.NewHost()
		f.near, f.far = rt.network.NewHost(link), netip.AddrPortFrom(far.interfaces[0].like(target.Addr()), target.Port())
		far.Handle(target.Port(), f.toTarget)
		f.read(f.front, f.fromClient)
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

// Addr returns the address that clients send to.
func (f *Forwarder) Addr() netip.AddrPort { return localAddr(f.front) }

// Carries reports whether what the target receives from remote has come through
// this forwarder, which lets a server tell its paths apart.
func (f *Forwarder) Carries(remote netip.AddrPort) (carries bool) {
	f.rt.Do(func() {
		for _, back := range f.backs {
			carries = carries || localAddr(back) == remote
		}
	})
	return carries
}

// Close closes the forwarder's sockets.
func (f *Forwarder) Close() (err error) {
	f.rt.Do(func() {
		if f.closed {
			return
		}
		f.closed, err = true, f.front.Close()
		for _, back := range f.backs {
			err = errors.Join(err, back.Close())
		}
	})
	f.readers.Wait()
	return err
}

func (f *Forwarder) listen() (*net.UDPConn, error) {
	conn, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(f.target.Addr(), 0)))
	if err == nil {
		_ = conn.SetReadBuffer(forwarderBuffer) // a smaller buffer works, with more drops
	}
	return conn, err
}

func localAddr(conn *net.UDPConn) netip.AddrPort {
	addr := conn.LocalAddr().(*net.UDPAddr).AddrPort()
	return netip.AddrPortFrom(addr.Addr().Unmap(), addr.Port())
}

// read hands conn's datagrams to handle, inside rt.Do, until conn is closed.
func (f *Forwarder) read(conn *net.UDPConn, handle func(from netip.AddrPort, data []byte)) {
	f.readers.Go(func() {
		buf := make([]byte, dgram.MaxSize)
		for {
			n, from, err := conn.ReadFromUDPAddrPort(buf)
			if errors.Is(err, net.ErrClosed) {
				return
			}
			if err == nil {
				f.rt.Do(func() { handle(from, buf[:n]) })
			}
		}
	})
}

// A write that fails is a lost datagram, here and in toTarget.
func (f *Forwarder) fromClient(client netip.AddrPort, data []byte) {
	standIn, ok := f.standIns[client]
	if !ok {
		if len(f.standIns) == maxForwarded {
			return
		}
		standIn = netip.AddrPortFrom(f.near.interfaces[0].like(f.far.Addr()), f.near.freePort())
		f.standIns[client] = standIn
		f.near.Handle(standIn.Port(), func(d *Datagram) { _, _ = f.front.WriteToUDPAddrPort(d.Data, client) })
	}
	f.rt.network.Send(Datagram{From: standIn, To: f.far, Data: data})
}

func (f *Forwarder) toTarget(d *Datagram) {
	back, sender := f.backs[d.From], d.From
	if back == nil {
		if f.closed || len(f.backs) == maxForwarded {
			return
		}
		var err error
		if back, err = f.listen(); err != nil {
			return
		}
		f.backs[sender] = back
		f.read(back, func(from netip.AddrPort, data []byte) {
			if from.Port() == f.target.Port() {
				f.rt.network.Send(Datagram{From: f.far, To: sender, Data: data})
			}
		})
	}
	_, _ = back.WriteToUDPAddrPort(d.Data, f.target)
}
