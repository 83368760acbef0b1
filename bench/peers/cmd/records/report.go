//go:build linux

package main

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"text/tabwriter"
	"time"
)

type pairing struct {
	network string
	stack   stack
}

type results map[pairing][]sample

func millis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// A series is one figure of each round, sorted.
type series []float64

func (r results) series(key pairing, figure func(sample) float64) (s series) {
	for _, got := range r[key] {
		s = append(s, figure(got))
	}
	slices.Sort(s)
	return s
}

func (s series) median() float64 { return (s[(len(s)-1)/2] + s[len(s)/2]) / 2 }

func p99(s sample) float64 { return millis(s.P99) }

// columns follow those of the P99.
var columns = []struct {
	heading, format string
	figure          func(sample) float64
}{
	{"P50", "%.1f", func(s sample) float64 { return millis(s.P50) }},
	{"max", "%.1f", func(s sample) float64 { return millis(s.Max) }},
	{"first link", "%.0f%%", func(s sample) float64 { return 100 * s.firstShare }},
	{"CPU sender", "%.0f%%", func(s sample) float64 { return 100 * s.senderLoad }},
	{"receiver", "%.0f%%", func(s sample) float64 { return 100 * s.receiverLoad }},
	{"links", "%.0f%%", func(s sample) float64 { return 100 * s.linkLoad }},
	{"all", "%.0f%%", func(s sample) float64 { return 100 * (s.senderLoad + s.receiverLoad + s.linkLoad) }},
	{"stalled", "%.1f%%", func(s sample) float64 { return 100 * s.stalled }},
}

const legend = `Medians of %d rounds of %v after %v of warm-up; %s, %d cores. Every record arrived.
Delays are in ms, and CPU is a share of one core. The kernel handles an arriving packet, and sends
what TCP answers, on the links' time. Where the machine stalled the links for near 1%% of the
time or more, the P99 is the machine's and not the stack's.

`

func (r results) print(w io.Writer, o *options) {
	if len(r) == 0 {
		return
	}
	fmt.Fprintf(w, legend, o.rounds, o.duration, o.warmup, runtime.Version(), runtime.NumCPU())
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprint(table, "paths\tstack\tP99\trange\tPlait's P99")
	for _, c := range columns {
		fmt.Fprint(table, "\t", c.heading)
	}
	fmt.Fprintln(table)
	for _, n := range o.networks {
		for _, s := range o.stacks {
			r.printRow(table, pairing{n.name, s})
		}
	}
	table.Flush()
}

func (r results) printRow(w io.Writer, key pairing) {
	tail, ours := r.series(key, p99), r.series(pairing{key.network, plait}, p99)
	if len(tail) == 0 {
		return
	}
	fmt.Fprintf(w, "%s\t%s\t%.1f\t%.1f to %.1f\t", key.network, key.stack, tail.median(), tail[0], tail[len(tail)-1])
	if key.stack != plait && len(ours) > 0 {
		fmt.Fprintf(w, "%+.0f%%", 100*(ours.median()/tail.median()-1))
	}
	for _, c := range columns {
		fmt.Fprintf(w, "\t"+c.format, r.series(key, c.figure).median())
	}
	fmt.Fprintln(w)
}
