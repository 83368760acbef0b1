package netsim_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/plait-quic/plait/transport/netsim"
)

func TestTimersFireInOrder(t *testing.T) {
	type firing struct {
		timer int
		at    time.Duration
	}
	n, random := netsim.New(1), rand.New(rand.NewPCG(1, 2))
	var got, want []firing
	timers := make([]*netsim.Timer, 200)
	for i := range timers {
		timers[i] = n.After(time.Hour, func() { got = append(got, firing{i, n.Elapsed()}) })
	}
	for range 2000 {
		i := random.IntN(len(timers))
		want = slices.DeleteFunc(want, func(f firing) bool { return f.timer == i })
		if at := time.Duration(random.IntN(50)) * ms; at == 0 || random.IntN(4) == 0 {
			timers[i].Stop()
		} else {
			timers[i].Reset(at)
			want = append(want, firing{i, at})
		}
	}
	slices.SortStableFunc(want, func(a, b firing) int { return cmp.Compare(a.at, b.at) })
	n.RunFor(time.Second)
	if !slices.Equal(got, want) {
		t.Errorf("fired %v\nwant %v", got, want)
	}
}

func TestRunUntilStopsAtTheEventOrTheLimit(t *testing.T) {
	n, fired := netsim.New(1), false
	n.After(3*time.Second, func() { fired = true })
	done := func() bool { return fired }
	if n.RunUntil(done, 2*time.Second) || n.Elapsed() != 2*time.Second {
		t.Errorf("fired %v at %v", fired, n.Elapsed())
	}
	if !n.RunUntil(done, time.Minute) || !n.Now().Equal(netsim.Epoch().Add(3*time.Second)) {
		t.Errorf("fired %v at %v", fired, n.Now())
	}
}

func TestLivelockPanics(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("no panic")
		}
	}()
	n := netsim.New(1)
	var timer *netsim.Timer
	timer = n.After(0, func() { timer.Reset(0) })
	n.RunFor(time.Second)
}
