package udp

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plait-quic/plait/transport/internal/dgram"
)

// A memoryNet carries datagrams of up to 1300 bytes between its PacketConns.
type memoryNet map[string]*memoryConn

type memoryConn struct {
	net.PacketConn // for the deadlines, which the driver does not use
	network        memoryNet
	addr           memoryAddr
	inbox          chan memoryPacket
	closed         chan struct{}
}

type memoryPacket struct {
	data []byte
	from memoryAddr
	err  error
}

type memoryAddr string

func (memoryAddr) Network() string  { return "memory" }
func (a memoryAddr) String() string { return string(a) }

func (n memoryNet) listen(addr string) *memoryConn {
	n[addr] = &memoryConn{network: n, addr: memoryAddr(addr), inbox: make(chan memoryPacket, 256), closed: make(chan struct{})}
	return n[addr]
}

func (n memoryNet) start(t *testing.T, addrs ...string) *probe {
	var cfg Config
	for _, addr := range addrs {
		cfg.PacketConns = append(cfg.PacketConns, n.listen(addr))
	}
	return openProbes(t, Open, cfg)[0].start()
}

func (c *memoryConn) LocalAddr() net.Addr { return c.addr }
func (c *memoryConn) Close() error        { close(c.closed); return nil }

func (c *memoryConn) ReadFrom(p []byte) (int, net.Addr, error) {
	select {
	case packet := <-c.inbox:
		return copy(p, packet.data), packet.from, packet.err
	case <-c.closed:
		return 0, nil, net.ErrClosed
	}
}

func (c *memoryConn) WriteTo(p []byte, to net.Addr) (int, error) {
	switch peer := c.network[to.String()]; {
	case peer == nil:
		return 0, errors.New("no route")
	case len(p) > 1300:
		return 0, errMessageSize
	default:
		peer.inbox <- memoryPacket{data: slices.Clone(p), from: c.addr}
		return len(p), nil
	}
}

func TestBindPicksAmongPacketConns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := memoryNet{}
		server, client := network.start(t, "10.0.0.1:443"), network.start(t, "10.0.1.2:7", "10.0.2.2:7")
		for local, want := range map[string]netip.AddrPort{"": client.bound[0], "10.0.2.2": client.bound[1]} {
			client.Release(client.bind(local, server.bound[0])) // leaves it open
			m := message(client.bind(local, server.bound[0]), 100, 100*3*readAhead)
			client.send(m)
			if from := server.expect(m).Route.Remote; from != want {
				t.Errorf("from %q came from %v, want %v", local, from, want)
			}
		}
		_, err := client.Bind(netip.MustParseAddr("10.0.3.2"), "", server.bound[0])
		wantError(t, err, "no PacketConn has the address 10.0.3.2")
		_, err = client.Bind(netip.Addr{}, "", netip.MustParseAddrPort("[::1]:1"))
		wantError(t, err, "no PacketConn has an IPv6 address")
		_, _, err = Open(Config{PacketConns: []net.PacketConn{network.listen("pipe")}})
		wantError(t, err, "not pipe")
	})
}

func TestPortableRefusals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := memoryNet{}
		server, client := network.start(t, "10.0.0.1:443"), network.start(t, "10.0.1.2:7")
		large := message(client.bind("", server.bound[0]), 1400, 2800+500)
		astray := message(client.bind("", at("10.9.9.9", server.bound[0])), 100, 250)
		refused, errs := client.refusals(large, astray)
		if len(errs) != 2 || !errors.Is(errs[0], dgram.ErrTooLarge) || len(refused[0].Data) != 2800 ||
			!errors.Is(errs[1], dgram.ErrUnreachable) || len(refused[1].Data) != 250 {
			t.Fatalf("errors %v", errs)
		}
		server.expect(dgram.Message{Segment: 500, Data: large.Data[2800:]})
	})
}

func TestReadingOutlastsErrors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := memoryNet{}
		server, client := network.start(t, "10.0.0.1:443"), network.start(t, "10.0.1.2:7")
		for range 100 {
			network["10.0.0.1:443"].inbox <- memoryPacket{err: errors.New("connection reset")}
		}
		began := time.Now()
		m := message(client.bind("", server.bound[0]), 10, 10)
		client.send(m)
		if server.expect(m); time.Since(began) == 0 {
			t.Error("the reader spins on errors")
		}
	})
}

func TestWakeInVirtualTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := memoryNet{}.start(t, "10.0.0.1:443")
		began := p.Now()
		p.Wake(began.Add(time.Second))
		p.Wake(began.Add(2 * time.Second))
		if got := await(t, p.idleRuns).Sub(began); got != 2*time.Second {
			t.Errorf("ran after %v", got)
		}
		p.Wake(began.Add(3 * time.Second))
		p.Wake(time.Time{})
		if time.Sleep(time.Hour); len(p.idleRuns) > 0 {
			t.Error("ran for a cancelled deadline")
		}
	})
}
