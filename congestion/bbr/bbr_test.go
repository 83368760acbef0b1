package bbr

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/plait-quic/plait/congestion"
	"github.com/plait-quic/plait/congestion/cctest"
	"github.com/plait-quic/plait/congestion/cubic"
)

const (
	ms   = time.Millisecond
	sec  = time.Second
	mbit = cctest.Mbit
)

func TestConformance(t *testing.T) { cctest.Run(t, New) }

// link has a bandwidth-delay product of 100 KB.
func link() cctest.Link { return cctest.Link{Rate: 20 * mbit, RTT: 40 * ms, Queue: 200 * ms} }

// A run is a simulated flow, with the states that its controller went through.
type run struct {
	*controller
	cctest.Trace
	visits []visit
}

// A visit is the controller as it was on entering a state.
type visit struct {
	controller
	at time.Duration
}

func simulate(link cctest.Link, d time.Duration, source cctest.Source, rivals ...cctest.Flow) *run {
	r := new(run)
	flow := cctest.Flow{Source: source, Controller: func(p *congestion.Path) congestion.Controller {
		r.controller = New(p).(*controller)
		return r
	}}
	r.Trace = cctest.Simulate(link, d, 1, append(rivals, flow)...)[len(rivals)]
	return r
}

func (r *run) OnAck(ack *congestion.Ack) {
	r.controller.OnAck(ack)
	if n := len(r.visits); n == 0 || r.visits[n-1].state != r.state {
		r.visits = append(r.visits, visit{*r.controller, ack.Now.Sub(ack.Now.Truncate(time.Hour))})
	}
}

func (r *run) states() (states []state) {
	for i := range r.visits {
		states = append(states, r.visits[i].state)
	}
	return states
}

// find returns the first visit to s from a time on, and the visit after it.
func (r *run) find(t *testing.T, s state, from time.Duration) (v, next *visit) {
	t.Helper()
	for i := range len(r.visits) - 1 {
		if v := &r.visits[i]; v.state == s && v.at >= from {
			return v, &r.visits[i+1]
		}
	}
	t.Fatalf("state %d is not among %v after %v", s, r.states(), from)
	return nil, nil
}

func near(got, want congestion.Rate, tolerance float64) bool {
	return math.Abs(float64(got/want)-1) <= tolerance
}

func TestCycle(t *testing.T) {
	r := simulate(link(), 12*sec, nil)
	if got, want := r.states()[:7], []state{startup, drain, probeCruise, probeRefill, probeUp, probeDown, probeCruise}; !slices.Equal(got, want) {
		t.Errorf("states %v, want %v", got, want)
	}
	d, cruise := r.find(t, drain, 0)
	if !near(d.Bandwidth(), 20*mbit, 0.02) || !near(d.PacingRate(), 10*mbit, 0.03) || d.at > 600*ms {
		t.Errorf("drain begins at %v with %v, pacing at %v", d.at, d.Bandwidth(), d.PacingRate())
	}
	if q := r.Between(cruise.at+100*ms, cruise.at+sec).QueueDelay(1); q > 5*ms {
		t.Errorf("drain leaves a queue of %v", q)
	}
	up, down := r.find(t, probeUp, 0)
	if wait := up.at - cruise.at; wait < 2*sec || wait > 3100*ms || down.rounds-up.rounds != 3 || !near(up.PacingRate(), 25*mbit, 0.03) {
		t.Errorf("a probe after %v lasts %d rounds at %v", wait, down.rounds-up.rounds, up.PacingRate())
	}
	if steady := r.Between(2*sec, 12*sec); steady.Throughput() < 19*mbit || steady.QueueDelay(0.95) > 30*ms {
		t.Errorf("%.1f Mbit/s behind %v", steady.Throughput()/mbit, steady.QueueDelay(0.95))
	}
}

func TestProbeRTT(t *testing.T) {
	l := link()
	l.Changes = []cctest.Change{{At: 2 * sec, RTT: 60 * ms}}
	r := simulate(l, 17*sec, nil)
	first, after := r.find(t, probeRTT, 0)
	second, _ := r.find(t, probeRTT, after.at)
	if stay := after.at - first.at; stay < 200*ms || stay > 350*ms || after.state != probeCruise || math.Abs(float64(first.window)-50e3) > 2e3 {
		t.Errorf("ProbeRTT lasts %v with a window of %d, and leads to %d", stay, first.window, after.state)
	}
	if gap := second.at - after.at; gap < 5*sec || gap > 7*sec {
		t.Errorf("the next is %v later", gap)
	}
	if after.minRTT.value > 42*ms || r.minRTT.value < 60*ms || r.minRTT.value > 62*ms {
		t.Errorf("the minimum is %v within its ten seconds, and %v in the end", after.minRTT.value, r.minRTT.value)
	}
}

func TestProbeRTTReturnsToStartup(t *testing.T) {
	// A steady stream never fills the pipe, nor leaves half of it empty.
	r := simulate(link(), 7*sec, func(i int) (time.Duration, int) { return time.Duration(i) * 5 * ms, 1400 })
	if got, want := r.states(), []state{startup, probeRTT, startup}; !slices.Equal(got, want) {
		t.Errorf("states %v, want %v", got, want)
	}
}

func TestIdlenessStandsInForProbeRTT(t *testing.T) {
	r := simulate(link(), 14*sec, func(i int) (time.Duration, int) { return time.Duration(i) * 10 * sec, 4e6 })
	if slices.Contains(r.states(), probeRTT) {
		t.Errorf("states %v", r.states())
	}
	if got := r.Messages[1].Latency; got > 1700*ms {
		t.Errorf("1.6 s of data takes %v after the pause", got)
	}
}

func TestLossEndsStartup(t *testing.T) {
	l := link()
	l.Queue = 10 * ms
	d, _ := simulate(l, 2*sec, nil).find(t, drain, 0)
	if d.plateau.Reached() || d.longTermInFlight > 140_000 {
		t.Errorf("drain begins with %+v and a bound of %d", d.plateau, d.longTermInFlight)
	}
}

func TestShallowQueueBoundsTheFlight(t *testing.T) {
	l := link()
	l.Queue = 10 * ms
	r := simulate(l, 20*sec, nil)
	if steady := r.Between(2*sec, 20*sec); steady.LossRate() > 0.005 || steady.Throughput() < 18*mbit {
		t.Errorf("%.1f Mbit/s with %.2f%% lost", steady.Throughput()/mbit, 100*steady.LossRate())
	}
	if got := r.longTermInFlight; got < 100_000 || got > 140_000 {
		t.Errorf("the bound is %d on a path that holds 125 KB", got)
	}
	// A probe that loses too much makes the next stop at the bound, and if that
	// goes well a full one follows at once.
	i := slices.IndexFunc(r.visits, func(v visit) bool { return v.cycle.cautious })
	if i < 0 {
		t.Fatal("no probe is precautionary")
	}
	if !r.visits[i-1].cycle.tooHigh {
		t.Error("a probe is precautionary without cause")
	}
	if refill, _ := r.find(t, probeRefill, r.visits[i].at); refill.at-r.visits[i].at > 100*ms {
		t.Errorf("the full probe waits %v", refill.at-r.visits[i].at)
	}
}

func TestFollowsTenfoldChanges(t *testing.T) {
	l := link()
	l.Rate, l.Queue, l.Changes = 4*mbit, 20*ms, []cctest.Change{{At: 4 * sec, Rate: 40 * mbit}, {At: 9 * sec, Rate: 4 * mbit}}
	r := simulate(l, 17*sec, nil)
	if got := r.Between(8*sec, 9*sec).Throughput(); got < 34*mbit {
		t.Errorf("%.1f Mbit/s after the rise", got/mbit)
	}
	if !slices.ContainsFunc(r.Between(9*sec, 10500*ms).Points, func(p cctest.Point) bool { return p.PacingRate < 6*mbit }) {
		t.Error("loss does not bring the pace down soon after the fall")
	}
	if !near(r.maxBW.Value(), 4*mbit, 0.05) {
		t.Errorf("the maximum ends at %.1f Mbit/s", r.maxBW.Value()/mbit)
	}
}

func TestLossThreshold(t *testing.T) {
	for _, tt := range []struct {
		loss      float64
		low, high congestion.Rate
	}{{0.005, 15 * mbit, 20 * mbit}, {0.05, 1 * mbit, 10 * mbit}} {
		l := link()
		l.Loss = tt.loss
		if got := simulate(l, 12*sec, nil).Between(4*sec, 12*sec).Throughput(); got < tt.low || got > tt.high {
			t.Errorf("%.1f Mbit/s with a loss of %v", got/mbit, tt.loss)
		}
	}
}

func TestMarksAreCongestion(t *testing.T) {
	l := link()
	l.MarkAbove = 5 * ms
	if r := simulate(l, 10*sec, nil); r.longTermInFlight == unbounded || r.Between(2*sec, 10*sec).QueueDelay(1) > 20*ms {
		t.Errorf("a bound of %d and a queue of %v", r.longTermInFlight, r.Between(2*sec, 10*sec).QueueDelay(1))
	}
}

func TestAggregationWidensTheWindow(t *testing.T) {
	l := link()
	l.RTT, l.Aggregation = 5*ms, 30*ms
	r := simulate(l, 4*sec, nil)
	if got := r.Between(2*sec, 4*sec).Throughput(); got < 18*mbit || r.aggregation.Value() < 60_000 {
		t.Errorf("%.1f Mbit/s with an allowance of %d for batches of 75 KB", got/mbit, r.aggregation.Value())
	}
}

func TestPipeOfLessThanAPacket(t *testing.T) {
	r := simulate(cctest.Link{Rate: mbit, RTT: ms, Queue: sec}, 4*sec, nil)
	if !near(r.Between(2*sec, 4*sec).Throughput(), mbit, 0.05) || r.Window() < 4*1400 || !near(r.Bandwidth(), mbit, 0.05) {
		t.Errorf("a window of %d at %v", r.Window(), r.Bandwidth())
	}
}

func TestHoldsItsOwnBesideCubic(t *testing.T) {
	l := link()
	l.Queue = 80 * ms
	got := simulate(l, 20*sec, nil, cctest.Flow{Controller: cubic.New}).Between(5*sec, 20*sec).Throughput()
	if got < 4*mbit || got > 16*mbit {
		t.Errorf("%.1f of 20 Mbit/s", got/mbit)
	}
}

func TestUndo(t *testing.T) {
	up, _ := simulate(link(), 4*sec, nil).find(t, probeUp, 0)
	for _, marked := range []int{0, 1} {
		c := up.controller
		now := c.filled.Add(time.Hour)
		c.path.Delivery.OnLost(14_000)
		c.OnLoss(&congestion.Loss{
			Now: now, NewestSent: now.Add(-40 * ms), Bytes: 14_000, Marked: marked, Persistent: true,
			Packets: []congestion.LostPacket{{Size: 14_000, Stamp: congestion.Stamp{InFlight: 110_000, Lost: c.path.Delivery.Lost() - 14_000}}},
		})
		// 2% of the flight is lost once 96000 + 0.02·96000/0.98 bytes are out.
		if c.state != probeDown || c.longTermInFlight != 97_959 || c.window > c.path.InFlight+1400 {
			t.Fatalf("after the loss: state %d, bound %d, window %d", c.state, c.longTermInFlight, c.window)
		}
		c.OnSpuriousLoss(now)
		if undone := c.state == probeRefill && c.bounds == up.bounds && c.window == up.window; undone != (marked == 0) {
			t.Errorf("with %d marked, the undo gives state %d, %+v, window %d", marked, c.state, c.bounds, c.window)
		}
	}
}

func TestKeyframesCrossAtLinkRate(t *testing.T) {
	l := cctest.Link{Rate: 80 * mbit, RTT: 40 * ms, Queue: 100 * ms, Jitter: 5 * ms, Loss: 0.002}
	l.Outages = []cctest.Outage{{At: 12300 * ms, Length: 80 * ms}}
	r := simulate(l, 41*sec, cctest.Video)
	// A keyframe needs 44 ms, and a round trip more for the one in four that loses a packet.
	video := r.Between(3*sec, 40*sec)
	if clean, lossy := video.Latency(0.45, 100_000), video.Latency(0.95, 100_000); clean > 48*ms || lossy > 95*ms {
		t.Errorf("keyframes take %v, and %v with a loss", clean, lossy)
	}
	if !near(r.Bandwidth(), l.Rate, 0.2) || slices.Contains(r.states(), probeRTT) {
		t.Errorf("an estimate of %.0f Mbit/s, through states %v", r.Bandwidth()/mbit, r.states())
	}
}

func TestLoneBurstIsMeasuredAtOnce(t *testing.T) {
	l := cctest.Link{Rate: 80 * mbit, RTT: 40 * ms, Queue: 100 * ms}
	r := simulate(l, 2500*ms, func(i int) (time.Duration, int) { return time.Duration(i) * sec, 230_000 })
	if !near(r.Bandwidth(), l.Rate, 0.05) {
		t.Errorf("an estimate of %.0f Mbit/s after three bursts", r.Bandwidth()/mbit)
	}
}

func TestVideoForgetsAnOldRate(t *testing.T) {
	l := cctest.Link{Rate: 80 * mbit, RTT: 40 * ms, Queue: 100 * ms, Changes: []cctest.Change{{At: 8500 * ms, Rate: 50 * mbit}}}
	if got := simulate(l, 11500*ms, cctest.Video).Bandwidth(); !near(got, 50*mbit, 0.05) {
		t.Errorf("an estimate of %.0f Mbit/s three keyframes after the fall", got/mbit)
	}
}
