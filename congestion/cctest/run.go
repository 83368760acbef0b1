package cctest

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/plait-quic/plait/congestion"
)

// Run checks, a subtest each, what every controller must do: fill a link, give
// way when it shrinks or another flow joins, come back from an outage, cope with
// sparse ACKs and extreme paths, carry bursty video without inflating its window,
// and repeat from a seed. All along it checks that the controller's answers make
// sense and that it leaves its Path alone. It takes under a second.
func Run(t *testing.T, factory congestion.Factory) {
	t.Helper()
	for _, c := range checks {
		t.Run(c.name, func(t *testing.T) {
			if err := c.run(factory); err != nil {
				t.Error(err)
			}
		})
	}
}

const ms = time.Millisecond

// A check is a situation, and what must come of it.
type check struct {
	name string
	// vary changes a link of 10 Mbit/s with a round trip and a queue of 40 ms.
	vary   func(*Link)
	verify func(*trial) error
}

var checks = []check{
	{"FillsTheLink", func(*Link) {}, fills(0.75)},
	{"SparseACKs", func(l *Link) { l.Rate, l.AckEvery = 40*Mbit, 64 }, fills(0.5)},
	{"BatchedACKs", func(l *Link) { l.Aggregation = 2 * ms }, fills(0.5)},
	{"Reordering", func(l *Link) { l.Reorder = 0.0005 }, fills(0.4)},
	{"Marks", func(l *Link) { l.MarkAbove = 20 * ms }, fills(0.6)},
	{"SlowLink", func(l *Link) { l.Rate, l.Queue = 0.2*Mbit, time.Second }, fills(0.6)},
	{"ShortPath", func(l *Link) { l.RTT, l.Queue = 100*time.Microsecond, 20*ms }, fills(0.6)},
	{"LongPath", func(l *Link) { l.Rate, l.RTT, l.Queue = 4*Mbit, 300*ms, 300*ms }, fills(0.5)},
	{"HeavyLoss", func(l *Link) { l.Loss = 0.1 }, fills(0.02)},
	{"PacketSizeChanges", func(l *Link) {
		l.MSS, l.Changes = 1200, []Change{{At: time.Second, MSS: 9000}, {At: 3 * time.Second, MSS: 1200}}
	}, fills(0.6)},
	{"RateRises", func(l *Link) { l.Rate, l.Changes = 2*Mbit, []Change{{At: 2 * time.Second, Rate: 10 * Mbit}} }, fills(0.6)},
	{"RateFalls", func(l *Link) { l.Changes = []Change{{At: 2 * time.Second, Rate: 4 * Mbit}} }, fills(0.6)},
	{"Outage", func(l *Link) { l.Outages = []Outage{{At: time.Second, Length: 1500 * ms}} }, fills(0.6)},
	{"Stall", func(l *Link) { l.Outages = []Outage{{At: 2 * time.Second, Length: 500 * ms, Hold: true}} }, fills(0.6)},
	{"SharesWithItself", func(l *Link) { l.Queue = 80 * ms }, shares},
	{"Video", func(l *Link) { l.Rate, l.Queue = 20*Mbit, 200*ms }, carriesVideo},
	{"Repeats", func(l *Link) { l.Loss, l.Jitter = 0.005, 2*ms }, repeats},
}

// Each trial is judged on the time between these two.
const (
	settled  = 7 * time.Second
	trialEnd = 12 * time.Second
)

// A trial simulates one controller, under audit, on one link.
type trial struct {
	factory congestion.Factory
	link    Link
	fault   error
}

func (c check) run(factory congestion.Factory) error {
	t := &trial{factory: factory, link: Link{Rate: 10 * Mbit, RTT: 40 * ms, Queue: 40 * ms}}
	c.vary(&t.link)
	err := c.verify(t)
	return errors.Join(t.fault, err)
}

func (t *trial) simulate(flows ...Flow) []Trace {
	for i := range flows {
		flows[i].Controller = t.factory
	}
	traces := simulate(t.link, trialEnd, 1, flows, func(s *sender) {
		if t.fault == nil {
			t.fault = s.audit()
		}
	})
	for i := range traces {
		traces[i] = traces[i].Between(settled, trialEnd)
	}
	return traces
}

// fills asks for a share of the link's final rate, and not by flooding it.
func fills(share float64) func(*trial) error {
	return func(t *trial) error {
		trace, rate := t.simulate(Flow{})[0], t.link.Rate
		for _, c := range t.link.Changes {
			if c.Rate > 0 {
				rate = c.Rate
			}
		}
		if got := float64(trace.Throughput() / rate); got < share {
			return fmt.Errorf("used %.0f%% of the link, want at least %.0f%%", 100*got, 100*share)
		}
		if got, limit := trace.LossRate(), t.link.Loss+0.1; got > limit {
			return fmt.Errorf("lost %.0f%% of what it sent, want at most %.0f%%", 100*got, 100*limit)
		}
		return nil
	}
}

func shares(t *trial) error {
	traces := t.simulate(Flow{}, Flow{Start: time.Second})
	first, second := traces[0].Throughput(), traces[1].Throughput()
	if min(first, second) < t.link.Rate/10 {
		return fmt.Errorf("two flows got %.1f and %.1f Mbit/s, want at least a tenth of the link each", first/Mbit, second/Mbit)
	}
	return nil
}

func carriesVideo(t *trial) error {
	trace := t.simulate(Flow{Source: Video, Stop: trialEnd - time.Second})[0]
	_, keyframe := Video(0)
	if got, limit := trace.Latency(1, 0), 2*(t.link.RTT/2+t.link.Rate.Time(keyframe)); got > limit {
		return fmt.Errorf("a frame took over %v: the controller loses the path's rate between keyframes", limit)
	}
	if i := slices.IndexFunc(trace.Points, func(p Point) bool { return p.Window > 4*keyframe }); i >= 0 {
		return fmt.Errorf("the window reached %d bytes on frames of at most %d: it grows without being used", trace.Points[i].Window, keyframe)
	}
	return nil
}

func repeats(t *trial) error {
	if !slices.Equal(t.simulate(Flow{})[0].Points, t.simulate(Flow{})[0].Points) {
		return errors.New("two runs from one seed differ: use Path.Rand and the events' times, and share no state between paths")
	}
	return nil
}
