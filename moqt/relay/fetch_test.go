package relay_test

import (
	"slices"
	"testing"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/internal/moqttest"
	"github.com/plait-quic/plait/moqt/relay"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/netsim"
)

func upTo(group uint64) moqt.FetchOptions {
	return moqt.FetchOptions{End: moqt.Location{Group: group, Object: moqt.WholeGroup}}
}

// countingPublisher returns a publisher, and the number of objects that it has sent.
func (w *world) countingPublisher() (*moqttest.Peer, *int) {
	sent := new(int)
	p := w.Connect(moqttest.Link, &moqt.Config{Extensions: []func(*moqt.Session) moqt.Extension{func(*moqt.Session) moqt.Extension {
		return moqt.Extension{Direct: func(*moqt.Outgoing, *scheduler.Directive) { *sent++ }}
	}}}, moqt.Handler{})
	w.announce(p, video.Namespace)
	return p, sent
}

func (w *world) fetch(options moqt.FetchOptions) *moqttest.Sink {
	w.T.Helper()
	sink := w.connect().Fetch(w.T, video, options)
	w.Await("the answer", sink.Ended.Came)
	return sink
}

func TestLateJoinersShareOneFetchOfTheCatalog(t *testing.T) {
	eachLayout(t, nil, func(t *testing.T, w *world) {
		p, sent := w.countingPublisher()
		source := p.NewSource(t, catalog, moqt.TrackConfig{})
		source.WriteGroup(0, 1, 2000)
		for range 2 {
			var crowd []*moqttest.Sink
			for range 3 {
				crowd = append(crowd, w.connect().Subscribe(t, catalog, moqt.SubscribeOptions{Join: 1}))
			}
			for _, sink := range crowd {
				w.Await("the catalog", sink.Joined.Came)
				sink.Expect(moqttest.Grid(0, 0, 1))
			}
			w.RunFor(5 * time.Minute)
		}
		if *sent != 1 {
			t.Errorf("the publisher sent it %d times", *sent)
		}
	})
}

func TestFetchAsksUpstreamOnlyForWhatTheCacheLacks(t *testing.T) {
	eachLayout(t, nil, func(t *testing.T, w *world) {
		p, sent := w.countingPublisher()
		source := p.NewSource(t, video, moqt.TrackConfig{})
		source.WriteGroup(0, 3, 5000)
		w.subscriber(moqt.SubscribeOptions{})
		source.WriteGroup(1, 3, 5000)
		source.WriteGroup(2, 3, 5000)
		w.RunFor(time.Second)

		joiner := w.subscriber(moqt.SubscribeOptions{Join: 2})
		w.Await("the past", joiner.Joined.Came)
		joiner.Expect(moqttest.Grid(1, 2, 3))
		options := upTo(9)
		if options.CachedOnly = true; draft() >= 18 { // which has FILL_TIMEOUT
			cached := w.fetch(options)
			cached.Expect(moqttest.Grid(1, 2, 3))
			if len(cached.Markers) != 1 || cached.Markers[0].Location() != upTo(0).End {
				t.Errorf("the unknown objects are reported as %+v", cached.Markers)
			}
		}
		if *sent != 6 {
			t.Errorf("the publisher sent %d objects", *sent)
		}

		options.CachedOnly, options.Order = false, moqt.Descending
		all := w.fetch(options)
		if want := slices.Concat(moqttest.Grid(2, 2, 3), moqttest.Grid(1, 1, 3), moqttest.Grid(0, 0, 3)); !slices.Equal(all.Arrivals(), want) || *sent != 9 {
			t.Errorf("got %v (%v) for %d objects sent", all.Arrivals(), all.Ended.Err, *sent)
		}
		options.Start.Group = 3
		moqttest.Refused(t, w.fetch(options).Ended.Err, moqt.CodeInvalidRange)
	})
}

func TestCacheObeysThePublishersDuration(t *testing.T) {
	w := newWorld(t, 1, nil)
	p, sent := w.countingPublisher()
	source := p.NewSource(t, video, moqt.TrackConfig{Properties: moqt.Properties(nil).WithUint(moqt.PropertyCacheDuration, 5000)})
	w.subscriber(moqt.SubscribeOptions{})
	source.WriteGroup(0, 1, 10)
	for _, want := range []int{1, 2} {
		w.RunFor(3 * time.Second)
		if w.fetch(upTo(0)).Expect(moqttest.Grid(0, 0, 1)); *sent != want {
			t.Errorf("the publisher has sent the object %d times, want %d", *sent, want)
		}
	}
}

func TestFetchWithoutASubscription(t *testing.T) {
	eachLayout(t, nil, func(t *testing.T, w *world) {
		moqttest.Refused(t, w.fetch(upTo(9)).Ended.Err, moqt.CodeDoesNotExist)
		_, source := w.publisher(moqt.TrackConfig{CacheSize: 25_000})
		moqttest.Refused(t, w.fetch(upTo(9)).Ended.Err, moqt.CodeInvalidRange)
		for _, group := range []uint64{0, 1, 4} {
			source.WriteGroup(group, 2, 5000)
		}
		sink := w.fetch(upTo(9))
		sink.Expect(slices.Concat(moqttest.Grid(1, 1, 2), moqttest.Grid(4, 4, 2)))
		if len(sink.Markers) != 1 || sink.FetchInfo.End != (moqt.Location{Group: 4, Object: 1}) {
			t.Errorf("the answer ends at %v, with the unknown ranges %+v", sink.FetchInfo.End, sink.Markers)
		}
		w.expectNoTracks()
	})
}

func TestSlowFetchOutlastsASmallCache(t *testing.T) {
	moqttest.Once(t)
	w := newWorld(t, 1, &relay.Config{CacheSize: 1_000_000})
	_, source := w.publisher(moqt.TrackConfig{})
	for group := range uint64(6) {
		source.WriteGroup(group, 5, 100_000)
	}
	sink := w.Connect(netsim.LinkConfig{Rate: 5 * netsim.Mbit, RTT: 20 * time.Millisecond}, nil, moqt.Handler{}).Fetch(t, video, upTo(9))
	w.Await("the answer", func() bool {
		if used := w.relay.Stats().CacheBytes; used > 1_000_000 {
			t.Fatalf("the cache holds %d bytes", used)
		}
		return sink.Ended.Done
	})
	sink.Expect(moqttest.Grid(0, 5, 5))
}

func TestFetchSaysWhatASilentPublisherLeavesUnknown(t *testing.T) {
	eachLayout(t, nil, func(t *testing.T, w *world) {
		p, source := w.publisher(moqt.TrackConfig{})
		source.WriteGroup(0, 2, 10)
		live := w.subscriber(moqt.SubscribeOptions{})
		source.WriteGroup(1, 2, 10)
		w.Await("the group", live.Has(2))
		p.Link.SetLoss(1)
		for timeout, want := range map[time.Duration]time.Duration{0: 10 * time.Second, time.Second: time.Second} {
			if timeout > 0 && draft() < 18 {
				continue // the draft has no FILL_TIMEOUT
			}
			options, start := upTo(1), w.Now()
			options.FillTimeout = timeout
			sink := w.fetch(options)
			if sink.Expect(moqttest.Grid(1, 1, 2)); len(sink.Markers) != 1 || w.Now().Sub(start).Truncate(time.Second) != want {
				t.Errorf("after %v the unknown ranges are %+v", w.Now().Sub(start), sink.Markers)
			}
		}
	})
}

func TestCacheDurationCountsFromAnObjectsFirstByte(t *testing.T) {
	w := newWorld(t, 1, nil)
	p, sent := w.countingPublisher()
	source := p.NewSource(t, video, moqt.TrackConfig{Properties: moqt.Properties(nil).WithUint(moqt.PropertyCacheDuration, 5000)})
	w.subscriber(moqt.SubscribeOptions{})
	writer := source.OpenSubgroup(moqt.Subgroup{})
	first, second := moqttest.Halves(moqttest.Object(0, 0, 100))
	for _, half := range []moqt.Object{first, second} {
		source.Write(writer, half)
		w.RunFor(3 * time.Second)
	}
	if w.fetch(upTo(0)).Expect(moqttest.Grid(0, 0, 1)); *sent != 2 {
		t.Errorf("the publisher has sent the object %d times", *sent)
	}
}

func TestImpatientFetchOfAColdTrackIsUnknown(t *testing.T) {
	w := newWorld(t, 2, nil)
	_, source := w.publisher(moqt.TrackConfig{})
	source.WriteGroup(0, 1, 100_000)
	options := upTo(9)
	options.CachedOnly = true
	sink := w.speaker(18, moqt.Handler{}).Fetch(t, video, options)
	w.Await("the answer", sink.Ended.Came)
	if sink.Expect(nil); len(sink.Markers) != 1 || sink.FetchInfo.End != (moqt.Location{}) {
		t.Errorf("the answer ends at %v, with the unknown ranges %+v", sink.FetchInfo.End, sink.Markers)
	}
	w.expectNoTracks()
}
