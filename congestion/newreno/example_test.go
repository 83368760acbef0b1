package newreno_test

import (
	"fmt"
	"time"

	"github.com/plait-quic/plait/congestion"
	"github.com/plait-quic/plait/congestion/newreno"
)

// A loss halves the window.
func ExampleNew() {
	c, now := newreno.New(&congestion.Path{MSS: 1200}), time.Unix(1, 0)
	before := c.Window()
	c.OnLoss(&congestion.Loss{Now: now, NewestSent: now, Bytes: 1200, Packets: []congestion.LostPacket{{Size: 1200}}})
	fmt.Println(before, c.Window())
	// Output: 12000 6000
}
