package relay_test

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/internal/moqttest"
)

func (w *world) speaker(draft moqt.Draft, h moqt.Handler) *moqttest.Peer {
	return w.Connect(moqttest.Link, moqttest.Speaking(draft, nil), h)
}

// eachPairing runs a test for every draft of a publisher with every draft of a subscriber.
func eachPairing(t *testing.T, test func(t *testing.T, w *world, from, to moqt.Draft)) {
	moqttest.Once(t)
	for _, from := range moqt.Drafts() {
		for _, to := range moqt.Drafts() {
			t.Run(fmt.Sprint(from, " to ", to), func(t *testing.T) { test(t, newWorld(t, 2, nil), from, to) })
		}
	}
}

func TestTracksCrossDrafts(t *testing.T) {
	// The integers have other lengths in draft 16, among the immutable properties too.
	properties := moqt.Properties(nil).WithUint(0x78, 100).WithBytes(0x0b, moqt.Properties(nil).WithUint(0x3800, 1<<29))
	eachPairing(t, func(t *testing.T, w *world, from, to moqt.Draft) {
		publisher := w.speaker(from, moqt.Handler{})
		source := publisher.NewSource(t, video, moqt.TrackConfig{Properties: properties})
		source.WriteGroup(99, 3, 100)
		source.WriteGroup(100, 3, 100)
		announcement := w.announce(publisher, video.Namespace)

		subscriber, listed := w.speaker(to, moqt.Handler{}), false
		subscriber.Do(func() {
			subscriber.SubscribeNamespace(nil, moqt.PrefixHandler{OnNamespace: func(_ moqt.Namespace, active bool) { listed = active }})
		})
		sink := subscriber.Subscribe(t, video, moqt.SubscribeOptions{Join: 1})
		w.Await("the past", sink.Joined.Came)
		source.WriteGroup(101, 3, 20_000)
		for id := range uint64(3) {
			source.WriteDatagram(102, id)
		}
		w.Await("the objects", sink.Has(9))
		fetch := subscriber.Fetch(t, video, moqt.FetchOptions{End: moqt.Location{Group: 102, Object: moqt.WholeGroup}, Order: moqt.Descending})
		w.Await("the fetch", fetch.Ended.Came)
		fetch.Expect(moqttest.Grid(99, 102, 3))
		w.finish(source, sink)
		sink.Expect(moqttest.Grid(100, 102, 3)) // and the sinks have compared payloads and metadata
		if !bytes.Equal(sink.Info.Properties, properties) || !bytes.Equal(fetch.FetchInfo.Properties, properties) || !listed {
			t.Errorf("properties %x and %x, want %x; listed: %v", sink.Info.Properties, fetch.FetchInfo.Properties, properties, listed)
		}
		publisher.Do(announcement.Cancel)
		w.Await("the namespace's end", func() bool { return !listed })
		w.expectNoTracks()
	})
}

func TestPushedTracksAndTheirEndsCrossDrafts(t *testing.T) {
	eachPairing(t, func(t *testing.T, w *world, from, to moqt.Draft) {
		sink := moqttest.NewSink(t)
		subscriber := w.speaker(to, moqt.Handler{OnPublish: func(sub *moqt.Subscription) { sub.Accept(moqt.SubscribeOptions{}, sink.Handler()) }})
		subscriber.Do(func() { subscriber.SubscribeTracks(video.Namespace[:1], moqt.PrefixHandler{}) })
		publisher := w.speaker(from, moqt.Handler{})
		source := publisher.NewSource(t, video, moqt.TrackConfig{})
		publisher.Do(func() { publisher.Publish(source.Track, moqt.RequestHandler{}) })
		w.Await("the offer", sink.Answered)

		// Draft 16 numbers both codes otherwise.
		subgroup := source.OpenSubgroup(moqt.Subgroup{})
		source.Write(subgroup, moqttest.Object(0, 0, 10))
		w.Await("an object", sink.Has(1))
		publisher.Do(func() { subgroup.Reset(moqt.ResetUnknownStatus) })
		source.WriteGroup(1<<62, 1, 10) // and cannot number this group
		w.RunFor(time.Second)
		publisher.Do(func() { source.Track.End(moqt.DoneExpired, "", nil) })
		w.Await("the end", sink.Ended.Came)
		moqttest.EndedWith(t, sink.Ended.Err, moqt.DoneExpired)
		if want := (&moqt.ResetError{Code: moqt.ResetUnknownStatus}); len(sink.Cut) != 1 || sink.Cut[0].Error() != want.Error() {
			t.Errorf("cut by %v", sink.Cut)
		}
		if both := len(sink.Objects) == 2; both != (min(from, to) > 16) {
			t.Errorf("got %v", sink.Arrivals())
		}
	})
}

func TestRefusalsCrossDrafts(t *testing.T) {
	eachPairing(t, func(t *testing.T, w *world, from, to moqt.Draft) {
		refusal := moqt.RequestError{Reason: "no", Retry: time.Second}
		w.announce(w.speaker(from, moqt.Handler{OnSubscribe: func(p *moqt.Publication) { p.Reject(&refusal) }}), video.Namespace)
		subscriber := w.speaker(to, moqt.Handler{})
		for code, in16 := range map[moqt.RequestCode]moqt.RequestCode{
			moqt.CodeUnauthorized: moqt.CodeUnauthorized, moqt.CodeRedirect: moqt.CodeInternalError, moqt.CodeUnsupportedExtension: moqt.CodeNotSupported,
		} {
			refusal.Code = code
			want := refusal
			if min(from, to) == 16 {
				want.Code = in16
			}
			sink := subscriber.Subscribe(t, video, moqt.SubscribeOptions{})
			w.Await("a refusal", sink.Ended.Came)
			if got, ok := sink.Ended.Err.(*moqt.RequestError); !ok || got.Error() != want.Error() || got.Retry != want.Retry { //nolint:errorlint // handlers get it bare
				t.Errorf("got %#v, want %#v", sink.Ended.Err, want)
			}
		}
	})
}

func TestOneSessionSubscribesTwiceInDraft19(t *testing.T) {
	w := newWorld(t, 2, nil)
	_, source := w.publisher(moqt.TrackConfig{})
	p := w.speaker(19, moqt.Handler{})
	all := p.Subscribe(t, video, moqt.SubscribeOptions{})
	firsts := p.Subscribe(t, video, moqt.SubscribeOptions{Select: moqt.ObjectIDs(moqt.Range{})})
	w.Await("the answers", func() bool { return all.Answered() && firsts.Answered() })
	source.WriteGroup(0, 3, 10)
	source.WriteGroup(1, 3, 10)
	w.finish(source, all, firsts)
	all.Expect(moqttest.Grid(0, 1, 3))
	firsts.Expect(moqttest.Grid(0, 1, 1))
}
