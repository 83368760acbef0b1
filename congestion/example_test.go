package congestion_test

import (
	"fmt"
	"time"

	"github.com/plait-quic/plait/congestion"
)

// fixed is the least that a controller can be, and fit only for a private link.
type fixed struct{ path *congestion.Path }

func (fixed) OnSent(time.Time, int)       {}
func (fixed) OnAck(*congestion.Ack)       {}
func (fixed) OnLoss(*congestion.Loss)     {}
func (f fixed) Window() int               { return 32 * f.path.MSS }
func (fixed) PacingRate() congestion.Rate { return 0 }

func init() {
	congestion.Register("fixed", func(path *congestion.Path) congestion.Controller { return fixed{path} })
}

func Example() {
	factory, err := congestion.Lookup("fixed")
	if err != nil {
		panic(err)
	}
	fmt.Println(factory(&congestion.Path{MSS: 1200}).Window())
	// Output: 38400
}

func ExampleRTT() {
	var rtt congestion.RTT
	rtt.Update(40*time.Millisecond, 0)
	rtt.Update(73*time.Millisecond, 25*time.Millisecond) // The peer held this ACK.
	fmt.Println(rtt.Min(), rtt.Smoothed())
	// Output: 40ms 41ms
}

func ExampleDelivery() {
	var delivery congestion.Delivery
	now := time.Unix(0, 0)
	first := delivery.OnSent(now, 1200, 0)
	second := delivery.OnSent(now, 1200, 1200)

	delivery.OnAcked(&first, 1200)
	delivery.OnAcked(&second, 1200)
	fmt.Println(delivery.TakeSample(now.Add(40*time.Millisecond), 0).Rate, "bytes a second")
	// Output: 60000 bytes a second
}

func ExamplePacer() {
	var pacer congestion.Pacer
	now := time.Unix(0, 0)
	pacer.Set(now, 1_200_000, 2400, 12_000)
	burst := pacer.Allowance(now)
	pacer.Spend(burst)
	fmt.Println(burst, "bytes now, more in", pacer.Next().Sub(now).Round(time.Millisecond))
	// Output: 12000 bytes now, more in 2ms
}
