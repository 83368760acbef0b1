package model

import (
	"time"

	"github.com/plait-quic/plait/congestion"
)

const (
	// trainPackets is the fewest packets whose spacing outweighs jitter.
	trainPackets = 24
	// lateWake is how late a paced sender may run without breaking its train.
	lateWake = 2 * time.Millisecond
	// stretch is how much longer than it took to send a train must take to
	// arrive, to show that the path and not the pacer set its rate.
	stretch = 1.1
)

// Trains measures a path's capacity from an application's bursts.
//
// A delivery rate sample spans a round trip or more, so a burst smaller than the
// bandwidth-delay product never shows the path's rate in one. The time between
// the burst's first and last acknowledgments does. Like a sample, the result
// never exceeds the rate at which the burst was sent.
type Trains struct {
	// The train being sent. Only one that follows a pause is of interest.
	start, end time.Time
	bytes      int
	afterPause bool

	// The train being acknowledged: the latest that grew long enough.
	from, to    time.Time
	first, last arrival
}

type arrival struct {
	sent, acked time.Time
	delivered   int64
}

// A Train is the measurement of one burst. The zero value is none.
type Train struct {
	Rate congestion.Rate
	// Saturated reports that Rate is the path's capacity, not just a lower bound.
	Saturated bool
}

// OnSent takes a packet that the pacer released at rate.
func (t *Trains) OnSent(path *congestion.Path, now time.Time, size int, rate congestion.Rate) {
	if t.paused(path, now, rate) {
		t.start, t.bytes, t.afterPause = now, 0, path.Delivery.AppLimited()
	}
	t.end = now
	t.bytes += size
	switch {
	case t.from.Equal(t.start):
		t.to = now
	case t.afterPause && t.bytes >= trainPackets*path.MSS && t.first.sent.IsZero():
		t.from, t.to = t.start, now
	}
}

func (t *Trains) paused(path *congestion.Path, now time.Time, rate congestion.Rate) bool {
	return now.Sub(t.end) > rate.Time(Quantum(rate, path.MSS))+lateWake
}

// OnAck returns the measurement that ack completes, if any.
func (t *Trains) OnAck(path *congestion.Path, ack *congestion.Ack) Train {
	if t.from.IsZero() || ack.NewestSent.Before(t.from) {
		return Train{}
	}
	if !ack.NewestSent.After(t.to) {
		t.last = arrival{ack.NewestSent, ack.Now.Add(-ack.Delay), path.Delivery.Delivered()}
		if t.first.sent.IsZero() {
			t.first = t.last
		}
		if path.InFlight > 0 {
			return Train{}
		}
	}
	first, last := t.first, t.last
	t.from, t.first, t.last = time.Time{}, arrival{}, arrival{}
	bytes := int(last.delivered - first.delivered)
	sending, arriving := last.sent.Sub(first.sent), last.acked.Sub(first.acked)
	if bytes < trainPackets*path.MSS || sending <= 0 {
		return Train{}
	}
	return Train{
		Rate:      congestion.RateOf(bytes, max(sending, arriving)),
		Saturated: float64(arriving) > stretch*float64(sending),
	}
}
