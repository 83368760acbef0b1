package vegas

import (
	"testing"
	"time"

	"github.com/plait-quic/plait/congestion/cctest"
)

func TestConformance(t *testing.T) { cctest.Run(t, New) }

func TestKeepsADeepQueueShort(t *testing.T) {
	link := cctest.Link{Rate: 50 * cctest.Mbit, RTT: 40 * time.Millisecond, Queue: time.Second}
	traces := cctest.Simulate(link, 10*time.Second, 1, cctest.Flow{Controller: New})
	steady := traces[0].Between(5*time.Second, 10*time.Second)
	if rate, delay := steady.Throughput(), steady.QueueDelay(0.95); rate < 48*cctest.Mbit || delay > 5*time.Millisecond {
		t.Errorf("%.1f Mbit/s behind a queue of %v", rate/cctest.Mbit, delay)
	}
}
