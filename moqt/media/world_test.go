package media_test

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plait-quic/plait/internal/mediatest"
	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/media"
	"github.com/plait-quic/plait/moqt/media/internal/container"
	"github.com/plait-quic/plait/moqt/relay"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

var (
	namespace = moqt.Namespace{"live", "cam"}
	clip      = mediatest.Clip{Frames: 75, GOP: 12, Size: 1500} // 3 s
	mp4File   = clip.MP4(mediatest.Layout{Frames: clip.GOP, SeparateMoof: true})
	ivfFile   = clip.IVF("VP90")
	layers    = media.Layers{0, 2, 1, 2}

	clean = netsim.LinkConfig{Rate: 50 * netsim.Mbit, RTT: 10 * time.Millisecond}
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A world is a relay in virtual time.
type world struct {
	*netsim.Network
	t     *testing.T
	relay netip.AddrPort
	tls   *tls.Config
}

func newWorld(t *testing.T, seed uint64) *world {
	client, server := netsim.TLSConfigs()
	w := &world{Network: netsim.New(seed), t: t, tls: client}
	endpoint := w.NewHost().NewEndpoint(netsim.EndpointConfig{Ports: []uint16{4443}})
	must(relay.New(endpoint, server, nil))
	w.relay = endpoint.Addrs()[0]
	return w
}

// A peer is a client of the relay, with a path over each of its links.
type peer struct {
	links   []*netsim.Link
	loop    *transport.Loop
	session *moqt.Session

	frames []media.Frame
	times  []time.Time
	done   int
	err    error
}

func (w *world) connect(p *peer, links []netsim.LinkConfig, handler func() moqt.Handler) {
	for _, link := range links {
		p.links = append(p.links, w.NewLink(link))
	}
	host, config := w.NewHost(p.links...), new(transport.Config)
	for i := range links {
		config.Paths = append(config.Paths, transport.PathConfig{Local: host.Addr(i)})
	}
	p.loop = host.NewEndpoint(netsim.EndpointConfig{}).Loops()[0]
	p.loop.Do(func() {
		p.session = must(moqt.Connect(p.loop, w.relay, moqt.URL{}, w.tls, &moqt.Config{Transport: config}, handler()))
	})
}

func (p *peer) onFrame(f media.Frame) {
	p.frames, p.times = append(p.frames, f), append(p.times, p.loop.Now())
}
func (p *peer) onDone(err error) { p.done, p.err = p.done+1, err }

func (p *peer) track(name string) []media.Frame {
	return slices.DeleteFunc(slices.Clone(p.frames), func(f media.Frame) bool { return f.Track != name })
}

type publisher struct {
	peer
	*media.Publisher
	warnings string
}

// publish closes the session as soon as the publisher is done, as a program would.
func (w *world) publish(src *media.Source, config media.PublisherConfig, link netsim.LinkConfig) *publisher {
	p := new(publisher)
	config.Namespace, config.OnFrame = namespace, p.onFrame
	config.OnWarning = func(err error) { p.warnings += err.Error() + "\n" }
	config.OnDone = func(err error) {
		p.onDone(err)
		p.session.Close(moqt.SessionNoError, "")
	}
	w.connect(&p.peer, []netsim.LinkConfig{link}, func() moqt.Handler {
		p.Publisher = media.NewPublisher(p.loop, src, config)
		return moqt.Handler{Tracks: p.Track, OnReady: p.Announce}
	})
	return p
}

func (w *world) play(file []byte, layers media.Layers) *publisher {
	return w.publish(must(media.Load("clip", file)), media.PublisherConfig{Layers: layers}, clean)
}

type subscriber struct {
	peer
	*media.Subscriber
	output   bytes.Buffer
	arrivals []media.Frame
	skips    []moqt.Location
}

func (w *world) subscribe(links ...netsim.LinkConfig) *subscriber {
	s := new(subscriber)
	config := media.SubscriberConfig{
		Namespace: namespace, Output: &s.output, OnFrame: s.onFrame, OnDone: s.onDone,
		OnArrival: func(f media.Frame) { s.arrivals = append(s.arrivals, f) },
		OnSkip:    func(_ string, missing moqt.Location) { s.skips = append(s.skips, missing) },
	}
	w.connect(&s.peer, links, func() moqt.Handler {
		return moqt.Handler{OnReady: func(session *moqt.Session) { s.Subscriber = media.Subscribe(session, config) }}
	})
	return s
}

// await runs until a peer is done, and checks its error for a word; "" wants none.
func (w *world) await(p *peer, wantErr string) {
	w.t.Helper()
	if !w.RunUntil(func() bool { return p.done > 0 }, 2*time.Minute) {
		w.t.Fatalf("not done, after %d frames", len(p.frames))
	}
	if w.RunFor(time.Second); p.done != 1 || (p.err == nil) != (wantErr == "") || p.err != nil && !strings.Contains(p.err.Error(), wantErr) {
		w.t.Fatalf("done %d times, with %v; want once, with %q", p.done, p.err, wantErr)
	}
}

// written returns a subscriber's output, once it is done.
func (w *world) written(s *subscriber, wantErr string) []byte {
	w.t.Helper()
	w.await(&s.peer, wantErr)
	if err := s.Close(); err != nil {
		w.t.Fatal(err)
	}
	return s.output.Bytes()
}

// samples returns a file's tracks, each as its frames, and whether they are interleaved by time.
func samples(file []byte) (tracks [][]container.Frame, interleaved bool) {
	d := must(container.NewDemuxer(bytes.NewReader(file)))
	tracks = make([][]container.Frame, len(d.Tracks()))
	var times []time.Duration
	for {
		f, err := d.Next()
		if errors.Is(err, io.EOF) {
			return tracks, slices.IsSorted(times)
		}
		tracks[f.Track] = append(tracks[f.Track], must(f, err))
		times = append(times, d.Tracks()[f.Track].Time(f.Ticks))
	}
}

func wantSameFrames(t *testing.T, got, want []byte) {
	t.Helper()
	gotTracks, _ := samples(got)
	wantTracks, _ := samples(want)
	if !reflect.DeepEqual(gotTracks, wantTracks) {
		t.Errorf("the frames differ: %d and %d in the first track", len(gotTracks[0]), len(wantTracks[0]))
	}
}
