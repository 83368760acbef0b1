package transport_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/plait-quic/plait/congestion"
	"github.com/plait-quic/plait/congestion/newreno"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

// carried runs the network for d, and returns the bytes that each link brought the client.
func (w *world) carried(d time.Duration) []int64 {
	bytes := make([]int64, len(w.Links))
	for i, l := range w.Links {
		bytes[i] = -l.Stats(netsim.Down).DeliveredBytes
	}
	w.RunFor(d)
	for i, l := range w.Links {
		bytes[i] += l.Stats(netsim.Down).DeliveredBytes
	}
	return bytes
}

func (e *end) abandon(id scheduler.PathID) {
	e.w.t.Helper()
	e.w.must(e.try(func(c *transport.EventConn) error { return c.AbandonPath(id) }))
}

func (w *world) openPath(link int) (id scheduler.PathID, err error) {
	w.client.do(func(c *transport.EventConn) { id, err = c.OpenPath(w.Paths()[link]) })
	return id, err
}

func TestAPeerWithoutMultipathGetsPlainQUIC(t *testing.T) {
	w := newWorld(t, 1, link(20, 20*ms), link(20, 20*ms))
	w.serverConfig.DisableMultipath = true
	w.connect().deliver(w.server.send(mB), 5*time.Second)
	if _, err := w.openPath(1); !errors.Is(err, transport.ErrNoMultipath) {
		t.Errorf("opening a path: %v", err)
	}
	if sent := w.Links[1].Stats(netsim.Up).Sent; sent != 0 {
		t.Errorf("%d datagrams took the second link", sent)
	}
}

func TestAFailedPathIsLeftAndTakenBack(t *testing.T) {
	failures := map[string]func(l *netsim.Link, failed bool){
		"silent": func(l *netsim.Link, failed bool) {
			l.Filter(netsim.Up, func(*netsim.Datagram) bool { return !failed })
			l.Filter(netsim.Down, func(*netsim.Datagram) bool { return !failed })
		},
		"silent upwards": func(l *netsim.Link, failed bool) { l.Filter(netsim.Up, func(*netsim.Datagram) bool { return !failed }) },
		"silent downwards": func(l *netsim.Link, failed bool) {
			l.Filter(netsim.Down, func(*netsim.Datagram) bool { return !failed })
		},
		"switched off": (*netsim.Link).SetUnplugged,
		"back on a new port": func(l *netsim.Link, failed bool) {
			if l.SetUnplugged(failed); !failed {
				l.Rebind()
			}
		},
	}
	for name, fail := range failures {
		for victim := range 2 {
			// Forty seconds outlast the path, so that it has to be opened again.
			for _, outage := range []time.Duration{3 * time.Second, 40 * time.Second} {
				t.Run(fmt.Sprintf("path %d %s for %v", victim, name, outage), func(t *testing.T) {
					w := connected(t, link(2, 20*ms), link(2, 50*ms))
					down := w.server.send(endless)
					w.RunFor(2 * time.Second)
					fail(w.Links[victim], true)
					w.RunFor(time.Second)
					if got := w.goodput(down, outage-time.Second); got < 1.7 {
						t.Errorf("%.2f Mbit/s on the link of 2 that is left", got)
					}
					fail(w.Links[victim], false)
					w.RunFor(12 * time.Second)
					if got := w.goodput(down, 2*time.Second); got < 3.4 {
						t.Errorf("%.2f Mbit/s with both links back: %+v", got, w.server.stats().Paths)
					}
				})
			}
		}
	}
}

func TestATrickleDoesNotHideASilentPath(t *testing.T) {
	w := connected(t, link(20, 20*ms), link(20, 60*ms))
	f := w.server.open()
	for i := range 100 {
		if i == 50 {
			w.Links[0].SetLoss(1)
		}
		f.post(200, scheduler.Directive{})
		w.RunFor(20 * ms)
	}
	w.RunFor(time.Second)
	if len(w.server.receipts) != 100 {
		t.Fatalf("%d of 100 messages were acknowledged", len(w.server.receipts))
	}
	for id, r := range w.server.receipts {
		if took := r.Acked.Sub(r.FirstSent); took > 150*ms {
			t.Errorf("message %d took %v", id, took)
		}
	}
}

func TestASendErrorMovesDataAtOnce(t *testing.T) {
	w := connected(t, link(20, 100*ms), link(20, 120*ms))
	w.RunFor(time.Second)
	w.Links[0].SetUnplugged(true)
	if took := w.deliver(w.client.send(5*kB), time.Second); took > 70*ms {
		t.Errorf("it took %v, where the other link needs 62 ms", took)
	}
}

func TestASlowPathHoldsUpNoAcknowledgments(t *testing.T) {
	slow := link(20, 10*ms)
	slow.UpRate, slow.Queue = 0.064*netsim.Mbit, time.Second
	w := connected(t, slow, link(20, 40*ms))
	w.server.send(endless)
	w.RunFor(3 * time.Second)
	if got := float64(w.carried(3 * time.Second)[1]) * 8 / 3e6; got < 19 {
		t.Errorf("the healthy link of 20 Mbit/s carried %.1f", got)
	}
}

func TestOpenThenCloseKeepsTheConnection(t *testing.T) {
	w := newWorld(t, 1, link(10, 20*ms), link(10, 200*ms))
	w.clientConfig.Paths = w.Paths()[:1]
	f := w.connect().server.send(mB)
	if err := w.client.try(func(c *transport.EventConn) error { return c.AbandonPath(0) }); !errors.Is(err, transport.ErrLastPath) {
		t.Errorf("abandoning the only path: %v", err)
	}
	_, err := w.openPath(1)
	w.must(err)
	w.client.abandon(0)
	w.deliver(f, 20*time.Second)
	if got := w.server.path(0).State; got != transport.PathClosed {
		t.Errorf("the old path is %v", got)
	}
}

func TestOpenThenCloseWaitsForTheServerToo(t *testing.T) {
	w := newWorld(t, 1, link(10, 20*ms), link(10, 20*ms))
	w.clientConfig.Paths = w.Paths()[:1]
	w.connect().RunFor(time.Second)
	_, err := w.openPath(1)
	w.must(err)
	w.client.abandon(0)
	// The client's challenge gets through, and none of its responses.
	w.RunFor(15 * ms)
	w.Links[1].Filter(netsim.Up, func(*netsim.Datagram) bool { return false })
	w.RunFor(10 * time.Second)
	w.deliver(w.server.send(100*kB), time.Second)
}

func TestAReplacementThatFailsLeavesTheOldPath(t *testing.T) {
	w := newWorld(t, 1, link(10, 20*ms), link(10, 20*ms))
	w.clientConfig.Paths = w.Paths()[:1]
	w.connect().Links[1].SetLoss(1)
	id, err := w.openPath(1)
	w.must(err)
	w.client.abandon(0)
	w.until("given up", 5*time.Second, func() bool { return w.client.paths[id].State == transport.PathClosed })
	w.deliver(w.server.send(100*kB), time.Second)
}

func TestEitherEndAbandonsAPathInMidTransfer(t *testing.T) {
	for _, byClient := range []bool{true, false} {
		for id := range scheduler.PathID(2) {
			w := connected(t, link(10, 20*ms), link(10, 50*ms))
			f := w.server.send(3 * mB)
			w.RunFor(500 * ms)
			map[bool]*end{true: w.client, false: w.server}[byClient].abandon(id)
			w.RunFor(200 * ms)
			if got := w.carried(500 * ms); got[id] != 0 {
				t.Errorf("abandoned path %d carried %d bytes", id, got[id])
			}
			w.deliver(f, 5*time.Second)
		}
	}
}

func TestManyRebindingsLeakNothing(t *testing.T) {
	w := connected(t, link(5, 20*ms), link(5, 30*ms))
	down, up := w.server.send(endless), w.client.send(endless)
	for i := range 40 {
		if l := w.Links[i%2]; i%3 == 0 {
			l.RebindAddress()
		} else {
			l.Rebind()
		}
		w.RunFor(400 * ms)
	}
	w.RunFor(4 * time.Second)
	if d, u := w.goodput(down, time.Second), w.goodput(up, time.Second); min(d, u) < 7 {
		t.Errorf("%.1f Mbit/s down and %.1f up, on two links of 5", d, u)
	}
	if got := len(w.server.stats().Paths); got != 2 {
		t.Errorf("the server has had %d paths", got)
	}
}

func TestADownloadSurvivesRebinding(t *testing.T) {
	w := connected(t, link(10, 40*ms))
	f := w.server.send(3 * mB)
	w.RunFor(time.Second)
	// The outage takes the client's last acknowledgments, so that it has no
	// reason to speak, and the server writes to a port that is gone.
	w.Links[0].SetLoss(1)
	w.RunFor(300 * ms)
	w.Links[0].Rebind()
	w.Links[0].SetLoss(0)
	w.deliver(f, 6*time.Second)
}

func TestOnlyLivePathsAreLimited(t *testing.T) {
	w := newWorld(t, 1, link(10, 20*ms), link(10, 20*ms))
	w.clientConfig.Paths = w.Paths()[:1]
	w.connect()
	for range 30 {
		id, err := w.openPath(1)
		w.must(err)
		w.until("open", time.Second, func() bool { return w.server.paths[id].State == transport.PathActive })
		w.client.abandon(id)
		w.RunFor(100 * ms)
	}
	w.RunFor(time.Second)
	for range 7 {
		_, err := w.openPath(1)
		w.must(err)
	}
	if _, err := w.openPath(1); !errors.Is(err, transport.ErrPathLimit) {
		t.Errorf("a ninth path: %v", err)
	}
	// Their connection IDs were issued ahead, so one exchange validates them all.
	w.until("all open", 35*ms+8*4*ms, func() bool { return w.server.count(transport.PathActive) == 8 })
}

func TestTheServerLimitsPaths(t *testing.T) {
	w := newWorld(t, 1, link(10, 20*ms), link(10, 20*ms))
	w.serverConfig.MaxPaths = 2
	id, err := w.connect().openPath(1)
	w.must(err)
	w.RunFor(time.Second)
	if got := w.client.paths[id].State; got != transport.PathValidating {
		t.Fatalf("a path beyond the server's limit is %v", got)
	}
	w.client.abandon(1)
	w.until("open once there is room", time.Second, func() bool { return w.client.paths[id].State == transport.PathActive })
}

func TestDiallingRacesTheLocalAddresses(t *testing.T) {
	cases := map[string]struct {
		harm   func(*netsim.Link)
		within time.Duration
	}{
		"silent":           {func(l *netsim.Link) { l.SetLoss(1) }, 400 * ms},
		"silent downwards": {func(l *netsim.Link) { l.Filter(netsim.Down, func(*netsim.Datagram) bool { return false }) }, 400 * ms},
		"switched off":     {func(l *netsim.Link) { l.SetUnplugged(true) }, 100 * ms},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, link(10, 20*ms), link(10, 20*ms))
			c.harm(w.Links[0])
			w.dial().until("established", c.within, func() bool { return w.server.established })
			w.deliver(w.server.send(100*kB), time.Second)

			w.Links[0].SetLoss(0)
			w.Links[0].SetUnplugged(false)
			w.Links[0].Filter(netsim.Down, nil)
			w.until("on both links", 10*time.Second, func() bool { return w.client.count(transport.PathActive) == 2 })
		})
	}
}

func TestASlowFirstAddressStillWinsTheRace(t *testing.T) {
	w := newWorld(t, 1, link(10, 600*ms), link(10, 20*ms))
	w.Links[1].SetLoss(1)
	w.dial().until("established", 1300*ms, func() bool { return w.server.established })
	w.deliver(w.server.send(10*kB), 2*time.Second)
}

func TestWithoutMultipathTheConnectionMovesToTheNextAddress(t *testing.T) {
	w := newWorld(t, 1, link(10, 20*ms), link(10, 20*ms))
	w.serverConfig.DisableMultipath = true
	f := w.connect().server.send(3 * mB)
	w.RunFor(500 * ms)
	w.Links[0].SetLoss(1)
	w.deliver(f, 8*time.Second)
}

func TestEqualLinksAddUp(t *testing.T) {
	for _, name := range []string{"minrtt", "directive"} {
		w := newWorld(t, 1, link(100, 10*ms), link(100, 10*ms))
		w.serverConfig.Scheduler = check(scheduler.Lookup(name))(t)
		f := w.connect().server.send(endless)
		w.RunFor(500 * ms)
		if got := w.goodput(f, time.Second); got < 180 {
			t.Errorf("%s: %.0f Mbit/s on two links of 100", name, got)
		}
		for _, p := range w.server.stats().Paths {
			if l := p.Limited; l.Window+l.Pacer < time.Second {
				t.Errorf("%s: path %d does not blame its window or pacer: %+v", name, p.ID, l)
			}
		}
	}
}

func TestABackupPathIsALastResort(t *testing.T) {
	w := newWorld(t, 1, link(10, 60*ms), link(10, 10*ms))
	w.clientConfig.Paths = w.Paths()
	w.clientConfig.Paths[1].Backup = true
	f := w.connect().server.send(endless)
	if got := w.carried(2 * time.Second); got[1] > got[0]/100 {
		t.Errorf("the links carried %v bytes", got)
	}
	w.Links[0].SetLoss(1)
	if got := w.goodput(f, 2*time.Second); got < 7 {
		t.Errorf("%.1f Mbit/s over the backup", got)
	}
	w.Links[0].SetLoss(0)
	w.must(w.client.try(func(c *transport.EventConn) error { return c.SetPathBackup(1, false) }))
	w.RunFor(3 * time.Second)
	if got := w.goodput(f, 2*time.Second); got < 17 {
		t.Errorf("%.1f Mbit/s with both available", got)
	}
}

func TestEachPathGetsItsOwnController(t *testing.T) {
	w := newWorld(t, 1, link(10, 20*ms), link(10, 20*ms))
	w.clientConfig.Paths = w.Paths()
	w.clientConfig.Paths[1].Labels = scheduler.Labels{"link_type": "satellite"}
	var kinds []string
	w.clientConfig.Controller = func(p *congestion.Path) congestion.Controller {
		kinds = append(kinds, p.Labels["link_type"])
		return newreno.New(p)
	}
	w.connect()
	if fmt.Sprint(kinds) != "[ satellite]" {
		t.Errorf("controllers were made for %q", kinds)
	}
}

func TestAnOutageIsNotTakenForARoundTrip(t *testing.T) {
	w := connected(t, link(10, 20*ms), link(10, 50*ms))
	w.server.send(endless)
	w.RunFor(2 * time.Second)
	w.Links[0].SetLoss(1)
	w.RunFor(10 * time.Second)
	w.Links[0].Rebind()
	w.Links[0].SetLoss(0)
	w.until("back", 5*time.Second, func() bool { return w.server.paths[0].State == transport.PathActive })
	if rtt := w.server.path(0).RTT; rtt > 100*ms {
		t.Errorf("the round trip is thought to be %v", rtt)
	}
}
