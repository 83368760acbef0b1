package transport_test

import (
	"testing"
	"time"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

const (
	ackPatience   = 100 * ms
	frameInterval = 20 * ms
	frameSize     = 200
)

// A trickle is a server that sends small frames at a steady pace.
type trickle struct {
	*world
	flow *flow
}

func newTrickle(t *testing.T, delay time.Duration, links ...netsim.LinkConfig) trickle {
	w := newWorld(t, 1, links...)
	w.serverConfig.AckPatience = delay
	r := trickle{w.connect(), w.server.open()}
	r.play(2 * time.Second)
	return r
}

// play returns how many packets the client answered with.
func (r trickle) play(d time.Duration) int64 {
	before := r.client.stats().PacketsSent
	for range d / frameInterval {
		r.server.do(func(*transport.EventConn) { r.flow.write(frameSize) })
		r.RunFor(frameInterval)
	}
	return r.client.stats().PacketsSent - before
}

// loseNext drops the next packet toward the client.
func (r trickle) loseNext() {
	lost := false
	r.Links[0].Filter(netsim.Down, func(*netsim.Datagram) bool {
		keep := lost
		lost = true
		return keep
	})
}

func TestPatienceThinsOutTheAcksOfATrickle(t *testing.T) {
	usual := newTrickle(t, 0, link(20, 30*ms)).play(5 * time.Second)
	r := newTrickle(t, ackPatience, link(20, 30*ms))
	sent := r.server.stats().PacketsSent
	if acks := r.play(5 * time.Second); acks > 55 || usual < 125 {
		t.Errorf("%d ACKs for 250 frames, and %d without patience", acks, usual)
	}
	if sent = r.server.stats().PacketsSent - sent; sent > 255 {
		t.Errorf("%d packets for 250 frames: waiting ACKs are taken for losses", sent)
	}
	if rtt := r.server.path(0).RTT; rtt > 32*ms {
		t.Errorf("the round trip is taken to be %v", rtt)
	}
}

func TestPatienceDoesNotDelayARepair(t *testing.T) {
	repair := func(delay time.Duration) (frames int) {
		r := newTrickle(t, delay, link(20, 30*ms))
		r.loseNext()
		for want := 2*int(time.Second/frameInterval)*frameSize + frameSize; r.flow.received() < want; frames++ {
			r.play(frameInterval)
		}
		return frames
	}
	if usual, patient := repair(0), repair(ackPatience); patient > usual || usual < 3 {
		t.Errorf("a lost frame comes %d frames later, and %d without patience", patient, usual)
	}
}

func TestPatienceEndsWithALossAndReturns(t *testing.T) {
	r := newTrickle(t, ackPatience, link(20, 30*ms))
	r.loseNext()
	r.play(200 * ms)
	wary := r.play(800 * ms)
	r.play(400 * ms)
	if calm := r.play(800 * ms); wary < 20 || calm > 10 {
		t.Errorf("%d ACKs for 40 frames after a loss, and %d later on", wary, calm)
	}
}

func TestPatienceLeavesABurstItsWindow(t *testing.T) {
	burst := func(delay time.Duration) time.Duration {
		r := newTrickle(t, delay, link(20, 30*ms))
		return r.deliver(r.server.send(200*kB), 5*time.Second)
	}
	if usual, patient := burst(0), burst(ackPatience); patient > usual+usual/10 {
		t.Errorf("a burst takes %v, and %v without patience", patient, usual)
	}
}

func TestTwoPathsAreWatchedWithoutPatience(t *testing.T) {
	if acks := newTrickle(t, ackPatience, link(20, 30*ms), link(20, 60*ms)).play(5 * time.Second); acks < 125 {
		t.Errorf("%d ACKs for 250 frames", acks)
	}
}

func TestCriticalDataEndsPatience(t *testing.T) {
	r := newTrickle(t, ackPatience, link(20, 30*ms))
	r.server.do(func(*transport.EventConn) { r.flow.stream.SetClass(scheduler.Critical) })
	if acks := r.play(5 * time.Second); acks < 120 {
		t.Errorf("%d ACKs for 250 frames", acks)
	}
}

func TestPatienceIsBounded(t *testing.T) {
	w := newWorld(t, 1, link(20, 30*ms))
	for _, delay := range []time.Duration{-1, 2 * time.Second} {
		if _, err := w.Dial(&transport.Config{AckPatience: delay}, transport.NopHandler{}); err == nil {
			t.Errorf("a patience of %v is taken", delay)
		}
	}
}
