package moqt_test

import (
	"context"
	"errors"
	"fmt"
	"io"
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

// A publisher and a subscriber meet at a relay on loopback.
func ExampleDial() {
	ctx := context.Background()
	clientTLS, serverTLS := netsim.TLSConfigs()
	endpoint, err := transport.NewEndpoint(transport.EndpointConfig{Addrs: []string{"127.0.0.1:0"}})
	check(err)
	defer endpoint.Close()
	_, err = relay.New(endpoint, serverTLS, nil)
	check(err)
	url := "moqt://" + endpoint.Addrs()[0].String()
	name := moqt.FullName{Namespace: moqt.Namespace{"demo"}, Name: "chat"}

	go func() {
		publisher, err := moqt.Dial(ctx, url, clientTLS, nil)
		check(err)
		defer publisher.Close()
		w := publisher.NewWriter(name, moqt.TrackConfig{})
		check(publisher.PublishNamespace(ctx, name.Namespace))
		check(w.WaitForSubscriber(ctx))
		check(w.Write(ctx, moqt.Object{ID: 0, Payload: []byte("hello")}))
		check(w.Write(ctx, moqt.Object{ID: 1, Payload: []byte("world")}))
		check(w.Close(ctx))
	}()

	subscriber, err := moqt.Dial(ctx, url, clientTLS, nil)
	check(err)
	defer subscriber.Close()
	r, err := subscriber.Subscribe(ctx, name, moqt.SubscribeOptions{Wait: time.Minute})
	check(err)
	for {
		o, err := r.Read(ctx)
		if errors.Is(err, io.EOF) {
			break
		}
		check(err)
		fmt.Printf("%d: %s\n", o.ID, o.Payload)
	}
	// Output:
	// 0: hello
	// 1: world
}

// On the event face a server publishes a track, and a client that comes late
// joins it at the start of the current group. This runs in virtual time.
func ExampleSession_Subscribe() {
	network := netsim.NewPair(1, netsim.LinkConfig{RTT: 40 * time.Millisecond})
	name := moqt.FullName{Namespace: moqt.Namespace{"demo"}, Name: "clock"}

	var track *moqt.Track
	server := network.Server.Loops()[0]
	server.Do(func() {
		track = moqt.NewTrack(server, name, moqt.TrackConfig{})
		for group, text := range []string{"tick", "tock"} {
			w := track.OpenSubgroup(moqt.Subgroup{Group: uint64(group), EndOfGroup: true})
			check(w.Write(moqt.Object{Payload: []byte(text)}))
			w.Close()
		}
	})
	check(moqt.Serve(network.Server, network.ServerTLS, nil, func(*moqt.Session) moqt.Handler {
		return moqt.Handler{Tracks: func(moqt.FullName) *moqt.Track { return track }}
	}))

	client := network.Client.Loops()[0]
	client.Do(func() {
		session, err := moqt.Connect(client, network.Addr, moqt.URL{}, network.ClientTLS, nil, moqt.Handler{})
		check(err)
		session.Subscribe(name, moqt.SubscribeOptions{Join: 1}, moqt.TrackHandler{
			OnObject: func(o moqt.Object) { fmt.Printf("group %d: %s\n", o.Group, o.Payload) },
		})
	})
	network.RunFor(time.Second)
	// Output: group 1: tock
}

// A subscriber takes only the base layer, which is subgroup 0.
func ExampleSelection() {
	network := netsim.NewPair(1, netsim.LinkConfig{RTT: 40 * time.Millisecond})
	name := moqt.FullName{Namespace: moqt.Namespace{"demo"}, Name: "video"}
	server, client := network.Server.Loops()[0], network.Client.Loops()[0]

	track := moqt.NewTrack(server, name, moqt.TrackConfig{})
	check(moqt.Serve(network.Server, network.ServerTLS, nil, func(*moqt.Session) moqt.Handler {
		return moqt.Handler{OnSubscribe: func(p *moqt.Publication) {
			p.Accept(track)
			for id, layer := range []string{"base", "enhancement"} {
				w := track.OpenSubgroup(moqt.Subgroup{ID: uint64(id)})
				check(w.Write(moqt.Object{ID: uint64(id), Payload: []byte(layer)}))
				w.Close()
			}
		}}
	}))
	client.Do(func() {
		session, err := moqt.Connect(client, network.Addr, moqt.URL{}, network.ClientTLS, nil, moqt.Handler{})
		check(err)
		options := moqt.SubscribeOptions{Select: moqt.Subgroups(moqt.Range{First: 0, Last: 0})}
		session.Subscribe(name, options, moqt.TrackHandler{OnObject: func(o moqt.Object) { fmt.Printf("%s\n", o.Payload) }})
	})
	network.RunFor(time.Second)
	// Output: base
}

// Both ends offer an extension, whose one message greets the server.
func ExampleExtension() {
	const option, greeting = 0x7e00, 0x7e00
	config := &moqt.Config{Extensions: []func(*moqt.Session) moqt.Extension{func(s *moqt.Session) moqt.Extension {
		return moqt.Extension{
			Option: option, Messages: []uint64{greeting},
			OnStart: func(uint64) {
				if s.IsClient() {
					check(s.SendControl(greeting, moqt.AppendString(nil, "hello")))
				}
			},
			OnMessage: func(_ uint64, body []byte) error {
				d := moqt.NewDecoder(body)
				fmt.Printf("%s\n", d.Bytes())
				return d.Finish()
			},
		}
	}}}

	network := netsim.NewPair(1, netsim.LinkConfig{RTT: 40 * time.Millisecond})
	check(moqt.Serve(network.Server, network.ServerTLS, config, func(*moqt.Session) moqt.Handler { return moqt.Handler{} }))
	client := network.Client.Loops()[0]
	client.Do(func() {
		_, err := moqt.Connect(client, network.Addr, moqt.URL{}, network.ClientTLS, config, moqt.Handler{})
		check(err)
	})
	network.RunFor(time.Second)
	// Output: hello
}
