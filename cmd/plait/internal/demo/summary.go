package demo

import (
	"fmt"
	"io"
	"strings"

	"github.com/plait-quic/plait/bench/lab"
)

// WriteSummary sets the two subscribers' figures side by side. The report is one
// that [Run] returned.
func WriteSummary(w io.Writer, report *lab.Report) error {
	if report.Duration <= report.Warmup {
		_, err := fmt.Fprintf(w, "The stream ended after %.1f s. The figures leave out the first %g seconds, so there are none.\n", report.Duration, report.Warmup)
		return err
	}
	var b strings.Builder
	row := func(label string, cell func(i int, r *lab.Result) string) {
		fmt.Fprintf(&b, "%-30s", label)
		for i := range report.Results {
			fmt.Fprintf(&b, "%14s", cell(i, &report.Results[i]))
		}
		b.WriteByte('\n')
	}
	row("", func(i int, _ *lab.Result) string { return subscribers[i].title })
	for k, flow := range report.Results[0].Flows {
		row(flow.Name+" frames delivered", func(_ int, r *lab.Result) string {
			return fmt.Sprintf("%d/%d", r.Flows[k].Delivered, r.Flows[k].Sent)
		})
		for _, figure := range latencyFigures {
			row("  "+figure.label, func(_ int, r *lab.Result) string {
				if r.Flows[k].Delivered == 0 {
					return "-"
				}
				return fmt.Sprintf("%.1f ms", figure.of(&r.Flows[k]))
			})
		}
	}
	row("bytes on the metered path", func(_ int, r *lab.Result) string { return fmt.Sprintf("%.1f%%", 100*r.MeteredShare) })
	fmt.Fprintf(&b, `
WiFi has the shorter delay, but costs money. MinRTT takes it whenever it can.
MoMQ's rules keep the video on Starlink, and turn to WiFi around an outage.

Latency runs from when a frame is due until it can be decoded. The figures are
from one run of %.3g s on emulated links, and leave out its first %g seconds.
For ten long runs in virtual time, with plots:

  plait lab starlink-wifi --config minrtt --config momq --html report.html
`, report.Duration, report.Warmup)
	_, err := io.WriteString(w, b.String())
	return err
}

var latencyFigures = []struct {
	label string
	of    func(*lab.FlowResult) float64
}{
	{"latency, median", func(f *lab.FlowResult) float64 { return f.Latency.P50 }},
	{"latency, 99th percentile", func(f *lab.FlowResult) float64 { return f.Latency.P99 }},
	{"latency, worst", func(f *lab.FlowResult) float64 { return f.Worst }},
	{"playback buffer needed", func(f *lab.FlowResult) float64 { return f.Buffer }},
}
