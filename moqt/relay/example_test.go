package relay_test

import (
	"context"
	"fmt"
	"log"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/relay"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

func ExampleNew() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	clientTLS, serverTLS := netsim.TLSConfigs()
	endpoint, err := transport.NewEndpoint(transport.EndpointConfig{Addrs: []string{"127.0.0.1:0"}})
	check(err)
	defer endpoint.Close()
	r, err := relay.New(endpoint, serverTLS, &relay.Config{CacheSize: 64 << 20})
	check(err)

	ctx := context.Background()
	client, err := moqt.Dial(ctx, "moqt://"+endpoint.Addrs()[0].String(), clientTLS, nil)
	check(err)
	defer client.Close()
	check(client.PublishNamespace(ctx, moqt.Namespace{"live"}))
	stats := r.Stats()
	fmt.Println(stats.Sessions, "session,", stats.Namespaces, "namespace")
	// Output: 1 session, 1 namespace
}
