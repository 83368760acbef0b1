package congestion_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plait-quic/plait/congestion"
	"github.com/plait-quic/plait/congestion/newreno"
)

const ms = time.Millisecond

var start = time.Unix(1_000_000, 0)

func TestRTT(t *testing.T) {
	var rtt congestion.RTT
	if rtt.Measured() || rtt.Smoothed() != congestion.InitialRTT || rtt.Variation() != congestion.InitialRTT/2 {
		t.Errorf("without a sample: %+v", rtt)
	}
	for _, step := range []struct {
		name                               string
		sample, delay                      time.Duration
		adjusted, min, smoothed, variation time.Duration
	}{
		{"the first keeps its delay", 80 * ms, 10 * ms, 80 * ms, 80 * ms, 80 * ms, 40 * ms},
		{"a delay is taken out", 130 * ms, 10 * ms, 120 * ms, 80 * ms, 85 * ms, 40 * ms},
		{"but not below the minimum", 85 * ms, 10 * ms, 85 * ms, 80 * ms, 85 * ms, 30 * ms},
		{"a new minimum", 45 * ms, 5 * ms, 45 * ms, 45 * ms, 80 * ms, 32500 * time.Microsecond},
	} {
		got := []time.Duration{rtt.Update(step.sample, step.delay), rtt.Min(), rtt.Smoothed(), rtt.Variation(), rtt.Latest()}
		if want := []time.Duration{step.adjusted, step.min, step.smoothed, step.variation, step.sample}; !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", step.name, got, want)
		}
	}
	rtt.Update(200*ms, 0)
	if rtt.ForgetMin(); rtt.Min() != 200*ms {
		t.Errorf("the forgotten minimum is %v", rtt.Min())
	}
}

func TestRTTOfACoarseClock(t *testing.T) {
	var rtt congestion.RTT
	if rtt.Update(0, 0); !rtt.Measured() || rtt.Smoothed() <= 0 {
		t.Errorf("a zero sample gives %+v", rtt)
	}
}

// A flight sends and acknowledges packets of 1000 bytes, in order.
type flight struct {
	congestion.Delivery
	stamps []congestion.Stamp
}

func (f *flight) send(at time.Duration) {
	f.stamps = append(f.stamps, f.OnSent(start.Add(at), 1000, 1000*len(f.stamps)))
}

func (f *flight) ack(at time.Duration, packets int) congestion.Sample {
	for i := range slices.Backward(f.stamps[:packets]) { // as an ACK frame lists them
		f.OnAcked(&f.stamps[i], 1000)
	}
	f.stamps = f.stamps[packets:]
	return f.TakeSample(start.Add(at), 10*ms)
}

// steady returns a flight that has sent a packet each millisecond for 100 ms,
// with a round trip of 10 ms.
func steady() (f *flight, last congestion.Sample) {
	f = new(flight)
	for at := time.Duration(0); at < 100*ms; at += ms {
		if at >= 10*ms {
			last = f.ack(at, 1)
		}
		f.send(at)
	}
	return f, last
}

func TestDeliveryRate(t *testing.T) {
	f, s := steady()
	if s.Rate != 1e6 || s.Delivered != 10_000 || s.Stamp.InFlight != 10_000 {
		t.Errorf("steady: %+v", s)
	}
	f.OnLost(500)
	if s = f.ack(100*ms, 10); s.Rate != 1e6 || s.Lost != 500 {
		t.Errorf("compressed ACKs beat the sending rate: %+v", s)
	}
	if s = f.TakeSample(start.Add(101*ms), 0); s != (congestion.Sample{}) {
		t.Errorf("nothing acknowledged: %+v", s)
	}
	f.send(time.Minute)
	if s = f.ack(time.Minute+10*ms, 1); s.Rate != 1e5 {
		t.Errorf("idle time counts: %+v", s)
	}
	f.send(time.Hour)
	if s = f.ack(time.Hour+ms, 1); s.Rate != 0 {
		t.Errorf("an interval under the round trip is trusted: %+v", s)
	}
}

func TestAppLimitedLastsUntilTheGapIsDelivered(t *testing.T) {
	f, _ := steady()
	f.MarkAppLimited(10_000)
	var tainted []time.Duration
	for at := 100 * ms; at < 140*ms; at += ms {
		if f.ack(at, 1).Stamp.AppLimited {
			tainted = append(tainted, at)
		}
		f.send(at)
	}
	if len(tainted) != 10 || tainted[0] != 110*ms {
		t.Errorf("the samples at %v are application-limited, want the round from 110 ms", tainted)
	}
}

func TestPacerKeepsItsRate(t *testing.T) {
	for _, rate := range []congestion.Rate{5e3, 1e6, 123_456_789} {
		for _, late := range []time.Duration{0, 900 * time.Microsecond} {
			var pacer congestion.Pacer
			pacer.Set(start, rate, 2400, 0)
			pacer.Spend(pacer.Allowance(start))
			now, sent := start, 0
			for range 1000 {
				now = pacer.Next().Add(late)
				n := pacer.Allowance(now)
				if n < 2400 {
					t.Fatalf("at %v B/s, waking when told allows %d bytes", rate, n)
				}
				pacer.Spend(n)
				sent += n
			}
			if got := congestion.RateOf(sent, now.Sub(start)); got < 0.995*rate || got > 1.001*rate {
				t.Errorf("waking %v late sends at %v, want %v", late, got, rate)
			}
		}
	}
}

func TestPacerBoundsBurstsAndRepaysDebts(t *testing.T) {
	var pacer congestion.Pacer
	if n := pacer.Allowance(start); n != 0 {
		t.Errorf("the zero pacer allows %d bytes", n)
	}
	pacer.Set(start, 1e6, 2000, 12_000)
	later := start.Add(time.Hour)
	if n := pacer.Allowance(later); n != 12_000 {
		t.Errorf("an hour's pause allows %d bytes", n)
	}
	pacer.Spend(20_000)
	if wait := pacer.Next().Sub(later).Round(100 * time.Microsecond); wait != 10*ms {
		t.Errorf("an overdraft of 8000 bytes costs %v", wait)
	}
}

func TestRegistry(t *testing.T) {
	if _, err := congestion.Lookup("NewReno"); err != nil {
		t.Error(err)
	}
	if _, err := congestion.Lookup("vegas"); err == nil || !strings.Contains(err.Error(), "newreno") {
		t.Errorf("an unknown name gives %v, want the known ones", err)
	}
	defer func() {
		if recover() == nil {
			t.Error("a name was registered twice")
		}
	}()
	congestion.Register("NEWRENO", newreno.New)
}
