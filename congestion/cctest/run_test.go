package cctest

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plait-quic/plait/congestion"
	"github.com/plait-quic/plait/congestion/newreno"
)

// flawed is NewReno with some of its methods replaced.
type flawed struct {
	congestion.Controller
	window func(int) int
	rate   congestion.Rate
	onAck  func(*congestion.Ack)
}

func (f *flawed) PacingRate() congestion.Rate { return f.rate }

func (f *flawed) Window() int {
	if f.window != nil {
		return f.window(f.Controller.Window())
	}
	return f.Controller.Window()
}

func (f *flawed) OnAck(ack *congestion.Ack) {
	if f.onAck != nil {
		f.onAck(ack)
	}
	f.Controller.OnAck(ack)
}

func TestChecksCatchFlaws(t *testing.T) {
	fixed := func(n int) func(int) int { return func(int) int { return n } }
	made := 0
	for _, tt := range []struct {
		flaw, check, want string
		spoil             func(*flawed, *congestion.Path)
	}{
		{"no window", "FillsTheLink", "Window is 0", func(f *flawed, _ *congestion.Path) { f.window = fixed(0) }},
		{"timid", "FillsTheLink", "of the link", func(f *flawed, _ *congestion.Path) { f.window = fixed(14000) }},
		{"floods", "RateFalls", "of what it sent", func(f *flawed, _ *congestion.Path) { f.window = fixed(90_000) }},
		{"NaN", "SlowLink", "PacingRate is NaN", func(f *flawed, _ *congestion.Path) { f.rate = congestion.Rate(math.NaN()) }},
		{"writes its path", "SlowLink", "changed Path.InFlight", func(f *flawed, p *congestion.Path) {
			f.onAck = func(*congestion.Ack) { p.InFlight++ }
		}},
		{"distrusts large ACKs", "SparseACKs", "of the link", func(f *flawed, _ *congestion.Path) {
			f.onAck = func(ack *congestion.Ack) { ack.WindowLimited = ack.Packets <= 2 }
		}},
		{"grows unused", "Video", "without being used", func(f *flawed, p *congestion.Path) {
			f.window = func(w int) int { return w + int(p.Delivery.Delivered()) }
		}},
		{"forgets", "Video", "between keyframes", func(f *flawed, _ *congestion.Path) { f.window = fixed(35_000) }},
		{"starves a newcomer", "SharesWithItself", "a tenth", func(f *flawed, _ *congestion.Path) {
			made++
			f.window = fixed([]int{3000, 140_000}[made%2])
		}},
		{"global state", "Repeats", "differ", func(f *flawed, _ *congestion.Path) {
			made++
			f.window = fixed(20_000 + made)
		}},
	} {
		c := checks[slices.IndexFunc(checks, func(c check) bool { return c.name == tt.check })]
		err := c.run(func(p *congestion.Path) congestion.Controller {
			f := &flawed{Controller: newreno.New(p)}
			tt.spoil(f, p)
			return f
		})
		if err == nil || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("%s: %s reports %v, want %q", tt.flaw, tt.check, err, tt.want)
		}
	}
}

// witness keeps a fixed window and notes what it is told.
type witness struct {
	window                                 int
	probe                                  time.Duration
	acks                                   []congestion.Ack
	marked, persistent, spurious, timeouts int
}

func (w *witness) OnSent(time.Time, int)        {}
func (w *witness) OnAck(ack *congestion.Ack)    { w.acks = append(w.acks, *ack) }
func (w *witness) Window() int                  { return w.window }
func (w *witness) PacingRate() congestion.Rate  { return 0 }
func (w *witness) OnSpuriousLoss(time.Time)     { w.spurious++ }
func (w *witness) OnTimeout(_ time.Time, n int) { w.timeouts = max(w.timeouts, n) }
func (w *witness) ProbeInterval() time.Duration { return w.probe }

func (w *witness) OnLoss(loss *congestion.Loss) {
	w.marked += loss.Marked
	if loss.Persistent {
		w.persistent++
	}
}

// watch runs w for five seconds on a link whose bandwidth-delay product is 50 KB.
func (w *witness) watch(link Link, source Source) Trace {
	link.Rate, link.RTT, link.Queue = 10*Mbit, 40*ms, 100*ms
	flow := Flow{Controller: func(*congestion.Path) congestion.Controller { return w }, Source: source}
	return Simulate(link, 5*time.Second, 1, flow)[0].Between(time.Second, 4*time.Second)
}

func near[T ~float64 | ~int64 | ~int](t *testing.T, what string, got, want T, tolerance float64) {
	t.Helper()
	if math.Abs(float64(got-want)) > tolerance*float64(want) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func TestLinkObeysLittlesLaw(t *testing.T) {
	half := (&witness{window: 25_200}).watch(Link{AckEvery: 1}, nil)
	near(t, "the throughput of half a pipe", half.Throughput(), 5*Mbit, 0.05)

	w := &witness{window: 100_000}
	double := w.watch(Link{}, nil)
	near(t, "the throughput of two pipes", double.Throughput(), 10*Mbit, 0.01)
	near(t, "their queue", double.QueueDelay(0.5), 38*ms, 0.05)
	last := w.acks[len(w.acks)-1]
	near(t, "a rate sample", last.Sample.Rate, 10*Mbit, 0.02)
	if !last.WindowLimited || last.Sample.Stamp.AppLimited || double.LossRate() > 0 {
		t.Errorf("a saturating sender sees %+v, and loses %v", last, double.LossRate())
	}

	flood := (&witness{window: 300_000}).watch(Link{}, nil)
	near(t, "a full queue", flood.QueueDelay(1), 100*ms, 0.02)
}

func TestImpairmentsReachTheController(t *testing.T) {
	near(t, "random loss", (&witness{window: 50_000}).watch(Link{Loss: 0.05}, nil).LossRate(), 0.05, 0.25)

	for name, tt := range map[string]struct {
		link Link
		saw  func(*witness) bool
	}{
		"nothing":    {Link{}, func(w *witness) bool { return w.marked+w.persistent+w.spurious+w.timeouts == 0 }},
		"marks":      {Link{MarkAbove: 5 * ms}, func(w *witness) bool { return w.marked > 1000 }},
		"reordering": {Link{Reorder: 0.002}, func(w *witness) bool { return w.spurious > 0 }},
		"outage": {Link{Outages: []Outage{{At: time.Second, Length: time.Second}}},
			func(w *witness) bool { return w.persistent == 1 && w.timeouts >= 3 }},
		"stall": {Link{Outages: []Outage{{At: time.Second, Length: time.Second, Hold: true}}},
			func(w *witness) bool { return w.persistent == 0 && w.timeouts >= 3 }},
		"sparse ACKs": {Link{AckEvery: 16}, func(w *witness) bool { return w.acks[50].Packets == 16 }},
		"batched ACKs": {Link{Aggregation: 10 * ms}, func(w *witness) bool {
			return !slices.ContainsFunc(w.acks, func(a congestion.Ack) bool { return a.Now.Sub(epoch)%(10*ms) != 0 })
		}},
	} {
		w := &witness{window: 80_000}
		if w.watch(tt.link, nil); !tt.saw(w) {
			w.acks = nil
			t.Errorf("%s: the controller saw %+v", name, *w)
		}
	}
}

func TestMessagesArriveThroughLoss(t *testing.T) {
	clean := (&witness{window: 150_000}).watch(Link{}, Video)
	near(t, "a keyframe's latency", clean.Latency(0.5, 100_000), 20*ms+184*ms, 0.02)
	lossy := (&witness{window: 150_000}).watch(Link{Loss: 0.05}, Video)
	if len(lossy.Messages) != 150 || lossy.Latency(1, 0) > time.Second {
		t.Errorf("%d frames took up to %v", len(lossy.Messages), lossy.Latency(1, 0))
	}
}

func TestProberIsServedWhileDataIsRecent(t *testing.T) {
	w := &witness{window: 50_000, probe: 10 * ms}
	w.watch(Link{}, func(i int) (time.Duration, int) { return time.Duration(i) * time.Hour, 100 })
	near(t, "the number of ACKs", len(w.acks), int(probeLinger/w.probe), 0.03)
}
