// Steer sends one message over the path that it prefers. It is the README's example.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

func main() {
	ctx := context.Background()
	clientTLS, serverTLS := netsim.TLSConfigs("demo") // for trying things out
	server := must(transport.Listen("127.0.0.1:0", serverTLS, nil))
	conn := must(transport.Dial(ctx, server.Addr().String(), clientTLS, nil))
	defer conn.Close()

	// A second path. On a host with two links, name its Interface too.
	must(conn.OpenPath(ctx, transport.PathConfig{Labels: scheduler.Labels{"cost": "free"}}))

	stream := must(conn.OpenStream(ctx)) // a net.Conn, whose plain writes fill both paths
	message := must(stream.WriteMessage([]byte("a keyframe"), scheduler.Directive{
		Prefer: []scheduler.Label{{Key: "cost", Value: "free"}},
		Report: true,
	}))
	fmt.Println("delivered on path", must(message.Wait(ctx)).Path)
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
