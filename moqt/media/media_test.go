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
	"testing/synctest"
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
}

// publish closes the session as soon as the publisher is done, as a program would.
func (w *world) publish(src *media.Source, config media.PublisherConfig, link netsim.LinkConfig) *publisher {
	p := new(publisher)
	config.Namespace, config.OnFrame = namespace, p.onFrame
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

func TestRecordingWaitsForItsSubscriberAndPlaysInRealTime(t *testing.T) {
	w := newWorld(t, 1)
	pub := w.play(mp4File, nil)
	if w.RunFor(time.Minute); len(pub.frames) > 0 {
		t.Fatal("it plays to nobody")
	}
	sub := w.subscribe(clean)
	output := w.written(sub, "")
	w.await(&pub.peer, "")
	wantSameFrames(t, output, mp4File)
	if _, interleaved := samples(output); !interleaved {
		t.Error("the output's tracks are not interleaved")
	}
	for i, f := range pub.frames {
		if late := pub.times[i].Sub(pub.times[0]) - f.Time; late.Abs() > time.Millisecond {
			t.Fatalf("%+v is sent %v late", f, late)
		}
	}
	for _, name := range []string{"video", "audio"} {
		if got, want := sub.track(name), pub.track(name); !slices.Equal(got, want) || want[len(want)-1].Group-want[0].Group != 6 {
			t.Errorf("%s: got %v, want the 7 groups of %v", name, got, want)
		}
	}
}

func TestUnequalLossyPaths(t *testing.T) {
	near := netsim.LinkConfig{Rate: netsim.Mbit / 2, RTT: 10 * time.Millisecond, Loss: 0.05}
	far := netsim.LinkConfig{Rate: 20 * netsim.Mbit, RTT: 150 * time.Millisecond, Loss: 0.05, Reorder: 0.05, ReorderDelay: 30 * time.Millisecond}
	for seed := range uint64(4) {
		w := newWorld(t, seed)
		sub := w.subscribe(near, far)
		w.RunFor(2 * time.Hour) // longer than a relay is asked to wait
		file := [][]byte{ivfFile, mp4File}[seed%2]
		pub := w.publish(must(media.Load("clip", file)), media.PublisherConfig{Layers: layers}, far)
		output := w.written(sub, "")
		w.await(&pub.peer, "")
		if wantSameFrames(t, output, file); seed%2 == 0 && !bytes.Equal(output, file) {
			t.Errorf("seed %d: the IVF file changed", seed)
		}
		if len(sub.skips) > 0 || slices.Equal(sub.arrivals, sub.frames) {
			t.Errorf("seed %d: skips at %v, or nothing arrived out of order", seed, sub.skips)
		}
	}
}

func TestLateSubscriberStartsAtTheNewestKeyframe(t *testing.T) {
	for _, file := range [][]byte{ivfFile, mp4File} {
		w := newWorld(t, 1)
		pub, first := w.play(file, layers), w.subscribe(clean)
		w.RunUntil(func() bool { return len(pub.track("video")) == 2*clip.GOP+3 }, time.Minute)
		late := w.subscribe(clean)
		tracks, _ := samples(w.written(late, ""))
		if got, want := late.track("video"), pub.track("video")[2*clip.GOP:]; !slices.Equal(got, want) || len(tracks[0]) != len(want) || len(late.skips) > 0 {
			t.Errorf("got %v with skips at %v, want %v", got, late.skips, want)
		}
		if audio := late.track("audio"); len(tracks) > 1 && len(audio) != 2*len(tracks[0]) {
			t.Errorf("%d audio frames go with %d of video", len(audio), len(tracks[0]))
		}
		wantSameFrames(t, w.written(first, ""), file)
	}
}

func TestJoiningOverALossyPath(t *testing.T) {
	lossy := netsim.LinkConfig{Rate: 20 * netsim.Mbit, RTT: 150 * time.Millisecond, Loss: 0.08}
	w := newWorld(t, 1)
	pub := w.publish(must(media.Load("clip", ivfFile)), media.PublisherConfig{Layers: layers}, lossy)
	var subscribers []*subscriber
	for range 16 {
		subscribers = append(subscribers, w.subscribe(lossy))
		w.RunUntil(func() bool { return len(pub.frames) > 0 }, time.Minute)
		w.RunFor(70 * time.Millisecond)
	}
	for i, sub := range subscribers {
		w.written(sub, "")
		if n := len(sub.frames); n == 0 || len(sub.skips) > 0 || !slices.Equal(sub.frames, pub.frames[clip.Frames-n:]) {
			t.Errorf("subscriber %d has %d frames, and skips at %v", i, n, sub.skips)
		}
	}
}

// Not every peer holds a subscription until there is a publisher.
func TestSubscriberAsksAgain(t *testing.T) {
	w := newWorld(t, 1)
	_, serverTLS := netsim.TLSConfigs()
	origin, asked := w.NewHost().NewEndpoint(netsim.EndpointConfig{Ports: []uint16{4443}}), 0
	w.relay = origin.Addrs()[0]
	must(0, moqt.Serve(origin, serverTLS, nil, func(s *moqt.Session) moqt.Handler {
		pub := media.NewPublisher(s.Loop(), must(media.Load("clip", ivfFile)), media.PublisherConfig{Namespace: namespace})
		return moqt.Handler{Tracks: func(name moqt.FullName) *moqt.Track {
			if asked++; w.Elapsed() < 2*time.Second {
				return nil
			}
			return pub.Track(name)
		}}
	}))
	patient, impatient := w.subscribe(clean), w.subscribe(clean)
	w.RunFor(300 * time.Millisecond)
	if err := impatient.Close(); err != nil || impatient.done != 1 {
		t.Errorf("closing between requests: done %d times, %v", impatient.done, err)
	}
	if wantSameFrames(t, w.written(patient, ""), ivfFile); asked > 10 {
		t.Errorf("%d requests in two seconds", asked)
	}
}

// A player that knows only MoQT and the catalog may want one track of several.
func TestObjectsOnTheWire(t *testing.T) {
	w := newWorld(t, 1)
	pub := w.play(mp4File, layers)
	var viewer peer
	var objects []moqt.Object
	w.connect(&viewer, []netsim.LinkConfig{clean}, func() moqt.Handler {
		return moqt.Handler{OnReady: func(s *moqt.Session) {
			s.Subscribe(moqt.FullName{Namespace: namespace, Name: "video"}, moqt.SubscribeOptions{Wait: time.Minute}, moqt.TrackHandler{
				OnObject: func(o moqt.Object) { objects = append(objects, o) },
				OnEnd:    viewer.onDone,
			})
		}}
	})
	w.await(&viewer, "")
	w.await(&pub.peer, "")
	objects = slices.DeleteFunc(objects, func(o moqt.Object) bool { return o.Status == moqt.StatusEndOfGroup })
	slices.SortFunc(objects, func(a, b moqt.Object) int { return a.Location().Compare(b.Location()) })
	if len(objects) != clip.Frames {
		t.Fatalf("%d objects", len(objects))
	}
	for n, o := range objects {
		layer, _ := o.Properties.Metadata().Lookup("temporal_layer")
		if want := layers[n%len(layers)]; int(o.ID) != n%clip.GOP || int(o.Subgroup) != want || int(layer[0]-'0') != want || string(o.Payload[4:8]) != "moof" {
			t.Errorf("frame %d is object %d of subgroup %d, in layer %s", n, o.ID, o.Subgroup, layer)
		}
	}
}

func TestSubscriberSkipsToTheNextKeyframe(t *testing.T) {
	w := newWorld(t, 1)
	sub := w.subscribe(clean)
	var pub peer
	tracks := map[string]*moqt.Track{}
	w.connect(&pub, []netsim.LinkConfig{clean}, func() moqt.Handler {
		for _, name := range []string{"catalog", "v"} {
			tracks[name] = moqt.NewTrack(pub.loop, moqt.FullName{Namespace: namespace, Name: name}, moqt.TrackConfig{})
		}
		return moqt.Handler{
			Tracks:  func(name moqt.FullName) *moqt.Track { return tracks[name.Name] },
			OnReady: func(s *moqt.Session) { s.PublishNamespace(namespace, moqt.RequestHandler{}) },
		}
	})
	send := func(track string, group uint64, payload string, end func(*moqt.SubgroupWriter)) {
		var subgroup *moqt.SubgroupWriter
		pub.loop.Do(func() {
			subgroup = tracks[track].OpenSubgroup(moqt.Subgroup{Group: group, EndOfGroup: true})
			must(0, subgroup.Write(moqt.Object{Payload: []byte(payload)}))
		})
		w.RunFor(300 * time.Millisecond)
		pub.loop.Do(func() { end(subgroup) })
	}
	send("catalog", 0, `{"version": 1, "tracks": [{"name": "v", "packaging": "loc", "codec": "vp8"}]}`, (*moqt.SubgroupWriter).Close)
	send("v", 5, "first", func(s *moqt.SubgroupWriter) { s.Reset(moqt.ResetDeliveryTimeout) })
	send("v", 6, "second", (*moqt.SubgroupWriter).Close)
	if len(sub.frames) != 2 || !slices.Equal(sub.skips, []moqt.Location{{Group: 5, Object: 1}}) {
		t.Errorf("got %v, with skips at %v", sub.frames, sub.skips)
	}
	// The last catalog ends the broadcast, even if the track's end never comes.
	send("catalog", 1, `{"version": 1, "isComplete": true, "tracks": []}`, (*moqt.SubgroupWriter).Close)
	if output := w.written(sub, ""); !bytes.HasPrefix(output, []byte("DKIF")) || !bytes.HasSuffix(output, []byte("second")) {
		t.Errorf("the output is %q", output)
	}
}

func TestEarlyEndsKeepWhatCame(t *testing.T) {
	for name, tt := range map[string]struct {
		end            func(*publisher, *subscriber)
		pubErr, subErr string
	}{
		"the publisher stops":       {func(p *publisher, _ *subscriber) { p.loop.Do(p.Stop) }, "", ""},
		"the subscriber stops":      {func(_ *publisher, s *subscriber) { s.loop.Do(s.Stop) }, "", ""},
		"the publisher is cut off":  {func(p *publisher, _ *subscriber) { p.links[0].SetLoss(1) }, "timed out", "track"},
		"the subscriber is cut off": {func(_ *publisher, s *subscriber) { s.links[0].SetLoss(1) }, "", "timed out"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			pub, sub := w.play(mp4File, layers), w.subscribe(clean)
			w.RunUntil(func() bool { return len(sub.frames) >= 50 }, time.Minute)
			tt.end(pub, sub)
			got, _ := samples(w.written(sub, tt.subErr))
			w.await(&pub.peer, tt.pubErr)
			whole, _ := samples(mp4File)
			if n := len(got[0]) + len(got[1]); n != len(sub.frames) || n > 60 || !reflect.DeepEqual(got[0], whole[0][:len(got[0])]) {
				t.Errorf("%d of %d frames are written, or not the file's first", n, len(sub.frames))
			}
		})
	}
}

func TestManualStart(t *testing.T) {
	w := newWorld(t, 1)
	pub := w.publish(must(media.Load("clip", ivfFile)), media.PublisherConfig{Manual: true}, clean)
	first := w.subscribe(clean)
	w.RunFor(10 * time.Second)
	second := w.subscribe(clean)
	w.RunFor(time.Second)
	pub.loop.Do(pub.Start)
	wantSameFrames(t, w.written(first, ""), ivfFile)
	wantSameFrames(t, w.written(second, ""), ivfFile)
}

func TestSlowUplinkSlowsTheRecording(t *testing.T) {
	w := newWorld(t, 1)
	file := mediatest.Clip{Frames: 25, GOP: 25, Size: 400 << 10}.IVF("VP80") // 11 MB in a second, more than MoQT lets queue
	sub := w.subscribe(netsim.LinkConfig{Rate: 100 * netsim.Mbit, RTT: 10 * time.Millisecond})
	w.publish(must(media.Load("clip", file)), media.PublisherConfig{}, netsim.LinkConfig{Rate: 10 * netsim.Mbit, RTT: 10 * time.Millisecond})
	if !bytes.Equal(w.written(sub, ""), file) {
		t.Error("the file changed")
	}
}

// The bubble lets the test wait until the source's goroutine has read all it can.
func TestLiveInput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1)
		r, encoder := io.Pipe()
		write := func(b []byte) { go func() { must(encoder.Write(b)) }() }
		run := func(d time.Duration) {
			for range d / time.Millisecond {
				synctest.Wait()
				w.RunFor(time.Millisecond)
			}
		}
		half := len(ivfFile) / 2
		write(ivfFile[:half])
		pub := w.publish(must(media.OpenLive("-", r)), media.PublisherConfig{}, clean)
		sub := w.subscribe(clean)
		if run(500 * time.Millisecond); len(sub.frames) < clip.Frames*2/5 {
			t.Errorf("%d frames have come of half the clip: they are paced", len(sub.frames))
		}
		write(ivfFile[half : len(ivfFile)-1])
		run(100 * time.Millisecond)
		encoder.Close()
		run(10 * time.Millisecond)

		w.await(&pub.peer, "standard input: truncated")
		if tracks, _ := samples(w.written(sub, "input failed")); len(tracks[0]) != clip.Frames-1 {
			t.Errorf("%d frames precede the cut, want %d", len(tracks[0]), clip.Frames-1)
		}
	})
}
