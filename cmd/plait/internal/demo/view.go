package demo

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/plait-quic/plait/bench/lab"
	"github.com/plait-quic/plait/internal/terminal"
)

const (
	// A graph has a column for each slot of time, and scrolls once it is full.
	slotTime  = 500 * time.Millisecond
	maxSlots  = 40
	minSlots  = 10
	textWidth = 38 // of a row, without its graph

	redrawEvery = 100 * time.Millisecond
	// The graphs have fixed scales, so that rows can be compared.
	fullRate    = 10.0 // Mbit/s
	fullLatency = 200 * time.Millisecond
	// interactive is the most latency that a conversation bears (ITU-T G.114).
	interactive = 150 * time.Millisecond
)

// A view shows progress: as graphs redrawn in place, or as a line a second.
type view struct {
	Options
	slots   int // zero for lines
	history [][]slot
	screen  *terminal.Screen
	terminal.Palette
}

// A slot is a subscriber's state at the end of a slot of time, with the highest
// latency and any outage during it.
type slot = lab.Status

func newView(options Options) *view {
	v := &view{Options: options, history: make([][]slot, len(subscribers)), screen: terminal.NewScreen(options.Progress), Palette: terminal.Palette(options.Color)}
	if room := options.Columns - textWidth - 1; room >= minSlots {
		v.slots = min(room, maxSlots)
	}
	return v
}

func (v *view) close() {
	v.screen.Close()
	fmt.Fprintln(v.Progress)
}

func (v *view) update(elapsed time.Duration, statuses []lab.Status) {
	index := int((elapsed - 1) / slotTime)
	for i, s := range statuses {
		if index < len(v.history[i]) {
			v.history[i][index] = merge(v.history[i][index], s)
		} else {
			v.history[i] = append(v.history[i], s)
		}
	}
	switch {
	case v.slots > 0 && elapsed%redrawEvery == 0:
		v.screen.Draw(v.graphs(elapsed))
	case v.slots == 0 && elapsed%time.Second == 0:
		fmt.Fprint(v.screen, v.line(elapsed))
	}
}

func merge(earlier, later slot) slot {
	later.Latency, later.Paths = max(later.Latency, earlier.Latency), slices.Clone(later.Paths)
	for i := range later.Paths {
		later.Paths[i].Outage = later.Paths[i].Outage || earlier.Paths[i].Outage
	}
	return later
}

// rate returns a path's Mbit/s over the count slots that end with the last given.
func rate(slots []slot, path, count int) float64 {
	if len(slots) == 0 {
		return 0
	}
	bytes := slots[len(slots)-1].Paths[path].Bytes
	if len(slots) > count {
		bytes -= slots[len(slots)-1-count].Paths[path].Bytes
	}
	return float64(bytes) * 8 / 1e6 / (float64(count) * slotTime.Seconds())
}

const slotsPerSecond = int(time.Second / slotTime)

// lastSecond returns the latest state, with the worst of the last second.
func lastSecond(slots []slot) slot {
	slots = slots[max(len(slots)-slotsPerSecond, 0):]
	s := slots[0]
	for _, later := range slots[1:] {
		s = merge(s, later)
	}
	return s
}

// line describes the last second, under a header if it is the first.
func (v *view) line(elapsed time.Duration) string {
	titles, header, row, note := "     ", " time", fmt.Sprintf("%3.0f s", elapsed.Seconds()), ""
	for i, slots := range v.history {
		s := lastSecond(slots)
		titles += fmt.Sprintf(" | %-26s", subscribers[i].title+": Mbit/s, worst ms")
		header, row = header+" |", row+" |"
		for k, p := range s.Paths {
			header += fmt.Sprintf(" %8s", p.Name)
			row += fmt.Sprintf(" %8.1f", rate(slots, k, slotsPerSecond))
			if p.Outage && !outBefore(slots, k) {
				note = "  " + p.Name + " drops out"
			}
		}
		header += "  latency"
		row += fmt.Sprintf(" %8d", s.Latency.Milliseconds())
	}
	if elapsed > time.Second {
		return row + note + "\n"
	}
	return strings.TrimRight(titles, " ") + "\n" + header + "\n" + row + note + "\n"
}

// outBefore reports whether a path was out just before the last second.
func outBefore(slots []slot, path int) bool {
	return len(slots) > slotsPerSecond && slots[len(slots)-slotsPerSecond-1].Paths[path].Outage
}

func (v *view) graphs(elapsed time.Duration) []string {
	var lines []string
	for i, slots := range v.history {
		lines = append(lines, v.Paint(terminal.Bold, fmt.Sprintf("%-7s", subscribers[i].title))+v.Paint(terminal.Faint, terminal.Fit(subscribers[i].policy, v.Columns-8)))
		whole := slots[:int(elapsed/slotTime)] // the last slot may still be filling
		now := lastSecond(slots)
		for k, p := range now.Paths {
			graph := v.Graph(len(slots), v.slots, func(i int) string { return v.rateCell(slots[:i+1], k) })
			lines = append(lines, fmt.Sprintf("  %-9s%s %5.1f Mbit/s  RTT %3d ms", p.Name, graph, rate(whole, k, slotsPerSecond), p.RTT.Milliseconds()))
		}
		graph := v.Graph(len(slots), v.slots, func(i int) string { return v.latencyCell(slots[i].Latency) })
		lines = append(lines, fmt.Sprintf("  %-9s%s %5d ms %7d frames", "latency", graph, now.Latency.Milliseconds(), now.Delivered), "")
	}
	status := fmt.Sprintf("%.1f s of %g s    ", elapsed.Seconds(), v.Duration.Seconds())
	return append(lines, status+v.Paint(terminal.Red, "×")+v.Paint(terminal.Faint, " is an outage"))
}

func (v *view) rateCell(slots []slot, path int) string {
	p, color := slots[len(slots)-1].Paths[path], terminal.Cyan
	if p.Outage {
		return v.Paint(terminal.Red, "×")
	}
	if p.Metered {
		color = terminal.Yellow
	}
	return v.Paint(color, terminal.Bar(rate(slots, path, 1)/fullRate))
}

func (v *view) latencyCell(latency time.Duration) string {
	color := terminal.Green
	if latency > interactive {
		color = terminal.Red
	}
	return v.Paint(color, terminal.Bar(float64(latency)/float64(fullLatency)))
}
