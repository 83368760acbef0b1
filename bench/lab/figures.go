package lab

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/plait-quic/plait/bench/lab/internal/stage"
	"github.com/plait-quic/plait/scheduler"
)

var metered = scheduler.Label{Key: "cost_class", Value: "metered"}

// A record is what the runs of one config left behind.
type record struct {
	outcomes []stage.Outcome
	// samples has the paths at every tick of the first run.
	samples [][]stage.PathSample
}

func (s *Scenario) report(method string, seed uint64, trials []stage.Trial, records []record) *Report {
	r := &Report{
		Scenario: s.Name, Runs: len(records[0].outcomes), Seed: seed, Method: method,
		Duration: s.Duration.Seconds(), Warmup: s.Warmup.Seconds(),
	}
	for i := range trials {
		r.Results = append(r.Results, result(&trials[i], records[i], s.Warmup))
	}
	return r
}

func result(trial *stage.Trial, rec record, warmup time.Duration) Result {
	r := Result{Config: trial.Name, Flows: []FlowResult{}, record: rec}
	var down, meteredDown, up, application int64
	for i, path := range trial.Paths {
		p := PathResult{Name: path.Link.Name}
		for _, o := range rec.outcomes {
			p.Bytes += o.Paths[i].Down
			up += o.Paths[i].Up
		}
		if down += p.Bytes; path.Labels.Has(metered) {
			meteredDown += p.Bytes
		}
		r.Paths = append(r.Paths, p)
	}
	for i := range rec.outcomes[0].Flows {
		r.Flows = append(r.Flows, flowResult(rec.outcomes, i, warmup))
	}
	for run, o := range rec.outcomes {
		for _, f := range o.Flows {
			if !f.Rival {
				application += f.Bytes
			}
		}
		for _, err := range o.Failures {
			r.Failures = append(r.Failures, fmt.Sprintf("run %d: %v", run, err))
		}
	}
	if down > 0 {
		r.MeteredShare = round(float64(meteredDown)/float64(down), 6)
	}
	if application > 0 {
		r.Overhead = round(float64(down+up)/float64(application)-1, 6)
	}
	return r
}

// A pool gathers one flow's times, in milliseconds, over all runs.
type pool struct {
	latency, completion, keyArrival, otherArrival []float64
	// These have one value for each run.
	worst, buffer, startup []float64
}

func flowResult(outcomes []stage.Outcome, index int, warmup time.Duration) FlowResult {
	first := &outcomes[0].Flows[index]
	r := FlowResult{Name: first.Name, Kind: kinds[first.Kind], CodeRate: 1}
	if first.Rival {
		r.Kind = "rival"
	}
	var p pool
	var sources, repairs int64
	for _, o := range outcomes {
		f := &o.Flows[index]
		sent, delivered := p.add(f.Items, warmup)
		r.Sent, r.Delivered = r.Sent+sent+f.Written, r.Delivered+delivered+f.Intact
		sources, repairs = sources+f.Sources, repairs+f.Repairs
		if o.End > warmup {
			r.Goodput += float64(f.Bytes) * 8 / 1e6 / (o.End - warmup).Seconds()
		}
	}
	if repairs > 0 {
		r.CodeRate = round(float64(sources)/float64(sources+repairs), 6)
	}
	r.Goodput = round(r.Goodput/float64(len(outcomes)), 4)
	r.Latency, r.Completion, r.latencies = summarize(p.latency), summarize(p.completion), p.latency
	r.Worst, r.Buffer, r.Startup = median(p.worst), median(p.buffer), median(p.startup)
	if first.Kind == stage.Video {
		r.Arrival = map[string]Summary{"IDR": summarize(p.keyArrival), "P": summarize(p.otherArrival)}
	}
	return r
}

// add takes in the items of one run.
func (p *pool) add(items []stage.Item, warmup time.Duration) (sent, delivered int64) {
	if i := slices.IndexFunc(items, func(it stage.Item) bool { return it.Usable != stage.Never }); i >= 0 {
		p.startup = append(p.startup, milliseconds(items[i].Usable-items[0].Due))
	}
	before := len(p.latency)
	for _, it := range items {
		if it.Due < warmup {
			continue
		}
		sent++
		if it.Arrived == stage.Never {
			continue
		}
		delivered++
		if arrival := milliseconds(it.Arrived - it.Due); it.Keyframe {
			p.keyArrival = append(p.keyArrival, arrival)
		} else {
			p.otherArrival = append(p.otherArrival, arrival)
		}
		if it.Usable != stage.Never {
			p.latency = append(p.latency, milliseconds(it.Usable-it.Due))
		}
		if it.Completion != stage.Never {
			p.completion = append(p.completion, milliseconds(it.Completion))
		}
	}
	if run := p.latency[before:]; len(run) > 0 {
		worst := slices.Max(run)
		p.worst, p.buffer = append(p.worst, worst), append(p.buffer, worst-slices.Min(run))
	}
	return sent, delivered
}

// summarize sorts the times.
func summarize(times []float64) Summary {
	if len(times) == 0 {
		return Summary{}
	}
	slices.Sort(times)
	var sum float64
	for _, t := range times {
		sum += t
	}
	permille := func(p int) float64 { return round(times[(p*len(times)+999)/1000-1], 3) }
	return Summary{
		Mean: round(sum/float64(len(times)), 3),
		P50:  permille(500), P95: permille(950), P99: permille(990), P999: permille(999), Max: permille(1000),
	}
}

func median(values []float64) float64 {
	n := len(values)
	if n == 0 {
		return 0
	}
	slices.Sort(values)
	return round((values[(n-1)/2]+values[n/2])/2, 3)
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func round(x float64, decimals int) float64 {
	scale := math.Pow10(decimals)
	return math.Round(x*scale) / scale
}
