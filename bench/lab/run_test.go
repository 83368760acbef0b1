package lab_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/plait-quic/plait/bench/lab"
)

// video has a free path, a faster one that is metered, and an outage of the free
// one just as a keyframe is due, at the time that Starlink's schedule gives.
const video = `duration = "4s"
warmup = "2s"
clock = 9

[[flow]]
name = "video"
kind = "svc"

[[path]]
name = "sky"
labels = { link_type = "satellite", cost_class = "free" }
rate = "80Mbit"
rtt = "40ms"

[[path.outage]]
every = "15s"
offset = "12s"
length = "15ms"

[[path]]
name = "cell"
labels = { cost_class = "metered" }
rate = "50Mbit"
rtt = "16ms"
`

func within(t *testing.T, what string, got, low, high float64) {
	t.Helper()
	if got < low || got > high {
		t.Errorf("%s is %g, want %g to %g", what, got, low, high)
	}
}

func wantAll(t *testing.T, r lab.Result, flow int, count int64) {
	t.Helper()
	if f := r.Flows[flow]; f.Sent != count || f.Delivered != count || len(r.Failures) > 0 {
		t.Errorf("%s, %s: %d of %d delivered, want %d; failures %q", r.Config, f.Name, f.Delivered, f.Sent, count, r.Failures)
	}
}

func TestMessagesOnAnIdleLink(t *testing.T) {
	s := parse(t, small)
	s.Configs = []lab.Config{{Name: "stream"}, {Name: "datagram", Delivery: "datagram"}}
	for _, r := range run(t, s, lab.Options{Runs: 3}).Results {
		f := r.Flows[0]
		wantAll(t, r, 0, 30)
		within(t, "the latency", f.Latency.P50, 20.1, 20.2)
		within(t, "the goodput", f.Goodput, 0.008, 0.008)
		within(t, "the overhead", r.Overhead, 1, 2) // headers, and an acknowledgment for each
	}
}

func TestCodedDeliveries(t *testing.T) {
	s := parse(t, strings.Replace(small, "100ms", "2ms", 1)+`loss = "4%"`)
	s.Configs = nil
	for _, delivery := range []string{"datagram", "fixed-fec", "adaptive-fec", "rateless"} {
		s.Configs = append(s.Configs, lab.Config{Name: delivery, Controller: "bbr3", Delivery: delivery})
	}
	results := run(t, s, lab.Options{Runs: 2}).Results
	plain := results[0].Flows[0]
	within(t, "the code rate without FEC", plain.CodeRate, 1, 1)
	within(t, "the code rate of fixed-fec", results[1].Flows[0].CodeRate, 0.88, 0.89)
	for _, r := range results[1:] {
		f := r.Flows[0]
		within(t, "the code rate of "+r.Config, f.CodeRate, 0.85, 0.98)
		within(t, "the loss of "+r.Config, float64(f.Sent-f.Delivered), 0, 0.6*float64(plain.Sent-plain.Delivered))
	}
	wantAll(t, results[3], 0, plain.Sent)
}

func TestDeliveriesShareAConnection(t *testing.T) {
	text := small
	for delivery, size := range map[string]string{"datagram": "100B", "rateless": "3KB"} {
		text += "\n[[flow]]\nkind = 'messages'\ninterval = '100ms'\nname = '" + delivery + "'\ndelivery = '" + delivery + "'\nsize = '" + size + "'"
	}
	r := run(t, parse(t, text), lab.Options{}).Results[0]
	for flow := range 3 {
		wantAll(t, r, flow, 10)
	}
}

func TestLossIsRepairedOnlyOnStreams(t *testing.T) {
	s := parse(t, strings.Replace(small, "100ms", "5ms", 1)+`loss = "10%"`)
	s.Configs = []lab.Config{{Name: "stream", Controller: "bbr3"}, {Name: "datagram", Controller: "bbr3", Delivery: "datagram"}}
	results := run(t, s, lab.Options{Runs: 4}).Results
	wantAll(t, results[0], 0, 800)
	within(t, "the worst latency of a stream", results[0].Flows[0].Worst, 60, 1000)
	within(t, "the datagrams delivered", float64(results[1].Flows[0].Delivered), 640, 770)
}

func TestADeadLinkIsAResult(t *testing.T) {
	s := parse(t, small+`loss = "100%"`)
	s.Duration = 20 * time.Second
	r := run(t, s, lab.Options{}).Results[0]
	if f := r.Flows[0]; f.Sent != 190 || f.Delivered != 0 || len(r.Failures) == 0 {
		t.Errorf("%d of %d delivered, failures %q", f.Delivered, f.Sent, r.Failures)
	}
}

func TestRivalsShareTheLinkButNotTheFigures(t *testing.T) {
	s := parse(t, small+"[[flow]]\nname = 'bulk'\nkind = 'bulk'\n[[rival]]\nname = 'other'\npath = 'link'")
	s.Duration, s.Warmup = 6*time.Second, 2*time.Second
	r := run(t, s, lab.Options{}).Results[0]
	bulk, rival := r.Flows[1], r.Flows[2]
	within(t, "the sum of the goodputs", bulk.Goodput+rival.Goodput, 9, 10)
	within(t, "the rival's goodput", rival.Goodput, 2, 8)
	within(t, "the overhead", r.Overhead, 0.03, 0.15)
	if rival.Kind != "rival" || bulk.Sent == 0 || bulk.Delivered != bulk.Sent {
		t.Errorf("bulk %+v, rival %+v", bulk, rival)
	}
}

func TestPathsShareABottleneck(t *testing.T) {
	s := parse(t, small+`via = "core"
[[path]]
name = "second"
rate = "10Mbit"
rtt = "40ms"
via = "core"
[[bottleneck]]
name = "core"
rate = "4Mbit"
rtt = "20ms"
[[flow]]
name = "bulk"
kind = "bulk"`)
	s.Duration, s.Warmup = 5*time.Second, 2*time.Second
	r := run(t, s, lab.Options{}).Results[0]
	within(t, "the goodput", r.Flows[1].Goodput, 3.3, 4.2)
	within(t, "the latency", r.Flows[0].Latency.P50, 30, 300)
}

func TestRulesSteerVideo(t *testing.T) {
	s := parse(t, video)
	s.Configs = []lab.Config{
		{Name: "minrtt", Scheduler: "minrtt"},
		{Name: "free", Rules: "paper-r4"},
		{Name: "paper", Rules: "paper"},
		{Name: "cell", Paths: []string{"cell"}},
	}
	results := run(t, s, lab.Options{}).Results
	for _, r := range results {
		wantAll(t, r, 0, 100)
		within(t, r.Config+"'s goodput", r.Flows[0].Goodput, 5.6, 6)
	}
	minRTT, free, paper, cell := results[0], results[1], results[2], results[3]
	within(t, "MinRTT's metered share", minRTT.MeteredShare, 0.6, 1)
	within(t, "the metered share with the cost rule", free.MeteredShare, 0, 0.02)
	within(t, "the metered share with the paper's rules", paper.MeteredShare, 0.15, 0.55)
	within(t, "the share of the only path", cell.MeteredShare, 1, 1)
	if paper.Flows[0].Worst >= free.Flows[0].Worst {
		t.Errorf("avoiding the outage gives %g ms, and meeting it %g ms", paper.Flows[0].Worst, free.Flows[0].Worst)
	}
	// A keyframe is 36.8 ms of the link, and its first hop costs nothing.
	within(t, "a keyframe's arrival", cell.Flows[0].Arrival["IDR"].P50, 44.8, 70)
	within(t, "a P-frame's completion", cell.Flows[0].Completion.P50, 17.2, 19)
	within(t, "a P-frame's arrival", cell.Flows[0].Arrival["P"].P50, 9.2, 11)
}

func TestADeadlineCoversAnOutageThatMissesTheSchedule(t *testing.T) {
	s := parse(t, strings.NewReplacer(`offset = "12s"`, `offset = "12.3s"`, `length = "15ms"`, `length = "400ms"`).Replace(video))
	s.Configs = []lab.Config{{Name: "paper", Rules: "paper"}, {Name: "plait", Rules: "plait"}}
	results := run(t, s, lab.Options{Runs: 3}).Results
	paper, plait := results[0].Flows[0], results[1].Flows[0]
	if plait.Latency.Max > 150 || plait.Latency.Max >= paper.Latency.Max {
		t.Errorf("the worst frame took %g ms, and %g ms under the paper's rules", plait.Latency.Max, paper.Latency.Max)
	}
}

func TestInterleavingLetsAFramePass(t *testing.T) {
	s, err := lab.Builtin("interleaving")
	if err != nil {
		t.Fatal(err)
	}
	s.Duration = 8 * time.Second
	results := run(t, s, lab.Options{}).Results
	without, with := results[0].Flows[0].Arrival, results[1].Flows[0].Arrival
	within(t, "what P-frames gain", without["P"].Mean-with["P"].Mean, 0.5, 10)
	within(t, "what keyframes lose", with["IDR"].P50-without["IDR"].P50, 0, 10)
}

func TestASeedRepeats(t *testing.T) {
	s := parse(t, video+"loss = '1%'\njitter = '3ms'\n[[flow]]\nname='m'\nkind='messages'\nsize='3KB'\ninterval='30ms'\n[[config]]\nname='c'\nscheduler='minrtt'")
	s.Duration, s.Warmup = 2*time.Second, time.Second
	results := func(options lab.Options) string {
		text, err := json.Marshal(run(t, s, options).Results)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	first := results(lab.Options{Runs: 2, Seed: 7})
	if again := results(lab.Options{Runs: 2, Seed: 7, Parallel: 1}); again != first {
		t.Errorf("one seed gave\n%s\n%s", first, again)
	}
	if results(lab.Options{Runs: 2, Seed: 8}) == first {
		t.Error("another seed gave the same results")
	}
}

func TestProgressAndCancellation(t *testing.T) {
	s := parse(t, small)
	var last time.Duration
	run(t, s, lab.Options{Runs: 3, Progress: func(done, total time.Duration) { last = total - done }})
	if last != 0 {
		t.Errorf("progress ended %v short", last)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s.Duration = 10 * time.Hour
	if _, err := lab.Run(ctx, s, lab.Options{Runs: 100, Progress: func(_, _ time.Duration) { cancel() }}); !errors.Is(err, context.Canceled) {
		t.Errorf("after cancelling: %v", err)
	}
}

func TestUsersTextStaysTextInTheReport(t *testing.T) {
	const name = `<script>alert(1)</script>`
	s := parse(t, strings.NewReplacer("ping", name, `"link"`, `"`+name+`"`).Replace(small)+"[[path.outage]]\nevery='1s'\nlength='9ms'")
	s.Name, s.Configs[0].Name = name, name
	var page strings.Builder
	if err := run(t, s, lab.Options{}).WriteHTML(&page); err != nil {
		t.Fatal(err)
	}
	html := page.String()
	if strings.Contains(html, "<script") || !strings.Contains(html, "&lt;script&gt;") || strings.Contains(html, "ZgotmplZ") {
		t.Error("a name is not escaped, or something else is")
	}
	if plots := strings.Count(html, "<svg"); plots != 5 {
		t.Errorf("%d plots, want the distribution, latency, rate, window and RTT", plots)
	}
}

func TestEmulateRunsTheSameFlowsOnSockets(t *testing.T) {
	s := parse(t, small)
	s.Duration, s.Warmup = 500*time.Millisecond, 0
	s.Configs = []lab.Config{{Name: "a"}, {Name: "b", Controller: "copa"}}
	var watched []lab.Status
	report, err := lab.Emulate(t.Context(), s, lab.EmulateOptions{Watch: func(_ time.Duration, s []lab.Status) { watched = s }})
	if err != nil {
		t.Fatal(err)
	}
	for i, r := range report.Results {
		wantAll(t, r, 0, 5)
		if r.Flows[0].Latency.P50 < 20 || r.Paths[0].Bytes < 500 || watched[i].Config != r.Config {
			t.Errorf("result %+v, status %+v", r, watched[i])
		}
	}
}
