package netsim_test

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plait-quic/plait/transport/netsim"
)

func write(t *testing.T, conn net.PacketConn, size int, to net.Addr) {
	t.Helper()
	if _, err := conn.WriteTo(make([]byte, size), to); err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, conn net.PacketConn, size int) net.Addr {
	t.Helper()
	if err := conn.SetReadDeadline(time.Now().Add(10 * time.Second)); err != nil {
		t.Fatal(err)
	}
	n, from, err := conn.ReadFrom(make([]byte, 2000))
	if err != nil || n != size {
		t.Fatalf("read %d bytes, %v; want %d", n, err, size)
	}
	return from
}

func TestPipeInABubble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, server := netsim.Pipe(1, netsim.LinkConfig{Rate: 12 * netsim.Mbit, RTT: 40 * ms, LocalMTU: 1500})
		start := time.Now()
		write(t, client, 1472, server.LocalAddr())
		write(t, server, 1472, read(t, server, 1472))
		read(t, client, 1472)
		if rtt := time.Since(start); rtt != 42*ms {
			t.Errorf("round trip of %v, want 42ms", rtt)
		}
		if _, err := client.WriteTo(make([]byte, 1473), server.LocalAddr()); err == nil {
			t.Error("a datagram beyond the local MTU was sent")
		}
		if _, _, err := client.ReadFrom(nil); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("read past the deadline: %v", err)
		}
		time.AfterFunc(time.Second, func() { client.Close() })
		if err := client.SetDeadline(time.Time{}); err != nil {
			t.Fatal(err)
		}
		if _, _, err := client.ReadFrom(nil); !errors.Is(err, net.ErrClosed) {
			t.Errorf("read while closing: %v", err)
		}
	})
}

func loopback(t *testing.T) *net.UDPConn {
	t.Helper()
	conn, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

func TestForwarder(t *testing.T) {
	client, server := loopback(t), loopback(t)
	rt := netsim.NewRealTime(1, time.Now())
	defer rt.Close()
	link := rt.NewLink(netsim.LinkConfig{RTT: 10 * ms})
	forwarder, err := rt.Forward(link, server.LocalAddr().(*net.UDPAddr).AddrPort())
	if err != nil {
		t.Fatal(err)
	}
	var previous netip.AddrPort
	for range 2 {
		start := time.Now()
		write(t, client, 100, net.UDPAddrFromAddrPort(forwarder.Addr()))
		from := read(t, server, 100).(*net.UDPAddr)
		write(t, server, 200, from)
		read(t, client, 200)
		if rtt := time.Since(start); rtt < 10*ms {
			t.Errorf("round trip of %v on a link of 10ms", rtt)
		}
		if from.AddrPort() == previous || !forwarder.Carries(from.AddrPort()) || forwarder.Carries(forwarder.Addr()) {
			t.Errorf("the server saw %v, after %v", from, previous)
		}
		previous = from.AddrPort()
		rt.Do(link.Rebind)
	}
	if err := rt.Close(); err != nil {
		t.Error(err)
	}
	if _, err := rt.Forward(link, forwarder.Addr()); !errors.Is(err, net.ErrClosed) {
		t.Errorf("forwarding after Close: %v", err)
	}
}
