package udp

import (
	"errors"
	"net"
	"net/netip"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plait-quic/plait/transport/internal/dgram"
)

// needAddress skips a test on a host without that loopback address.
func needAddress(t *testing.T, addr string) {
	t.Helper()
	conn, err := net.ListenPacket("udp", net.JoinHostPort(addr, "0"))
	if err != nil {
		t.Skip(err)
	}
	conn.Close()
}

func TestReplyLeavesFromTheDialledAddress(t *testing.T) {
	eachDriver(t, func(t *testing.T, open opener) {
		for _, c := range []struct{ listen, local, dial string }{
			{"127.0.0.1:0", "", "127.0.0.1"},
			{"127.0.0.1:0", "127.0.0.3", "127.0.0.1"},
			{"0.0.0.0:0", "", "127.0.0.2"},
			{":0", "127.0.0.3", "127.0.0.2"},
			{":0", "", "::ffff:127.0.0.2"},
			{"[::]:0", "", "::1"},
			{"[::1]:0", "::1", "::1"},
		} {
			t.Run(c.listen+" as "+c.dial, func(t *testing.T) {
				needAddress(t, c.local)
				needAddress(t, c.dial)
				server, client := start(t, open, c.listen), start(t, open)
				route := client.bind(c.local, at(c.dial, server.bound[0]))
				request := message(route, 1200, 3000)
				client.send(request)
				back := server.expect(request).Route
				if back.Socket != 1 || back.Local != route.Remote || back.Remote.Port() != route.Local.Port() ||
					back.Remote.Addr().Is4In6() || back.Local.Addr().Is4In6() {
					t.Errorf("%v arrived as %v", route, back)
				}
				if c.local != "" && back.Remote.Addr().String() != c.local {
					t.Errorf("came from %v, want %s", back.Remote, c.local)
				}
				reply := message(back, 1000, 2500)
				server.send(reply)
				if got := client.expect(reply).Route; got != route {
					t.Errorf("the reply came on %v, want %v", got, route)
				}
				if s := client.Stats(); s.DatagramsSent != 3 || s.BytesSent != 3000 || s.DatagramsReceived != 3 || s.BytesReceived != 2500 {
					t.Errorf("stats %+v", s)
				}
			})
		}
	})
}

func TestBurstOnSeveralSocketsArrivesWhole(t *testing.T) {
	eachDriver(t, func(t *testing.T, open opener) {
		server := openProbes(t, open, Config{Addrs: []string{"127.0.0.1:0", "127.0.0.1:0"}, Loops: 1, DisableGRO: true})[0]
		client := start(t, open)
		const each = 3*32 + 1 // more than a batch
		for i := range 2 * each {
			client.send(message(client.bind("", server.bound[i%2]), 50, 50))
		}
		server.start()
		var count [2]int
		for range 2 * each {
			m := await(t, server.received)
			if count[m.Route.Socket-1]++; m.Route.Local != server.bound[m.Route.Socket-1] {
				t.Fatalf("arrived on %v", m.Route)
			}
		}
		if count != [2]int{each, each} {
			t.Errorf("got %v", count)
		}
	})
}

func TestUnusableDatagramsAreSkipped(t *testing.T) {
	eachDriver(t, func(t *testing.T, open opener) {
		for _, noGRO := range []bool{false, true} {
			server := openProbes(t, open, Config{Addrs: []string{"127.0.0.1:0"}, Loops: 1, DisableGRO: noGRO})[0].start()
			conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(server.bound[0]))
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close()
			largest := message(dgram.Route{}, dgram.MaxSize, dgram.MaxSize)
			for _, data := range [][]byte{nil, make([]byte, dgram.MaxSize+1), largest.Data} {
				if _, err := conn.Write(data); err != nil {
					t.Fatal(err)
				}
			}
			server.expect(largest)
		}
	})
}

func TestPathsShareASocketUntilReleased(t *testing.T) {
	eachDriver(t, func(t *testing.T, open opener) {
		server, client := start(t, open, "127.0.0.1:0"), start(t, open)
		first, second := client.bind("127.0.0.1", server.bound[0]), client.bind("127.0.0.1", server.bound[0])
		other := client.bind("", server.bound[0])
		if first != second || other.Socket == first.Socket || !other.Local.Addr().IsUnspecified() {
			t.Fatalf("routes %v, %v and %v", first, second, other)
		}
		client.Release(first)
		m := message(second, 10, 10)
		client.send(m)
		server.expect(m)

		client.Release(second)
		survivor := message(other, 20, 20)
		if _, errs := client.refusals(m, survivor); len(errs) != 1 || !errors.Is(errs[0], dgram.ErrUnreachable) {
			t.Errorf("sending on a released socket: %v", errs)
		}
		survivor.Route = server.expect(survivor).Route
		server.send(survivor)
		client.expect(survivor)
		if again := client.bind("127.0.0.1", server.bound[0]); again.Socket == first.Socket {
			t.Error("a released socket's ID came back")
		}
	})
}

func TestBindToAnInterface(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the loopback interface has another name")
	}
	eachDriver(t, func(t *testing.T, open opener) {
		server, client := start(t, open, "127.0.0.1:0"), start(t, open)
		route, err := client.Bind(netip.Addr{}, "lo", server.bound[0])
		if err != nil {
			t.Fatal(err)
		}
		m := message(route, 10, 10)
		client.send(m)
		if from := server.expect(m).Route.Remote; from != route.Local {
			t.Errorf("came from %v, want %v", from, route.Local)
		}
		_, err = client.Bind(netip.Addr{}, "lo", netip.MustParseAddrPort("[fe80::1%lo]:1"))
		wantError(t, err, "interface lo has no IPv6 address")
	})
}

func wantError(t *testing.T, err error, phrase string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), phrase) || strings.Contains(err.Error(), "\n") {
		t.Errorf("got error %v, want one line with %q", err, phrase)
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	eachDriver(t, func(t *testing.T, open opener) {
		p := start(t, open, "127.0.0.1:0")
		_, err := p.Bind(netip.MustParseAddr("203.0.113.77"), "", p.bound[0])
		wantError(t, err, "this host has no address 203.0.113.77")
		_, err = p.Bind(netip.Addr{}, "nosuch0", p.bound[0])
		wantError(t, err, `this host has no interface "nosuch0"`)
		_, err = p.Bind(netip.IPv6Loopback(), "", p.bound[0])
		wantError(t, err, "the IPv6 address ::1 cannot reach 127.0.0.1")
		_, _, err = open(Config{Addrs: []string{"127.0.0.1:0", p.bound[0].String()}, Loops: 1})
		wantError(t, err, "open "+p.bound[0].String())
		_, _, err = open(Config{Addrs: []string{"127.0.0.1"}, Loops: 1})
		wantError(t, err, "missing port")
	})
	_, _, err := Open(Config{Loops: maxLoops + 1})
	wantError(t, err, "257 loops")
}

func TestBothWildcardsOnOnePort(t *testing.T) {
	sources, err := listenSources([]string{"[::]:1", "0.0.0.0:1", "[::]:2"})
	if err != nil || sources[0].dualStack || sources[1].dualStack || !sources[2].dualStack {
		t.Errorf("got %+v, %v", sources, err)
	}
}

func TestPickAddress(t *testing.T) {
	var addrs []net.Addr
	for _, s := range []string{"fe80::2/64", "fd00::2/64", "2001:db8::2/64", "10.0.1.2/24", "10.0.2.2/24"} {
		ip, subnet, _ := net.ParseCIDR(s)
		addrs = append(addrs, &net.IPNet{IP: ip, Mask: subnet.Mask})
	}
	for remote, want := range map[string]string{
		"10.0.2.1": "10.0.2.2", "198.51.100.1": "10.0.1.2",
		"2001:db8:1::1": "2001:db8::2", "fd01::1": "fd00::2", "fe80::1%eth0": "fe80::2",
	} {
		if got := pickAddress(addrs, netip.MustParseAddr(remote)); got.String() != want {
			t.Errorf("for %s got %v, want %s", remote, got, want)
		}
	}
}

func TestWake(t *testing.T) {
	eachDriver(t, func(t *testing.T, open opener) {
		for _, addrs := range [][]string{nil, {"127.0.0.1:0"}, {"127.0.0.1:0", "127.0.0.1:0"}} {
			p := start(t, open, addrs...)
			// Each deadline moves earlier or later once, or has passed.
			for i := range 24 {
				now := p.Now()
				delay := time.Duration(i-4) * 50 * time.Microsecond
				if p.Wake(now.Add(time.Hour)); i%2 == 0 {
					p.Wake(now.Add(delay / 2))
				}
				deadline := now.Add(delay)
				p.Wake(deadline)
				// The replaced deadline may have been reached before it was replaced.
				for await(t, p.idleRuns).Before(deadline) {
				}
			}
		}
	})
}

// Wakeups come from every source at once, each only after the last has worked,
// so one that is lost stops the test.
func TestNoWakeupIsLost(t *testing.T) {
	eachDriver(t, func(t *testing.T, open opener) {
		server, client := start(t, open, "127.0.0.1:0"), start(t, open)
		m := message(client.bind("", server.bound[0]), 10, 10)
		for i := range 1500 {
			switch i % 3 {
			case 0:
				server.Interrupt()
			case 1:
				server.Wake(time.Now().Add(-time.Second))
			case 2: // between one socket and two
				server.Release(server.bind("127.0.0.1", server.bound[0]))
				server.Interrupt()
			}
			if i%2 == 0 {
				client.send(m)
				server.expect(m) // this run may serve the interrupt as well
				server.Interrupt()
			}
			await(t, server.idleRuns)
			for len(server.idleRuns) > 0 {
				<-server.idleRuns
			}
		}
	})
}

func TestClosedDriverRefuses(t *testing.T) {
	eachDriver(t, func(t *testing.T, open opener) {
		p := start(t, open, "127.0.0.1:0")
		route := p.bind("", p.bound[0])
		var finished atomic.Bool
		p.Offload(func() { runtime.Gosched(); finished.Store(true) })
		if err := p.Close(); err != nil || !finished.Load() {
			t.Errorf("Close: %v, with offloaded work finished: %v", err, finished.Load())
		}
		p.Wake(time.Now())
		p.Interrupt()
		p.Release(route)
		if _, errs := p.refusals(message(route, 1, 1)); len(errs) != 1 || !errors.Is(errs[0], net.ErrClosed) {
			t.Errorf("Send: %v", errs)
		}
		if _, err := p.Bind(netip.Addr{}, "", p.bound[0]); !errors.Is(err, net.ErrClosed) {
			t.Errorf("Bind: %v", err)
		}
		if p.Offload(func() {}) {
			t.Error("Offload took work")
		}
		start(t, open, p.bound[0].String()) // the port is free
	})
}

func TestPoolIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, gate := newPool(), make(chan struct{})
		bound := p.spare
		var started atomic.Int64
		for range 3 * bound {
			p.Offload(func() { started.Add(1); <-gate })
		}
		if synctest.Wait(); started.Load() != int64(bound) {
			t.Errorf("%d run at once, want %d", started.Load(), bound)
		}
		close(gate)
		if p.drain(); started.Load() != int64(3*bound) {
			t.Errorf("%d of %d ran", started.Load(), 3*bound)
		}
	})
}
