package webtransport_test

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
	"github.com/plait-quic/plait/transport/webtransport"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A server that echoes a stream, and its client.
func Example() {
	ctx := context.Background()
	clientTLS, serverTLS := netsim.TLSConfigs() // stand-ins for real certificates
	config := &webtransport.Config{Protocols: []string{"echo"}}

	listener := must(webtransport.Listen("127.0.0.1:0", serverTLS, config))
	defer listener.Close()
	go func() {
		session := must(listener.Accept(ctx))
		stream := must(session.AcceptStream(ctx))
		defer stream.Close()
		fmt.Fprint(stream, session.Request().Path, " says ")
		must(io.Copy(stream, stream))
	}()

	session := must(webtransport.Dial(ctx, "https://"+listener.Addr().String()+"/room", clientTLS, config))
	defer session.Close()
	stream := must(session.OpenStream(ctx))
	fmt.Fprint(stream, "hello")
	stream.Close()
	fmt.Printf("%s: %s\n", session.Protocol(), must(io.ReadAll(stream)))
	// Output: echo: /room says hello
}

// A greeter prints what happens to its session, and closes it if it is a server's.
type greeter struct {
	transport.NopHandler
	session *webtransport.EventSession
}

func (g *greeter) OnEstablished(c *transport.EventConn) {
	if !c.IsClient() {
		fmt.Println("a page from", g.session.Request().Origin)
		g.session.Close(1, "come back tomorrow")
	}
}

func (g *greeter) OnClosed(c *transport.EventConn, err error) {
	if c.IsClient() {
		fmt.Println(err)
	}
}

// The event face, in virtual time. A server that speaks other protocols on the
// same port looks at the connection's TLS().NegotiatedProtocol first.
func ExampleUpgrade() {
	network := netsim.NewPair(1, netsim.LinkConfig{RTT: 40 * time.Millisecond})
	defer network.Close()
	clientTLS, serverTLS := netsim.TLSConfigs(webtransport.ALPN)

	must(0, network.Server.Serve(serverTLS, nil, func(c *transport.EventConn) (h transport.Handler) {
		g := new(greeter)
		g.session, h = webtransport.Upgrade(c, &webtransport.Config{Origins: []string{"https://example.com"}}, g)
		return h
	}))

	loop, g := network.Client.Loops()[0], new(greeter)
	loop.Do(func() {
		config := &webtransport.Config{Origin: "https://example.com"}
		g.session = must(webtransport.Connect(loop, network.Addr, "https://example.com/", clientTLS, config, g))
	})
	network.RunFor(time.Second)
	// Output:
	// a page from https://example.com
	// session closed by the peer with code 1: "come back tomorrow"
}
