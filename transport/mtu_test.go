package transport_test

import (
	"errors"
	"testing"
	"time"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

const ipv4AndUDP = 28

func (e *end) wantMTU(id scheduler.PathID, linkMTU int) {
	e.w.t.Helper()
	want := min(linkMTU-ipv4AndUDP, 1452)
	if got := e.path(id).MTU; got > want || got < want-16 {
		e.w.t.Errorf("path %d found %d bytes where %d fit", id, got, want)
	}
}

func (e *end) datagram(size int, d scheduler.Directive) (id scheduler.MessageID, err error) {
	e.do(func(c *transport.EventConn) { id, err = c.SendDatagram(pattern[:size], scheduler.Order{}, d) })
	return id, err
}

func TestEachPathFindsItsMTUUnderLoad(t *testing.T) {
	tunnel := link(10, 20*ms)
	tunnel.MTU = 1380
	w := connected(t, link(10, 20*ms), tunnel)
	w.server.send(endless)
	w.RunFor(2 * time.Second)
	w.server.wantMTU(0, 1500)
	w.server.wantMTU(1, 1380)
}

func TestAFallingMTUIsFollowed(t *testing.T) {
	shrinks := map[string]func(*netsim.LinkConfig){
		"black hole":    func(c *netsim.LinkConfig) { c.MTU = 1300 },
		"local refusal": func(c *netsim.LinkConfig) { c.LocalMTU = 1300 },
	}
	for name, shrink := range shrinks {
		for paths := 1; paths <= 2; paths++ {
			t.Run(name, func(t *testing.T) {
				w := connected(t, []netsim.LinkConfig{link(10, 20*ms), link(10, 20*ms)}[:paths]...)
				f := w.client.send(endless)
				w.RunFor(time.Second)
				w.Links[0].Update(shrink)
				w.RunFor(4 * time.Second)
				w.client.wantMTU(0, 1300)
				if got := w.goodput(f, time.Second); got < 8.5*float64(paths) {
					t.Errorf("%.1f Mbit/s on %d links of 10", got, paths)
				}
			})
		}
	}
}

func TestAHandshakeFitsATunnel(t *testing.T) {
	tunnel := link(10, 20*ms)
	tunnel.MTU, tunnel.LocalMTU = 1280, 1280
	w := newWorld(t, 1, tunnel).dial()
	w.until("established without a retransmission", 60*ms, func() bool { return w.server.established })
	w.deliver(w.client.send(mB), 2*time.Second)
	w.client.wantMTU(0, 1280)
}

func TestALargerCeilingIsReached(t *testing.T) {
	jumbo := link(100, 10*ms)
	jumbo.MTU = 9000
	w := newWorld(t, 1, jumbo)
	w.serverConfig.MaxPacketSize = 8952
	w.connect().deliver(w.server.send(3*mB), 2*time.Second)
	if got := w.server.path(0).MTU; got != 8952 {
		t.Errorf("packets of %d bytes", got)
	}
}

func TestADatagramThatCannotFitBlocksNothing(t *testing.T) {
	w := connected(t, link(1, 20*ms))
	w.RunFor(time.Second)
	if _, err := w.client.datagram(1500, scheduler.Directive{}); !errors.Is(err, transport.ErrDatagramTooLarge) {
		t.Errorf("a datagram of 1500 bytes: %v", err)
	}
	w.Links[0].Update(func(c *netsim.LinkConfig) { c.LocalMTU = 1280 })
	var last scheduler.MessageID
	for range 50 {
		id, err := w.client.datagram(1400, scheduler.Directive{Report: true})
		if err == nil {
			last = id
		}
	}
	_, err := w.client.datagram(100, scheduler.Directive{})
	w.must(err)
	w.until("past the large ones", time.Second, func() bool { return len(w.server.datagrams) > 0 })
	w.RunFor(time.Second)
	if !w.client.receipts[last].Lost {
		t.Errorf("the last large datagram's receipt: %+v", w.client.receipts[last])
	}
}

func TestQueuedDatagramsThatNoLongerFitAreDropped(t *testing.T) {
	w := connected(t, link(1, 20*ms))
	w.RunFor(time.Second)
	for range 50 {
		_, err := w.client.datagram(1400, scheduler.Directive{})
		w.must(err)
	}
	_, err := w.client.datagram(100, scheduler.Directive{})
	w.must(err)
	w.Links[0].Update(func(c *netsim.LinkConfig) { c.LocalMTU = 1280 })
	w.RunFor(time.Second)
	if got := w.server.datagrams; len(got[len(got)-1]) != 100 || w.client.stats().DatagramsDropped == 0 {
		t.Errorf("%d arrived, the last of %d bytes; %d dropped", len(got), len(got[len(got)-1]), w.client.stats().DatagramsDropped)
	}
}

func TestADatagramTakesAPathThatFitsIt(t *testing.T) {
	tunnel := link(10, 10*ms)
	tunnel.MTU = 1280
	w := connected(t, tunnel, link(10, 100*ms))
	w.RunFor(2 * time.Second)
	_, err := w.client.datagram(1400, scheduler.Directive{})
	w.must(err)
	w.until("delivered", 60*ms, func() bool { return len(w.server.datagrams) == 1 })
}
