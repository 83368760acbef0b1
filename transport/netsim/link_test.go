package netsim_test

import (
	"bytes"
	"encoding/binary"
	"math"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/plait-quic/plait/transport/netsim"
)

const ms = time.Millisecond

// A rig sends numbered datagrams across one link and notes what arrives.
type rig struct {
	*netsim.Network
	link           *netsim.Link
	client, server netip.AddrPort
	sent           uint32
	got            []arrival
}

type arrival struct {
	netsim.Datagram
	number uint32
	at     time.Duration
}

func newRig(seed uint64, config netsim.LinkConfig) *rig { return rigOn(netsim.New(seed), config) }

func rigOn(n *netsim.Network, config netsim.LinkConfig) *rig {
	r := &rig{Network: n, link: n.NewLink(config)}
	r.client, r.server = r.listen(n.NewHost(r.link)), r.listen(n.NewHost())
	return r
}

func (r *rig) listen(h *netsim.Host) netip.AddrPort {
	h.Handle(7, func(d *netsim.Datagram) {
		a := arrival{Datagram: *d, number: binary.BigEndian.Uint32(d.Data), at: r.Elapsed()}
		a.Data = bytes.Clone(d.Data)
		r.got = append(r.got, a)
	})
	return netip.AddrPortFrom(h.Addr(0), 7)
}

// send sends count IP packets of size bytes, one every gap.
func (r *rig) send(from, to netip.AddrPort, count, size int, gap time.Duration) {
	data := make([]byte, size-28)
	for range count {
		binary.BigEndian.PutUint32(data, r.sent)
		r.sent++
		r.Send(netsim.Datagram{From: from, To: to, ECN: netsim.ECT0, Data: data})
		if gap > 0 {
			r.RunFor(gap)
		}
	}
}

func (r *rig) down(count, size int, gap time.Duration) { r.send(r.server, r.client, count, size, gap) }
func (r *rig) up(count, size int, gap time.Duration)   { r.send(r.client, r.server, count, size, gap) }

func (r *rig) times() (times []time.Duration) {
	r.RunFor(10 * time.Second)
	for _, a := range r.got {
		times = append(times, a.at)
	}
	return times
}

func (r *rig) numbers() (numbers []uint32) {
	r.RunFor(10 * time.Second)
	for _, a := range r.got {
		numbers = append(numbers, a.number)
	}
	return numbers
}

func wantTimes(t *testing.T, r *rig, want ...time.Duration) {
	t.Helper()
	if got := r.times(); !slices.Equal(got, want) {
		t.Errorf("arrivals at %v, want %v", got, want)
	}
}

func wantNear(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if math.Abs(got-want) > tolerance*want {
		t.Errorf("%s is %.4g, want %.4g", what, got, want)
	}
}

func TestRateAndDelay(t *testing.T) {
	r := newRig(1, netsim.LinkConfig{Rate: 12 * netsim.Mbit, UpRate: 1.2 * netsim.Mbit, RTT: 20 * ms})
	r.down(3, 1500, 0)
	r.up(1, 1500, 0)
	wantTimes(t, r, 11*ms, 12*ms, 13*ms, 20*ms)
}

func TestQueueDropsItsTail(t *testing.T) {
	for queue, want := range map[time.Duration][]uint32{5 * ms: {0, 1, 2, 3, 4}, time.Microsecond: {0, 1}} {
		r := newRig(1, netsim.LinkConfig{Rate: 12 * netsim.Mbit, Queue: queue})
		r.down(20, 1500, 0)
		if got := r.numbers(); !slices.Equal(got, want) {
			t.Errorf("a queue of %v passed %v, want %v", queue, got, want)
		}
		if s := r.link.Stats(netsim.Down); int(s.Overflowed) != 20-len(want) || s.Queued != 0 || s.SentBytes != 30000 {
			t.Errorf("stats %+v", s)
		}
	}
}

func TestMTUCountsTheIPHeader(t *testing.T) {
	n := netsim.New(1)
	link := n.NewLink(netsim.LinkConfig{MTU: 1280})
	client, server := n.NewHost(link), n.NewHost()
	var got []int
	server.Handle(7, func(d *netsim.Datagram) { got = append(got, len(d.Data)) })
	for _, size := range []int{1232, 1233, 1252, 1253} {
		n.Send(netsim.Datagram{From: netip.AddrPortFrom(client.Addr(0), 7), To: netip.AddrPortFrom(server.Addr(0), 7), Data: make([]byte, size)})
		n.Send(netsim.Datagram{From: netip.AddrPortFrom(client.Addr6(0), 7), To: netip.AddrPortFrom(server.Addr6(0), 7), Data: make([]byte, size)})
	}
	n.RunFor(ms)
	if want := []int{1232, 1232, 1233, 1252}; !slices.Equal(got, want) {
		t.Errorf("passed %v, want %v", got, want)
	}
}

func TestJitterSpansItsWidthAndKeepsOrder(t *testing.T) {
	config := netsim.LinkConfig{RTT: 40 * ms, Jitter: 10 * ms}
	sparse := newRig(1, config)
	sparse.down(2000, 100, 20*ms)
	delays := sparse.times()
	for i := range delays {
		delays[i] -= time.Duration(i) * 20 * ms
	}
	slices.Sort(delays)
	wantNear(t, "the least delay", delays[0].Seconds(), 0.015, 0.005)
	wantNear(t, "the median delay", delays[1000].Seconds(), 0.020, 0.02)
	wantNear(t, "the greatest delay", delays[1999].Seconds(), 0.025, 0.005)

	dense := newRig(1, config)
	dense.down(2000, 100, ms/10)
	if got := dense.numbers(); len(got) != 2000 || !slices.IsSorted(got) {
		t.Error("jitter lost or reordered datagrams")
	}
}

func TestLossHasItsRateAndBurstLength(t *testing.T) {
	// Of spells with a mean of ten packets, those that hit any packet hit 10.5,
	// and a few run into the next.
	for burst, wantRun := range map[float64]float64{0: 1 / 0.95, 10: 10.8} {
		const count = 100_000
		r := newRig(1, netsim.LinkConfig{Rate: 12 * netsim.Mbit, Loss: 0.05, Burst: burst})
		r.down(count, 32, ms)
		got, runs := r.numbers(), 0
		for i := 1; i < len(got); i++ {
			if got[i] != got[i-1]+1 {
				runs++
			}
		}
		lost := float64(count - len(got))
		wantNear(t, "the loss", lost/count, 0.05, 0.15)
		wantNear(t, "the mean run of losses", lost/float64(runs), wantRun, 0.15)
	}
}

func TestBadSpellsDoNotDependOnTraffic(t *testing.T) {
	config := netsim.LinkConfig{Rate: 12 * netsim.Mbit, Loss: 0.2, Burst: 10}
	busy, quiet := newRig(1, config), newRig(1, config)
	busy.down(5000, 32, ms)
	quiet.down(500, 32, 10*ms)
	want := slices.DeleteFunc(busy.times(), func(at time.Duration) bool { return at%(10*ms) >= ms })
	wantTimes(t, quiet, want...)
}

func TestReorderingDuplicationAndCorruption(t *testing.T) {
	const count = 10_000
	share := func(config netsim.LinkConfig, hit func(previous, a arrival) bool) float64 {
		r := newRig(1, config)
		r.down(count, 1028, ms)
		r.RunFor(time.Second)
		hits := 0
		for i := 1; i < len(r.got); i++ {
			if hit(r.got[i-1], r.got[i]) {
				hits++
			}
		}
		return float64(hits) / count
	}
	wantNear(t, "reordering", share(netsim.LinkConfig{RTT: 20 * ms, Reorder: 0.1},
		func(previous, a arrival) bool { return a.number < previous.number }), 0.1, 0.15)
	wantNear(t, "duplication", share(netsim.LinkConfig{Duplicate: 0.1},
		func(previous, a arrival) bool { return a.number == previous.number }), 0.1, 0.1)
	wantNear(t, "corruption", share(netsim.LinkConfig{Corrupt: 0.1},
		func(_, a arrival) bool { return bytes.Count(a.Data[4:], []byte{0}) == 995 }), 0.1, 0.1)
}

func TestECN(t *testing.T) {
	for bleach, want := range map[bool][]netsim.ECN{
		false: {netsim.ECT0, netsim.ECT0, netsim.CE},
		true:  {netsim.NotECT, netsim.NotECT, netsim.NotECT},
	} {
		r := newRig(1, netsim.LinkConfig{Rate: 12 * netsim.Mbit, MarkAfter: 3 * ms, Bleach: bleach})
		r.down(3, 1500, 0)
		r.RunFor(time.Second)
		if got := []netsim.ECN{r.got[0].ECN, r.got[1].ECN, r.got[2].ECN}; !slices.Equal(got, want) {
			t.Errorf("bleach %v: got %v, want %v", bleach, got, want)
		}
	}
}

func TestLinksShareABottleneck(t *testing.T) {
	n := netsim.New(1)
	shared := n.NewLink(netsim.LinkConfig{Rate: 12 * netsim.Mbit, RTT: 100 * ms})
	a := rigOn(n, netsim.LinkConfig{RTT: 10 * ms, Via: shared})
	b := rigOn(n, netsim.LinkConfig{RTT: 20 * ms, Via: shared})
	a.down(2, 1500, 0)
	b.down(1, 1500, 0)
	b.up(1, 1500, 0)
	wantTimes(t, a, 56*ms, 57*ms)
	wantTimes(t, b, 61*ms, 63*ms)
}

func TestChangesApplyToTheQueue(t *testing.T) {
	r := newRig(1, netsim.LinkConfig{Rate: 12 * netsim.Mbit, Changes: []netsim.Change{
		{At: ms / 2, Edit: func(c *netsim.LinkConfig) { c.Rate = 1.2 * netsim.Mbit }},
		{At: 15 * ms, Edit: func(c *netsim.LinkConfig) { c.Loss = 1 }},
	}})
	r.down(3, 1500, 0)
	wantTimes(t, r, ms, 11*ms)
}

func TestRebinding(t *testing.T) {
	r := newRig(1, netsim.LinkConfig{RTT: 2 * ms})
	seen := r.client
	for i, rebind := range []func(){r.link.Rebind, r.link.Rebind, r.link.RebindAddress} {
		old := seen
		rebind()
		r.got = nil
		r.up(1, 100, 5*ms)
		seen = r.got[0].From
		if newAddress := seen.Addr() != old.Addr(); seen.Port() == old.Port() || newAddress != (i == 2) {
			t.Fatalf("rebinding %d: from %v to %v", i, old, seen)
		}
		r.send(r.server, old, 1, 100, 5*ms)
		r.send(r.server, seen, 1, 100, 5*ms)
		if len(r.got) != 2 || r.got[1].number != r.sent-1 || r.got[1].To != r.client {
			t.Fatalf("rebinding %d: only the new address should work, got %v", i, r.got)
		}
	}
}

func TestFilterUnplugAndInject(t *testing.T) {
	r := newRig(1, netsim.LinkConfig{RTT: 2 * ms})
	r.link.Filter(netsim.Down, func(d *netsim.Datagram) bool { return d.Data[3] != 1 })
	r.down(3, 100, 5*ms)
	r.link.SetUnplugged(true)
	r.down(1, 100, 5*ms)
	r.up(1, 100, 5*ms)
	r.link.SetUnplugged(false)
	r.Inject(netsim.Datagram{From: r.server, To: r.client, Data: []byte{0, 0, 0, 1}})
	if got, want := r.numbers(), []uint32{0, 2, 1}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestSeedDecidesEverything(t *testing.T) {
	run := func(seed uint64) []time.Duration {
		r := newRig(seed, netsim.LinkConfig{RTT: 20 * ms, Jitter: 5 * ms, Loss: 0.1, Reorder: 0.1})
		r.down(100, 100, ms)
		return r.times()
	}
	if first := run(1); !slices.Equal(first, run(1)) || slices.Equal(first, run(2)) {
		t.Error("equal seeds should repeat, and others should not")
	}
}

// flood returns a function that keeps a busy link going for one more packet.
func flood() func() {
	n := netsim.New(1)
	client, server := n.NewHost(n.NewLink(netsim.LinkConfig{Rate: 120 * netsim.Mbit, RTT: 40 * ms, Jitter: ms, Loss: 0.01})), n.NewHost()
	client.Handle(7, func(*netsim.Datagram) {})
	d := netsim.Datagram{From: netip.AddrPortFrom(server.Addr(0), 7), To: netip.AddrPortFrom(client.Addr(0), 7), Data: make([]byte, 1472)}
	step := func() {
		n.Send(d)
		n.RunFor(ms / 10)
	}
	for range 10_000 {
		step()
	}
	return step
}

func TestLinkAllocatesNothing(t *testing.T) {
	if allocs := testing.AllocsPerRun(1000, flood()); allocs != 0 {
		t.Errorf("%v allocations a packet", allocs)
	}
}

func BenchmarkLink(b *testing.B) {
	step := flood()
	for b.Loop() {
		step()
	}
}
