package netsim_test

import (
	"fmt"
	"log"
	"time"

	"github.com/plait-quic/plait/transport/netsim"
)

// An upload over two links outlives the first of them.
func ExampleNewPair() {
	p := netsim.NewPair(1,
		netsim.LinkConfig{Rate: 10 * netsim.Mbit, RTT: 20 * time.Millisecond},
		netsim.LinkConfig{Rate: 10 * netsim.Mbit, RTT: 60 * time.Millisecond, Loss: 0.01},
	)
	var received counter // a transport.Handler, as is uploader
	if err := p.Serve(nil, received.accept); err != nil {
		log.Fatal(err)
	}
	if _, err := p.Dial(nil, uploader{size: 1_000_000}); err != nil {
		log.Fatal(err)
	}

	p.RunFor(300 * time.Millisecond)
	p.Links[0].SetLoss(1)
	p.RunUntil(func() bool { return received.bytes == 1_000_000 }, time.Minute)
	fmt.Println(received.bytes, "bytes arrived")
	// Output: 1000000 bytes arrived
}
