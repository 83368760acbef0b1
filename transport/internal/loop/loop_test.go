package loop_test

import (
	"cmp"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/internal/loop"
)

func TestTimersFireInOrder(t *testing.T) {
	type setting struct {
		timer, order int
		at           time.Time
	}
	w, random := newWorld(t, false), rand.New(rand.NewPCG(1, 2))
	l := w.server.Loops()[0]
	var fired []int
	timers, set := make([]*loop.Timer, 200), map[int]setting{}
	for i := range timers {
		timers[i] = l.NewTimer(func() { fired = append(fired, i) })
	}
	l.Lock()
	for order := range 2000 {
		i, at := random.IntN(len(timers)), w.now.Add(time.Duration(random.IntN(50))*time.Millisecond)
		if random.IntN(4) == 0 {
			timers[i].Stop()
			delete(set, i)
		} else if timers[i].Reset(at); !set[i].at.Equal(at) {
			set[i] = setting{i, order, at}
		}
	}
	l.Unlock()
	var want []int
	for i := range set {
		want = append(want, i)
	}
	slices.SortFunc(want, func(a, b int) int { return cmp.Or(set[a].at.Compare(set[b].at), set[a].order-set[b].order) })
	if w.wait(time.Second); !slices.Equal(fired, want) {
		t.Errorf("fired %v, want %v", fired, want)
	}
}

// broadcast has the server send to every client, and returns what one run of it sends.
func (w *world) broadcast() []datagram {
	l := w.server.Loops()[0]
	l.Post(func() {
		for _, a := range w.accepted {
			if _, err := a.conn.Engine.SendDatagram([]byte{1}, scheduler.Order{}, &scheduler.Directive{}); err != nil {
				w.t.Error(err)
			}
			a.conn.Touch()
		}
	})
	l.Run(nil)
	return w.server.take()
}

func TestALongRoundOfSendingLetsTheSocketsBeRead(t *testing.T) {
	const clients = 300
	w := newWorld(t, false)
	for range clients {
		w.connect()
	}
	reached := map[netip.AddrPort]bool{}
	note := func(datagrams []datagram) int {
		for _, d := range datagrams {
			reached[d.to] = true
		}
		return len(reached)
	}
	if first, all := note(w.broadcast()), note(w.wait(0)); first == clients || all != clients {
		t.Errorf("one run reaches %d clients, and the next ones %d of %d", first, all, clients)
	}
}

func TestSendingToACrowdEarnsTheSocketsATurn(t *testing.T) {
	for _, c := range []struct {
		name    string
		clients int
		later   time.Duration
		waits   bool
	}{
		{"a crowd", 70, 0, true},
		{"once the turn is over", 70, 100 * time.Millisecond, false},
		{"a few", 5, 0, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, false)
			speaker := w.connect()
			for range c.clients - 1 {
				w.connect()
			}
			w.server.sendTime = 100 * time.Microsecond
			w.broadcast()
			w.now = w.now.Add(c.later)

			answers := w.server.receive(append(w.post(speaker), w.post(speaker)...)...)
			if heard := w.accepted[0].datagrams; heard != 2 || c.waits != (len(answers) == 0) {
				t.Fatalf("the application has heard %d datagrams, and %d have been sent", heard, len(answers))
			}
			if c.waits && len(w.wait(0)) == 0 {
				t.Error("the answer is still held when no more datagrams come")
			}
		})
	}
}
