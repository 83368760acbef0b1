package moqt_test

import (
	"bytes"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/internal/moqttest"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

func TestTrackArrivesWholeOverABadLink(t *testing.T) {
	link := moqttest.Link
	link.Loss, link.Reorder, link.ReorderDelay = 0.05, 0.05, 15*time.Millisecond
	p := newPair(t, pairConfig{link: link})
	properties := moqt.Properties(nil).WithBytes(0x39, []byte("opaque"))
	source, sink := p.subscribed(video, moqt.TrackConfig{Properties: properties}, moqt.SubscribeOptions{})
	for group := range uint64(5) {
		layers := []*moqt.SubgroupWriter{
			source.OpenSubgroup(moqt.Subgroup{Group: group}), source.OpenSubgroup(moqt.Subgroup{Group: group, ID: 1, Priority: 9}),
		}
		for id, size := range []int{40_000, 0, 1, 5000, 127, 128} {
			source.Write(layers[id%2], moqttest.Object(group, uint64(id), size))
		}
		source.Write(layers[0], moqt.Object{ID: 6, Status: moqt.StatusEndOfGroup})
		p.RunFor(30 * time.Millisecond)
	}
	p.finish(source, sink)
	sink.Expect(moqttest.Grid(0, 4, 6))
	if len(sink.Markers) != 5 || len(sink.Subgroups) != 10 || sink.Cut != nil || !bytes.Equal(sink.Info.Properties, properties) {
		t.Errorf("%d markers, %d subgroups, cut %v, properties %x", len(sink.Markers), len(sink.Subgroups), sink.Cut, sink.Info.Properties)
	}
	for _, o := range sink.Objects {
		if o.Subgroup != o.ID%2 || uint64(o.Priority) != 9*o.Subgroup {
			t.Errorf("object %v has subgroup %d and priority %d", o.Location(), o.Subgroup, o.Priority)
		}
	}
}

func TestEndFollowsQueuedDatagrams(t *testing.T) {
	p := newPair(t, pairConfig{link: slowLink})
	source, sink := p.subscribed(audio, moqt.TrackConfig{}, moqt.SubscribeOptions{})
	for id := range uint64(120) {
		source.WriteDatagram(0, id)
	}
	p.finish(source, sink)
	sink.Expect(moqttest.Grid(0, 0, 120))
}

func TestPublishPushesATrack(t *testing.T) {
	sink := moqttest.NewSink(t)
	p := serve(t, nil, moqt.Handler{OnPublish: func(sub *moqt.Subscription) { sub.Accept(moqt.SubscribeOptions{Join: 1}, sink.Handler()) }})
	p.client = p.Connect(moqttest.Link, nil, moqt.Handler{})
	source := p.client.NewSource(t, video, moqt.TrackConfig{})
	w := source.OpenSubgroup(moqt.Subgroup{})
	source.Write(w, moqttest.Object(0, 0, 10))
	// The handshake is not even over.
	p.client.Do(func() { p.client.Publish(source.Track, moqt.RequestHandler{}) })
	source.Write(w, moqttest.Object(0, 1, 10))
	p.Await("the past", sink.Joined.Came)
	source.Write(w, moqttest.Object(0, 2, 10))
	p.finish(source, sink)
	sink.Expect(moqttest.Grid(0, 0, 3))
}

func TestFilters(t *testing.T) {
	at := func(group, id uint64) moqt.Location { return moqt.Location{Group: group, Object: id} }
	all := moqttest.Grid(0, 3, 3)
	for name, c := range map[string]struct {
		options moqt.SubscribeOptions
		want    []moqt.Location
	}{
		"none":          {moqt.SubscribeOptions{}, all[4:]},
		"after largest": {moqt.SubscribeOptions{Filter: moqt.AfterLargest()}, all[4:]},
		"next group":    {moqt.SubscribeOptions{Filter: moqt.FromNextGroup()}, all[6:]},
		"from":          {moqt.SubscribeOptions{Filter: moqt.From(at(2, 2))}, all[8:]},
		"between":       {moqt.SubscribeOptions{Filter: moqt.Between(at(1, 2), 2)}, all[5:9]},
		"paused":        {moqt.SubscribeOptions{Paused: true}, nil},
		"join":          {moqt.SubscribeOptions{Join: 1}, all[3:]},
		"join far back": {moqt.SubscribeOptions{Join: 9}, all},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, pairConfig{})
			source := p.server.NewSource(t, video, moqt.TrackConfig{})
			source.WriteGroup(0, 3, 10)
			w := source.OpenSubgroup(moqt.Subgroup{Group: 1})
			source.Write(w, moqttest.Object(1, 0, 10))
			sink := p.client.Subscribe(t, video, c.options)
			p.Await("the subscriber", source.Wanted)
			source.Write(w, moqttest.Object(1, 1, 10))
			source.Write(w, moqttest.Object(1, 2, 10))
			source.WriteGroup(2, 3, 10)
			source.WriteGroup(3, 3, 10)
			p.finish(source, sink)
			sink.Expect(c.want)
			for _, s := range sink.Subgroups {
				if first := (moqt.Location{Group: s.Group}); s.Resumed != (s.Group == 1 || !slices.Contains(c.want, first)) {
					t.Errorf("group %d is marked resumed: %v", s.Group, s.Resumed)
				}
			}
		})
	}
}

func TestJoiningAnEndedTrack(t *testing.T) {
	link := moqttest.Link
	link.RTT = 400 * time.Millisecond
	p := newPair(t, pairConfig{link: link})
	source := p.server.NewSource(t, video, moqt.TrackConfig{})
	source.WriteGroup(0, 1, 10)
	source.End()
	sink := p.client.Subscribe(t, video, moqt.SubscribeOptions{Join: 1})
	p.Await("the end", sink.Ended.Came)
	sink.Expect(moqttest.Grid(0, 0, 1))
}

func TestPauseAndResume(t *testing.T) {
	p := newPair(t, pairConfig{})
	source, sink := p.subscribed(video, moqt.TrackConfig{}, moqt.SubscribeOptions{})
	w := source.OpenSubgroup(moqt.Subgroup{})
	for id, paused := range []bool{false, true, false} {
		p.client.Do(func() { sink.Subscription.Update(moqt.SubscribeOptions{Paused: paused}) })
		p.RunFor(time.Second)
		source.Write(w, moqttest.Object(0, uint64(id), 10))
	}
	p.finish(source, sink)
	sink.Expect([]moqt.Location{{}, {Object: 2}})
	if len(sink.Cut) != 1 || len(sink.Subgroups) != 2 {
		t.Errorf("a subgroup with a hole came on %d streams, cut by %v", len(sink.Subgroups), sink.Cut)
	}
}

func TestResubscribingAtOnceIsNoDuplicate(t *testing.T) {
	link := moqttest.Link
	link.Loss = 0.2
	p := newPair(t, pairConfig{link: link})
	_, sink := p.subscribed(video, moqt.TrackConfig{}, moqt.SubscribeOptions{})
	for range 30 {
		p.client.Do(sink.Subscription.Cancel)
		p.RunFor(time.Microsecond) // so that the two leave in different packets
		old := sink
		sink = p.client.Subscribe(t, video, moqt.SubscribeOptions{})
		if p.Await("an answer", sink.Answered); !sink.Accepted || !errors.Is(old.Ended.Err, moqt.ErrCanceled) {
			t.Fatalf("the old one ended with %v and the new one with %v", old.Ended.Err, sink.Ended.Err)
		}
	}
}

func TestResubscribingDoesNotWaitForeverOnThePeer(t *testing.T) {
	p := newPair(t, pairConfig{})
	source, sink := p.subscribed(video, moqt.TrackConfig{}, moqt.SubscribeOptions{})
	p.client.Link.Filter(netsim.Down, func(*netsim.Datagram) bool { return false })
	p.client.Do(sink.Subscription.Cancel)
	p.client.Subscribe(t, video, moqt.SubscribeOptions{})
	p.Await("the cancellation", func() bool { return !source.Wanted() })
	if !p.RunUntil(source.Wanted, 5*time.Second) {
		t.Error("the second SUBSCRIBE is still held back")
	}
}

func TestPrioritiesDecideWhatArrivesFirst(t *testing.T) {
	const size = 30_000
	type subgroup struct {
		track int
		moqt.Subgroup
	}
	for name, c := range map[string]struct {
		options [2]moqt.SubscribeOptions
		// The one that is written second is to arrive first.
		first, second subgroup
	}{
		"subscriber's over publisher's": {
			[2]moqt.SubscribeOptions{{Priority: 9}, {Priority: 8}}, subgroup{}, subgroup{1, moqt.Subgroup{Priority: 200}},
		},
		"publisher's over group order": {first: subgroup{0, moqt.Subgroup{Priority: 1}}, second: subgroup{0, moqt.Subgroup{Group: 1}}},
		"ascending":                    {first: subgroup{0, moqt.Subgroup{Group: 1}}, second: subgroup{0, moqt.Subgroup{ID: 5}}},
		"descending": {
			[2]moqt.SubscribeOptions{{Order: moqt.Descending}}, subgroup{}, subgroup{0, moqt.Subgroup{Group: 1, ID: 5}},
		},
		"lower subgroup": {first: subgroup{0, moqt.Subgroup{ID: 1}}},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, pairConfig{link: slowLink})
			var sources [2]*moqttest.Source
			var sinks [2]*moqttest.Sink
			for i, name := range []moqt.FullName{video, audio} {
				sources[i], sinks[i] = p.subscribed(name, moqt.TrackConfig{}, c.options[i])
			}
			// The second is the larger, so that taking turns would not do.
			p.server.Do(func() {
				for i, s := range []subgroup{c.first, c.second} {
					if err := sources[s.track].OpenSubgroup(s.Subgroup).Write(moqttest.Object(s.Group, uint64(i), size*(1+i))); err != nil {
						t.Error(err)
					}
				}
			})
			p.Await("an object", func() bool { return len(sinks[0].Objects)+len(sinks[1].Objects) > 0 })
			if got := slices.Concat(sinks[0].Objects, sinks[1].Objects)[0]; got.ID != 1 {
				t.Error("they arrive as they were written")
			}
		})
	}
}

func TestEqualSubscriptionsShareTheLink(t *testing.T) {
	p := newPair(t, pairConfig{link: slowLink})
	early, a := p.subscribed(video, moqt.TrackConfig{}, moqt.SubscribeOptions{})
	late, b := p.subscribed(audio, moqt.TrackConfig{}, moqt.SubscribeOptions{})
	early.WriteGroup(0, 20, 10_000)
	late.WriteGroup(1000, 20, 10_000)
	if p.Await("one group", a.Has(20)); len(b.Objects) < 15 {
		t.Errorf("the track with higher group IDs got %d objects of 20 meanwhile", len(b.Objects))
	}
}

func TestDeliveryTimeouts(t *testing.T) {
	const timeout = 200 * time.Millisecond
	for name, c := range map[string]struct {
		properties moqt.Properties
		options    moqt.SubscribeOptions
	}{
		"object, of the subscriber":  {moqt.Properties(nil).WithUint(moqt.PropertyObjectTimeout, 60_000), moqt.SubscribeOptions{ObjectTimeout: timeout}},
		"subgroup, of the publisher": {moqt.Properties(nil).WithUint(moqt.PropertySubgroupTimeout, 200), moqt.SubscribeOptions{}},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, pairConfig{link: slowLink})
			source, sink := p.subscribed(video, moqt.TrackConfig{Properties: c.properties}, c.options)
			source.WriteGroup(0, 50, 10_000) // two seconds' worth
			p.RunFor(3 * timeout)
			source.WriteGroup(1, 2, 1000)
			p.finish(source, sink)
			reset, _ := errors.AsType[*moqt.ResetError](errors.Join(sink.Cut...))
			got := sink.Arrivals()
			if len(sink.Cut) != 1 || reset.Code != moqt.ResetDeliveryTimeout || len(got) > 15 || got[len(got)-1] != (moqt.Location{Group: 1, Object: 1}) {
				t.Errorf("got %v, cut by %v", got, sink.Cut)
			}
		})
	}
}

func TestStreamsWaitForCredit(t *testing.T) {
	p := newPair(t, pairConfig{client: &moqt.Config{Transport: &transport.Config{MaxUniStreams: 3}}})
	source, sink := p.subscribed(video, moqt.TrackConfig{}, moqt.SubscribeOptions{})
	for group := range uint64(150) {
		source.WriteGroup(group, 2, 100)
	}
	p.finish(source, sink)
	sink.Expect(moqttest.Grid(0, 149, 2))
}

func TestBacklog(t *testing.T) {
	for name, c := range map[string]struct {
		groups, objects uint64
		size            int
		survives        bool
	}{
		"one large object": {1, 1, 500_000, true},
		"large objects":    {1, 3, 100_000, false},
		"empty objects":    {1, 5000, 0, false},
		"streams":          {1000, 1, 0, false},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, pairConfig{server: &moqt.Config{MaxBacklog: 100_000}})
			source, sink := p.subscribed(video, moqt.TrackConfig{}, moqt.SubscribeOptions{})
			other, otherSink := p.subscribed(audio, moqt.TrackConfig{}, moqt.SubscribeOptions{})
			other.WriteGroup(0, 2, 100)
			for group := range c.groups {
				source.WriteGroup(group, c.objects, c.size)
			}
			source.End()
			p.Await("the end", func() bool { return sink.Ended.Done && source.Delivered.Done })
			if c.survives {
				sink.Expect(moqttest.Grid(0, 0, 1))
			} else {
				moqttest.EndedWith(t, sink.Ended.Err, moqt.DoneTooFarBehind)
			}
			p.finish(other, otherSink)
			otherSink.Expect(moqttest.Grid(0, 0, 2))
		})
	}
}

func TestDeliveredTellsALeaverFromALoss(t *testing.T) {
	for name, c := range map[string]struct {
		leave func(*pair, *moqttest.Sink)
		ok    bool
	}{
		"cancel":    {func(_ *pair, s *moqttest.Sink) { s.Subscription.Cancel() }, true},
		"close":     {func(p *pair, _ *moqttest.Sink) { p.client.Close(moqt.SessionNoError, "") }, true},
		"dead link": {func(p *pair, _ *moqttest.Sink) { p.client.Link.SetLoss(1) }, false},
	} {
		p := newPair(t, pairConfig{link: slowLink})
		source, sink := p.subscribed(video, moqt.TrackConfig{}, moqt.SubscribeOptions{})
		source.WriteGroup(0, 1, 100_000)
		source.End()
		p.client.Do(func() { c.leave(p, sink) })
		if p.Await("the outcome", source.Delivered.Came); c.ok != (source.Delivered.Err == nil) {
			t.Errorf("%s: delivered with %v", name, source.Delivered.Err)
		}
	}
}

func TestOversizedObjectEndsOnlyItsSubscription(t *testing.T) {
	p := newPair(t, pairConfig{client: &moqt.Config{MaxObjectSize: 1000}})
	source, sink := p.subscribed(video, moqt.TrackConfig{}, moqt.SubscribeOptions{})
	source.WriteGroup(0, 1, 1000)
	source.WriteGroup(1, 1, 1001)
	p.Await("the publisher hearing of it", func() bool { return !source.Wanted() })
	moqttest.EndedWith(t, sink.Ended.Err, moqt.DoneExcessiveLoad)
	if len(sink.Objects) != 1 || p.client.Closed.Done {
		t.Errorf("%d objects, and the session ended with %v", len(sink.Objects), p.client.Closed.Err)
	}
}

func TestWriterRefusesWhatWouldCorruptAStream(t *testing.T) {
	loop, _ := moqttest.NewNetwork(t, 1, 1).NewClientLoop(netsim.LinkConfig{})
	half := moqt.Object{ID: 5, Payload: []byte("a"), Size: 2}
	for name, objects := range map[string][]moqt.Object{
		"repeated ID":         {{ID: 5}, {ID: 5}},
		"too much payload":    {{Payload: []byte("ab"), Size: 1}},
		"unfinished object":   {half, {ID: 6}},
		"piece of another":    {half, {ID: 6, Payload: []byte("b"), Size: 2, Offset: 1}},
		"piece without start": {{Payload: []byte("b"), Size: 2, Offset: 1}},
		"status with payload": {{Status: moqt.StatusEndOfGroup, Payload: []byte("a")}},
		"status of a fetch":   {{Status: moqt.StatusUnknown}},
		"broken properties":   {{Properties: moqt.Properties{1, 9}}},
	} {
		w := moqt.NewTrack(loop, video, moqt.TrackConfig{}).OpenSubgroup(moqt.Subgroup{})
		for i, o := range objects {
			if err := w.Write(o); (err != nil) != (i == len(objects)-1) {
				t.Errorf("%s: write %d gives %v", name, i, err)
			}
		}
	}
}

func TestFetchWaitsForAnObjectBeingWritten(t *testing.T) {
	p := newPair(t, pairConfig{})
	source := p.server.NewSource(t, video, moqt.TrackConfig{})
	w := source.OpenSubgroup(moqt.Subgroup{})
	first, second := moqttest.Halves(moqttest.Object(0, 0, 100))
	source.Write(w, first)
	sink := p.client.Fetch(t, video, moqt.FetchOptions{})
	p.RunFor(time.Second)
	source.Write(w, second)
	p.Await("the answer", sink.Ended.Came)
	sink.Expect(moqttest.Grid(0, 0, 1))
}

func TestTrackOfAnotherLoopIsRefused(t *testing.T) {
	var foreign *moqt.Track
	p := newPair(t, pairConfig{serverHandler: moqt.Handler{OnSubscribe: func(pub *moqt.Publication) { pub.Accept(foreign) }}})
	foreign = moqt.NewTrack(p.client.Loop(), video, moqt.TrackConfig{})
	_, sink := p.subscribed(video, moqt.TrackConfig{}, moqt.SubscribeOptions{})
	moqttest.Refused(t, sink.Ended.Err, moqt.CodeInternalError)
}

func TestFetch(t *testing.T) {
	p := newPair(t, pairConfig{server: &moqt.Config{MaxBacklog: 2 << 20}})
	source := p.server.NewSource(t, video, moqt.TrackConfig{CacheSize: 3_500_000})
	fetch := func(options moqt.FetchOptions) *moqttest.Sink {
		sink := p.client.Fetch(t, video, options)
		p.Await("the answer", sink.Ended.Came)
		return sink
	}
	whole := func(group uint64) moqt.Location { return moqt.Location{Group: group, Object: moqt.WholeGroup} }
	moqttest.Refused(t, fetch(moqt.FetchOptions{End: whole(9)}).Ended.Err, moqt.CodeInvalidRange)
	for _, group := range []uint64{1, 2, 5} {
		source.WriteGroup(group, 2, 10)
	}
	moqttest.Refused(t, fetch(moqt.FetchOptions{Start: moqt.Location{Group: 6}, End: whole(9)}).Ended.Err, moqt.CodeInvalidRange)
	moqttest.Refused(t, fetch(moqt.FetchOptions{Start: moqt.Location{Group: 2}, End: whole(1)}).Ended.Err, moqt.CodeInvalidRange)
	fetch(moqt.FetchOptions{Start: moqt.Location{Group: 3}, End: whole(4)}).Expect(nil)

	sink := fetch(moqt.FetchOptions{Start: moqt.Location{Group: 1, Object: 1}, End: whole(9), Order: moqt.Descending})
	want := slices.Concat(moqttest.Grid(5, 5, 2), moqttest.Grid(2, 2, 2), moqttest.Grid(1, 1, 2)[1:])
	if !slices.Equal(sink.Arrivals(), want) || sink.FetchInfo.End != want[1] || sink.Ended.Err != nil {
		t.Errorf("got %v up to %v (%v), want %v", sink.Arrivals(), sink.FetchInfo.End, sink.Ended.Err, want)
	}

	// These push the first groups out of the cache, and outgrow the backlog.
	source.WriteGroup(6, 2, 300_000)
	source.WriteGroup(7, 11, 300_000)
	sink = fetch(moqt.FetchOptions{End: whole(7)})
	sink.Expect(moqttest.Grid(7, 7, 11))
	if len(sink.Markers) != 1 || sink.Markers[0].Status != moqt.StatusUnknown || sink.Markers[0].Group != 6 {
		t.Errorf("what was evicted is reported as %+v", sink.Markers)
	}
}

func TestObservedGroupAnswersARequestForOne(t *testing.T) {
	p, requests := newPair(t, pairConfig{}), 0
	source, sink := p.subscribed(video, moqt.TrackConfig{
		Properties: moqt.Properties(nil).WithUint(moqt.PropertyDynamicGroups, 1), OnNewGroup: func() { requests++ },
	}, moqt.SubscribeOptions{NewGroup: true})
	p.server.Do(func() { source.Observe(moqt.Location{Group: 1}) })
	source.WriteGroup(1, 2, 10)
	p.Await("the group", sink.Has(2))
	p.client.Do(func() { sink.Subscription.Update(moqt.SubscribeOptions{NewGroup: true}) })
	if p.RunFor(time.Second); requests != 2 {
		t.Errorf("%d requests", requests)
	}
}
