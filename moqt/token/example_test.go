package token_test

import (
	"fmt"
	"log"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/relay"
	"github.com/plait-quic/plait/moqt/token"
	"github.com/plait-quic/plait/transport/netsim"
)

func Example() {
	key, err := token.GenerateKey(token.EdDSA)
	if err != nil {
		log.Fatal(err)
	}
	now := time.Now()
	text, err := key.Issue(token.Grant{Expires: now.Add(time.Hour), Subscribe: token.Scope{{"live"}}})
	if err != nil {
		log.Fatal(err)
	}
	grant, err := token.Verify(text, now, key.Public())
	fmt.Println(grant.Subscribe.Covers(moqt.Namespace{"live", "cam"}), grant.Subscribe.Covers(moqt.Namespace{"lively"}), err)
	_, err = token.Verify(text, now.Add(2*time.Hour), key.Public())
	fmt.Println(err)
	// Output:
	// true false <nil>
	// the token has expired
}

// A relay that wants tokens, and a publisher with one, on a simulated network.
func ExampleGate() {
	network := netsim.NewPair(1, netsim.LinkConfig{RTT: 20 * time.Millisecond})
	key, err := token.GenerateKey(token.MLDSA65)
	if err != nil {
		log.Fatal(err)
	}
	if _, err := relay.New(network.Server, network.ServerTLS, &relay.Config{Authorize: token.NewGate(key.Public()).Authorize}); err != nil {
		log.Fatal(err)
	}

	text, err := key.Issue(token.Grant{Expires: network.Now().Add(time.Hour), Publish: token.Scope{{"live"}}})
	if err != nil {
		log.Fatal(err)
	}
	loop := network.Client.Loops()[0]
	loop.Do(func() {
		session, err := moqt.Connect(loop, network.Addr, moqt.URL{}, network.ClientTLS, &moqt.Config{Token: []byte(text)}, moqt.Handler{})
		if err != nil {
			log.Fatal(err)
		}
		for _, ns := range []moqt.Namespace{{"live", "cam"}, {"news"}} {
			session.PublishNamespace(ns, moqt.RequestHandler{
				OnAccept: func() { fmt.Println(ns, "accepted") },
				OnEnd:    func(err error) { fmt.Println(ns, err) },
			})
		}
	})
	network.RunFor(time.Second)
	// Unordered output:
	// live/cam accepted
	// news request refused: UNAUTHORIZED
}
