package media_test

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"net/netip"
	"os"
	"time"

	"github.com/plait-quic/plait/internal/mediatest"
	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/media"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

// A publisher plays a file straight to a subscriber, in virtual time.
func Example() {
	file := mediatest.Clip{Frames: 4, GOP: 3, Size: 1000}.IVF("VP80")
	source, err := media.Load("clip.ivf", file)
	if err != nil {
		log.Fatal(err)
	}
	network := netsim.NewPair(1, netsim.LinkConfig{RTT: 20 * time.Millisecond})
	clientTLS, serverTLS := netsim.TLSConfigs()
	namespace := moqt.Namespace{"live", "cam"}

	err = moqt.Serve(network.Server, serverTLS, nil, func(s *moqt.Session) moqt.Handler {
		publisher := media.NewPublisher(s.Loop(), source, media.PublisherConfig{Namespace: namespace})
		return moqt.Handler{Tracks: publisher.Track}
	})
	if err != nil {
		log.Fatal(err)
	}

	var (
		subscriber *media.Subscriber
		output     bytes.Buffer
		done       bool
	)
	loop := network.Client.Loops()[0]
	loop.Do(func() {
		session, err := moqt.Connect(loop, network.Addr, moqt.URL{}, clientTLS, nil, moqt.Handler{})
		if err != nil {
			log.Fatal(err)
		}
		subscriber = media.Subscribe(session, media.SubscriberConfig{
			Namespace: namespace,
			Output:    &output,
			OnFrame:   func(f media.Frame) { fmt.Println(f.Track, f.Time, f.Type) },
			OnDone:    func(error) { done = true },
		})
	})
	network.RunUntil(func() bool { return done }, time.Minute)
	fmt.Println(subscriber.Close(), bytes.Equal(output.Bytes(), file))
	// Output:
	// video 0s IDR
	// video 40ms P
	// video 80ms P
	// video 120ms IDR
	// <nil> true
}

// An encoder's standard output is published through a relay.
func ExampleOpenLive() {
	source, err := media.OpenLive("-", os.Stdin)
	if err != nil {
		log.Fatal(err)
	}
	endpoint, err := transport.NewEndpoint(transport.EndpointConfig{Loops: 1})
	if err != nil {
		log.Fatal(err)
	}
	defer endpoint.Close()

	loop, done := endpoint.Loops()[0], make(chan error, 1)
	loop.Do(func() {
		publisher := media.NewPublisher(loop, source, media.PublisherConfig{
			Namespace: moqt.Namespace{"live", "cam"},
			OnWarning: func(err error) { log.Print(err) },
			OnDone:    func(err error) { done <- err },
		})
		relay := netip.MustParseAddrPort("127.0.0.1:4443")
		session, err := moqt.Connect(loop, relay, moqt.URL{Host: "localhost", Port: relay.Port()}, new(tls.Config), nil, moqt.Handler{Tracks: publisher.Track})
		if err != nil {
			done <- err
			return
		}
		publisher.Announce(session)
	})
	log.Print("done: ", <-done)
}

func ExampleInputError() {
	_, err := media.Load("talk.mkv", []byte("\x1a\x45\xdf\xa3\x9f\x42\x86\x81"))
	if bad, ok := errors.AsType[*media.InputError](err); ok {
		fmt.Println(bad.Cause)
		fmt.Println(bad.Mend)
	}
	// Output:
	// unknown container, neither MP4 nor IVF
	// ffmpeg -i talk.mkv -c:v libx264 -pix_fmt yuv420p -c:a aac mended.mp4
}

func ExampleParseLayers() {
	fmt.Println(media.ParseLayers("0,2,1,2"))
	// Output: [0 2 1 2] <nil>
}
