package scheduler_test

import (
	"testing"
	"time"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/scheduler/schedtest"
)

const (
	ms  = time.Millisecond
	mss = 1000
)

// path returns one whose window of ten packets has so many in flight.
func path(rtt time.Duration, inFlight int) scheduler.Path {
	return scheduler.Path{
		RTT: rtt, MinRTT: rtt, MSS: mss, Window: 10 * mss, InFlight: inFlight * mss, Room: (10 - inFlight) * mss,
		Rate: 10 * mss / rtt.Seconds(), Loss: 0.001,
	}
}

func item(packets int) *scheduler.Item {
	return &scheduler.Item{
		Now: time.Unix(1, 0), Size: packets * mss, Backlog: packets * mss, SendWindow: 1 << 30,
		Bound: scheduler.None, Affinity: scheduler.None, Failed: scheduler.None,
	}
}

func wantPath(t *testing.T, what string, got scheduler.Choice, want int) {
	t.Helper()
	if got.Path != want {
		t.Errorf("%s: path %d, not %d", what, got.Path, want)
	}
}

func TestTheBuiltInSchedulersConform(t *testing.T) {
	for _, name := range scheduler.Names() {
		factory, err := scheduler.Lookup(name)
		if err != nil {
			t.Fatal(err)
		}
		t.Run(name, func(t *testing.T) { schedtest.Run(t, factory) })
	}
}

func TestMinRTTSpillsOnlyWhatTheWindowCannotHold(t *testing.T) {
	s, paths := scheduler.MinRTT(), []scheduler.Path{path(50*ms, 0), path(10*ms, 4)}
	wantPath(t, "with room", s.Pick(paths, item(20)), 1)
	paths[1].Room = 0
	wantPath(t, "paced", s.Pick(paths, item(6)), 1)
	if got := s.Pick(paths, item(20)); got.Path != 0 || got.Bytes != 14*mss {
		t.Errorf("20 packets for a window with room for 6: %+v", got)
	}
}

func TestRoundRobinDealsPacketsInTurn(t *testing.T) {
	s, paths := scheduler.RoundRobin(), []scheduler.Path{path(50*ms, 0), path(10*ms, 10), path(20*ms, 0)}
	for i, want := range []int{2, 0, 2, 0} {
		if got := s.Pick(paths, item(20)); got.Path != want || got.Bytes != 1 {
			t.Errorf("packet %d: %+v", i, got)
		}
	}
}

func TestRedundantCopiesToEveryPath(t *testing.T) {
	got := scheduler.Redundant().Pick([]scheduler.Path{path(50*ms, 0), path(10*ms, 10), path(20*ms, 0)}, item(1))
	if got.Path != 2 || got.Copies&0b011 != 0b011 {
		t.Errorf("%+v", got)
	}
}

func TestBLESTSparesTheSendWindow(t *testing.T) {
	paths := []scheduler.Path{path(10*ms, 10), path(50*ms, 0)}
	pick := func(s scheduler.Scheduler, window int, at time.Duration) scheduler.Choice {
		it := item(500)
		it.SendWindow, it.Now = window*mss, it.Now.Add(at)
		return s.Pick(paths, it)
	}
	// The fast path would send 60 packets meanwhile, and 1.2 times that is 72.
	wantPath(t, "a window of 70", pick(scheduler.BLEST(), 70, 0), 0)
	wantPath(t, "a window of 100", pick(scheduler.BLEST(), 100, 0), 1)

	s := scheduler.BLEST()
	for round := range 20 {
		pick(s, 70, time.Duration(round)*50*ms)
	}
	wantPath(t, "a window of 70 that has never blocked", pick(s, 70, time.Second), 1)
	for round := range 10 {
		pick(s, 10, 2*time.Second+time.Duration(round)*50*ms)
	}
	wantPath(t, "a window of 75 after blocking", pick(s, 75, 3*time.Second), 0)

	paths[0].Loss = 0
	wantPath(t, "a window of 300 in slow start", pick(scheduler.BLEST(), 300, 0), 0)
}

func TestECFWaitsWhenTheFastPathFinishesFirst(t *testing.T) {
	s, paths := scheduler.ECF(), []scheduler.Path{path(10*ms, 10), path(100*ms, 0)}
	wantPath(t, "100 packets", s.Pick(paths, item(100)), 1)
	wantPath(t, "20 packets", s.Pick(paths, item(20)), 0)
	wantPath(t, "100 packets, once waiting", s.Pick(paths, item(100)), 0)
	wantPath(t, "200 packets", s.Pick(paths, item(200)), 1)
}
