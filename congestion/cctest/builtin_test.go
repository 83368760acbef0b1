package cctest

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/plait-quic/plait/congestion"
	_ "github.com/plait-quic/plait/congestion/bbr"
	_ "github.com/plait-quic/plait/congestion/copa"
	_ "github.com/plait-quic/plait/congestion/cubic"
	_ "github.com/plait-quic/plait/congestion/leocc"
)

func eachBuiltIn(t testing.TB, test func(name string, factory congestion.Factory)) {
	t.Helper()
	for _, name := range congestion.Names() {
		factory, err := congestion.Lookup(name)
		if err != nil {
			t.Fatal(err)
		}
		test(name, factory)
	}
}

func TestBuiltInsOnADeepQueue(t *testing.T) {
	link := Link{Rate: 50 * Mbit, RTT: 40 * ms, Queue: 200 * ms, AckEvery: 8}
	oneWay := map[string]time.Duration{}
	eachBuiltIn(t, func(name string, factory congestion.Factory) {
		trace := Simulate(link, 20*time.Second, 1, Flow{Controller: factory})[0].Between(5*time.Second, 20*time.Second)
		if oneWay[name] = link.RTT/2 + trace.QueueDelay(0.95); trace.Throughput() < 47*Mbit {
			t.Errorf("%s: %.1f Mbit/s", name, trace.Throughput()/Mbit)
		}
	})
	if max(oneWay["bbr3"], oneWay["copa"], oneWay["leocc"]) > oneWay["cubic"]/3 {
		t.Errorf("P95 one-way delays: %v", oneWay)
	}
}

// FuzzBuiltIns puts every controller on an odd link, on which it must keep its
// answers sane and its data moving.
func FuzzBuiltIns(f *testing.F) {
	for seed := range uint64(12) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 0))
		between := func(low, high float64) float64 { return low * math.Pow(high/low, random.Float64()) }
		span := func(low, high time.Duration) time.Duration {
			return time.Duration(between(float64(low), float64(high)))
		}
		link := Link{
			Rate: congestion.Rate(between(0.1, 10)) * Mbit, RTT: span(time.Microsecond, 400*ms), Queue: span(ms, time.Second),
			Jitter: span(1, 20*ms), Aggregation: span(1, 50*ms), MarkAbove: span(5*ms, 10*time.Second),
			Loss: between(1e-5, 0.05), Reorder: between(1e-5, 0.1), AckEvery: int(between(1, 65)),
			Outages: []Outage{{At: span(ms, 2*time.Second), Length: span(ms, time.Second), Hold: seed%2 == 0}},
			Changes: []Change{{At: span(ms, 3*time.Second), RTT: span(ms, 400*ms), MSS: int(between(1200, 9000))}},
		}
		eachBuiltIn(t, func(name string, factory congestion.Factory) {
			trial := trial{factory: factory, link: link}
			flow := Flow{Source: []Source{nil, Video}[seed/2%2]}
			if rate := trial.simulate(flow)[0].Throughput(); trial.fault != nil || rate == 0 {
				t.Errorf("%s on %+v: %v at %v B/s", name, link, trial.fault, rate)
			}
		})
	})
}

// exercise returns a function that plays one packet and its ACK, and now and
// then a loss, to a new controller.
func exercise(factory congestion.Factory) func() {
	path := &congestion.Path{MSS: 1400, Rand: rand.New(rand.NewPCG(1, 1))}
	c, now, n := factory(path), epoch, 0
	ack, loss := new(congestion.Ack), &congestion.Loss{Packets: make([]congestion.LostPacket, 1)}
	return func() {
		sent := now
		c.OnSent(now, path.MSS)
		stamp := path.Delivery.OnSent(now, path.MSS, 0)
		now = now.Add(ms)
		if n++; n%100 == 0 {
			loss.Now, loss.NewestSent, loss.Bytes = now, sent, path.MSS
			loss.Packets[0] = congestion.LostPacket{Size: path.MSS, Stamp: stamp}
			path.Delivery.OnLost(path.MSS)
			c.OnLoss(loss)
			return
		}
		path.Delivery.OnAcked(&stamp, path.MSS)
		*ack = congestion.Ack{
			Now: now, NewestSent: sent, Bytes: path.MSS, Packets: 1, PriorInFlight: c.Window(), WindowLimited: true,
			RTT: path.RTT.Update(ms, 0), Sample: path.Delivery.TakeSample(now, 0),
		}
		c.OnAck(ack)
	}
}

func TestBuiltInsDoNotAllocate(t *testing.T) {
	eachBuiltIn(t, func(name string, factory congestion.Factory) {
		step := exercise(factory)
		allocs := testing.AllocsPerRun(1, func() {
			for range 6000 {
				step()
			}
		})
		if allocs > 0 {
			t.Errorf("%s allocates %v times", name, allocs)
		}
	})
}

func BenchmarkPacket(b *testing.B) {
	eachBuiltIn(b, func(name string, factory congestion.Factory) {
		b.Run(name, func(b *testing.B) {
			for step := exercise(factory); b.Loop(); {
				step()
			}
		})
	})
}

// BenchmarkFigures reports the simulated figures of docs/controllers.md.
func BenchmarkFigures(b *testing.B) {
	deep := Link{Rate: 50 * Mbit, RTT: 40 * ms, Queue: 200 * ms}
	lossy := Link{Rate: 80 * Mbit, RTT: 40 * ms, Queue: 100 * ms, Jitter: 5 * ms, Loss: 0.002}
	eachBuiltIn(b, func(name string, factory congestion.Factory) {
		b.Run(name, func(b *testing.B) {
			run := func(link Link, source Source, seed uint64) Trace {
				flow := Flow{Controller: factory, Source: source, Stop: 30 * time.Second}
				return Simulate(link, 35*time.Second, seed, flow)[0].Between(5*time.Second, 30*time.Second)
			}
			for b.Loop() {
				bulk := run(deep, nil, 1)
				b.ReportMetric(float64(bulk.Throughput()/Mbit), "deep-Mbit/s")
				b.ReportMetric(bulk.QueueDelay(0.95).Seconds()*1e3, "deep-queue-p95-ms")
				b.ReportMetric(float64(run(lossy, nil, 1).Throughput()/Mbit), "lossy-Mbit/s")
				var video Trace
				for seed := range uint64(10) {
					video.Messages = append(video.Messages, run(lossy, Video, seed).Messages...)
				}
				b.ReportMetric(video.Latency(0.5, 100_000).Seconds()*1e3, "keyframe-p50-ms")
				b.ReportMetric(video.Latency(0.95, 100_000).Seconds()*1e3, "keyframe-p95-ms")
			}
		})
	})
}
