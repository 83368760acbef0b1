package lab

import (
	"reflect"
	"testing"
	"time"

	"github.com/plait-quic/plait/bench/lab/internal/stage"
	"github.com/plait-quic/plait/scheduler"
)

func TestPercentilesAreByNearestRank(t *testing.T) {
	var times []float64
	for i := range 2000 {
		times = append(times, float64(2000-i))
	}
	if got, want := summarize(times), (Summary{Mean: 1000.5, P50: 1000, P95: 1900, P99: 1980, P999: 1998, Max: 2000}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestFigures(t *testing.T) {
	const ms, never = time.Millisecond, stage.Never
	outcome := func(items ...stage.Item) stage.Outcome {
		return stage.Outcome{
			End:   2 * time.Second,
			Paths: []stage.PathOutcome{{Down: 900_000, Up: 100_000}, {Down: 300_000}},
			Flows: []stage.FlowOutcome{
				{Name: "video", Items: items, Bytes: 1_000_000},
				{Name: "other", Kind: stage.Bulk, Rival: true, Bytes: 500_000, Written: 7, Intact: 5},
			},
		}
	}
	trial := stage.Trial{Paths: []stage.Path{{}, {Labels: scheduler.Labels{"cost_class": "metered"}}}}
	got := result(&trial, record{outcomes: []stage.Outcome{
		outcome(
			stage.Item{Due: 0, Arrived: 500 * ms, Usable: 500 * ms, Completion: 400 * ms, Keyframe: true},
			stage.Item{Due: 1000 * ms, Arrived: 1080 * ms, Usable: 1080 * ms, Completion: 90 * ms, Keyframe: true},
			stage.Item{Due: 1020 * ms, Arrived: 1040 * ms, Usable: 1080 * ms, Completion: 30 * ms},
		),
		outcome(
			stage.Item{Due: 500 * ms, Arrived: 800 * ms, Usable: 800 * ms, Completion: never},
			stage.Item{Due: 1000 * ms, Arrived: 1010 * ms, Usable: 1010 * ms, Completion: never},
			stage.Item{Due: 1020 * ms, Arrived: never, Usable: never, Completion: never},
		),
	}}, time.Second)

	if got.MeteredShare != 0.25 || got.Overhead != 0.3 || got.Paths[1].Bytes != 600_000 {
		t.Errorf("metered share %v, overhead %v, paths %v", got.MeteredShare, got.Overhead, got.Paths)
	}
	want := []FlowResult{{
		Name: "video", Kind: "svc", Sent: 4, Delivered: 3, Goodput: 8, CodeRate: 1,
		Latency: Summary{50, 60, 80, 80, 80, 80}, latencies: []float64{10, 60, 80},
		Worst: 45, Buffer: 10, Startup: 400,
		Completion: Summary{60, 30, 90, 90, 90, 90},
		Arrival:    map[string]Summary{"IDR": {80, 80, 80, 80, 80, 80}, "P": {15, 10, 20, 20, 20, 20}},
	}, {Name: "other", Kind: "rival", Sent: 14, Delivered: 10, Goodput: 4, CodeRate: 1}}
	if !reflect.DeepEqual(got.Flows, want) {
		t.Errorf("got  %+v\nwant %+v", got.Flows, want)
	}
}
