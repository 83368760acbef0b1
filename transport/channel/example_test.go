package channel_test

import (
	"context"
	"errors"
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
		err = s.Send([]byte("hello"))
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

// The event face, on a simulated network.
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

// The blocking face, on loopback.
func Example() {
	ctx := context.Background()
	clientTLS, serverTLS := netsim.TLSConfigs(channel.ALPN) // a real program brings its own certificate
	listener := check(channel.Listen("127.0.0.1:0", serverTLS, nil))
	defer listener.Close()
	client := check(channel.Dial(ctx, listener.Addr().String(), clientTLS, nil))
	defer client.Close()
	server := check(listener.Accept(ctx))

	out := check(client.Open(ctx, "firmware", channel.Policy{Delivery: channel.Rateless, Class: scheduler.Bulk}))
	if err := errors.Join(out.Send(ctx, make([]byte, 5000)), out.Close(ctx)); err != nil {
		fmt.Println(err)
	}

	in := check(server.Accept(ctx))
	fmt.Println(in.Name(), in.Delivery(), len(check(in.Receive(ctx))))
	_, err := in.Receive(ctx)
	fmt.Println(err)
	// Output:
	// firmware rateless 5000
	// EOF
}

func check[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
