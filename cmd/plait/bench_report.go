package main

import (
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"text/tabwriter"

	"github.com/plait-quic/plait/bench/moqbench"
)

// logBenchProgress returns a func that takes a report every second and has some
// logged. It does not wait for the log, which would hold up a loop's clients.
func logBenchProgress(log *slog.Logger, verbose bool) (progress func(*moqbench.Report), stop func()) {
	reports := make(chan *moqbench.Report, 1)
	var logging sync.WaitGroup
	logging.Go(func() {
		for r := range reports {
			for _, t := range r.Tracks {
				log.Info("running", "seconds", int(r.Seconds), "track", t.Name,
					"received_objects", t.ObjectsReceived, "received_groups", t.GroupsReceived,
					"receive_delta", t.ReceiveDelta, "average_delta", t.AverageDelta, "max_delta", t.MaxDelta,
					"publisher_variance", t.PublisherVariance, "receive_variance", t.ReceiveVariance,
					"average_bits_per_second", int64(t.AverageBitsPerSecond))
			}
		}
	})
	progress = func(r *moqbench.Report) {
		if verbose || int(r.Seconds)%10 == 0 {
			select {
			case reports <- r:
			default:
			}
		}
	}
	return progress, func() { close(reports); logging.Wait() }
}

func logBenchTrial(log *slog.Logger, r *moqbench.Report) {
	log.Info("tried", "subscribers", r.Subscribers, "failed", r.FailedSubscribers, "lost_objects", lostObjects(r), "generator_limited", r.Generator.Limited)
}

func lostObjects(r *moqbench.Report) (lost int64) {
	for _, t := range r.Tracks {
		lost += t.LostObjects
	}
	return lost
}

func printBenchReport(w io.Writer, r *moqbench.Report) error {
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %d subscribers", oneLine(r.Profile), r.Subscribers)
	if r.Meetings > 0 {
		fmt.Fprintf(&b, " in meetings of %d", r.Size)
	}
	fmt.Fprintf(&b, ", %d failed, %d objects lost\n", r.FailedSubscribers, lostObjects(r))
	if r.Interrupted {
		b.WriteString("Interrupted: the tracks completed early.\n")
	}
	for _, failure := range r.Failures {
		fmt.Fprintf(&b, "  %d failed: %s\n", failure.Clients, oneLine(failure.Reason))
	}
	b.WriteString("\n")
	writeBenchTracks(&b, r.Tracks)
	b.WriteString("\n")
	if r.Relay != nil {
		fmt.Fprintf(&b, "Relay: %.0f%% of a core, %.0f MB\n", r.Relay.CPUPercent, float64(r.Relay.MemoryBytes)/1e6)
	}
	fmt.Fprintf(&b, "Load generator: %.0f%% of a core\n", r.Generator.CPUPercent)
	if r.Generator.SharedSockets {
		b.WriteString("Clients shared a socket on each loop, which may flatter a relay that batches its sends.\n")
	}
	if r.Generator.Limited {
		fmt.Fprintf(&b, "The load generator was at its limit: %s.\n", r.Generator.Reason)
	}
	_, err := io.WriteString(w, b.String())
	return err
}

func writeBenchTracks(b *strings.Builder, tracks []moqbench.TrackReport) {
	type track = moqbench.TrackReport
	var rows []string
	row := func(label string, decimals int, figure func(track) float64) {
		for _, t := range tracks {
			label += fmt.Sprintf("\t%.*f", decimals, figure(t))
		}
		rows = append(rows, label)
	}
	rows = append(rows, "")
	for _, t := range tracks {
		rows[0] += "\t" + oneLine(t.Name)
	}
	row("objects sent", 0, func(t track) float64 { return float64(t.ObjectsSent) })
	row("objects received", 0, func(t track) float64 { return float64(t.ObjectsReceived) })
	row("lost objects", 0, func(t track) float64 { return float64(t.LostObjects) })
	row("duplicate objects", 0, func(t track) float64 { return float64(t.DuplicateObjects) })
	row("damaged objects", 0, func(t track) float64 { return float64(t.DamagedObjects) })
	row("groups sent", 0, func(t track) float64 { return float64(t.GroupsSent) })
	row("groups received", 0, func(t track) float64 { return float64(t.GroupsReceived) })
	row("total duration, ms", 0, func(t track) float64 { return t.TotalDuration })
	row("actual duration, ms", 0, func(t track) float64 { return t.ActualDuration })
	row("average delta, ms", 2, func(t track) float64 { return t.AverageDelta })
	row("max delta, ms", 2, func(t track) float64 { return t.MaxDelta })
	row("average publisher variance, ms", 2, func(t track) float64 { return t.AveragePublisherVariance })
	row("average receive variance, ms", 2, func(t track) float64 { return t.AverageReceiveVariance })
	row("average latency, ms", 2, func(t track) float64 { return t.AverageLatency })
	row("max latency, ms", 2, func(t track) float64 { return t.MaxLatency })
	row("average kbit/s", 1, func(t track) float64 { return t.AverageBitsPerSecond / 1e3 })
	row("expected kbit/s", 1, func(t track) float64 { return t.ExpectedBitsPerSecond / 1e3 })
	writeColumns(b, rows)
}

func printBenchSearch(w io.Writer, s *moqbench.SearchReport, size int) error {
	unit := "subscribers"
	if size > 0 {
		unit = fmt.Sprintf("meetings of %d", size)
	}
	rows := []string{unit + "\tfailed\tlost objects\trelay CPU\tgenerator CPU\t"}
	for _, r := range s.Trials {
		relayCPU := "-"
		if r.Relay != nil {
			relayCPU = fmt.Sprintf("%.0f%%", r.Relay.CPUPercent)
		}
		rows = append(rows, fmt.Sprintf("%d\t%d\t%d\t%s\t%.0f%%\t%s",
			r.Subscribers/max(size, 1), r.FailedSubscribers, lostObjects(r), relayCPU, r.Generator.CPUPercent, r.Generator.Reason))
	}
	var b strings.Builder
	writeColumns(&b, rows)
	fmt.Fprintf(&b, "\nMost %s without loss: %d\n", unit, s.Most)
	switch s.Limit {
	case moqbench.LimitGenerator:
		b.WriteString("The load generator was the limit, so the relay may carry more.\n")
	case moqbench.LimitInterrupt:
		b.WriteString("The search was interrupted, so the relay may carry more.\n")
	}
	_, err := io.WriteString(w, b.String())
	return err
}

// writeColumns aligns rows whose cells have tabs between them.
func writeColumns(b *strings.Builder, rows []string) {
	table := tabwriter.NewWriter(b, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, strings.Join(rows, "\n"))
	_ = table.Flush() // a Builder never fails
}
