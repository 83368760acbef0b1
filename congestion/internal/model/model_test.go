package model

import (
	"math"
	"testing"
	"time"

	"github.com/plait-quic/plait/congestion"
)

const ms = time.Millisecond

var start = time.Unix(1_000_000, 0)

func TestMaxForgetsByPeriods(t *testing.T) {
	var m Max[int]
	for i, step := range []struct{ length, add, want int }{
		{3, 9, 9}, {3, 4, 9}, {3, 2, 9}, {3, 1, 4}, {2, 0, 1}, {MaxPeriods, 0, 1}, {1, 0, 0},
	} {
		m.Advance(step.length)
		if m.Add(step.add); m.Value() != step.want {
			t.Errorf("step %d: got %d, want %d", i, m.Value(), step.want)
		}
	}
}

func TestLull(t *testing.T) {
	var l Lull
	for _, step := range []struct {
		at            time.Duration
		quiet, recent bool
	}{
		{0, true, false}, {150 * ms, false, false}, {160 * ms, true, false}, {300 * ms, true, false},
		{400 * ms, true, true}, {1300 * ms, false, true}, {1500 * ms, false, false},
	} {
		now := start.Add(step.at)
		if l.Update(now, step.quiet); l.Recent(now) != step.recent {
			t.Errorf("at %v: recent is not %v", step.at, step.recent)
		}
	}
}

func TestTrains(t *testing.T) {
	const us = time.Microsecond
	for _, tt := range []struct {
		name           string
		packets        int
		sent, acked    time.Duration // between packets of 1000 bytes
		busy           bool
		want           congestion.Rate
		wantSaturation bool
	}{
		{"the path spreads it", 100, 100 * us, 200 * us, false, 5e6, true},
		{"the path keeps up", 100, 100 * us, 100 * us, false, 10e6, false},
		{"compressed ACKs", 100, 100 * us, us, false, 10e6, false},
		{"too short", 20, 100 * us, 200 * us, false, 0, false},
		{"not paced", 100, 0, 200 * us, false, 0, false},
		{"no pause before", 100, 100 * us, 200 * us, true, 0, false},
	} {
		var trains Trains
		path := &congestion.Path{MSS: 1000, InFlight: 1}
		if !tt.busy {
			path.Delivery.MarkAppLimited(0)
		}
		// The last packet is not of the train, and its ACK ends the measurement.
		sent := make([]time.Time, tt.packets+1)
		for i := range sent {
			sent[i] = start.Add(time.Duration(i)*tt.sent + time.Duration(i/tt.packets)*20*ms)
			trains.OnSent(path, sent[i], 1000, 10e6)
		}
		var got Train
		for i := range sent {
			path.Delivery.OnAcked(&congestion.Stamp{}, 1000)
			got = trains.OnAck(path, &congestion.Ack{Now: start.Add(40*ms + time.Duration(i)*tt.acked), NewestSent: sent[i]})
		}
		if math.Abs(float64(got.Rate-tt.want)) > 1 || got.Saturated != tt.wantSaturation {
			t.Errorf("%s: got %+v", tt.name, got)
		}
	}
}
