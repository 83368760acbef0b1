package transport_test

import (
	"math"
	"testing"
	"time"

	"github.com/plait-quic/plait/congestion"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
)

var (
	free    = scheduler.Directive{Prefer: []scheduler.Label{{Key: "cost", Value: "free"}}}
	metered = scheduler.Directive{Prefer: []scheduler.Label{{Key: "cost", Value: "metered"}}}
)

// labelled returns a world whose path 0 is free and slow, and path 1 metered and fast.
func labelled(t *testing.T) *world {
	w := newWorld(t, 1, link(10, 60*ms), link(10, 10*ms))
	w.clientConfig.Paths = w.Paths()
	w.clientConfig.Paths[0].Labels = scheduler.Labels{"cost": "free"}
	w.clientConfig.Paths[1].Labels = scheduler.Labels{"cost": "metered"}
	w.connect().RunFor(500 * ms)
	return w
}

func (e *end) receipt(id scheduler.MessageID) transport.Receipt {
	e.w.t.Helper()
	e.w.until("reported", 10*time.Second, func() bool { return e.receipts[id].ID == id })
	return e.receipts[id]
}

// shares returns the bytes that the client sends on each of two paths during f.
func (w *world) shares(f func()) (first, second int64) {
	a, b := w.client.path(0).BytesSent, w.client.path(1).BytesSent
	f()
	return w.client.path(0).BytesSent - a, w.client.path(1).BytesSent - b
}

func TestADirectiveCoversExactlyItsBytes(t *testing.T) {
	w := labelled(t)
	f := w.client.open()
	onFree, onMetered := w.shares(func() {
		w.client.do(func(*transport.EventConn) {
			for range 3 {
				f.message(20*kB, free)
				f.message(7*kB, metered)
			}
		})
		w.deliver(f, 2*time.Second)
	})
	if onFree < 60*kB || onFree > 63*kB || onMetered < 21*kB || onMetered > 23*kB {
		t.Errorf("%d bytes went free and %d metered, for 60 and 21 kB", onFree, onMetered)
	}
}

func TestAMessageKnowsItsPathsWindow(t *testing.T) {
	w := labelled(t)
	id := w.client.open().post(500*kB, metered)
	w.client.receipt(id)
	narrow, wide := w.client.path(0).ConservativeWindow, w.client.path(1).ConservativeWindow
	w.client.do(func(c *transport.EventConn) {
		if own, least := c.ConservativeWindow(id), c.ConservativeWindow(0); own != wide || least != narrow || narrow >= wide {
			t.Errorf("its window is %d and the least %d; the paths have %d and %d", own, least, wide, narrow)
		}
	})
}

func TestAMessageKeepsToOnePathUnlessBalanced(t *testing.T) {
	w := labelled(t)
	f := w.client.open()
	if a, b := w.shares(func() { w.client.receipt(f.post(100*kB, scheduler.Directive{})) }); min(a, b) > kB {
		t.Errorf("a message was split into %d and %d bytes", a, b)
	}
	if a, b := w.shares(func() { w.client.receipt(f.post(mB, scheduler.Directive{Balancing: scheduler.MultiPath})) }); min(a, b) < 100*kB {
		t.Errorf("a balanced message was split into %d and %d bytes", a, b)
	}
}

func TestAffinityOutweighsPreferenceWhenItResolves(t *testing.T) {
	w := labelled(t)
	first, second := w.client.open(), w.client.open()
	var follower, orphan scheduler.MessageID
	w.client.do(func(*transport.EventConn) {
		d := metered
		d.Affinity = first.message(50*kB, free)
		follower = second.message(kB, d)
		d.Affinity = 12345
		orphan = second.message(kB, d)
	})
	if got := w.client.receipt(follower).Path; got != 0 {
		t.Errorf("the follower took path %d", got)
	}
	if got := w.client.receipt(orphan).Path; got != 1 {
		t.Errorf("a message that follows an unknown one took path %d", got)
	}
}

func TestAMessageThatWaitsBlocksNoOtherPath(t *testing.T) {
	w := labelled(t)
	urgent := free
	urgent.Priority = 9
	for range 100 {
		w.client.open().post(20*kB, urgent)
	}
	start := w.Now()
	if took := w.client.receipt(w.client.open().post(kB, metered)).Acked.Sub(start); took > 15*ms {
		t.Errorf("it took %v", took)
	}
}

func TestAMessageLeavesAPathThatDies(t *testing.T) {
	w := labelled(t)
	f := w.client.open()
	f.post(300*kB, free)
	w.RunFor(100 * ms)
	w.Links[0].SetLoss(1)
	w.deliver(f, 700*ms)
}

func TestRankDecidesWhatGoesNext(t *testing.T) {
	w := connected(t, link(5, 20*ms))
	ranks := []scheduler.Rank{
		{Class: scheduler.Control},
		{Class: scheduler.High},
		{Order: scheduler.Order{Major: 9}},
		// Within a class the order is strict, whereas the shaper ends a class's turn.
		{Class: scheduler.Bulk, Priority: 200, Order: scheduler.Order{Major: 9}},
		{Class: scheduler.Bulk, Order: scheduler.Order{Major: 1, Minor: 5}},
		{Class: scheduler.Bulk, Order: scheduler.Order{Major: 2}},
		{Class: scheduler.Bulk, Order: scheduler.Order{Major: 2, Minor: 1}},
	}
	flows, ids := make([]*flow, len(ranks)), make([]scheduler.MessageID, len(ranks))
	for i := range flows {
		flows[i] = w.client.open()
	}
	w.client.do(func(*transport.EventConn) {
		for i := len(ranks) - 1; i >= 0; i-- {
			flows[i].stream.SetClass(ranks[i].Class)
			flows[i].stream.SetOrder(ranks[i].Order)
			ids[i] = flows[i].message(20*kB, scheduler.Directive{Priority: ranks[i].Priority})
		}
	})
	for i := 1; i < len(ids); i++ {
		if !w.client.receipt(ids[i-1]).FirstSent.Before(w.client.receipt(ids[i]).FirstSent) {
			t.Errorf("%+v did not go before %+v", ranks[i-1], ranks[i])
		}
	}
}

func TestEqualsTakeTurnsDatagramsIncluded(t *testing.T) {
	w := connected(t, link(10, 20*ms))
	a, b := w.client.send(endless), w.client.send(endless)
	w.RunFor(2 * time.Second)
	if ratio := float64(a.received()) / float64(b.received()); math.Abs(ratio-1) > 0.1 {
		t.Errorf("two streams got %d and %d bytes", a.received(), b.received())
	}
	start := w.Now()
	id := check(w.client.datagram(100, scheduler.Directive{Report: true}))(t)
	if waited := w.client.receipt(id).FirstSent.Sub(start); waited > 15*ms {
		t.Errorf("a datagram waited %v", waited)
	}
}

func TestADatagramPastItsDeadlineIsDropped(t *testing.T) {
	w := connected(t, link(1, 20*ms))
	var last scheduler.MessageID
	for range 200 {
		last = check(w.client.datagram(kB, scheduler.Directive{Report: true, Deadline: w.Now().Add(100 * ms)}))(t)
	}
	if r := w.client.receipt(last); !r.Lost || !r.FirstSent.IsZero() {
		t.Errorf("the last datagram's receipt: %+v", r)
	}
}

// fixedWindow is a controller that never changes its mind.
type fixedWindow struct {
	window int
	rate   congestion.Rate
}

func (fixedWindow) OnSent(time.Time, int)         {}
func (fixedWindow) OnAck(*congestion.Ack)         {}
func (fixedWindow) OnLoss(*congestion.Loss)       {}
func (f fixedWindow) Window() int                 { return f.window }
func (f fixedWindow) PacingRate() congestion.Rate { return f.rate }

func (f fixedWindow) factory(*congestion.Path) congestion.Controller { return f }

func TestInterleavingRidesInTheSlack(t *testing.T) {
	const rtt = 100 * ms
	// send returns the rounds that a keyframe took, and how many of the urgent
	// frames behind it left before it had all been sent.
	send := func(keyframe int, frames ...int) (rounds, overtook int) {
		w := newWorld(t, 1, link(1000, rtt))
		// The window carries 80 kB of the application's bytes.
		w.clientConfig.Controller = conservative{fixedWindow{84 * kB, 1e9}, 80 * kB}.factory
		w.connect().RunFor(time.Second)
		key, layer := w.client.open(), w.client.open()
		w.client.do(func(*transport.EventConn) {
			key.stream.SetOrder(scheduler.Order{Track: 1})
			layer.stream.SetOrder(scheduler.Order{Track: 1, Minor: 1})
		})
		id := key.post(keyframe, scheduler.Directive{})
		var ids []scheduler.MessageID
		for _, size := range frames {
			ids = append(ids, layer.post(size, scheduler.Directive{Priority: 255}))
		}
		r := w.client.receipt(id)
		for _, id := range ids {
			if w.client.receipt(id).FirstSent.Before(r.Acked.Add(-rtt * 3 / 2)) {
				overtook++
			}
		}
		return int((r.Acked.Sub(r.FirstSent) + rtt/2) / rtt), overtook
	}
	if rounds, overtook := send(230*kB, 8*kB, 8*kB, 8*kB); rounds != 3 || overtook != 1 {
		t.Errorf("with a budget of 10 kB: %d rounds, and %d frames of 8 kB overtook", rounds, overtook)
	}
	if rounds, overtook := send(240*kB, kB); rounds != 3 || overtook != 0 {
		t.Errorf("with no budget: %d rounds, and %d frames overtook", rounds, overtook)
	}
	for keyframe := 90 * kB; keyframe <= 320*kB; keyframe += 23 * kB {
		alone, _ := send(keyframe)
		if rounds, _ := send(keyframe, 15*kB, 8*kB, 10*kB, 8*kB, 15*kB, 8*kB, 10*kB, 8*kB); rounds > alone {
			t.Errorf("a keyframe of %d bytes took %d rounds, and %d alone", keyframe, rounds, alone)
		}
	}
}

type conservative struct {
	fixedWindow
	sure int
}

func (c conservative) ConservativeWindow() int { return c.sure }

func (c conservative) factory(*congestion.Path) congestion.Controller { return c }

type wildScheduler struct{ scheduler.Choice }

func (s wildScheduler) Pick([]scheduler.Path, *scheduler.Item) scheduler.Choice { return s.Choice }
func (s wildScheduler) RouteAck([]scheduler.Path, int) int                      { return s.Path }

func TestNonsenseFromAPlugInStallsNothing(t *testing.T) {
	for _, c := range []fixedWindow{{0, 0}, {-1, -1}, {math.MaxInt, congestion.Rate(math.Inf(1))}, {1 << 20, congestion.Rate(math.NaN())}, {1 << 20, 1e-9}} {
		w := newWorld(t, 1, link(10, 20*ms))
		w.clientConfig.Controller = c.factory
		w.connect().deliver(w.client.send(50*kB), 2*time.Second)
	}
	for _, choice := range []scheduler.Choice{{Path: -1}, {Path: 99}, {Bytes: -5, Copies: math.MaxUint64}, {Path: 1, Bytes: 1, Bind: true}} {
		w := newWorld(t, 1, link(10, 20*ms), link(10, 20*ms))
		w.clientConfig.Scheduler = func() scheduler.Scheduler { return wildScheduler{choice} }
		w.serverConfig.Scheduler = w.clientConfig.Scheduler
		w.connect().deliver(w.client.send(200*kB), time.Second)
	}
}

func TestADeadlineOutweighsAPreferenceAsFarAsItMust(t *testing.T) {
	w := labelled(t)
	f := w.client.open()
	send := func(size int) (paid int64, took time.Duration) {
		d := free
		d.Deadline = w.Now().Add(150 * ms)
		_, paid = w.shares(func() {
			f.post(size, d)
			took = w.deliver(f, time.Second)
			w.RunFor(300 * ms)
		})
		return paid, took
	}
	if paid, _ := send(10 * kB); paid > kB {
		t.Errorf("%d bytes of a message that was in time were metered", paid)
	}
	// Alone, the free path's young window would need three round trips.
	if paid, took := send(80 * kB); took > 150*ms || paid > 70*kB {
		t.Errorf("a large message took %v, with %d bytes metered", took, paid)
	}
}

func TestOverdueDataIsSentAgainBeforeTheProbeTimeout(t *testing.T) {
	took := func(deadline time.Duration) time.Duration {
		w := labelled(t)
		f, d := w.client.open(), free
		for range 20 {
			w.client.receipt(f.post(kB, d))
		}
		if w.Links[0].SetLoss(1); deadline > 0 {
			d.Deadline = w.Now().Add(deadline)
		}
		f.post(kB, d)
		return w.deliver(f, time.Second)
	}
	if with, without := took(200*ms), took(0); with > without-5*ms {
		t.Errorf("it took %v with a deadline, and %v without", with, without)
	}
}
