package cctest_test

import (
	"fmt"
	"time"

	"github.com/plait-quic/plait/congestion/cctest"
	"github.com/plait-quic/plait/congestion/newreno"
)

// A loss-based controller fills the link, and most of a deep queue too.
func ExampleSimulate() {
	link := cctest.Link{Rate: 10 * cctest.Mbit, RTT: 40 * time.Millisecond, Queue: 100 * time.Millisecond}
	traces := cctest.Simulate(link, 20*time.Second, 1, cctest.Flow{Controller: newreno.New})
	steady := traces[0].Between(5*time.Second, 20*time.Second)
	fmt.Printf("%.0f Mbit/s behind a queue of up to %v\n",
		steady.Throughput()/cctest.Mbit, steady.QueueDelay(1).Round(10*time.Millisecond))
	// Output: 10 Mbit/s behind a queue of up to 100ms
}
