package udp

import (
	"bytes"
	"log/slog"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/plait-quic/plait/transport/internal/dgram"
)

// patience only ends a test that has already failed.
const patience = 10 * time.Second

type opener func(Config) ([]Driver, []netip.AddrPort, error)

// eachDriver runs a test with the system's driver and with the portable one.
func eachDriver(t *testing.T, test func(*testing.T, opener)) {
	t.Run("default", func(t *testing.T) { test(t, Open) })
	t.Run("portable", func(t *testing.T) { test(t, openPortable) })
}

// A probe stands where a loop would, and records its runs.
type probe struct {
	Driver
	t        testing.TB
	bound    []netip.AddrPort
	received chan dgram.Message // one for each datagram
	idleRuns chan time.Time
}

func openProbes(t testing.TB, open opener, cfg Config) []*probe {
	t.Helper()
	drivers, bound, err := open(cfg)
	if err != nil {
		t.Fatal(err)
	}
	var probes []*probe
	for _, d := range drivers {
		probes = append(probes, &probe{d, t, bound, make(chan dgram.Message, 4096), make(chan time.Time, 4096)})
		t.Cleanup(func() {
			if err := d.Close(); err != nil {
				t.Error(err)
			}
		})
	}
	return probes
}

// start returns one running loop that listens on addrs.
func start(t testing.TB, open opener, addrs ...string) *probe {
	t.Helper()
	return openProbes(t, open, Config{Addrs: addrs, Loops: 1})[0].start()
}

func (p *probe) start() *probe {
	p.Start(func(batch []dgram.Message) {
		if batch == nil {
			p.idleRuns <- time.Now()
		}
		for _, m := range batch {
			for data := range m.Datagrams {
				p.received <- dgram.Message{Route: m.Route, ECN: m.ECN, Segment: len(data), Data: slices.Clone(data)}
			}
		}
	})
	return p
}

func await[T any](t testing.TB, c <-chan T) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(patience):
		t.Fatal("nothing came")
		panic("unreachable")
	}
}

func (p *probe) bind(local string, remote netip.AddrPort) dgram.Route {
	p.t.Helper()
	addr, _ := netip.ParseAddr(local) // or none
	route, err := p.Bind(addr, "", remote)
	if err != nil {
		p.t.Fatal(err)
	}
	return route
}

func (p *probe) send(msgs ...dgram.Message) {
	p.t.Helper()
	p.Send(msgs, func(_ *dgram.Message, err error) { p.t.Error("send:", err) })
}

func (p *probe) refusals(msgs ...dgram.Message) (refused []dgram.Message, errs []error) {
	p.Send(msgs, func(m *dgram.Message, err error) { refused, errs = append(refused, *m), append(errs, err) })
	return refused, errs
}

// expect waits for the datagrams of msgs, in order, and returns the last.
func (p *probe) expect(msgs ...dgram.Message) (last dgram.Message) {
	p.t.Helper()
	for _, m := range msgs {
		for want := range m.Datagrams {
			if last = await(p.t, p.received); !bytes.Equal(last.Data, want) {
				p.t.Fatalf("got %d bytes starting %#x, want %d starting %#x", len(last.Data), last.Data[0], len(want), want[0])
			}
		}
	}
	return last
}

// message returns size bytes in datagrams that differ.
func message(route dgram.Route, segment, size int) dgram.Message {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(size + i%251)
	}
	return dgram.Message{Route: route, Segment: segment, Data: data}
}

// at returns another address with the port of a.
func at(addr string, a netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(netip.MustParseAddr(addr), a.Port())
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBuffer) logger() *slog.Logger { return slog.New(slog.NewTextHandler(l, nil)) }

func (l *logBuffer) count(phrase string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return bytes.Count(l.text.Bytes(), []byte(phrase))
}
