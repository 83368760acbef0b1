package channel_test

import (
	"fmt"
	"log"
	"time"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/channel"
	"github.com/plait-quic/plait/transport/netsim"
)

type greeter struct{ channel.NopHandler }

func (greeter) OnReady(session *channel.Session) {
	s, err := session.Open("greetings", channel.Policy{Delivery: channel.AdaptiveFEC})
	if err == nil {
		err = s.Send([]byte("hello"), scheduler.Directive{})
	}
	if err != nil {
		log.Fatal(err)
	}
	s.Close()
}

type printer struct{ channel.NopHandler }

func (printer) OnReadable(r *channel.EventReceiver) {
	for message, ok := r.Next(); ok; message, ok = r.Next() {
		fmt.Printf("%s (%v): %s\n", r.Name(), r.Delivery(), message)
	}
}

// The event face, on a simulated network. The program in examples/channels shows
// the blocking one.
func ExampleSession() {
	pair := netsim.NewPair(1)
	defer pair.Close()
	err := pair.Serve(nil, func(*transport.EventConn) transport.Handler { return channel.NewSession(nil, printer{}) })
	if err == nil {
		_, err = pair.Dial(nil, channel.NewSession(nil, greeter{}))
	}
	if err != nil {
		fmt.Println(err)
	}
	pair.RunFor(time.Second)
	// Output: greetings (adaptive-fec): hello
}
