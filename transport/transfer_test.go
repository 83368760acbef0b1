package transport_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

func TestOneStreamFillsOnePath(t *testing.T) {
	w := connected(t, link(20, 40*ms))
	f := w.server.send(endless)
	w.RunFor(2 * time.Second)
	if got := w.goodput(f, 3*time.Second); got < 18.5 {
		t.Errorf("goodput %.1f Mbit/s on a link of 20", got)
	}
}

func TestOneStreamFillsUnequalPaths(t *testing.T) {
	w := connected(t, link(20, 20*ms), link(10, 120*ms))
	f := w.server.send(endless)
	w.RunFor(3 * time.Second)
	if got := w.goodput(f, 4*time.Second); got < 26 {
		t.Errorf("goodput %.1f Mbit/s on links of 20 and 10", got)
	}
}

func TestStreamsSurviveLossReorderingAndTheDeathOfAPath(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprintf("path %d dies, seed %d", seed%2, seed), func(t *testing.T) {
			links := []netsim.LinkConfig{link(20, 20*ms), link(20, 50*ms)}
			for i := range links {
				links[i].Loss, links[i].Reorder, links[i].ReorderDelay = 0.05, 0.05, 10*ms
			}
			w := newWorld(t, seed, links...).connect()
			down, up := w.server.send(mB), w.client.send(mB)
			w.until("a quarter through", time.Minute, func() bool { return down.received() > mB/4 })
			w.Links[seed%2].SetLoss(1)
			w.deliver(down, time.Minute)
			w.deliver(up, time.Minute)
			if got := w.server.count(transport.PathActive); got != 1 {
				t.Errorf("%d paths count as active, with one dead", got)
			}
		})
	}
}
