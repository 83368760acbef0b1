package lab

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A table is a title, a header and rows of text. Its first column holds the configs.
type table struct {
	Title  string
	Header []string
	Rows   [][]string
}

// WriteTable writes the report as text: a table for each flow, and one for the paths.
func (r *Report) WriteTable(w io.Writer) error {
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %s\n", r.Scenario, r.method())
	if note := r.note(); note != "" {
		fmt.Fprintln(&b, note)
	}
	for _, t := range r.tables() {
		t.format(&b)
	}
	for _, failure := range r.failures() {
		fmt.Fprintf(&b, "\nfailed: %s", failure)
	}
	_, err := io.WriteString(w, strings.TrimSuffix(b.String(), "\n")+"\n")
	return err
}

func (r *Report) method() string {
	runs := "1 run"
	if r.Runs != 1 {
		runs = fmt.Sprintf("%d runs", r.Runs)
	}
	text := fmt.Sprintf("%s of %g s, %s, seed %d", runs, r.Duration, r.Method, r.Seed)
	if r.Warmup > 0 {
		text += fmt.Sprintf("; the first %g s are left out", r.Warmup)
	}
	return text
}

// note explains how a percentile can exceed the worst.
func (r *Report) note() string {
	if r.Runs == 1 {
		return ""
	}
	return "Percentiles pool all runs. Worst, buffer and startup are medians over runs."
}

func (r *Report) failures() (lines []string) {
	for _, result := range r.Results {
		for _, failure := range result.Failures {
			lines = append(lines, result.Config+", "+failure)
		}
	}
	return lines
}

func (r *Report) tables() (tables []table) {
	if len(r.Results) == 0 {
		return nil
	}
	for i, flow := range r.Results[0].Flows {
		t := table{Title: flow.Name, Header: []string{"config", "delivered", "Mbit/s"}}
		if flow.Name != flow.Kind {
			t.Title += " (" + flow.Kind + ")"
		}
		if flow.timed() {
			t.Title += ", latency in ms"
			t.Header = append(t.Header, "P50", "P95", "P99", "P99.9", "worst", "buffer", "startup")
		}
		if flow.Kind == "svc" {
			t.Header = append(t.Header, "FCT P99.9")
		}
		coded := slices.ContainsFunc(r.Results, func(result Result) bool { return result.Flows[i].CodeRate < 1 })
		if coded {
			t.Header = append(t.Header, "code rate")
		}
		for _, result := range r.Results {
			row := append([]string{result.Config}, result.Flows[i].cells()...)
			if coded {
				row = append(row, fmt.Sprintf("%.3f", result.Flows[i].CodeRate))
			}
			t.Rows = append(t.Rows, row)
		}
		tables = append(tables, t)
	}
	paths := table{Title: "share of the bytes sent to the client", Header: []string{"config"}}
	for _, p := range r.Results[0].Paths {
		paths.Header = append(paths.Header, p.Name)
	}
	paths.Header = append(paths.Header, "metered", "overhead")
	for _, result := range r.Results {
		paths.Rows = append(paths.Rows, append([]string{result.Config}, result.pathCells()...))
	}
	return append(tables, paths)
}

// timed reports whether the flow consists of items that have a latency.
func (f *FlowResult) timed() bool { return f.Kind != "bulk" && f.Kind != "rival" }

func (f *FlowResult) cells() []string {
	delivered := "-"
	if f.Sent > 0 {
		// Rounding down keeps 100% for a flow that lost nothing.
		delivered = fmt.Sprintf("%.2f%%", math.Floor(1e4*float64(f.Delivered)/float64(f.Sent))/100)
	}
	cells := []string{delivered, fmt.Sprintf("%.2f", f.Goodput)}
	if !f.timed() {
		return cells
	}
	times := []float64{f.Latency.P50, f.Latency.P95, f.Latency.P99, f.Latency.P999, f.Worst, f.Buffer, f.Startup}
	if f.Kind == "svc" {
		times = append(times, f.Completion.P999)
	}
	for _, ms := range times {
		if f.Delivered == 0 {
			cells = append(cells, "-")
		} else {
			cells = append(cells, strconv.FormatFloat(ms, 'f', 1, 64))
		}
	}
	return cells
}

func (r *Result) pathCells() (cells []string) {
	percent := func(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }
	var total int64
	for _, p := range r.Paths {
		total += p.Bytes
	}
	for _, p := range r.Paths {
		cells = append(cells, percent(float64(p.Bytes)/float64(max(total, 1))))
	}
	return append(cells, percent(r.MeteredShare), percent(r.Overhead))
}

// format sets the configs flush left and the figures flush right.
func (t *table) format(b *strings.Builder) {
	rows := slices.Concat([][]string{t.Header}, t.Rows)
	widths := make([]int, len(t.Header))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	fmt.Fprintf(b, "\n%s\n", t.Title)
	for _, row := range rows {
		fmt.Fprintf(b, "  %-*s", widths[0], row[0])
		for i, cell := range row[1:] {
			fmt.Fprintf(b, "  %*s", widths[i+1], cell)
		}
		b.WriteByte('\n')
	}
}
