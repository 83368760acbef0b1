//go:build linux

package main

import (
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
)

// results holds samples by workload and stack.
type results map[[2]string][]sample

func (r results) add(workload, stack string, s sample) {
	key := [2]string{workload, stack}
	r[key] = append(r[key], s)
}

// figure returns the median, or zero, and half the range as a share of it.
func (r results) figure(workload, stack string, m metric) (median, spread float64) {
	var values []float64
	for _, s := range r[[2]string{workload, stack}] {
		values = append(values, m.of(s))
	}
	n := len(values)
	if n == 0 {
		return 0, 0
	}
	slices.Sort(values)
	median = (values[(n-1)/2] + values[n/2]) / 2
	return median, (values[n-1] - values[0]) / 2 / median
}

func (r results) print(w io.Writer, o *options) {
	fmt.Fprintf(w, "Medians of %d rounds, ± half the range; %s, %d cores; loopback, which flatters GSO and GRO.\n\n",
		o.rounds, runtime.Version(), runtime.NumCPU())
	var rivals []string
	if slices.Contains(o.stacks, plaitName) {
		rivals = slices.DeleteFunc(slices.Clone(o.stacks), func(s string) bool { return s == plaitName })
	}
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	heading := append([]string{"workload", "figure"}, o.stacks...)
	for _, rival := range rivals {
		heading = append(heading, plaitName+"/"+rival)
	}
	fmt.Fprintln(table, strings.Join(heading, "\t"))
	for _, load := range workloads {
		name := load.name
		for _, m := range load.metrics {
			if row := r.figures(load, m, o.stacks, rivals); slices.ContainsFunc(row, isFigure) {
				fmt.Fprintf(table, "%s\t%s\t%s\n", name, m.name, strings.Join(row, "\t"))
				name = ""
			}
		}
		if row := r.againstBaseline(load, o.stacks); slices.ContainsFunc(row, isFigure) {
			fmt.Fprintf(table, "\t%s, against %s\t%s%s\n", load.metrics[0].name, load.baseline,
				strings.Join(row, "\t"), strings.Repeat("\t", len(rivals)))
		}
	}
	table.Flush()
}

func (r results) figures(load workload, m metric, stacks, rivals []string) (row []string) {
	for _, stack := range stacks {
		median, spread := r.figure(load.name, stack, m)
		cell := format(median)
		if spread > 0 {
			cell += fmt.Sprintf(" ±%.0f%%", 100*spread)
		}
		row = append(row, cell)
	}
	ours, _ := r.figure(load.name, plaitName, m)
	for _, rival := range rivals {
		theirs, _ := r.figure(load.name, rival, m)
		row = append(row, ratio(ours, theirs))
	}
	return row
}

func (r results) againstBaseline(load workload, stacks []string) (row []string) {
	for _, stack := range stacks {
		cost, _ := r.figure(load.name, stack, load.metrics[0])
		base, _ := r.figure(load.baseline, stack, load.metrics[0])
		row = append(row, ratio(cost, base))
	}
	return row
}

const noFigure = "-"

func isFigure(cell string) bool { return cell != noFigure }

func ratio(a, b float64) string {
	if a == 0 || b == 0 {
		return noFigure
	}
	return fmt.Sprintf("%.2f×", a/b)
}

// format keeps at least three digits.
func format(v float64) string {
	if v == 0 {
		return noFigure
	}
	return strconv.FormatFloat(v, 'f', max(0, 2-int(math.Floor(math.Log10(math.Abs(v))))), 64)
}
