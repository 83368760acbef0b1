package moqbench_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/plait-quic/plait/bench/moqbench"
	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/relay"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

func ExampleRun() {
	clientTLS, serverTLS := netsim.TLSConfigs()
	endpoint, err := transport.NewEndpoint(transport.EndpointConfig{Addrs: []string{"127.0.0.1:0"}})
	if err == nil {
		_, err = relay.New(endpoint, serverTLS, nil)
	}
	if err != nil {
		log.Fatal(err)
	}

	report, err := moqbench.Run(context.Background(), moqbench.Config{
		URL:         moqt.URL{Host: "127.0.0.1", Port: endpoint.Addrs()[0].Port()},
		TLS:         clientTLS,
		Subscribers: 3,
		Profile: &moqbench.Profile{Tracks: []moqbench.Track{{
			Title: "Telemetry", Namespace: "fleet/{}", Name: "position",
			Interval: 10 * time.Millisecond, ObjectsPerGroup: 5, FirstObjectSize: 900, ObjectSize: 60,
			StartDelay: 100 * time.Millisecond, Duration: 100 * time.Millisecond,
		}}},
	})
	if endpoint.Close(); err != nil {
		log.Fatal(err)
	}
	track := report.Tracks[0]
	fmt.Println(track.ObjectsSent, "sent,", track.ObjectsReceived, "received,", track.LostObjects, "lost")
	// Output: 10 sent, 30 received, 0 lost
}
