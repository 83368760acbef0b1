package udp

import (
	"errors"
	"net/netip"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/plait-quic/plait/transport/internal/dgram"
)

func (p *probe) native() *native { return p.Driver.(*native) }

func (p *probe) setOption(id dgram.SocketID, level, option, value int) {
	p.t.Helper()
	if err := p.native().sockets.Load().byID[id].set(level, option, value); err != nil {
		p.t.Fatal(err)
	}
}

// obstruct puts a device before the kernel, which may refuse a header in ways
// that loopback never does.
func (p *probe) obstruct(refuse func(*header) unix.Errno) {
	w := p.native().sender
	kernel := w.sendmmsg
	w.sendmmsg = func(fd int, headers []header) (int, unix.Errno) {
		for i := range headers {
			if errno := refuse(&headers[i]); errno != 0 && i == 0 {
				return 0, errno
			} else if errno != 0 {
				return kernel(fd, headers[:i])
			}
		}
		return kernel(fd, headers)
	}
}

func TestOffloadsAndTheirSwitches(t *testing.T) {
	for _, c := range []struct {
		noGSO, noGRO        bool
		gso, gro, sendCalls int64
	}{{false, false, 150, 150, 1}, {false, true, 150, 0, 1}, {true, true, 0, 0, 2}} {
		server := openProbes(t, Open, Config{Addrs: []string{"127.0.0.1:0"}, Loops: 1, DisableGRO: c.noGRO})[0].start()
		client := openProbes(t, Open, Config{DisableGSO: c.noGSO})[0]
		route := client.bind("", server.bound[0])
		msgs := []dgram.Message{message(route, 100, 5000), message(route, 40, 40), message(route, 100, 4950), message(route, 90, 4500)}
		client.send(msgs...)
		server.expect(msgs...)
		sent, received := client.Stats(), server.Stats()
		if sent.GSOSegments != c.gso || received.GROSegments != c.gro || sent.SendCalls != c.sendCalls || received.DatagramsReceived != 151 {
			t.Errorf("%+v: sent %+v, received %+v", c, sent, received)
		}
	}
}

func TestOneCallForEachSocket(t *testing.T) {
	server, client := start(t, Open, "127.0.0.1:0"), start(t, Open)
	a, b := client.bind("127.0.0.2", server.bound[0]), client.bind("127.0.0.3", server.bound[0])
	msgs := []dgram.Message{message(a, 10, 10), message(b, 11, 11), message(a, 12, 12), message(b, 13, 13)}
	client.send(msgs...)
	server.expect(msgs[0], msgs[2], msgs[1], msgs[3])
	if calls := client.Stats().SendCalls; calls != 2 {
		t.Errorf("%d calls", calls)
	}
}

func TestECN(t *testing.T) {
	for _, c := range [][2]string{{"127.0.0.1:0", "127.0.0.1"}, {":0", "127.0.0.1"}, {":0", "::1"}} {
		t.Run(c[0]+" as "+c[1], func(t *testing.T) {
			needAddress(t, c[1])
			server, client := start(t, Open, c[0]), start(t, Open)
			route := client.bind("", at(c[1], server.bound[0]))
			for ecn := range dgram.CE + 1 {
				m := message(route, 100, 300)
				m.ECN = ecn
				client.send(m)
				there := server.expect(m)
				m.Route = there.Route
				server.send(m)
				if back := client.expect(m); there.ECN != ecn || back.ECN != ecn {
					t.Errorf("sent %d, got %d there and %d back", ecn, there.ECN, back.ECN)
				}
			}
		})
	}
}

func TestSteeringByConnectionID(t *testing.T) {
	const loops = 3
	servers := openProbes(t, Open, Config{Addrs: []string{"127.0.0.1:0", "0.0.0.0:0"}, Loops: loops})
	client := start(t, Open)
	for _, s := range servers {
		s.start()
	}
	for i, addr := range servers[0].bound {
		route := client.bind("", at("127.0.0.1", addr))
		for _, id := range []byte{0, 1, 2, 3, 128, 254, 255} {
			short, long := []byte{0x40, id, 9, 9, 9, 9, id + 1}, []byte{0xc0, id + 1, 0, 0, 1, 8, id}
			for _, packet := range [][]byte{short, long} {
				m := dgram.Message{Route: route, Segment: len(packet), Data: packet}
				client.send(m)
				if got := servers[id%loops].expect(m).Route; got.Socket != dgram.SocketID(i+1) || got.Local != route.Remote {
					t.Errorf("arrived on %v", got)
				}
			}
		}
		cut := dgram.Message{Route: route, Segment: 1, Data: []byte{0xc0}}
		client.send(cut)
		servers[0].expect(cut)
	}
}

func TestSecondServerDoesNotJoinTheGroup(t *testing.T) {
	first := openProbes(t, Open, Config{Addrs: []string{"127.0.0.1:0"}, Loops: 2})[0]
	for loops := 1; loops <= 2; loops++ {
		if _, _, err := Open(Config{Addrs: []string{first.bound[0].String()}, Loops: loops}); !errors.Is(err, unix.EADDRINUSE) {
			t.Errorf("%d loops: %v", loops, err)
		}
	}
}

func TestFailingGSOIsTurnedOffForItsRoute(t *testing.T) {
	for name, breakGSO := range map[string]func(*probe, dgram.Route){
		"EINVAL": func(p *probe, r dgram.Route) { p.setOption(r.Socket, unix.SOL_SOCKET, unix.SO_NO_CHECK, 1) },
		"EIO": func(p *probe, _ dgram.Route) {
			p.obstruct(func(h *header) unix.Errno {
				if h.Iov.Len == 450 {
					return unix.EIO
				}
				return 0
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			var log logBuffer
			server, client := start(t, Open, "0.0.0.0:0"), openProbes(t, Open, Config{Logger: log.logger()})[0]
			bad, good := client.bind("127.0.0.2", at("127.0.0.1", server.bound[0])), client.bind("", at("127.0.0.4", server.bound[0]))
			breakGSO(client, bad)
			msgs := []dgram.Message{message(bad, 10, 10), message(bad, 100, 450), message(bad, 100, 450)}
			client.send(msgs...)
			server.expect(msgs...)
			before := client.Stats()
			msgs = append(msgs, message(good, 100, 700))
			client.send(msgs...)
			server.expect(msgs...)
			if s := client.Stats(); s.SendCalls != before.SendCalls+2 || s.GSOSegments != 7 || log.count("GSO fails") != 1 {
				t.Errorf("stats %+v, log %s", s, &log.text)
			}
		})
	}
}

func TestRefusalsSpareTheRestOfTheBatch(t *testing.T) {
	needAddress(t, "::1")
	server, client := start(t, Open, "[::1]:0"), start(t, Open)
	route := client.bind("", server.bound[0])
	client.setOption(route.Socket, unix.IPPROTO_IPV6, unix.IPV6_MTU, 1280)
	nowhere := route
	nowhere.Remote = netip.AddrPortFrom(route.Remote.Addr(), 0) // EINVAL, and not for segmentation
	first, large, last := message(route, 10, 10), message(route, 1400, 2800+1200), message(route, 1200, 2400)
	refused, errs := client.refusals(first, large, message(nowhere, 100, 300), message(route, 1300, 1300), last)
	if len(errs) != 3 || !errors.Is(errs[0], dgram.ErrTooLarge) || !errors.Is(errs[1], dgram.ErrUnreachable) || !errors.Is(errs[2], unix.EMSGSIZE) {
		t.Fatalf("errors %v", errs)
	}
	if got := []int{refused[0].Count(), refused[1].Count(), refused[2].Count()}; !slices.Equal(got, []int{2, 3, 1}) {
		t.Errorf("refused %v datagrams", got)
	}
	server.expect(first, dgram.Message{Segment: 1200, Data: large.Data[2800:]}, last)
	if s := client.Stats(); s.GSOSegments != 2 || s.SendErrors != 3 {
		t.Errorf("stats %+v", s)
	}
}

func TestFullSendBuffer(t *testing.T) {
	server, client := start(t, Open, "127.0.0.1:0"), openProbes(t, Open, Config{})[0]
	route := client.bind("", server.bound[0])
	var full atomic.Bool
	client.obstruct(func(h *header) unix.Errno {
		if full.Load() && h.Iov.Len > 10 {
			return unix.EAGAIN
		}
		return 0
	})
	full.Store(true)
	const excess = 5
	var want []dgram.Message
	for i := range 1 + backlogMessages + excess {
		m := message(route, 10, 10+i)
		client.send(m)
		clear(m.Data) // the backlog has a copy
		want = append(want, message(route, 10, 10+i))
	}
	server.expect(want[0])
	wantDrops := 0
	for _, m := range want[len(want)-excess:] {
		wantDrops += m.Count()
	}
	if s := client.Stats(); !client.Congested(route.Socket) || s.SendBlocked != 1 || s.SendDrops != int64(wantDrops) {
		t.Fatalf("congested %v, stats %+v", client.Congested(route.Socket), s)
	}
	full.Store(false)
	client.start()
	if await(t, client.idleRuns); client.Congested(route.Socket) {
		t.Error("still congested")
	}
	server.expect(want[1:100]...) // which any receive buffer holds
}

func TestKernelDropsAreCounted(t *testing.T) {
	server, client := openProbes(t, Open, Config{Addrs: []string{"127.0.0.1:0"}, Loops: 1})[0], start(t, Open)
	server.setOption(1, unix.SOL_SOCKET, unix.SO_RCVBUF, 0)
	route := client.bind("", server.bound[0])
	const burst = 50
	for range burst {
		client.send(message(route, 500, 500))
	}
	await(t, server.start().received)
	// The count comes with the next datagram.
	client.send(message(route, 1, 1))
	for size := 0; size != 1; {
		size = len(await(t, server.received).Data)
	}
	if s := server.Stats(); s.KernelDrops == 0 || s.KernelDrops+s.DatagramsReceived != burst+1 {
		t.Errorf("stats %+v", s)
	}
}

func TestMissingOptionsDegradeWithOneLineEach(t *testing.T) {
	var log logBuffer
	h := &host{gso: true, gro: true, warn: &warnings{logger: log.logger()}}
	for range 2 {
		// A local socket has none of IP's and UDP's options.
		fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM, 0)
		if err != nil {
			t.Fatal(err)
		}
		s := &socket{fd: fd}
		h.tune(s, source{addr: netip.MustParseAddrPort("0.0.0.0:0")})
		h.learnDestinations(s)
		h.checkBuffers(212992, socketBuffer)
		if s.close(); s.gso || s.anyLocal {
			t.Errorf("socket %+v", s)
		}
	}
	for _, phrase := range []string{"no GSO", "no GRO", "ECN", "fragmentation", "destinations", "rmem_max"} {
		if log.count(phrase) != 1 {
			t.Errorf("want one line with %q in:\n%s", phrase, &log.text)
		}
	}
}

func TestNoDescriptorLeaks(t *testing.T) {
	count := func() int {
		fds, err := os.ReadDir("/proc/self/fd")
		if err != nil {
			t.Skip(err)
		}
		return len(fds)
	}
	p := start(t, Open, "127.0.0.1:0")
	before := count()
	p.Release(p.bind("127.0.0.2", p.bound[0]))
	await(t, p.idleRuns)
	_, _ = p.Bind(netip.MustParseAddr("203.0.113.77"), "", p.bound[0])
	_, _, _ = Open(Config{Addrs: []string{"127.0.0.1:0", p.bound[0].String()}, Loops: 2})
	other := start(t, Open, ":0")
	other.bind("", p.bound[0])
	other.Close()
	if after := count(); after != before {
		t.Errorf("%d descriptors, from %d", after, before)
	}
}

// echo returns a function that bounces size bytes off another loop, which also
// moves its deadline as an engine does.
func echo(t testing.TB, size int, addrs ...string) func() {
	server, client := openProbes(t, Open, Config{Addrs: addrs, Loops: 1})[0], openProbes(t, Open, Config{})[0]
	fail := func(_ *dgram.Message, err error) { t.Error(err) }
	server.Start(func(batch []dgram.Message) {
		server.Send(batch, fail)
		server.Wake(server.Now().Add(time.Second))
	})
	back := make(chan struct{}, 1)
	client.Start(func(batch []dgram.Message) {
		if batch != nil {
			back <- struct{}{}
		}
	})
	msgs := []dgram.Message{message(client.bind("", at("127.0.0.1", server.bound[0])), 1452, size)}
	msgs[0].ECN = dgram.ECT0
	return func() {
		client.Interrupt()
		client.Send(msgs, fail)
		<-back
	}
}

func TestSteadyStateAllocatesNothing(t *testing.T) {
	for _, addrs := range [][]string{{":0"}, {"127.0.0.1:0", "127.0.0.1:0"}} {
		if n := testing.AllocsPerRun(200, echo(t, 10*1452, addrs...)); n != 0 {
			t.Errorf("%v: %v allocations for each round trip", addrs, n)
		}
	}
}

func BenchmarkEcho(b *testing.B) {
	for name, size := range map[string]int{"small": 30, "44 segments": 44 * 1452} {
		b.Run(name, func(b *testing.B) {
			roundTrip := echo(b, size, "127.0.0.1:0")
			b.SetBytes(int64(2 * size))
			for b.Loop() {
				roundTrip()
			}
		})
	}
}

func TestZones(t *testing.T) {
	var (
		z zones
		e envelope
	)
	want := netip.MustParseAddrPort("[fe80::1%lo]:443")
	if e.setRemote(want, false, &z); e.name.Scope_id == 0 || e.remote(&z) != want {
		t.Errorf("got %v in scope %d", e.remote(&z), e.name.Scope_id)
	}
}

func FuzzReadControl(f *testing.F) {
	var e envelope
	control := appendECN(appendSource(e.control[:0], netip.IPv6Loopback(), nil), dgram.CE, netip.IPv6Loopback())
	f.Add(slices.Clone(appendControl(control, unix.IPPROTO_UDP, unix.UDP_GRO, int32(10))))
	f.Fuzz(func(t *testing.T, control []byte) {
		m := message(dgram.Route{}, 100, 100)
		var e envelope
		readControl(e.control[:copy(e.control[:], control)], &m, new(uint32), new(zones))
		if m.Segment < 1 || m.Segment > 100 || m.ECN > dgram.CE || m.Route.Local.Addr().Is4In6() {
			t.Errorf("got %+v", m)
		}
	})
}
