package relay_test

import (
	"slices"
	"testing"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/internal/moqttest"
	"github.com/plait-quic/plait/moqt/relay"
	"github.com/plait-quic/plait/transport"
)

func TestPublishedTracksReachTheirWatchers(t *testing.T) {
	eachLayout(t, nil, func(t *testing.T, w *world) {
		watch := func() (*moqttest.Peer, *moqttest.Sink) {
			sink := moqttest.NewSink(t)
			p := w.Connect(moqttest.Link, nil, moqt.Handler{OnPublish: func(sub *moqt.Subscription) { sub.Accept(moqt.SubscribeOptions{}, sink.Handler()) }})
			p.Do(func() { p.SubscribeTracks(moqt.Namespace{"live"}, moqt.PrefixHandler{}) })
			w.RunFor(time.Second)
			return p, sink
		}
		_, before := watch()
		waiting := w.connect().Subscribe(t, video, patient)
		p, own := watch()
		source := p.NewSource(t, video, moqt.TrackConfig{})
		p.Do(func() { p.Publish(source.Track, moqt.RequestHandler{}) })
		_, after := watch()
		source.WriteGroup(0, 2, 10)
		w.finish(source, before, waiting, after)
		for _, sink := range []*moqttest.Sink{before, waiting, after} {
			sink.Expect(moqttest.Grid(0, 0, 2))
		}
		if w.expectNoTracks(); own.Accepted {
			t.Error("the publisher was offered its own track")
		}
	})
}

func TestTrackThatCannotBeOfferedIsNamed(t *testing.T) {
	if draft() < 18 {
		t.Skip("the draft has no PUBLISH_BLOCKED")
	}
	w := newWorld(t, 1, nil)
	p := w.connect()
	for _, name := range []moqt.FullName{catalog, video} {
		p.Do(func() { p.Publish(p.NewSource(t, name, moqt.TrackConfig{}).Track, moqt.RequestHandler{}) })
		w.RunFor(time.Second)
	}
	var offered, blocked []string
	watcher := w.Connect(moqttest.Link, &moqt.Config{Transport: &transport.Config{MaxBidiStreams: 1}}, moqt.Handler{
		OnPublish: func(sub *moqt.Subscription) { offered = append(offered, sub.Name().String()) },
	})
	watcher.Do(func() {
		watcher.SubscribeTracks(video.Namespace[:1], moqt.PrefixHandler{OnBlocked: func(n moqt.FullName) { blocked = append(blocked, n.String()) }})
	})
	if w.RunFor(time.Second); !slices.Equal(offered, []string{"live/show/catalog"}) || !slices.Equal(blocked, []string{"live/show/video"}) {
		t.Errorf("offered %q, blocked %q", offered, blocked)
	}
}

func TestCanceledRequestsEndUpstream(t *testing.T) {
	eachLayout(t, nil, func(t *testing.T, w *world) {
		open := 0
		hold := func(setOnEnd func(func(error))) {
			open++
			setOnEnd(func(error) { open-- })
		}
		w.announce(w.Connect(moqttest.Link, nil, moqt.Handler{
			OnSubscribe:   func(r *moqt.Publication) { hold(r.SetOnEnd) },
			OnFetch:       func(r *moqt.FetchRequest) { hold(r.SetOnEnd) },
			OnTrackStatus: func(r *moqt.StatusRequest) { hold(r.SetOnEnd) },
		}), video.Namespace)
		p := w.connect()
		p.Subscribe(t, video, patient)
		p.Fetch(t, catalog, upTo(1))
		p.Do(func() { p.TrackStatus(video, func(moqt.TrackInfo, error) {}) })
		w.Await("the requests", func() bool { return open == 3 })
		p.Do(func() { p.Close(moqt.SessionNoError, "") })
		want := 0
		if draft() < 18 { // nothing cancels a TRACK_STATUS
			want = 1
		}
		if w.expectNoTracks(); open != want {
			t.Errorf("%d requests are still open", open)
		}
	})
}

func TestTrackStatusAndNewGroup(t *testing.T) {
	eachLayout(t, nil, func(t *testing.T, w *world) {
		asker := w.connect()
		status := func() (info moqt.TrackInfo, err error) {
			var answer moqttest.Outcome
			asker.Do(func() { asker.TrackStatus(video, func(i moqt.TrackInfo, err error) { info = i; answer.Set(err) }) })
			w.Await("the status", answer.Came)
			return info, answer.Err
		}
		_, err := status()
		moqttest.Refused(t, err, moqt.CodeDoesNotExist)
		requests := 0
		_, source := w.publisher(moqt.TrackConfig{
			Properties: moqt.Properties(nil).WithUint(moqt.PropertyDynamicGroups, 1), OnNewGroup: func() { requests++ },
		})
		for group := range uint64(2) { // first from upstream, then from the subscription
			source.WriteGroup(group, 3, 10)
			w.RunFor(time.Second)
			if info, err := status(); err != nil || info.Largest != (moqt.Location{Group: group, Object: 2}) {
				t.Errorf("got %+v, %v", info, err)
			}
			w.subscriber(moqt.SubscribeOptions{NewGroup: true})
			w.subscriber(moqt.SubscribeOptions{NewGroup: true})
			if w.RunFor(time.Second); requests != int(group)+1 {
				t.Errorf("%d requests for a new group after group %d", requests, group)
			}
		}
	})
}

// Each change of its grant has the watcher catch up, while the track's subscription hangs on the trunk.
func TestTrackIsOfferedOnceToAWatcherThatWaits(t *testing.T) {
	sites := newSites(t, 2, 1)
	root, leaf := sites[0], sites[1]
	listings, offers := 0, 0
	leaf.config.Authorize = func(r relay.Request) (relay.Grant, error) {
		if !r.Listing {
			offers++
			return relay.Grant{}, nil
		}
		if listings++; listings >= 9 {
			return relay.Grant{}, nil
		}
		visible := []moqt.Namespace{{"other"}, video.Namespace}[listings%2]
		return relay.Grant{Expires: leaf.Now().Add(50 * time.Millisecond), Visible: []moqt.Namespace{visible}}, nil
	}
	root.start()
	leaf.start(root)
	p := root.connect()
	p.Do(func() { p.Publish(p.NewSource(t, video, moqt.TrackConfig{}).Track, moqt.RequestHandler{}) })
	sink := moqttest.NewSink(t)
	viewer := leaf.Connect(moqttest.Link, nil, moqt.Handler{OnPublish: func(sub *moqt.Subscription) { sub.Accept(moqt.SubscribeOptions{}, sink.Handler()) }})
	root.RunFor(time.Second)
	root.link.SetLoss(1)
	var gone *moqt.PrefixSubscription
	viewer.Do(func() { gone = viewer.SubscribeTracks(nil, moqt.PrefixHandler{}) })
	root.RunFor(40 * time.Millisecond)
	viewer.Do(gone.Cancel) // nor does one that has left wait on
	root.RunFor(100 * time.Millisecond)
	viewer.Do(func() { viewer.SubscribeTracks(nil, moqt.PrefixHandler{}) })
	root.RunFor(time.Second)
	root.link.SetLoss(0)
	if root.Await("the offer", sink.Answered); offers != 1 || listings != 9 {
		t.Errorf("%d offers after %d grants", offers, listings)
	}
}

func TestNewGroupIsAskedForInTheSubscribe(t *testing.T) {
	eachChain(t, func(t *testing.T, root, leaf *site) {
		var track *moqt.Track
		var inSubscribe bool
		updates := 0
		p := root.Connect(moqttest.Link, nil, moqt.Handler{OnSubscribe: func(pub *moqt.Publication) {
			inSubscribe = pub.Options().NewGroup
			pub.SetOnUpdate(func([][]byte, moqt.Namespace) *moqt.RequestError { updates++; return nil })
			pub.Accept(track)
		}})
		source := p.NewSource(t, video, moqt.TrackConfig{Properties: moqt.Properties(nil).WithUint(moqt.PropertyDynamicGroups, 1)})
		track = source.Track
		root.announce(p, video.Namespace)
		var sinks []*moqttest.Sink
		for group := range uint64(3) {
			source.WriteGroup(group, 1, 10)
			root.RunFor(time.Second)
			for range 4 { // on several loops, while one request is outstanding
				sinks = append(sinks, leaf.subscriber(moqt.SubscribeOptions{NewGroup: true}))
			}
			if root.RunFor(time.Second); !inSubscribe || updates != int(group) {
				t.Errorf("in the SUBSCRIBE: %v; %d updates after group %d", inSubscribe, updates, group)
			}
		}
		root.finish(source, sinks...)
	})
}

// The publisher's answer to an update names an object that the relay never gets.
func TestLargestFollowsTheAnswerToAnUpdate(t *testing.T) {
	w := newWorld(t, 2, nil)
	p, source := w.publisher(moqt.TrackConfig{Properties: moqt.Properties(nil).WithUint(moqt.PropertyDynamicGroups, 1)})
	w.subscriber(moqt.SubscribeOptions{})
	want := moqt.Location{Group: 7, Object: 3}
	p.Do(func() { source.Observe(want) })
	w.subscriber(moqt.SubscribeOptions{NewGroup: true})
	w.RunFor(time.Second)
	if got := w.subscriber(moqt.SubscribeOptions{}).Info.Largest; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

// The group leaves together with the answer to the request for it.
func TestEachRequestBringsOneNewGroup(t *testing.T) {
	eachLayout(t, nil, func(t *testing.T, w *world) {
		var source *moqttest.Source
		var group uint64
		_, source = w.publisher(moqt.TrackConfig{Properties: moqt.Properties(nil).WithUint(moqt.PropertyDynamicGroups, 1), OnNewGroup: func() {
			group++
			_ = source.OpenSubgroup(moqt.Subgroup{Group: group}).Write(moqttest.Object(group, 0, 10))
		}})
		source.WriteGroup(0, 1, 10)
		for want := range uint64(3) {
			w.subscriber(moqt.SubscribeOptions{NewGroup: true})
			if w.RunFor(time.Second); group != want+1 {
				t.Fatalf("%d requests brought %d groups", want+1, group)
			}
		}
	})
}

func TestPublisherMaySubscribeToItself(t *testing.T) {
	w := newWorld(t, 2, nil)
	p, announced := w.publisher(moqt.TrackConfig{})
	pushed := p.NewSource(t, catalog, moqt.TrackConfig{})
	p.Do(func() { p.Publish(pushed.Track, moqt.RequestHandler{}) })
	w.RunFor(time.Second)
	for _, source := range []*moqttest.Source{announced, pushed} {
		sink := p.Subscribe(t, source.Name(), moqt.SubscribeOptions{})
		w.Await("an answer", sink.Answered)
		source.WriteGroup(0, 2, 10)
		w.finish(source, sink)
		sink.Expect(moqttest.Grid(0, 0, 2))
	}
}

func TestWaitingSubscriberIsNotAlsoOfferedTheTrack(t *testing.T) {
	w := newWorld(t, 2, nil)
	offered := false
	viewer := w.speaker(19, moqt.Handler{OnPublish: func(*moqt.Subscription) { offered = true }}) // which would take both
	viewer.Do(func() { viewer.SubscribeTracks(nil, moqt.PrefixHandler{}) })
	sink := viewer.Subscribe(t, video, patient)
	w.RunFor(time.Second)
	p := w.connect()
	p.Do(func() { p.Publish(p.NewSource(t, video, moqt.TrackConfig{}).Track, moqt.RequestHandler{}) })
	if w.RunFor(time.Second); !sink.Accepted || offered {
		t.Errorf("accepted: %v, offered: %v", sink.Accepted, offered)
	}
}
