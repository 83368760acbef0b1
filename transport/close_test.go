package transport_test

import (
	"errors"
	"net"
	"testing"
	"time"

	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

func TestThePeerLearnsWhyAConnectionClosed(t *testing.T) {
	w := connected(t, link(10, 20*ms), link(10, 20*ms))
	w.Links[0].SetLoss(1) // the farewell takes every path
	w.client.do(func(c *transport.EventConn) { c.Close(7, "enough") })
	want := transport.ApplicationError{Code: 7, Reason: "enough", Remote: true}
	if got, ok := errors.AsType[*transport.ApplicationError](w.untilClosed(w.server, 11*ms)); !ok || *got != want {
		t.Errorf("the server saw %v", w.server.err)
	}
	if !errors.Is(w.client.err, net.ErrClosed) {
		t.Errorf("the client saw %v", w.client.err)
	}
}

func TestALostFarewellIsRepeated(t *testing.T) {
	w := connected(t, link(10, 20*ms))
	w.server.send(endless)
	w.RunFor(time.Second)
	w.Links[0].Filter(netsim.Up, func(*netsim.Datagram) bool { return false })
	w.client.do(func(c *transport.EventConn) { c.Close(7, "") })
	w.RunFor(15 * ms)
	w.Links[0].Filter(netsim.Up, nil)
	if _, ok := errors.AsType[*transport.ApplicationError](w.untilClosed(w.server, 100*ms)); !ok {
		t.Errorf("the server saw %v", w.server.err)
	}
}

func TestTheShorterIdleTimeoutHolds(t *testing.T) {
	w := newWorld(t, 1, link(10, 20*ms))
	w.serverConfig.IdleTimeout = 5 * time.Second
	w.connect().RunFor(4900 * ms)
	if w.client.err != nil || w.server.err != nil {
		t.Fatalf("ended early: %v, %v", w.client.err, w.server.err)
	}
	for _, e := range []*end{w.client, w.server} {
		if err := w.untilClosed(e, 300*ms); !errors.Is(err, transport.ErrIdleTimeout) {
			t.Errorf("ended with %v", err)
		}
	}
}

func TestKeepAliveOutlastsTheIdleTimeout(t *testing.T) {
	w := newWorld(t, 1, link(10, 20*ms))
	w.serverConfig.IdleTimeout, w.clientConfig.KeepAlive = 5*time.Second, time.Minute
	w.connect().RunFor(5 * time.Minute)
	w.deliver(w.server.send(kB), time.Second)
}

func TestAForgottenConnectionIsReset(t *testing.T) {
	w := connected(t, link(10, 20*ms))
	w.RunFor(time.Second)
	w.Links[0].SetLoss(1)
	w.server.do(func(c *transport.EventConn) { c.Close(0, "") })
	w.RunFor(time.Second)
	w.Links[0].SetLoss(0)
	w.client.send(kB)
	if err := w.untilClosed(w.client, 25*ms); !errors.Is(err, transport.ErrStatelessReset) {
		t.Errorf("ended with %v", err)
	}
}

func TestAClientReturnsFromSilenceWithAFreshConnectionID(t *testing.T) {
	w := connected(t, link(10, 20*ms))
	var last string
	w.Links[0].Filter(netsim.Up, func(d *netsim.Datagram) bool {
		last = string(d.Data[1:9])
		return true
	})
	w.RunFor(25 * time.Second)
	before := last
	w.Links[0].Rebind()
	w.deliver(w.client.send(100*kB), time.Second)
	if last == before {
		t.Error("an observer can link the two addresses")
	}
}

func TestKeysAreUpdatedAgainAndAgainOnTwoPaths(t *testing.T) {
	w := connected(t, link(10, 20*ms), link(10, 200*ms))
	f := w.server.send(endless)
	for i := range 6 {
		[]*end{w.client, w.server}[i%2].do((*transport.EventConn).UpdateKeys)
		w.RunFor(1500 * ms)
	}
	if client := w.client.stats(); client.KeyUpdates < 6 || client.PacketsDropped > 0 || w.goodput(f, time.Second) < 15 {
		t.Errorf("%d updates, %d packets dropped", client.KeyUpdates, client.PacketsDropped)
	}
}

func TestECNIsUsedWhereItWorks(t *testing.T) {
	marking, bleaching := link(10, 20*ms), link(10, 20*ms)
	marking.MarkAfter, bleaching.Bleach = 5*ms, true
	w := connected(t, marking, bleaching)
	w.server.send(endless)
	w.RunFor(3 * time.Second)
	if p := w.server.path(0); !p.ECN || p.PacketsLost > 0 || p.RTT > 35*ms {
		t.Errorf("marks did not stand in for losses: %+v", p)
	}
	if w.server.path(1).ECN {
		t.Error("a link that clears marks passed validation")
	}
}

func TestALinkThatDropsMarkedPacketsStillWorks(t *testing.T) {
	w := newWorld(t, 1, link(10, 20*ms))
	for _, direction := range []netsim.Direction{netsim.Up, netsim.Down} {
		w.Links[0].Filter(direction, func(d *netsim.Datagram) bool { return d.ECN == 0 })
	}
	w.connect().deliver(w.server.send(mB), 5*time.Second)
}
