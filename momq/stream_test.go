package momq_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/plait-quic/plait/momq"
	"github.com/plait-quic/plait/transport/netsim"
)

// TestPaperStream plays the paper's stream over lossy links, and has a keyframe
// meet a reconfiguration.
func TestPaperStream(t *testing.T) {
	const (
		start, groups = 7 * time.Second, 10
		interval      = 20 * time.Millisecond
		outage        = 150 * time.Millisecond
		// collision is the keyframe that is due at second 12.
		collision = 5 * 50
	)
	play := func(rules string) (latency time.Duration, metered float64) {
		w := newWorld(t, momq.ServerConfig{})
		v := w.join(must(momq.LoadRules(rules))...)
		for _, link := range v.links {
			link.SetLoss(0.0002)
		}
		w.RunFor(start - w.Elapsed())
		for frame := range groups * 50 {
			if frame == collision {
				v.links[sky].SetLoss(1)
				w.After(outage, func() { v.links[sky].SetLoss(0.0002) })
			}
			if id := frame % 50; id == 0 {
				w.group++
				w.publish(230_000, "frame_type=IDR")
			} else {
				size := []int{15_000, 8000, 10_000, 8000}[id%4]
				w.publish(size, fmt.Sprint("frame_type=P depends_on=", frame-min(id&-id, 4)))
			}
			w.RunFor(interval)
		}
		w.await("every frame", func() bool { return v.objects == w.sent })
		free, paid := v.links[sky].Stats(netsim.Down).SentBytes, v.links[wifi].Stats(netsim.Down).SentBytes
		return v.arrivals[collision] - 12*time.Second, float64(paid) / float64(free+paid)
	}

	hit, _ := play("paper-r4")
	spared, metered := play("paper")
	t.Logf("the keyframe takes %v under R4 alone and %v under all rules, with %.1f%% metered", hit, spared, 100*metered)
	if spared >= outage || spared >= hit {
		t.Error("R2 does not spare the keyframe")
	}
	// R3 keeps that one group of the ten with its keyframe.
	if metered < 0.09 || metered > 0.13 {
		t.Error("other than one group is metered")
	}
}
