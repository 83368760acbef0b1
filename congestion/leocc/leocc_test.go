package leocc

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/plait-quic/plait/congestion"
	"github.com/plait-quic/plait/congestion/cctest"
)

const (
	ms   = time.Millisecond
	sec  = time.Second
	mbit = cctest.Mbit
)

func TestConformance(t *testing.T) { cctest.Run(t, New) }

// link has a bandwidth-delay product of 75 KB.
func link() cctest.Link { return cctest.Link{Rate: 20 * mbit, RTT: 30 * ms, Queue: 200 * ms} }

// A run is a simulated flow, with its controller's model after each ACK.
type run struct {
	*controller
	cctest.Trace
	moments []moment
}

type moment struct {
	at, minRTT                   time.Duration
	state                        state
	up, queueing                 bool
	window                       int
	pacing, aggressive, moderate congestion.Rate
}

func simulate(config Config, link cctest.Link, d time.Duration, source cctest.Source) *run {
	r := new(run)
	r.Trace = cctest.Simulate(link, d, 1, cctest.Flow{Source: source, Controller: func(p *congestion.Path) congestion.Controller {
		r.controller = config.New(p).(*controller)
		return r
	}})[0]
	return r
}

func (r *run) OnAck(ack *congestion.Ack) {
	r.controller.OnAck(ack)
	r.moments = append(r.moments, moment{
		at: ack.Now.Sub(ack.Now.Truncate(time.Hour)), minRTT: r.minRTT,
		state: r.state, up: r.state == cruise && r.phase == phaseUp, queueing: r.queueing(), window: r.window,
		pacing: r.pacingRate, aggressive: r.aggressive.Value(), moderate: congestion.Rate(r.moderate.value),
	})
}

func (r *run) at(t time.Duration) moment {
	return r.moments[slices.IndexFunc(r.moments, func(m moment) bool { return m.at >= t })]
}

// entries returns the moments at which the controller came into s.
func (r *run) entries(s state) (entries []moment) {
	for i, m := range r.moments[1:] {
		if m.state == s && r.moments[i].state != s {
			entries = append(entries, m)
		}
	}
	return entries
}

func near[T congestion.Rate | time.Duration | int](got, want T, tolerance float64) bool {
	return math.Abs(float64(got)/float64(want)-1) <= tolerance
}

func TestOutageDrainsAndStartsAgain(t *testing.T) {
	for _, hold := range []bool{false, true} {
		l := link()
		l.Outages = []cctest.Outage{{At: 3 * sec, Length: 80 * ms, Hold: hold}}
		l.Changes = []cctest.Change{{At: 3 * sec, RTT: 60 * ms, Rate: 40 * mbit}}
		r := simulate(Config{}, l, 5*sec, nil)
		probes, starts := r.entries(probeRTT), r.entries(startup)
		if len(probes) != 1 || len(starts) != 1 {
			t.Fatalf("hold %v: %d probes and %d startups", hold, len(probes), len(starts))
		}
		if p := probes[0]; p.at > 3200*ms || p.window > 39_000 {
			t.Errorf("hold %v: the probe begins with %+v", hold, p)
		}
		if stay := starts[0].at - probes[0].at; stay < 200*ms || stay > 400*ms || !near(starts[0].minRTT, 60*ms, 0.03) {
			t.Errorf("hold %v: after %v, startup begins with %+v", hold, stay, starts[0])
		}
		if m := r.at(starts[0].at + 200*ms); !near(m.pacing, startupGain*m.aggressive, 0.02) {
			t.Errorf("hold %v: startup goes on with %+v", hold, m)
		}
		if got := r.Between(4*sec, 5*sec).Throughput(); got < 37*mbit {
			t.Errorf("hold %v: %.1f Mbit/s on the new route", hold, got/mbit)
		}
	}
}

func TestOnlyOutagesAreDetected(t *testing.T) {
	every := func(gap time.Duration, size int) cctest.Source {
		return func(i int) (time.Duration, int) { return time.Duration(i) * gap, size }
	}
	for name, tt := range map[string]struct {
		vary   func(*cctest.Link)
		source cctest.Source
	}{
		"a short outage":   {func(l *cctest.Link) { l.Outages = []cctest.Outage{{At: 3 * sec, Length: 20 * ms}} }, nil},
		"loss and jitter":  {func(l *cctest.Link) { l.Loss, l.Jitter = 0.02, 10*ms }, cctest.Video},
		"sparse ACKs":      {func(l *cctest.Link) { l.AckEvery = 64 }, cctest.Video},
		"a slow link":      {func(l *cctest.Link) { l.Rate, l.Queue = 0.2*mbit, 2*sec }, nil},
		"a silent sender":  {func(*cctest.Link) {}, every(2500*ms, 1e6)},
		"a distant, quiet": {func(l *cctest.Link) { l.RTT = 300 * ms }, every(2500*ms, 2e6)},
	} {
		l := link()
		tt.vary(&l)
		r := simulate(Config{}, l, 9*sec, tt.source)
		if len(r.entries(cruise)) == 0 || len(r.entries(probeRTT)) > 0 {
			t.Errorf("%s: cruises from %+v and probes from %+v", name, r.entries(cruise), r.entries(probeRTT))
		}
	}
}

func TestScheduleNeedsNoOutage(t *testing.T) {
	l := link()
	l.Rate, l.Changes = 5*mbit, []cctest.Change{{At: 12 * sec, RTT: 50 * ms}}
	r := simulate(Config{Period: 15 * sec, Offset: 12 * sec}, l, 28*sec, nil)
	probes := r.entries(probeRTT)
	if len(probes) != 2 || !near(probes[0].at, 11900*ms, 0.001) || !near(probes[1].at, 26900*ms, 0.001) {
		t.Errorf("probes from %+v", probes)
	}
	if got := r.at(13 * sec).minRTT; !near(got, 50*ms, 0.05) {
		t.Errorf("the minimum on the new route is %v", got)
	}
}

func TestMinimumExpiresAfterTwentySeconds(t *testing.T) {
	l := link()
	l.Rate, l.Changes = 5*mbit, []cctest.Change{{At: sec, RTT: 35 * ms}}
	r := simulate(Config{}, l, 30*sec, nil)
	if p := r.entries(probeRTT); len(p) != 1 || p[0].at < 20*sec || p[0].at > 21*sec || len(r.entries(startup)) > 0 || !near(r.minRTT, 35*ms, 0.08) {
		t.Errorf("probes from %+v find %v", p, r.minRTT)
	}
}

func TestQueueingSwitchesToTheModerateEstimate(t *testing.T) {
	l := link()
	l.Changes = []cctest.Change{{At: 3 * sec, Rate: 10 * mbit}}
	r := simulate(Config{}, l, 8*sec, nil)
	probes := map[bool]int{}
	for _, m := range r.moments {
		want := 0.99 * 1.25 * m.aggressive
		if m.queueing {
			want = 0.99 * 1.05 * m.moderate
		}
		if m.up {
			if probes[m.queueing]++; !near(m.pacing, want, 0.001) {
				t.Fatalf("%+v, want a pace of %v", m, want)
			}
		}
	}
	if probes[true] == 0 || probes[false] == 0 || r.at(2*sec).queueing && r.at(2100*ms).queueing || !r.at(3200*ms).queueing {
		t.Errorf("ACKs in a probe, by whether there is a queue: %v", probes)
	}
	if m := r.at(3450 * ms); !near(m.moderate, 10*mbit, 0.1) || !near(m.aggressive, 20*mbit, 0.05) {
		t.Errorf("a few rounds after the fall: %+v", m)
	}
	if m := r.at(4500 * ms); !near(m.aggressive, 10*mbit, 0.05) {
		t.Errorf("over ten rounds after the fall: %+v", m)
	}
}

func TestKalmanClosesThreeFifthsOfAStep(t *testing.T) {
	k := newKalman()
	for range 20 {
		k.step(100)
	}
	if k.step(200); math.Abs(k.value-161.8) > 0.1 {
		t.Errorf("got %v", k.value)
	}
}

func TestIgnoresRandomLoss(t *testing.T) {
	l := link()
	l.Loss = 0.05
	if got := simulate(Config{}, l, 8*sec, nil).Between(2*sec, 8*sec).Throughput(); got < 17*mbit {
		t.Errorf("%.1f Mbit/s", got/mbit)
	}
}

func TestKeyframesCrossAtLinkRate(t *testing.T) {
	l := cctest.Link{Rate: 80 * mbit, RTT: 40 * ms, Queue: 100 * ms, Jitter: 5 * ms, Loss: 0.002}
	// One outage ends just before a keyframe, and one well before.
	l.Outages = []cctest.Outage{{At: 11800 * ms, Length: 170 * ms}, {At: 27300 * ms, Length: 60 * ms}}
	r := simulate(Config{}, l, 41*sec, cctest.Video)
	video := r.Between(3*sec, 40*sec)
	if clean, lossy := video.Latency(0.45, 100_000), video.Latency(0.95, 100_000); clean > 48*ms || lossy > 95*ms {
		t.Errorf("keyframes take %v, and %v with a loss", clean, lossy)
	}
	if n := len(r.entries(startup)); n != 2 || r.state != cruise || !near(r.Bandwidth(), l.Rate, 0.2) {
		t.Errorf("%d startups end in state %d with %.0f Mbit/s", n, r.state, r.Bandwidth()/mbit)
	}
}

func TestConservativeWindowOutlastsSmallFrames(t *testing.T) {
	// The MoMQ paper's example, in which a keyframe takes three rounds of 80 KB.
	for _, end := range []time.Duration{5 * sec, 6100 * ms, 7500 * ms} {
		r := simulate(Config{}, cctest.Link{Rate: 16 * mbit, RTT: 40 * ms, Queue: 100 * ms}, end, cctest.Video)
		if got := r.ConservativeWindow(); !near(got, 80_000, 0.04) {
			t.Errorf("%d bytes at %v", got, end)
		}
	}
}
