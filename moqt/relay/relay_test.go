package relay_test

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/internal/moqttest"
	"github.com/plait-quic/plait/moqt/relay"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

var (
	video, catalog = moqttest.Name("video"), moqttest.Name("catalog")
	patient        = moqt.SubscribeOptions{Wait: time.Hour}
)

func TestMain(m *testing.M) { os.Exit(moqttest.RunPerDraft(m)) }

func draft() moqt.Draft { return moqt.Draft(*moqttest.Draft) }

// layouts leaves out all but the last, and most involved, once the tests have run on one draft.
func layouts[T any](all ...T) []T {
	if moqttest.Again {
		return all[len(all)-1:]
	}
	return all
}

type world struct {
	*moqttest.Network
	relay *relay.Relay
}

func newWorld(t testing.TB, loops int, config *relay.Config) *world {
	w := &world{Network: moqttest.NewNetwork(t, 1, loops)}
	var err error
	if w.relay, err = relay.New(w.Server, w.ServerTLS, config); err != nil {
		t.Fatal(err)
	}
	return w
}

// eachLayout runs a test with everything on one loop, and spread over several.
func eachLayout(t *testing.T, config *relay.Config, test func(*testing.T, *world)) {
	for _, loops := range layouts(1, 4) {
		t.Run(fmt.Sprint(loops, " loops"), func(t *testing.T) { test(t, newWorld(t, loops, config)) })
	}
}

func (w *world) connect() *moqttest.Peer { return w.Connect(moqttest.Link, nil, moqt.Handler{}) }

func (w *world) announce(p *moqttest.Peer, ns moqt.Namespace) (a *moqt.Announcement) {
	w.T.Helper()
	accepted := false
	p.Do(func() { a = p.PublishNamespace(ns, moqt.RequestHandler{OnAccept: func() { accepted = true }}) })
	w.Await("the announcement", func() bool { return accepted })
	return a
}

// publisher returns a new peer that has announced the video track.
func (w *world) publisher(config moqt.TrackConfig) (*moqttest.Peer, *moqttest.Source) {
	p := w.connect()
	source := p.NewSource(w.T, video, config)
	w.announce(p, video.Namespace)
	return p, source
}

func (w *world) subscriber(options moqt.SubscribeOptions) *moqttest.Sink {
	w.T.Helper()
	sink := w.connect().Subscribe(w.T, video, options)
	w.Await("an answer", sink.Answered)
	return sink
}

func (w *world) finish(source *moqttest.Source, sinks ...*moqttest.Sink) {
	w.T.Helper()
	source.End()
	w.Await("the end", func() bool {
		return source.Delivered.Done && !slices.ContainsFunc(sinks, func(s *moqttest.Sink) bool { return !s.Ended.Done })
	})
}

// expectNoTracks fails the test if the relay still holds anything of a track.
func (w *world) expectNoTracks() {
	w.T.Helper()
	w.RunFor(time.Second)
	if s := w.relay.Stats(); s.Tracks != 0 || s.Subscriptions != 0 || s.CacheBytes != 0 {
		w.T.Errorf("left behind: %+v", s)
	}
}

func TestFanOut(t *testing.T) {
	eachLayout(t, nil, func(t *testing.T, w *world) {
		lossy := moqttest.Link
		lossy.Loss = 0.05
		// The subscribers come first, and the publisher starts with the first request.
		var sinks []*moqttest.Sink
		for range 6 {
			sinks = append(sinks, w.Connect(lossy, nil, moqt.Handler{}).Subscribe(t, video, patient))
		}
		w.RunFor(10 * time.Second)
		p := w.Connect(lossy, nil, moqt.Handler{})
		source := p.NewSource(t, video, moqt.TrackConfig{})
		p.Do(func() { p.PublishNamespace(video.Namespace[:1], moqt.RequestHandler{}) })
		w.Await("the relay's subscription", source.Wanted)
		if draft() < 18 { // the relay cannot hold a request, so subscribers come as they next ask
			for _, sink := range sinks {
				w.Await("an answer", sink.Answered)
			}
		}
		for group := range uint64(4) {
			source.WriteGroup(group, 5, 7000)
			w.RunFor(20 * time.Millisecond)
		}
		if source.Subscribers != 1 {
			t.Errorf("the relay subscribed %d times", source.Subscribers)
		}
		// It leaves the moment that it may.
		p.Do(func() { source.Track.End(moqt.DoneTrackEnded, "", func(error) { p.Close(moqt.SessionNoError, "") }) })
		for _, sink := range sinks {
			w.Await("the end", sink.Ended.Came)
			sink.Expect(moqttest.Grid(0, 3, 5))
		}
		w.expectNoTracks()
		if s := w.relay.Stats(); s.Objects != 20 || s.Bytes != 20*7000 {
			t.Errorf("counted %+v", s)
		}
	})
}

func TestDatagramsAndProperties(t *testing.T) {
	eachLayout(t, nil, func(t *testing.T, w *world) {
		properties := moqt.Properties(nil).WithUint(0x3800, 7)
		_, source := w.publisher(moqt.TrackConfig{Properties: properties})
		a, b := w.subscriber(moqt.SubscribeOptions{}), w.subscriber(moqt.SubscribeOptions{Filter: moqt.From(moqt.Location{Group: 2})})
		for group := range uint64(4) {
			source.WriteDatagram(group, 0)
		}
		w.finish(source, a, b)
		a.Expect(moqttest.Grid(0, 3, 1))
		b.Expect(moqttest.Grid(2, 3, 1))
		if !slices.Equal(b.Info.Properties, properties) || !a.Objects[0].Datagram {
			t.Errorf("properties %x, first object %+v", b.Info.Properties, a.Objects[0])
		}
	})
}

type pieceCounter struct{ bytes int }

func (c *pieceCounter) Write(o moqt.Object) error { c.bytes += len(o.Payload); return nil }
func (*pieceCounter) Close()                      {}
func (*pieceCounter) Reset(moqt.ResetCode)        {}

func TestObjectsFlowBeforeTheyAreWhole(t *testing.T) {
	eachLayout(t, nil, func(t *testing.T, w *world) {
		_, source := w.publisher(moqt.TrackConfig{})
		var counter pieceCounter
		early := w.connect()
		early.Do(func() {
			early.Session.Subscribe(video, moqt.SubscribeOptions{}, moqt.TrackHandler{OnSubgroup: func(moqt.Subgroup) moqt.SubgroupSink { return &counter }})
		})
		w.Await("the relay's subscription", source.Wanted)
		writer := source.OpenSubgroup(moqt.Subgroup{})
		first, second := moqttest.Halves(moqttest.Object(0, 0, 60_000))
		source.Write(writer, first)
		w.Await("the first half", func() bool { return counter.bytes == 30_000 })

		// One who joins inside the object gets it whole, and once.
		late := w.subscriber(moqt.SubscribeOptions{Join: 1})
		w.RunFor(100 * time.Millisecond)
		source.Write(writer, second)
		source.Write(writer, moqttest.Object(0, 1, 10))
		w.finish(source, late)
		if late.Expect(moqttest.Grid(0, 0, 2)); late.Joined.Err != nil {
			t.Errorf("joining failed: %v", late.Joined.Err)
		}
	})
}

func TestRefusals(t *testing.T) {
	eachLayout(t, nil, func(t *testing.T, w *world) {
		moqttest.Refused(t, w.subscriber(moqt.SubscribeOptions{}).Ended.Err, moqt.CodeDoesNotExist)
		waiting := w.connect().Subscribe(t, video, patient)
		start := w.Now()
		moqttest.Refused(t, w.subscriber(moqt.SubscribeOptions{Wait: 3 * time.Second}).Ended.Err, moqt.CodeTimeout)
		if waited := w.Now().Sub(start); waited < 3*time.Second || waited > 4*time.Second || waiting.Answered() {
			t.Errorf("one waited %v, and the other has an answer: %v", waited, waiting.Answered())
		}
		w.announce(w.connect(), moqt.Namespace{"li"})
		if w.RunFor(time.Second); waiting.Answered() {
			t.Error("half a field counts as a prefix")
		}
		w.announce(w.connect(), video.Namespace) // without the track
		if draft() < 18 {                        // one who polls cannot tell the publisher's refusal from the relay's
			waiting.Subscription.Session().Loop().Do(waiting.Subscription.Cancel)
			waiting = w.subscriber(moqt.SubscribeOptions{})
		}
		w.Await("the publisher's refusal", waiting.Answered)
		moqttest.Refused(t, waiting.Ended.Err, moqt.CodeDoesNotExist)
		w.expectNoTracks()
	})
}

func TestLastSubscriberTakesTheSubscriptionAlong(t *testing.T) {
	eachLayout(t, nil, func(t *testing.T, w *world) {
		_, source := w.publisher(moqt.TrackConfig{})
		for group := range uint64(2) {
			a, b := w.subscriber(moqt.SubscribeOptions{}), w.subscriber(moqt.SubscribeOptions{})
			a.Subscription.Session().Loop().Do(a.Subscription.Cancel)
			w.RunFor(time.Second)
			source.WriteGroup(group, 1, 10)
			w.Await("an object", b.Has(1))
			session := b.Subscription.Session()
			session.Loop().Do(func() { session.Close(moqt.SessionNoError, "") })
			if w.expectNoTracks(); source.Wanted() {
				t.Error("the relay is still subscribed")
			}
		}
	})
}

func TestSlowSubscriberFallsBehindAlone(t *testing.T) {
	eachLayout(t, &relay.Config{Session: &moqt.Config{MaxBacklog: 300_000}}, func(t *testing.T, w *world) {
		_, source := w.publisher(moqt.TrackConfig{})
		slowLink := netsim.LinkConfig{Rate: netsim.Mbit / 2, RTT: 20 * time.Millisecond}
		slow := w.Connect(slowLink, nil, moqt.Handler{}).Subscribe(t, video, moqt.SubscribeOptions{})
		hasty := w.Connect(slowLink, nil, moqt.Handler{}).Subscribe(t, video, moqt.SubscribeOptions{SubgroupTimeout: 500 * time.Millisecond})
		fast := w.subscriber(moqt.SubscribeOptions{})
		w.Await("answers", func() bool { return slow.Accepted && hasty.Accepted })
		for group := range uint64(30) {
			source.WriteGroup(group, 3, 10_000)
			if w.RunFor(100 * time.Millisecond); len(fast.Objects) != 3*int(group+1) {
				t.Fatalf("the fast subscriber lags in group %d", group)
			}
		}
		w.finish(source, slow, hasty, fast)
		fast.Expect(moqttest.Grid(0, 29, 3))
		moqttest.EndedWith(t, slow.Ended.Err, moqt.DoneTooFarBehind)
		if hasty.Ended.Err != nil || len(hasty.Cut) == 0 || w.relay.Stats().TooFarBehind != 1 {
			t.Errorf("one with a timeout lost %d groups and ended with %v; %+v", len(hasty.Cut), hasty.Ended.Err, w.relay.Stats())
		}
	})
}

func TestTrackSurvivesWithoutStreamCredit(t *testing.T) {
	few := &moqt.Config{Transport: &transport.Config{MaxUniStreams: 4}}
	eachLayout(t, &relay.Config{Session: few}, func(t *testing.T, w *world) {
		_, source := w.publisher(moqt.TrackConfig{})
		far := moqttest.Link
		far.RTT *= 3
		sink := w.Connect(far, few, moqt.Handler{}).Subscribe(t, video, patient)
		w.Await("an answer", sink.Answered)
		for group := range uint64(120) {
			source.WriteGroup(group, 1, 100)
		}
		w.finish(source, sink)
		sink.Expect(moqttest.Grid(0, 119, 1))
	})
}

func TestMemoryIsFlat(t *testing.T) {
	moqttest.Once(t)
	w := newWorld(t, 2, &relay.Config{CacheSize: 100_000})
	_, source := w.publisher(moqt.TrackConfig{CacheSize: -1})
	steady, fickle := w.connect(), w.connect()
	received, group := 0, uint64(0)
	steady.Do(func() {
		steady.Session.Subscribe(video, patient, moqt.TrackHandler{OnObject: func(moqt.Object) { received++ }})
	})
	w.Await("the relay's subscription", source.Wanted)
	heapAfter := func(rounds int) int {
		for range rounds {
			var sub *moqt.Subscription
			fickle.Do(func() { sub = fickle.Session.Subscribe(video, moqt.SubscribeOptions{Join: 1}, moqt.TrackHandler{}) })
			for range 10 {
				source.WriteGroup(group, 1, 200)
				group++
				w.RunFor(10 * time.Millisecond)
			}
			fickle.Do(sub.Cancel)
		}
		w.RunFor(time.Second)
		return heapSize()
	}
	before := heapAfter(150)
	// The heap wanders by some 400 KB. A leak of 400 bytes a group shows above that.
	if grown := heapAfter(300) - before; grown > 750_000 || received != int(group) || w.relay.Stats().CacheBytes > 100_000 {
		t.Errorf("the heap grew by %d bytes, and %d of %d objects came; %+v", grown, received, group, w.relay.Stats())
	}
	runtime.KeepAlive(w)
}

func TestNamespacesGoWithTheirPublishers(t *testing.T) {
	eachLayout(t, nil, func(t *testing.T, w *world) {
		first, second, watcher := w.connect(), w.connect(), w.connect()
		w.announce(first, video.Namespace)
		w.announce(first, moqt.Namespace{"other"})
		var events []string
		var overlap moqttest.Outcome
		watcher.Do(func() {
			watcher.SubscribeNamespace(moqt.Namespace{"live"}, moqt.PrefixHandler{
				OnNamespace: func(ns moqt.Namespace, active bool) { events = append(events, fmt.Sprint(ns, " ", active)) },
			})
			watcher.SubscribeNamespace(video.Namespace, moqt.PrefixHandler{OnEnd: overlap.Set})
		})
		w.Await("a refusal", overlap.Came)
		moqttest.Refused(t, overlap.Err, moqt.CodePrefixOverlap)

		second.Do(w.announce(second, video.Namespace).Cancel)
		second.Do(w.announce(second, moqt.Namespace{"live", "news"}).Cancel)
		source := first.NewSource(t, video, moqt.TrackConfig{})
		sink := w.subscriber(moqt.SubscribeOptions{})
		source.WriteGroup(0, 1, 10)
		w.Await("an object", sink.Has(1))
		first.Link.SetLoss(1)
		w.Await("the publisher's timeout", sink.Ended.Came)
		moqttest.EndedWith(t, sink.Ended.Err, moqt.DoneInternalError)
		moqttest.Refused(t, w.subscriber(moqt.SubscribeOptions{}).Ended.Err, moqt.CodeDoesNotExist)
		if want := []string{"live/show true", "live/news true", "live/news false", "live/show false"}; !slices.Equal(events, want) {
			t.Errorf("got %q, want %q", events, want)
		}
		if w.expectNoTracks(); w.relay.Stats().Namespaces != 0 {
			t.Errorf("left behind: %+v", w.relay.Stats())
		}
	})
}

func TestWaitOutlastsAPublisherThatDies(t *testing.T) {
	eachLayout(t, nil, func(t *testing.T, w *world) {
		dead, _ := w.publisher(moqt.TrackConfig{})
		dead.Link.SetLoss(1)
		sink := w.connect().Subscribe(t, video, patient)
		w.RunFor(2 * time.Minute)
		_, source := w.publisher(moqt.TrackConfig{})
		w.Await("the relay's subscription", source.Wanted)
		source.WriteGroup(0, 1, 10)
		w.finish(source, sink)
		sink.Expect(moqttest.Grid(0, 0, 1))
	})
}

func TestTwoPublishersMakeOneTrack(t *testing.T) {
	eachLayout(t, nil, func(t *testing.T, w *world) {
		old, a := w.publisher(moqt.TrackConfig{})
		sink := w.subscriber(moqt.SubscribeOptions{})
		_, b := w.publisher(moqt.TrackConfig{})
		w.Await("the second subscription", b.Wanted)
		// One lags by a whole group, then both are level, then the first goes silent.
		for _, source := range []*moqttest.Source{a, b} {
			source.WriteGroup(0, 4, 3000)
			source.WriteDatagram(1, 0)
			w.RunFor(time.Second)
		}
		wa, wb := a.OpenSubgroup(moqt.Subgroup{Group: 2}), b.OpenSubgroup(moqt.Subgroup{Group: 2})
		for id := range uint64(4) {
			if id == 2 {
				old.Link.SetLoss(1)
			}
			a.Write(wa, moqttest.Object(2, id, 3000))
			w.RunFor(5 * time.Millisecond)
			b.Write(wb, moqttest.Object(2, id, 3000))
			w.RunFor(50 * time.Millisecond)
		}
		b.End()
		w.RunFor(time.Second)
		sink.Expect(slices.Concat(moqttest.Grid(0, 0, 4), moqttest.Grid(1, 1, 1), moqttest.Grid(2, 2, 4)))
		if len(sink.Subgroups) != 2 || sink.Cut != nil {
			t.Errorf("%d streams, cut by %v", len(sink.Subgroups), sink.Cut)
		}
	})
}

func TestResetReachesTheSubscriber(t *testing.T) {
	eachLayout(t, nil, func(t *testing.T, w *world) {
		p, source := w.publisher(moqt.TrackConfig{})
		sink := w.subscriber(moqt.SubscribeOptions{})
		writer := source.OpenSubgroup(moqt.Subgroup{})
		source.Write(writer, moqttest.Object(0, 0, 100))
		half, _ := moqttest.Halves(moqttest.Object(0, 1, 100))
		source.Write(writer, half)
		w.RunFor(time.Second)
		p.Do(func() { writer.Reset(moqt.ResetDeliveryTimeout) })
		w.finish(source, sink)
		sink.Expect(moqttest.Grid(0, 0, 1))
		if e, ok := errors.AsType[*moqt.ResetError](errors.Join(sink.Cut...)); !ok || e.Code != moqt.ResetDeliveryTimeout {
			t.Errorf("cut by %v", sink.Cut)
		}
	})
}

func TestSessionLimitAndDrain(t *testing.T) {
	w := newWorld(t, 2, &relay.Config{MaxSessions: 2})
	_, source := w.publisher(moqt.TrackConfig{})
	var uri string
	viewer := w.Connect(moqttest.Link, nil, moqt.Handler{OnGoAway: func(to string, _ time.Duration) { uri = to }})
	sink := viewer.Subscribe(t, video, patient)
	w.Await("an answer", sink.Answered)
	if err := w.subscriber(patient).Ended.Err; err == nil || w.relay.Stats().Sessions != 2 {
		t.Errorf("a third session gets %v; %+v", err, w.relay.Stats())
	}
	w.relay.Drain("moqt://next", 5*time.Second)
	w.RunFor(time.Second)
	source.WriteGroup(0, 1, 10)
	w.Await("the close", viewer.Closed.Came)
	if w.expectNoTracks(); uri != "moqt://next" || len(sink.Objects) != 1 || w.relay.Stats().Sessions != 0 {
		t.Errorf("sent to %q with %d objects; %+v", uri, len(sink.Objects), w.relay.Stats())
	}
}
