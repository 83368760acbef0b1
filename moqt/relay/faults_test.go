package relay_test

import (
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/internal/moqttest"
	"github.com/plait-quic/plait/moqt/relay"
	"github.com/plait-quic/plait/transport/netsim"
)

var narrow = netsim.LinkConfig{Rate: netsim.Mbit / 2, RTT: 20 * time.Millisecond}

func expectReset(t *testing.T, err error, code moqt.ResetCode) {
	t.Helper()
	if e, ok := errors.AsType[*moqt.ResetError](err); !ok || e.Code != code {
		t.Errorf("got %v, want %v", err, &moqt.ResetError{Code: code})
	}
}

func TestMalformedTrackEndsSubscriptionsAndFetches(t *testing.T) {
	eachChain(t, func(t *testing.T, root, leaf *site) {
		p, source := root.publisher(moqt.TrackConfig{})
		root.publisher(moqt.TrackConfig{}) // a second publisher does not redeem the track
		other := p.NewSource(t, catalog, moqt.TrackConfig{})
		sink, bystander := leaf.subscriber(moqt.SubscribeOptions{}), leaf.connect().Subscribe(t, catalog, patient)
		source.WriteGroup(0, 3, 50_000)
		root.Await("the group", sink.Has(3))
		fetch := leaf.Connect(narrow, nil, moqt.Handler{}).Fetch(t, video, upTo(0))
		root.Await("the fetch's answer", fetch.Answered)

		writer := source.OpenSubgroup(moqt.Subgroup{Group: 1})
		source.Write(writer, moqt.Object{Status: moqt.StatusEndOfTrack})
		source.Write(writer, moqttest.Object(1, 1, 10))
		root.Await("the ends", func() bool { return sink.Ended.Done && fetch.Ended.Done })
		moqttest.EndedWith(t, sink.Ended.Err, moqt.DoneMalformedTrack)
		expectReset(t, fetch.Ended.Err, moqt.ResetMalformedTrack)
		other.WriteGroup(0, 1, 10)
		root.finish(other, bystander)
		if bystander.Expect(moqttest.Grid(0, 0, 1)); len(sink.Objects) != 3 {
			t.Errorf("got %v", sink.Arrivals())
		}
	})
}

func TestMalformedAnswerToAFetchIsPassedOnAsSuch(t *testing.T) {
	eachChain(t, func(t *testing.T, root, leaf *site) {
		var request *moqt.FetchRequest
		p := root.Connect(moqttest.Link, nil, moqt.Handler{OnFetch: func(f *moqt.FetchRequest) {
			request = f
			f.Accept(moqt.FetchInfo{End: f.Options().End})
		}})
		root.announce(p, video.Namespace)
		root.RunFor(time.Second)
		fetch := leaf.connect().Fetch(t, video, upTo(0))
		root.Await("the fetch's answer", fetch.Answered)
		p.Do(func() { _ = request.Write(moqttest.Object(5, 0, 10)) }) // out of range
		root.Await("the end", fetch.Ended.Came)
		expectReset(t, fetch.Ended.Err, moqt.ResetMalformedTrack)
	})
}

func TestMandatoryPropertyStopsAtTheRelay(t *testing.T) {
	mandatory := moqt.Properties(nil).WithUint(0x4000, 1)
	w := newWorld(t, 2, nil)
	p := w.Connect(moqttest.Link, nil, moqt.Handler{OnFetch: func(f *moqt.FetchRequest) {
		f.Accept(moqt.FetchInfo{Properties: mandatory, End: f.Options().End})
	}})
	w.announce(p, video.Namespace)
	p.NewSource(t, catalog, moqt.TrackConfig{Properties: mandatory})
	p.NewSource(t, video, moqt.TrackConfig{}).WriteGroup(0, 1, 10)
	viewer := w.speaker(18, moqt.Handler{})
	sink, fetch := viewer.Subscribe(t, catalog, patient), viewer.Fetch(t, catalog, upTo(0))
	w.Await("the refusals", func() bool { return sink.Ended.Done && fetch.Ended.Done })
	moqttest.Refused(t, sink.Ended.Err, moqt.CodeUnsupportedExtension)
	moqttest.Refused(t, fetch.Ended.Err, moqt.CodeUnsupportedExtension)

	// The relay accepts this fetch by what the subscription has told it.
	w.subscriber(moqt.SubscribeOptions{})
	expectReset(t, w.fetch(upTo(0)).Ended.Err, moqt.ResetInternalError)
}

func TestBadPeerCostsOnlyItself(t *testing.T) {
	w := newWorld(t, 1, &relay.Config{Session: &moqt.Config{MaxObjectSize: 1000, MaxRequests: 2}})
	_, source := w.publisher(moqt.TrackConfig{})
	bystander := w.subscriber(moqt.SubscribeOptions{})

	// An unknown message, a route in the wrong direction, and a GOAWAY that is cut short.
	for _, typ := range []uint64{0x3f, 0x504c, 0x10} {
		p := w.connect()
		w.Await("an answer", p.Subscribe(t, video, patient).Answered)
		p.Do(func() { _ = p.SendControl(typ, []byte{9}) })
		w.Await("the close", p.Closed.Came)
		if e, ok := errors.AsType[*moqt.SessionError](p.Closed.Err); !ok || e.Code != moqt.SessionProtocolViolation {
			t.Errorf("message %#x ends the session with %v", typ, p.Closed.Err)
		}
	}

	greedy := w.connect()
	huge := greedy.NewSource(t, catalog, moqt.TrackConfig{})
	greedy.Do(func() { greedy.Publish(huge.Track, moqt.RequestHandler{}) })
	w.announce(greedy, moqt.Namespace{"greedy"})
	var third moqttest.Outcome
	greedy.Do(func() { greedy.PublishNamespace(moqt.Namespace{"more"}, moqt.RequestHandler{OnEnd: third.Set}) })
	sink := w.speaker(18, moqt.Handler{}).Subscribe(t, catalog, patient)
	w.Await("the answers", func() bool { return third.Done && sink.Answered() })
	huge.WriteGroup(0, 1, 1001)
	w.Await("the end", sink.Ended.Came)
	moqttest.EndedWith(t, sink.Ended.Err, moqt.DoneExcessiveLoad)

	source.WriteGroup(0, 1, 1000)
	w.finish(source, bystander)
	bystander.Expect(moqttest.Grid(0, 0, 1))
}

// A catalog is one object, written as the subscription begins. On these links it
// often overtakes the SUBSCRIBE_OK.
func TestCatalogSurvivesReordering(t *testing.T) {
	link := moqttest.Link
	link.Loss, link.Reorder, link.ReorderDelay = 0.1, 0.4, 30*time.Millisecond
	w := newWorld(t, 2, nil)
	publisher, viewer := w.Connect(link, nil, moqt.Handler{}), w.Connect(link, nil, moqt.Handler{})
	w.announce(publisher, video.Namespace)
	for i := range 10 {
		source := publisher.NewSource(t, moqttest.Name(strconv.Itoa(i)), moqt.TrackConfig{CacheSize: -1})
		sink := viewer.Subscribe(t, source.Name(), moqt.SubscribeOptions{})
		w.Await("the relay's subscription", source.Wanted)
		source.WriteGroup(0, 1, 2000)
		w.finish(source, sink)
		sink.Expect(moqttest.Grid(0, 0, 1))
	}
}
