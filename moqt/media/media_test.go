package media_test

import (
	"bytes"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plait-quic/plait/internal/mediatest"
	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/media"
	"github.com/plait-quic/plait/moqt/media/internal/container"
	"github.com/plait-quic/plait/transport/netsim"
)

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

func TestOrdinaryFile(t *testing.T) {
	w := newWorld(t, 1)
	file := clip.File(mediatest.File{MoovLast: true, Extras: true, Edits: [2][]mediatest.Edit{1: {{Millis: 500, From: -1}, {Millis: 3000}}}})
	pub, sub := w.play(file, nil), w.subscribe(clean)
	wantSameFrames(t, w.written(sub, ""), file)
	if audio := sub.track("audio"); audio[0].Time != time.Second/2 || len(sub.track("subtitle")) != 1 || !strings.Contains(pub.warnings, "chapters") {
		t.Errorf("the sound begins at %v, with the warnings %q", audio[0].Time, pub.warnings)
	}
}

// Some players subscribe to the catalog, and never fetch it.
func TestCatalogIsRepeated(t *testing.T) {
	w := newWorld(t, 1)
	w.publish(must(media.Load("clip", ivfFile)), media.PublisherConfig{Manual: true}, clean)
	w.subscribe(clean)
	w.RunFor(10 * time.Second)
	var catalogs []moqt.Object
	w.connect(new(peer), []netsim.LinkConfig{clean}, func() moqt.Handler {
		return moqt.Handler{OnReady: func(s *moqt.Session) {
			s.Subscribe(moqt.FullName{Namespace: namespace, Name: "catalog"}, moqt.SubscribeOptions{Filter: moqt.AfterLargest()},
				moqt.TrackHandler{OnObject: func(o moqt.Object) { catalogs = append(catalogs, o) }})
		}}
	})
	if w.RunFor(4100 * time.Millisecond); len(catalogs) < 2 || len(catalogs) > 3 || !bytes.Equal(catalogs[0].Payload, catalogs[1].Payload) {
		t.Errorf("%d catalogs in four seconds, or different ones", len(catalogs))
	}
}

// The keyframe takes longer to fetch than a frame waits for another track's.
func TestLateOutputBeginsWithPictureAndSound(t *testing.T) {
	w := newWorld(t, 1)
	big := mediatest.Clip{Frames: 50, GOP: 25, Size: 4000}
	pub := w.publish(must(media.Load("clip", big.MP4(mediatest.Layout{Frames: 1}))), media.PublisherConfig{}, clean)
	w.subscribe(clean)
	w.RunUntil(func() bool { return len(pub.track("video")) == big.GOP+5 }, time.Minute)
	late := w.subscribe(netsim.LinkConfig{Rate: netsim.Mbit / 5, RTT: 10 * time.Millisecond})
	tracks, _ := samples(w.written(late, ""))
	first := must(must(container.NewDemuxer(bytes.NewReader(late.output.Bytes()))).Next())
	if first.Track != 0 || len(tracks[0]) != big.GOP || len(tracks[1]) != 2*big.GOP {
		t.Errorf("the output begins with track %d, and has %d and %d frames", first.Track, len(tracks[0]), len(tracks[1]))
	}
}
