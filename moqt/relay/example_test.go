package relay_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/relay"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleNew() {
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

// Anyone may subscribe, and publish only under "public". Package token has an
// Authorize for signed tokens.
func ExampleConfig_authorize() {
	network := netsim.NewPair(1, netsim.LinkConfig{RTT: 40 * time.Millisecond})
	_, err := relay.New(network.Server, network.ServerTLS, &relay.Config{
		Authorize: func(r relay.Request) (relay.Grant, error) {
			if r.Right == relay.Publish && !r.Namespace.HasPrefix(moqt.Namespace{"public"}) {
				return relay.Grant{}, errors.New("only the log sees this")
			}
			return relay.Grant{}, nil
		},
	})
	check(err)

	client := network.Client.Loops()[0]
	client.Do(func() {
		session, err := moqt.Connect(client, network.Addr, moqt.URL{}, network.ClientTLS, nil, moqt.Handler{})
		check(err)
		session.PublishNamespace(moqt.Namespace{"news"}, moqt.RequestHandler{OnEnd: func(err error) { fmt.Println(err) }})
	})
	network.RunFor(time.Second)
	// Output: request refused: UNAUTHORIZED
}
