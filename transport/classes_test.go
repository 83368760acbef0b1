package transport_test

import (
	"encoding/binary"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/plait-quic/plait/congestion"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"

	_ "github.com/plait-quic/plait/congestion/bbr"
	_ "github.com/plait-quic/plait/congestion/copa"
	_ "github.com/plait-quic/plait/congestion/leocc"
)

const (
	commandSize     = 200
	commandInterval = 100 * ms
	packetSize      = 1452
)

var critical = scheduler.Directive{Class: scheduler.Critical}

// flood starts an endless flow in a class.
func (e *end) flood(class scheduler.Class) *flow {
	f := e.open()
	e.do(func(*transport.EventConn) {
		f.stream.SetClass(class)
		f.size = endless
		f.OnWritable(f.stream)
	})
	return f
}

// every calls f on the loop, from now on.
func (e *end) every(interval time.Duration, f func(*transport.EventConn)) {
	e.do(func(c *transport.EventConn) {
		var tick *transport.Timer
		tick = c.Loop().NewTimer(func() {
			f(c)
			tick.Reset(c.Loop().Now().Add(interval))
		})
		tick.Reset(c.Loop().Now())
	})
}

// commands are the client's small critical messages, each sent on a stream and
// as a datagram.
type commands struct {
	w        *world
	flow     *flow
	due      []time.Duration
	ids      []scheduler.MessageID
	streamed []time.Duration // the delay of each
	// datagrams has the delays of those that arrived.
	datagrams []time.Duration
}

func (w *world) commands() *commands {
	k := &commands{w: w, flow: w.client.open()}
	w.client.every(commandInterval, func(c *transport.EventConn) {
		_, err := c.SendDatagram(binary.BigEndian.AppendUint32(nil, uint32(len(k.due))), scheduler.Order{}, critical)
		w.must(err)
		k.due, k.ids = append(k.due, w.Elapsed()), append(k.ids, k.flow.message(commandSize, critical))
	})
	return k
}

// run lets time pass, and notes each arrival.
func (k *commands) run(d time.Duration) {
	w := k.w
	w.RunUntil(func() bool {
		for len(k.streamed) < k.flow.received()/commandSize {
			k.streamed = append(k.streamed, w.Elapsed()-k.due[len(k.streamed)])
		}
		for _, p := range w.server.datagrams[len(k.datagrams):] {
			k.datagrams = append(k.datagrams, w.Elapsed()-k.due[binary.BigEndian.Uint32(p)])
		}
		return false
	}, d)
}

// worst returns the longest delay on the stream, counting messages that are still on their way.
func (k *commands) worst() time.Duration {
	worst := slices.Max(k.streamed)
	if n := len(k.streamed); n < len(k.due) {
		worst = max(worst, k.w.Elapsed()-k.due[n])
	}
	return worst
}

// outage loses everything on the links for a time, from just before a command is due.
func (k *commands) outage(length time.Duration, links ...*netsim.Link) {
	k.run(k.due[len(k.due)-1] + 2*commandInterval - ms - k.w.Elapsed())
	for _, l := range links {
		l.SetLoss(1)
	}
	k.run(length)
	for _, l := range links {
		l.SetLoss(0)
	}
}

// delayBound is the bound of docs/classes.md, for loss that lasts the given time.
func delayBound(l netsim.LinkConfig, loss time.Duration) time.Duration {
	transit := l.RTT/2 + l.Queue + l.Rate.Time(commandSize+packetSize)
	if loss == 0 {
		return transit
	}
	round := max(l.RTT+l.Queue, 50*ms)
	probeTimeout := 2*round + 25*ms
	backlog := int((loss+2*round)/commandInterval) * commandSize
	rounds := (backlog + 2*packetSize - 1) / (2 * packetSize)
	return transit + max(loss, probeTimeout) + time.Duration(rounds)*round
}

func TestCriticalDelayIsBounded(t *testing.T) {
	for _, controller := range congestion.Names() {
		for _, c := range []struct{ rtt, loss time.Duration }{{50 * ms, 30 * ms}, {50 * ms, 800 * ms}, {50 * ms, 3000 * ms}, {300 * ms, 800 * ms}} {
			t.Run(fmt.Sprint(controller, c), func(t *testing.T) {
				l := link(2, c.rtt)
				w := newWorld(t, 1, l)
				// The bound owes nothing to duplicates.
				w.clientConfig = transport.Config{Controller: check(congestion.Lookup(controller))(t), DisableDuplication: true}
				w.connect().client.flood(scheduler.Bulk)
				w.RunFor(10 * c.rtt)
				k := w.commands()
				k.run(time.Second)
				k.outage(c.loss, w.Links...)
				k.run(2 * time.Second)
				if got, bound := k.worst(), delayBound(l, c.loss); got > bound || got < c.loss {
					t.Errorf("a message took %v, and the bound is %v", got, bound)
				}
			})
		}
	}
}

func TestCriticalDataWaitsForNoWindow(t *testing.T) {
	for _, controller := range congestion.Names() {
		t.Run(controller, func(t *testing.T) {
			l := link(2, 50*ms)
			l.Loss = 0.03
			w := newWorld(t, 1, l)
			w.clientConfig.Controller = check(congestion.Lookup(controller))(t)
			w.connect().client.flood(scheduler.Bulk)
			start, k := w.Now(), w.commands()
			k.run(3 * time.Second)
			for i, id := range k.ids[:len(k.ids)-5] {
				if waited := w.client.receipts[id].FirstSent.Sub(start) - (k.due[i] - k.due[0]); waited != 0 {
					t.Errorf("message %d waited %v", i, waited)
				}
			}
			if got, bound := slices.Max(k.datagrams), delayBound(l, 0); got > bound {
				t.Errorf("a datagram took %v, and the bound is %v", got, bound)
			}
		})
	}
}

func TestClassesAcrossPaths(t *testing.T) {
	for _, name := range scheduler.Names() {
		t.Run(name, func(t *testing.T) {
			slow := link(2, 60*ms)
			w := newWorld(t, 1, link(2, 20*ms), slow)
			w.clientConfig.Scheduler = check(scheduler.Lookup(name))(t)
			bulk := w.connect().client.flood(scheduler.Bulk)
			k := w.commands()
			k.run(time.Second)
			k.outage(time.Second, w.Links[0])
			if got, bound := k.worst(), delayBound(slow, ms); got > bound {
				t.Errorf("with one path out a message took %v, and the bound is %v", got, bound)
			}
			k.run(2 * time.Second)
			k.outage(800*ms, w.Links...)
			k.run(2 * time.Second)
			if got, bound := k.worst(), delayBound(slow, 800*ms); got > bound {
				t.Errorf("with both out a message took %v, and the bound is %v", got, bound)
			}
			w.wantShare(bulk, w.client.flood(scheduler.Critical))
		})
	}
}

// wantShare checks that a flow has about a fifth of what it and a higher one send.
func (w *world) wantShare(low, high *flow) {
	w.t.Helper()
	w.RunFor(time.Second)
	lowBefore, highBefore := low.received(), high.received()
	w.RunFor(4 * time.Second)
	got, other := float64(low.received()-lowBefore), float64(high.received()-highBefore)
	if share := got / (got + other); !(share > 0.15 && share < 0.25) {
		w.t.Errorf("the lower class has %.0f bytes, and the higher %.0f", got, other)
	}
}

// fixWindow gives the client a window of so many packets, which the test may change.
func (w *world) fixWindow(packets int) *fixedWindow {
	controller := &fixedWindow{window: packets * packetSize}
	w.clientConfig.Controller = func(*congestion.Path) congestion.Controller { return controller }
	return controller
}

func TestAFloodCannotStarveBulk(t *testing.T) {
	for name, setUp := range map[string]func(*world){
		"by the link":     func(*world) {},
		"by a collapse":   func(w *world) { w.fixWindow(2) },
		"by flow control": func(w *world) { w.serverConfig.ConnWindow = 6 * kB },
	} {
		t.Run("limited "+name, func(t *testing.T) {
			w := newWorld(t, 1, link(4, 20*ms))
			setUp(w)
			w.connect()
			w.wantShare(w.client.flood(scheduler.Bulk), w.client.flood(scheduler.Critical))
		})
	}
	t.Run("of datagrams", func(t *testing.T) {
		w := connected(t, link(4, 20*ms))
		bulk := w.client.flood(scheduler.Bulk)
		w.server.quiet = true
		w.client.every(ms, func(c *transport.EventConn) { _, _ = c.SendDatagram(pattern[:kB], scheduler.Order{}, critical) })
		w.RunFor(time.Second)
		if got := w.goodput(bulk, 3*time.Second); got < 0.6 || got > 1 {
			t.Errorf("bulk has %.2f of 4 Mbit/s", got)
		}
	})
	t.Run("on its own path", func(t *testing.T) {
		w := labelled(t)
		w.client.flood(scheduler.Critical)
		w.client.flood(scheduler.Normal)
		bulk := w.client.open()
		bulk.post(50*kB, scheduler.Directive{Class: scheduler.Bulk, Prefer: free.Prefer})
		w.deliver(bulk, 3*time.Second)
	})
}

func TestACutIsChargedToTheLowClasses(t *testing.T) {
	const rtt, size = 200 * ms, 2 * kB
	w := newWorld(t, 1, link(50, rtt))
	controller := w.fixWindow(200)
	w.connect().client.flood(scheduler.Bulk)
	high, written := w.client.open(), map[scheduler.MessageID]time.Time{}
	w.RunFor(time.Second)
	w.client.every(10*ms, func(c *transport.EventConn) {
		written[high.message(size, scheduler.Directive{Class: scheduler.High})] = c.Loop().Now()
	})
	w.RunFor(time.Second)
	cut, before := w.Now(), w.client.path(0).InFlight
	controller.window = 60 * packetSize
	for range 2 * rtt / ms {
		if w.RunFor(ms); w.client.path(0).InFlight > before+packetSize {
			t.Fatalf("%d bytes are in flight, and before the cut %d", w.client.path(0).InFlight, before)
		}
	}
	if p := w.client.path(0); p.InFlight > p.Window {
		t.Errorf("two round trips later, %d bytes are in flight in a window of %d", p.InFlight, p.Window)
	}
	// Were all classes to wait for the flight to drain, that would take 140 ms.
	for id, at := range written {
		if r, ok := w.client.receipts[id]; ok && at.After(cut) && r.FirstSent.Sub(at) > 30*ms {
			t.Errorf("a message of %v after the cut waited %v", at.Sub(cut), r.FirstSent.Sub(at))
		}
	}
}

func TestASilentPathGetsOnlyTheReservation(t *testing.T) {
	w := connected(t, link(10, 50*ms))
	w.client.flood(scheduler.Critical)
	w.RunFor(time.Second)
	w.Links[0].SetLoss(1)
	w.RunFor(time.Second)
	before := w.client.path(0)
	w.RunFor(5 * time.Second)
	perRound := float64(w.client.path(0).BytesSent-before.BytesSent) / packetSize * before.RTT.Seconds() / 5
	if perRound < 1.5 || perRound > 2.5 {
		t.Errorf("%.1f packets a round trip", perRound)
	}
}

func TestUnreadBulkLeavesCredit(t *testing.T) {
	w := newWorld(t, 1, link(10, 20*ms))
	w.serverConfig.ConnWindow = 100 * kB
	w.connect()
	urgent, bulk := w.client.open(), w.client.open()
	urgent.post(1, critical)
	bulk.post(1, scheduler.Directive{})
	w.deliver(bulk, time.Second)
	k := bulk.sink()
	w.server.do(func(*transport.EventConn) { k.stream.SetHandler(transport.NopStreamHandler{}) })
	bulk.post(500*kB, scheduler.Directive{})
	w.RunFor(25 * time.Second)
	// In all this is many times the reserve, which the peer must top up.
	for range 50 {
		urgent.post(4*kB, critical)
		w.deliver(urgent, 20*ms)
		w.RunFor(20 * ms)
	}
	w.server.do(func(*transport.EventConn) {
		k.stream.SetHandler(k)
		k.OnReadable(k.stream)
	})
	w.deliver(bulk, 2*time.Second)
}

func TestDuplicatesOutlastABurst(t *testing.T) {
	const rtt, burst = 200 * ms, 60 * ms
	run := func(disable bool) (worst time.Duration, duplicates int64) {
		w := newWorld(t, 1, link(10, rtt))
		w.clientConfig.DisableDuplication = disable
		w.fixWindow(60)
		w.connect().client.flood(scheduler.Bulk)
		k := w.commands()
		k.run(2 * time.Second)
		if n := w.client.stats().Duplicates; n != 0 {
			t.Errorf("%d duplicates on a clean path", n)
		}
		k.outage(burst, w.Links...)
		k.run(2 * time.Second)
		known := len(k.streamed)
		k.outage(burst, w.Links...)
		k.run(time.Second)
		if len(k.datagrams) > len(k.due)-2 {
			t.Errorf("%d datagrams of %d arrived, in spite of two bursts", len(k.datagrams), len(k.due))
		}
		return slices.Max(k.streamed[known:]), w.client.stats().Duplicates
	}
	if worst, _ := run(false); worst > rtt/2+2*burst+10*ms {
		t.Errorf("with duplicates a message took %v", worst)
	}
	if worst, n := run(true); worst < rtt/2+rtt || n != 0 {
		t.Errorf("without them a message took %v, and %d were sent", worst, n)
	}
}

func TestDuplicationEndsWithTheLoss(t *testing.T) {
	w := connected(t, link(10, 20*ms))
	k := w.commands()
	k.run(time.Second)
	k.outage(10*ms, w.Links...)
	k.run(31 * time.Second)
	sent := w.client.stats().Duplicates
	if k.run(2 * time.Second); sent == 0 || sent > 2*int64(len(k.due)) || w.client.stats().Duplicates != sent {
		t.Errorf("%d duplicates of %d messages, and then %d", sent, len(k.due), w.client.stats().Duplicates)
	}
}

func TestAFullDatagramQueueTakesAnotherClass(t *testing.T) {
	w := connected(t, link(2, 20*ms))
	w.client.do(func(c *transport.EventConn) {
		for err := error(nil); err == nil; {
			_, err = c.SendDatagram(pattern[:kB], scheduler.Order{}, scheduler.Directive{Class: scheduler.Bulk})
		}
	})
	start := w.Now()
	id := check(w.client.datagram(100, scheduler.Directive{Class: scheduler.Critical, Report: true}))(t)
	if waited := w.client.receipt(id).FirstSent.Sub(start); waited != 0 {
		t.Errorf("the critical datagram waited %v", waited)
	}
}
