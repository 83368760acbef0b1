package bbr_test

import (
	"fmt"
	"time"

	"github.com/plait-quic/plait/congestion/bbr"
	"github.com/plait-quic/plait/congestion/cctest"
)

// BBR does not take a little random loss for congestion.
func ExampleNew() {
	link := cctest.Link{Rate: 20 * cctest.Mbit, RTT: 40 * time.Millisecond, Queue: 100 * time.Millisecond, Loss: 0.005}
	trace := cctest.Simulate(link, 10*time.Second, 1, cctest.Flow{Controller: bbr.New})[0]
	fmt.Println(trace.Throughput() > 16*cctest.Mbit)
	// Output: true
}
