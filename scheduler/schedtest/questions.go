package schedtest

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/plait-quic/plait/scheduler"
)

// A question is one call of Pick.
type question struct {
	paths []scheduler.Path
	item  scheduler.Item
}

// questions returns the same varied calls each time, with paths coming and going.
func questions() []question {
	r := rand.New(rand.NewPCG(1, 1))
	costs := []string{"free", "metered"}
	now := time.Unix(1e9, 0)
	qs := make([]question, 2000)
	for n := range qs {
		paths := make([]scheduler.Path, 2+r.IntN(4))
		for i := range paths {
			const mss = 1452
			rtt, window := time.Duration(1+r.IntN(1e6))*time.Microsecond>>r.IntN(8), (2+r.IntN(500))*mss
			paths[i] = scheduler.Path{
				ID: scheduler.PathID(n/100 + 2*i), Labels: scheduler.Labels{"cost_class": costs[r.IntN(2)]},
				RTT: rtt, MinRTT: rtt / 2, RTTVariation: rtt / 4, MSS: mss, Window: window, InFlight: window,
				Rate: float64(window) / rtt.Seconds(), Loss: float64(r.IntN(3)) / 50, Queued: r.IntN(2) * r.IntN(1e6),
			}
			if i == n%len(paths) || r.IntN(2) == 0 {
				paths[i].InFlight = r.IntN(window - mss)
				paths[i].Room = 1 + r.IntN(window-mss-paths[i].InFlight)
			}
		}
		now = now.Add(time.Duration(r.IntN(20)) * time.Millisecond)
		optional := func() int { return r.IntN(len(paths)+1) - 1 }
		item := scheduler.Item{
			Now: now, Kind: scheduler.Kind(r.IntN(int(scheduler.ControlFrames) + 1)), Size: r.IntN(1 << r.IntN(22)),
			Saturated: r.IntN(4) == 0, SendWindow: r.IntN(1 << 24), Bound: optional(), Affinity: optional(), Failed: optional(),
		}
		if item.Backlog = item.Size + r.IntN(1e5); r.IntN(2) == 0 {
			item.Directive = &scheduler.Directive{
				Balancing: scheduler.Balancing(r.IntN(2)),
				Prefer:    []scheduler.Label{{Key: "cost_class", Value: costs[r.IntN(2)]}}[:r.IntN(2)],
				Deadline:  []time.Time{{}, now.Add(-time.Second), now.Add(100 * time.Millisecond)}[r.IntN(3)],
			}
		}
		qs[n] = question{paths, item}
	}
	return qs
}

func namesAPath(factory scheduler.Factory) error {
	s := factory()
	for _, q := range questions() {
		if c := s.Pick(q.paths, &q.item); c.Path < 0 || c.Path >= len(q.paths) || c.Bytes < 0 {
			return fmt.Errorf("chose %+v among %d paths, for %+v", c, len(q.paths), q.item)
		}
		if router, ok := s.(scheduler.AckRouter); ok {
			if i := router.RouteAck(q.paths, len(q.paths)-1); i < 0 || i >= len(q.paths) {
				return fmt.Errorf("routed an acknowledgment to path %d of %d", i, len(q.paths))
			}
		}
	}
	return nil
}

func leavesArgumentsAlone(factory scheduler.Factory) error {
	s, asked := factory(), questions()
	for i, want := range questions() {
		if s.Pick(asked[i].paths, &asked[i].item); !reflect.DeepEqual(asked[i], want) {
			return fmt.Errorf("changed %+v to %+v", want, asked[i])
		}
	}
	return nil
}

func repeats(factory scheduler.Factory) error {
	a, b := factory(), factory()
	for i, q := range questions() {
		if first, second := a.Pick(q.paths, &q.item), b.Pick(q.paths, &q.item); first != second {
			return fmt.Errorf("two schedulers asked alike answered call %d with %+v and %+v, so a simulation would not repeat", i, first, second)
		}
	}
	return nil
}

func allocatesNothing(factory scheduler.Factory) error {
	s, qs := factory(), questions()
	if n := testing.AllocsPerRun(5, func() {
		for i := range qs {
			s.Pick(qs[i].paths, &qs[i].item)
		}
	}); n > 0 {
		return fmt.Errorf("%v allocations in %d calls, on the packet path", n, len(qs))
	}
	return nil
}
