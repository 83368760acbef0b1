package lab

import (
	"cmp"
	_ "embed"
	"html/template"
	"io"
	"slices"
	"time"

	"github.com/plait-quic/plait/bench/lab/internal/chart"
	"github.com/plait-quic/plait/bench/lab/internal/stage"
)

//go:embed report.html
var pageSource string

// rateWindow is the time over which a path's rate is averaged: one group of the video.
const rateWindow = time.Second

type page struct {
	Title, Method, Note string
	Tables              []table
	Failures            []string
	Tails               []figure
	Configs             []configSection
}

type configSection struct {
	Name    string
	Figures []figure
}

type figure struct {
	Caption string
	Legend  []chart.Series
	SVG     template.HTML
}

// WriteHTML writes the report as one page that needs no other file: the tables,
// the distributions of latency, and the course of each config's first run.
// The plots need a report from [Run] or [Emulate], not one decoded from JSON.
func (r *Report) WriteHTML(w io.Writer) error {
	layout, err := template.New("report").Parse(pageSource)
	if err != nil {
		return err
	}
	p := page{Title: r.Scenario, Method: r.method(), Note: r.note(), Tables: r.tables(), Failures: r.failures()}
	if p.Tails, err = r.tailFigures(); err != nil {
		return err
	}
	for _, result := range r.Results {
		figures, err := result.timeFigures(r.Duration)
		if err != nil {
			return err
		}
		p.Configs = append(p.Configs, configSection{result.Config, figures})
	}
	return layout.Execute(w, p)
}

func (r *Report) tailFigures() (figures []figure, err error) {
	if len(r.Results) == 0 {
		return nil, nil
	}
	for i, flow := range r.Results[0].Flows {
		if !flow.timed() {
			continue
		}
		f := figure{Caption: flow.Name + ": latency in ms"}
		for k, result := range r.Results {
			s := chart.Series{Name: result.Config, Color: chart.Color(k)}
			for _, ms := range result.Flows[i].latencies {
				s.Points = append(s.Points, chart.Point{X: ms})
			}
			f.Legend = append(f.Legend, s)
		}
		if f.SVG, err = chart.Tails(f.Legend); err != nil {
			return nil, err
		}
		figures = append(figures, f)
	}
	return figures, nil
}

func (r *Result) timeFigures(end float64) (figures []figure, err error) {
	if len(r.record.outcomes) == 0 {
		return nil, nil
	}
	first, samples := &r.record.outcomes[0], r.record.samples
	var bands []chart.Band
	for i, path := range first.Paths {
		if !r.record.opened(i) {
			continue
		}
		for _, outage := range path.Outages {
			bands = append(bands, chart.Band{From: outage.Start.Seconds(), To: outage.End.Seconds(), Color: chart.Color(i)})
		}
	}
	add := func(caption string, series []chart.Series) {
		if len(series) > 0 {
			svg, drawErr := chart.OverTime(max(end, stage.Tick.Seconds()), series, bands)
			figures, err = append(figures, figure{caption, series, svg}), cmp.Or(err, drawErr)
		}
	}
	add("Latency in ms", latencySeries(first.Flows))
	add("Sending rate in Mbit/s, over one second", r.pathSeries(func(tick, path int) float64 {
		bytes := samples[tick][path].Bytes
		if earlier := tick - int(rateWindow/stage.Tick); earlier >= 0 {
			bytes -= samples[earlier][path].Bytes
		}
		return float64(bytes) * 8 / 1e6 / rateWindow.Seconds()
	}))
	add("Congestion window in KB", r.pathSeries(func(tick, path int) float64 { return float64(samples[tick][path].Window) / 1e3 }))
	add("Smoothed RTT in ms", r.pathSeries(func(tick, path int) float64 { return milliseconds(samples[tick][path].RTT) }))
	return figures, err
}

func latencySeries(flows []stage.FlowOutcome) (series []chart.Series) {
	const black = 6 // the colours before it are the paths'
	for _, f := range flows {
		s := chart.Series{Name: f.Name, Color: chart.Color(black + len(series))}
		for _, it := range f.Items {
			if it.Usable != stage.Never {
				s.Points = append(s.Points, chart.Point{X: it.Due.Seconds(), Y: milliseconds(it.Usable - it.Due)})
			}
		}
		if len(s.Points) > 0 {
			series = append(series, s)
		}
	}
	return series
}

// pathSeries returns a series for each path that was ever open.
func (r *Result) pathSeries(value func(tick, path int) float64) (series []chart.Series) {
	for i, path := range r.Paths {
		s := chart.Series{Name: path.Name, Color: chart.Color(i)}
		for tick := range r.record.samples {
			s.Points = append(s.Points, chart.Point{X: float64(tick+1) * stage.Tick.Seconds(), Y: value(tick, i)})
		}
		if r.record.opened(i) {
			series = append(series, s)
		}
	}
	return series
}

func (r *record) opened(path int) bool {
	return slices.ContainsFunc(r.samples, func(paths []stage.PathSample) bool { return paths[path].Window > 0 })
}
