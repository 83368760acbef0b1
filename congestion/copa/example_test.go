package copa_test

import (
	"fmt"
	"time"

	"github.com/plait-quic/plait/congestion/cctest"
	"github.com/plait-quic/plait/congestion/copa"
)

// Copa leaves a deep queue nearly empty.
func ExampleNew() {
	deep := cctest.Link{Rate: 10 * cctest.Mbit, RTT: 40 * time.Millisecond, Queue: time.Second}
	trace := cctest.Simulate(deep, 10*time.Second, 1, cctest.Flow{Controller: copa.New})[0]
	fmt.Println(trace.QueueDelay(0.5) < 10*time.Millisecond)
	// Output: true
}
