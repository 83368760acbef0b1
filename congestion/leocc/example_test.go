package leocc_test

import (
	"fmt"
	"time"

	"github.com/plait-quic/plait/congestion"
	"github.com/plait-quic/plait/congestion/cctest"
	"github.com/plait-quic/plait/congestion/leocc"
)

// With Starlink's schedule, LeoCC has drained its queue when the route changes,
// and finds the new one's rate within a second.
func ExampleConfig() {
	var starlink congestion.Factory = leocc.Config{Period: 15 * time.Second, Offset: 12 * time.Second}.New

	link := cctest.Link{
		Rate: 2 * cctest.Mbit, RTT: 40 * time.Millisecond, Queue: 200 * time.Millisecond,
		Changes: []cctest.Change{{At: 12 * time.Second, Rate: 40 * cctest.Mbit}},
	}
	trace := cctest.Simulate(link, 14*time.Second, 1, cctest.Flow{Controller: starlink})[0]
	fmt.Println(trace.Between(13*time.Second, 14*time.Second).Throughput() > 38*cctest.Mbit)
	// Output: true
}
