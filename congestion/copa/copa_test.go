package copa

import (
	"testing"
	"time"

	"github.com/plait-quic/plait/congestion"
	"github.com/plait-quic/plait/congestion/cctest"
	"github.com/plait-quic/plait/congestion/cubic"
)

const (
	ms   = time.Millisecond
	sec  = time.Second
	mbit = cctest.Mbit
)

func TestConformance(t *testing.T) { cctest.Run(t, New) }

func alone(link cctest.Link, d time.Duration) cctest.Trace {
	return cctest.Simulate(link, d, 1, cctest.Flow{Controller: New})[0]
}

func TestKeepsAFewPacketsQueuedWhateverTheBuffer(t *testing.T) {
	for _, link := range []cctest.Link{
		{Rate: 10 * mbit, RTT: 40 * ms, Queue: 40 * ms, AckEvery: 1},
		{Rate: 10 * mbit, RTT: 40 * ms, Queue: 2 * sec},
		{Rate: 10 * mbit, RTT: 2 * ms, Queue: 200 * ms},
		{Rate: 0.2 * mbit, RTT: 40 * ms, Queue: 2 * sec},
	} {
		trace := alone(link, 25*sec).Between(5*sec, 25*sec)
		queued := float64(trace.QueueDelay(0.5)) / float64(link.Rate.Time(1400))
		if queued < 1 || queued > 5 || trace.Throughput() < 0.95*link.Rate {
			t.Errorf("%+v: %.1f Mbit/s with %.1f packets queued", link, trace.Throughput()/mbit, queued)
		}
	}
}

func TestQueueEmptiesEveryFewRounds(t *testing.T) {
	link := cctest.Link{Rate: 10 * mbit, RTT: 40 * ms, Queue: sec, AckEvery: 1}
	trace := alone(link, 8*sec)
	for at := 4 * sec; at < 8*sec; at += 10 * link.RTT {
		if least := trace.Between(at, at+10*link.RTT).QueueDelay(0); least > link.Rate.Time(1400) {
			t.Errorf("in ten rounds from %v the queue stays above %v", at, least)
		}
	}
}

func TestIgnoresRandomLoss(t *testing.T) {
	link := cctest.Link{Rate: 20 * mbit, RTT: 40 * ms, Queue: 100 * ms, Loss: 0.01}
	if got := alone(link, 8*sec).Between(3*sec, 8*sec).Throughput(); got < 0.95*link.Rate {
		t.Errorf("%.1f Mbit/s", got/mbit)
	}
}

func TestSparseACKsAreNotAQueue(t *testing.T) {
	for _, every := range []int{8, 16, 32} {
		link := cctest.Link{Rate: 50 * mbit, RTT: 40 * ms, Queue: 200 * ms, AckEvery: every}
		trace := alone(link, 10*sec).Between(3*sec, 10*sec)
		if trace.Throughput() < 0.9*link.Rate || trace.QueueDelay(0.95) > 35*ms {
			t.Errorf("an ACK for %d: %.1f Mbit/s behind %v", every, trace.Throughput()/mbit, trace.QueueDelay(0.95))
		}
	}
}

func TestOwnQueueDoesNotCreepIntoTheMinimum(t *testing.T) {
	link := cctest.Link{Rate: 10 * mbit, RTT: 40 * ms, Queue: sec, AckEvery: 8}
	trace := alone(link, 90*sec)
	if early, late := trace.Between(3*sec, 9*sec).QueueDelay(0.5), trace.Between(80*sec, 90*sec).QueueDelay(0.5); late > early+5*ms {
		t.Errorf("the queue grows from %v to %v", early, late)
	}
}

func TestGrowthAccelerates(t *testing.T) {
	link := cctest.Link{Rate: 5 * mbit, RTT: 40 * ms, Queue: 200 * ms, Changes: []cctest.Change{{At: 3 * sec, Rate: 100 * mbit}}}
	// At a steady two packets a round, the larger pipe would take seven seconds.
	if got := alone(link, 4*sec).Between(3800*ms, 4*sec).Throughput(); got < 90*mbit {
		t.Errorf("%.1f Mbit/s twenty rounds after the jump", got/mbit)
	}
}

// spy notes 1/δ each second.
type spy struct {
	*controller
	backlogs [60]float64
}

func (s *spy) OnAck(ack *congestion.Ack) {
	s.controller.OnAck(ack)
	s.backlogs[ack.Now.Second()] = s.backlog
}

func TestCompetesWithCubicAndThenRelaxes(t *testing.T) {
	var s spy
	link := cctest.Link{Rate: 10 * mbit, RTT: 40 * ms, Queue: 120 * ms}
	trace := cctest.Simulate(link, 42*sec, 1,
		cctest.Flow{Controller: func(p *congestion.Path) congestion.Controller {
			s.controller = New(p).(*controller)
			return &s
		}},
		cctest.Flow{Controller: cubic.New, Start: 3 * sec, Stop: 23 * sec})[0]

	if b := s.backlogs; b[2] != defaultBacklog || b[10] < 3*defaultBacklog || b[28] != defaultBacklog {
		t.Errorf("1/δ by the second: %v", b[:30])
	}
	// A δ of 0.5 would get two packets per 100 ms of queue, which is 0.2 Mbit/s.
	if got := trace.Between(8*sec, 23*sec).Throughput(); got < 2*mbit {
		t.Errorf("%.1f Mbit/s beside CUBIC", got/mbit)
	}
	if got := trace.Between(38*sec, 42*sec).QueueDelay(0.95); got > 10*ms {
		t.Errorf("a queue of %v after CUBIC has left", got)
	}
}

func TestExtremesForget(t *testing.T) {
	var e extremes
	start := time.Unix(0, 0)
	e.add(start, 10*ms, sec)
	e.add(start, 90*ms, sec)
	for at := ms; at < 2*sec; at += ms {
		low, high := e.add(start.Add(at), 50*ms, sec)
		remembers, forgot := low == 10*ms && high == 90*ms, low == 50*ms && high == 50*ms
		if at <= sec && !remembers || at > sec+sec/slots && !forgot {
			t.Fatalf("at %v: %v to %v", at, low, high)
		}
	}
}
