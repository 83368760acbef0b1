package transport_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"time"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

func Example() {
	ctx := context.Background()
	clientTLS, serverTLS := netsim.TLSConfigs("echo")
	listener, err := transport.Listen("127.0.0.1:0", serverTLS, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer listener.Close()
	go func() {
		conn, _ := listener.Accept(ctx)
		stream, _ := conn.AcceptStream(ctx)
		_, _ = io.Copy(stream, stream)
		stream.Close()
	}()

	conn, _ := transport.Dial(ctx, listener.Addr().String(), clientTLS, nil)
	defer conn.Close()
	stream, _ := conn.OpenStream(ctx)
	fmt.Fprint(stream, "hello")
	_ = stream.CloseWrite()
	answer, _ := io.ReadAll(stream)
	fmt.Printf("%s\n", answer)
	// Output: hello
}

// A steerer sends a message that prefers the free path, once there are two.
type steerer struct {
	transport.NopHandler
	sent bool
}

func (s *steerer) OnPath(c *transport.EventConn, info transport.PathInfo) {
	if info.ID == 1 && info.State == transport.PathActive && !s.sent {
		s.sent = true
		stream, _ := c.OpenUniStream(nil)
		stream.StartMessage(5, scheduler.Directive{Prefer: []scheduler.Label{{Key: "cost_class", Value: "free"}}, Report: true})
		_, _ = stream.Write([]byte("hello"))
	}
}

func (*steerer) OnReceipt(_ *transport.EventConn, r transport.Receipt) {
	fmt.Println("path", r.Path, "took", r.Acked.Sub(r.FirstSent))
}

// The event face runs on sockets and, as here, in virtual time.
func ExampleHandler() {
	pair := netsim.NewPair(1, netsim.LinkConfig{RTT: 10 * time.Millisecond}, netsim.LinkConfig{RTT: 60 * time.Millisecond})
	defer pair.Close()
	paths := pair.Paths()
	paths[1].Labels = scheduler.Labels{"cost_class": "free"}

	_ = pair.Serve(nil, func(*transport.EventConn) transport.Handler { return transport.NopHandler{} })
	_, _ = pair.Dial(&transport.Config{Paths: paths}, new(steerer))
	pair.RunFor(time.Second)
	// Output: path 1 took 60ms
}

func ExampleParsePath() {
	path, _ := transport.ParsePath("eth1,link_type=satellite")
	fmt.Println(path.Interface, path.Labels)
	// Output: eth1 map[link_type:satellite]
}
