package scheduler_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

func prefer(pairs ...string) *scheduler.Directive {
	d := new(scheduler.Directive)
	for i := 0; i < len(pairs); i += 2 {
		d.Prefer = append(d.Prefer, scheduler.Label{Key: pairs[i], Value: pairs[i+1]})
	}
	return d
}

func TestDirectedWeighsAffinityThenPreferenceThenDelay(t *testing.T) {
	paths := []scheduler.Path{path(60*ms, 10), path(10*ms, 0), path(30*ms, 0)}
	paths[0].Labels = scheduler.Labels{"cost": "free", "link": "satellite"}
	paths[1].Labels = scheduler.Labels{"cost": "metered"}
	paths[2].Labels = scheduler.Labels{"cost": "free"}
	for what, c := range map[string]struct {
		directive       *scheduler.Directive
		affinity, bound int
		want            int
	}{
		"no preference":             {prefer(), scheduler.None, scheduler.None, 1},
		"the sooner of two":         {prefer("cost", "free"), scheduler.None, scheduler.None, 2},
		"a full path is waited for": {prefer("cost", "free", "link", "satellite"), scheduler.None, scheduler.None, 0},
		"the weightier label":       {prefer("cost", "metered", "link", "satellite"), scheduler.None, scheduler.None, 1},
		"a label that none has":     {prefer("link", "wifi", "cost", "free"), scheduler.None, scheduler.None, 2},
		"affinity":                  {prefer("cost", "metered"), 0, scheduler.None, 0},
		"begun elsewhere":           {prefer("cost", "metered"), 0, 2, 2},
	} {
		it := item(2)
		it.Directive, it.Affinity, it.Bound = c.directive, c.affinity, c.bound
		wantPath(t, what, scheduler.Directed().Pick(paths, it), c.want)
	}
}

func TestDirectedCountsAPathsQueue(t *testing.T) {
	paths, it := []scheduler.Path{path(10*ms, 10), path(30*ms, 0)}, item(2)
	it.Directive = prefer()
	wantPath(t, "a full window", scheduler.Directed().Pick(paths, it), 0)
	paths[0].Queued = 50 * mss
	wantPath(t, "a long queue", scheduler.Directed().Pick(paths, it), 1)
}

func TestDirectedKeepsATailOffTheSlowPath(t *testing.T) {
	paths := []scheduler.Path{path(10*ms, 10), path(100*ms, 0)}
	wantPath(t, "a few packets", scheduler.Directed().Pick(paths, item(5)), 0)
	wantPath(t, "many packets", scheduler.Directed().Pick(paths, item(500)), 1)
}

func ExampleBudget() {
	// A keyframe of 230 kB takes three rounds of 80 kB.
	fmt.Println(scheduler.Budget(230_000, 80_000), scheduler.Budget(240_000, 80_000))
	// Output: 10000 0
}

func ExampleLookup() {
	_, err := scheduler.Lookup("fastest")
	fmt.Println(err)
	// Output: unknown scheduler "fastest" (have blest, directive, ecf, minrtt, redundant, roundrobin)
}

func TestDirectedSeesAQueueBeforeTheRTTDoes(t *testing.T) {
	paths := []scheduler.Path{path(10*ms, 5), path(50*ms, 0)}
	near := &paths[0]
	near.RTT, near.SmoothedInFlight, near.Rate = 22*ms, 6*mss, 800*mss
	wantPath(t, "a steady queue of 12 ms", scheduler.Directed().Pick(paths, item(1)), 0)
	near.InFlight = 9 * mss
	wantPath(t, "more load, not measured yet", scheduler.Directed().Pick(paths, item(1)), 1)
	near.RTT, near.InFlight = 200*ms, 5*mss
	wantPath(t, "stalled", scheduler.Directed().Pick(paths, item(1)), 1)
	near.SmoothedInFlight, near.InFlight = 30*mss, 0
	wantPath(t, "drained since the stall", scheduler.Directed().Pick(paths, item(1)), 0)
	near.SmoothedInFlight = mss
	wantPath(t, "slow under no load of ours", scheduler.Directed().Pick(paths, item(1)), 1)
}

// A metronome sends a message at each tick, and times those that it receives.
type metronome struct {
	transport.NopHandler
	transport.NopStreamHandler
	pair     *netsim.Pair
	size     int
	send     func(conn *transport.EventConn, stream *transport.EventStream, message []byte)
	due      []time.Duration
	received int // bytes
	delays   []time.Duration
}

func (m *metronome) OnStream(s *transport.EventStream) { s.SetHandler(m) }

func (m *metronome) OnReadable(s *transport.EventStream) {
	for n := len(s.Peek()); n > 0; n = len(s.Peek()) {
		s.Discard(n)
		for m.received += n; len(m.delays) < m.received/m.size; {
			m.delays = append(m.delays, m.pair.Elapsed()-m.due[len(m.delays)])
		}
	}
}

func (m *metronome) OnDatagram(_ *transport.EventConn, p []byte) {
	m.delays = append(m.delays, m.pair.Elapsed()-m.due[binary.BigEndian.Uint32(p)])
}

// worstDelay offers 5 Mbit/s to a near path of 4 and a far one of 2.5, and returns
// the longest delay once the controllers have settled.
func (m *metronome) worstDelay(t *testing.T) time.Duration {
	m.pair = netsim.NewPair(1,
		netsim.LinkConfig{Rate: 4 * netsim.Mbit, RTT: 10 * ms, Queue: 200 * ms},
		netsim.LinkConfig{Rate: 2.5 * netsim.Mbit, RTT: 60 * ms, Queue: 200 * ms})
	defer m.pair.Close()
	serveErr := m.pair.Serve(nil, func(*transport.EventConn) transport.Handler { return m })
	conn, err := m.pair.Dial(nil, transport.NopHandler{})
	if err := errors.Join(serveErr, err); err != nil {
		t.Fatal(err)
	}
	m.pair.RunFor(time.Second)
	var stream *transport.EventStream
	if conn.Loop().Do(func() { stream, err = conn.OpenUniStream(nil) }); err != nil {
		t.Fatal(err)
	}
	for message := make([]byte, m.size); m.pair.Elapsed() < 4*time.Second; m.pair.RunFor((5 * netsim.Mbit).Time(m.size)) {
		binary.BigEndian.PutUint32(message, uint32(len(m.due)))
		m.due = append(m.due, m.pair.Elapsed())
		conn.Loop().Do(func() { m.send(conn, stream, message) })
	}
	if m.pair.RunFor(time.Second); len(m.delays) != len(m.due) {
		t.Fatalf("%d of %d messages arrived", len(m.delays), len(m.due))
	}
	return slices.Max(m.delays[len(m.delays)/2:])
}

// The far path takes 30 ms, and 5 more for a packet. A full queue would add 200.
func TestDirectedSplitsAPacedFlowWithoutFillingQueues(t *testing.T) {
	asMessage := func(balancing scheduler.Balancing) func(*transport.EventConn, *transport.EventStream, []byte) {
		return func(_ *transport.EventConn, s *transport.EventStream, p []byte) {
			s.StartMessage(len(p), scheduler.Directive{Balancing: balancing})
			_, _ = s.Write(p) // the receiver's count tells, here and below
		}
	}
	for name, m := range map[string]*metronome{
		"plain bytes":       {size: 2800, send: func(_ *transport.EventConn, s *transport.EventStream, p []byte) { _, _ = s.Write(p) }},
		"balanced messages": {size: 2800, send: asMessage(scheduler.MultiPath)},
		"whole messages":    {size: 2800, send: asMessage(scheduler.SinglePath)},
		"datagrams": {size: 1100, send: func(c *transport.EventConn, _ *transport.EventStream, p []byte) {
			_, _ = c.SendDatagram(p, scheduler.Order{}, scheduler.Directive{})
		}},
	} {
		if worst := m.worstDelay(t); worst > 60*ms {
			t.Errorf("%s: delays of up to %v", name, worst)
		}
	}
}

func TestDirectedLetsNoBacklogOfDatagramsWaitForOnePath(t *testing.T) {
	paths, it := []scheduler.Path{path(10*ms, 10), path(40*ms, 0)}, item(1)
	it.Kind, it.Directive = scheduler.Datagram, prefer()
	wantPath(t, "alone", scheduler.Directed().Pick(paths, it), 0)
	it.Following = 30 * mss
	wantPath(t, "with thirty behind", scheduler.Directed().Pick(paths, it), 1)
}
