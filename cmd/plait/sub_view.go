package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/plait-quic/plait/internal/terminal"
	"github.com/plait-quic/plait/transport"
)

const (
	viewSlot     = 500 * time.Millisecond // a column of a graph
	viewSlots    = 30
	viewRowWidth = 48 // without the address, the graph and the labels
)

// A subView makes the lines that show a subscriber's paths on a terminal.
type subView struct {
	terminal.Palette
	rows []pathRow
}

// A pathRow is a local address with its labels, through all sessions.
type pathRow struct {
	pathReport
	rates []float64 // in Mbit/s, of the latest slots
	state transport.PathState
	rtt   time.Duration
}

// sample ends a slot. The reports are totals.
func (v *subView) sample(reports []pathReport, live []transport.PathInfo) {
	for _, report := range reports {
		i := slices.IndexFunc(v.rows, func(row pathRow) bool { return report.samePath(row.pathReport) })
		if i < 0 {
			i, v.rows = len(v.rows), append(v.rows, pathRow{})
		}
		row := &v.rows[i]
		rate := float64(max(report.Bytes-row.Bytes, 0)) * 8 / 1e6 / viewSlot.Seconds()
		row.pathReport, row.state = report, transport.PathClosed
		row.rates = append(row.rates[max(len(row.rates)-viewSlots+1, 0):], rate)
		for _, path := range live {
			if path.State != transport.PathClosed && report.samePath(pathReport{Local: localAddr(path).String(), Labels: path.Labels}) {
				row.state, row.rtt = path.State, path.RTT
			}
		}
	}
}

func (v *subView) lines(title string, report subReport, columns int) []string {
	counts := fmt.Sprintf("  %d frames, %d skips", report.Objects, report.Skips)
	lines := []string{v.Paint(terminal.Bold, terminal.Fit(title, columns-len(counts)-1)) + counts}
	var (
		total                  int64
		peak                   = 0.1 // so that keep-alives draw nothing
		nameWidth, labelsWidth int
	)
	for _, row := range v.rows {
		total, peak = total+row.Bytes, max(peak, slices.Max(row.rates))
		nameWidth, labelsWidth = max(nameWidth, len(row.Local)), max(labelsWidth, len(row.labels()))
	}
	room := columns - viewRowWidth - nameWidth
	slots := max(min(room-labelsWidth, viewSlots), min(room, 8), 0)
	for _, row := range v.rows {
		graph := v.Graph(len(row.rates), slots, func(i int) string { return v.Paint(terminal.Cyan, terminal.Bar(row.rates[i]/peak)) })
		state := fmt.Sprintf("RTT %3d ms", row.rtt.Milliseconds())
		if row.state != transport.PathActive {
			state = v.Paint(terminal.Red, fmt.Sprintf("%-10s", row.state))
		}
		lines = append(lines, fmt.Sprintf("  %-*s %s %6.2f Mbit/s %3.0f%% %7.1f MB  %s %s", nameWidth, row.Local, graph,
			row.lastSecond(), 100*float64(row.Bytes)/float64(max(total, 1)), float64(row.Bytes)/1e6, state,
			v.Paint(terminal.Faint, terminal.Fit(row.labels(), room-slots))))
	}
	return lines
}

func (r pathRow) lastSecond() (rate float64) {
	const slots = int(time.Second / viewSlot)
	for _, slot := range r.rates[max(len(r.rates)-slots, 0):] {
		rate += slot / float64(slots)
	}
	return rate
}

func (r pathReport) samePath(other pathReport) bool {
	return r.Local == other.Local && maps.Equal(r.Labels, other.Labels)
}

func (r pathReport) labels() string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(r.Labels)) {
		pairs = append(pairs, key+"="+r.Labels[key])
	}
	return oneLine(strings.Join(pairs, " "))
}

// addReports returns the sums of two lists, in the order of the first.
func addReports(sums, more []pathReport) []pathReport {
	sums = slices.Clone(sums)
	for _, r := range more {
		if i := slices.IndexFunc(sums, r.samePath); i >= 0 {
			sums[i].Bytes += r.Bytes
		} else {
			sums = append(sums, r)
		}
	}
	return sums
}
