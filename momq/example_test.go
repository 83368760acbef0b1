package momq_test

import (
	"fmt"
	"log"
	"time"

	"github.com/plait-quic/plait/momq"
	"github.com/plait-quic/plait/momq/leo"
	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/relay"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

// A relay and a subscriber with two links, on a simulated network.
func Example() {
	network := netsim.NewPair(1, netsim.LinkConfig{RTT: 40 * time.Millisecond}, netsim.LinkConfig{RTT: 80 * time.Millisecond})

	server, err := momq.NewServer(&momq.ServerConfig{Annotators: []momq.AnnotatorFactory{leo.Marker(leo.Starlink())}})
	if err != nil {
		log.Fatal(err)
	}
	sessions := &moqt.Config{Extensions: []func(*moqt.Session) moqt.Extension{server.Extension}}
	if _, err := relay.New(network.Server, network.ServerTLS, &relay.Config{Session: sessions}); err != nil {
		log.Fatal(err)
	}

	paths := network.Paths()
	paths[0].Labels = scheduler.Labels{"link_type": "satellite", "cost_class": "free"}
	paths[1].Labels = scheduler.Labels{"cost_class": "metered"}
	rules, _ := momq.BuiltinRules("paper")
	config := &momq.ClientConfig{Session: &moqt.Config{Transport: &transport.Config{Paths: paths}}, Rules: rules}

	var client *momq.Client
	loop := network.Client.Loops()[0]
	loop.Do(func() {
		client, err = momq.Connect(loop, network.Addr, moqt.URL{}, network.ClientTLS, config, moqt.Handler{
			OnReady: func(*moqt.Session) { fmt.Println("ready to subscribe:", client.Err() == nil) },
		})
	})
	if err != nil {
		log.Fatal(err)
	}
	network.RunFor(time.Second)
	loop.Do(func() { fmt.Println(client.Paths()) })
	// Output:
	// ready to subscribe: true
	// [{0 ACTIVE map[cost_class:free link_type:satellite]} {1 ACTIVE map[cost_class:metered]}]
}

func ExampleParseRules() {
	_, err := momq.ParseRules("rules.toml", []byte(`
[[rule]]
equals = { frame_type = "audio" }
urgent = 200
`))
	fmt.Println(err)
	// Output: rules.toml:4: rule.urgent: unknown key: did you mean "urgency"?
}

// An operator's own annotation, and a rule that acts on it.
func ExampleAnnotator() {
	small := func(*moqt.Session) momq.Annotator {
		return momq.Annotator{Key: "size", Annotate: func(_ time.Time, o *moqt.Outgoing) (string, bool) {
			return "small", o.Size <= 1100 // it fits one packet
		}}
	}
	_, err := momq.NewServer(&momq.ServerConfig{
		Annotators: []momq.AnnotatorFactory{small},
		Rules: []momq.Rule{{
			Name:    "small objects first",
			Match:   []momq.Match{momq.Equals("size", "small")},
			Actions: []momq.Action{momq.Urgency(100)},
		}},
	})
	fmt.Println(err)
	// Output: <nil>
}
