package moqt_test

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/internal/moqttest"
	"github.com/plait-quic/plait/moqt/internal/wire"
	"github.com/plait-quic/plait/scheduler"
)

// Every draft gives the same objects, and draft 19 spares the link the others.
func TestSelection(t *testing.T) {
	sent := 0
	p := newPair(t, pairConfig{server: extended(moqt.Extension{Direct: func(*moqt.Outgoing, *scheduler.Directive) { sent++ }})})
	ids := func(first, last uint64) moqt.Selection { return moqt.ObjectIDs(moqt.Range{First: first, Last: last}) }
	// Objects 1 and 2 of subgroup 0, and object 4 of anything.
	chosen := ids(1, 2).And(moqt.Subgroups(moqt.Range{})).Or(ids(4, 4))
	source, sink := p.subscribed(video, moqt.TrackConfig{}, moqt.SubscribeOptions{Select: chosen})
	source.WriteGroup(0, 6, 10)
	for id := range uint64(6) {
		source.WriteDatagram(1, id)
	}
	want := []moqt.Location{{Object: 1}, {Object: 2}, {Object: 4}, {Group: 1, Object: 4}}
	fetch := p.client.Fetch(t, video, moqt.FetchOptions{End: moqt.Location{Group: 9}, Select: chosen})
	p.Await("the fetch", fetch.Ended.Came)
	fetch.Expect(want)
	if filtered := sent == 2*len(want); filtered != (draft() == 19) {
		t.Errorf("%d objects were sent for %d", sent, 2*len(want))
	}
	if len(sink.Cut) > 0 || len(sink.Subgroups) != 1 || sink.Subgroups[0].EndOfGroup {
		t.Errorf("subgroups %+v, cut by %v", sink.Subgroups, sink.Cut)
	}
	for group, selection := range []moqt.Selection{ids(0, 0), {}} {
		p.client.Do(func() { sink.Subscription.Update(moqt.SubscribeOptions{Select: selection}) })
		p.RunFor(time.Second)
		source.WriteGroup(uint64(2+group), 2, 10)
		p.RunFor(time.Second)
	}
	p.finish(source, sink)
	sink.Expect(slices.Concat(want, moqttest.Grid(2, 2, 1), moqttest.Grid(3, 3, 2)))

	invalid := p.client.Subscribe(t, video, moqt.SubscribeOptions{Select: moqt.PropertyValues(1, moqt.Range{})})
	p.Await("a refusal", invalid.Ended.Came)
	moqttest.Refused(t, invalid.Ended.Err, moqt.CodeInvalidFilter)
}

func TestInvalidFilterCostsOnlyItsRequest(t *testing.T) {
	only(t, 19)
	r := newRawPeer(t, nil, moqt.Handler{}).setup()
	r.server.NewSource(t, video, moqt.TrackConfig{})
	bad := wire.Params{Ranges: wire.RangeFilters{{Field: wire.FieldSubgroup, Ranges: make([]wire.Range, 65)}}}
	refused := r.take(r.request(subscribe(0, bad)), draft().ParseMessage)
	ended := r.take(r.request(subscribe(2, wire.Params{}), &wire.RequestUpdate{ID: 4, Params: bad}), draft().ParseMessage)
	want := &wire.RequestError{Code: uint64(moqt.CodeInvalidFilter), Reason: "the filters have more than 64 ranges"}
	if !reflect.DeepEqual(slices.Concat(refused, ended[1:]), []wire.Message{want, want, &wire.PublishDone{Status: uint64(moqt.DoneUpdateFailed)}}) {
		t.Errorf("answered with %x and %x", encode(refused...), encode(ended...))
	}
}

func TestSubscribeTracksFiltersAndGivesDefaults(t *testing.T) {
	only(t, 19)
	var wanted, other *moqttest.Source
	r := newRawPeer(t, nil, moqt.Handler{OnSubscribeTracks: func(p *moqt.PrefixRequest) {
		p.Accept(nil)
		p.Publish(other.Track)
		p.Publish(wanted.Track)
	}}).setup()
	wanted = r.server.NewSource(t, video, moqt.TrackConfig{Properties: moqt.Properties(nil).WithUint(0x78, 5)})
	other = r.server.NewSource(t, audio, moqt.TrackConfig{})
	r.request(&wire.SubscribeTracks{RequestHead: wire.RequestHead{Params: wire.Params{Order: wire.Some[uint8](wire.Descending), Ranges: wire.RangeFilters{
		{Field: wire.FieldObjectID, Ranges: []wire.Range{{Start: 1, End: 1}}},
		{Field: wire.FieldTrackProperty, Property: 0x78, Ranges: []wire.Range{{Start: 5, End: 5}}},
	}}}})
	if m := r.answer(r.requests[0]).(*wire.Publish); len(r.requests) != 1 || m.Name != video.Name || m.Params.Order.Value != wire.Descending {
		t.Fatalf("%d offers, the first %+v", len(r.requests), m)
	}
	r.write(r.requests[0], encode(&wire.RequestOK{}))
	wanted.WriteGroup(0, 1, 10)
	wanted.WriteGroup(1, 2, 10)
	if r.RunFor(time.Second); len(r.incoming) != 2 {
		t.Errorf("%d data streams, want that of the group with an object 1", len(r.incoming)-1)
	}
}

func TestSubscriptionsMayShareAnAlias(t *testing.T) {
	only(t, 19)
	r := newRawPeer(t, nil, moqt.Handler{}).setup()
	all := r.server.Subscribe(t, video, moqt.SubscribeOptions{})
	later := r.server.Subscribe(t, video, moqt.SubscribeOptions{Filter: moqt.From(moqt.Location{Group: 1})})
	r.RunFor(time.Second)
	for _, s := range r.requests {
		r.write(s, encode(&wire.SubscribeOK{Alias: 7}))
	}
	for _, group := range []uint64{1, 0, 1} {
		r.do(r.uni("31 07 0" + string(rune('0'+group)) + "00" + objectHex(group, 3)).CloseWrite)
	}
	o := moqttest.Object(2, 0, 5)
	for range 2 {
		r.datagram(append(wire.AppendBytes(unhex("0d 07 02"), o.Properties), o.Payload...))
	}
	all.Expect(moqttest.Grid(0, 2, 1))
	later.Expect(moqttest.Grid(1, 2, 1))
}

func TestUpdatesAreLimitedBothWays(t *testing.T) {
	only(t, 19)
	r := newRawPeer(t, nil, moqt.Handler{OnSubscribe: func(*moqt.Publication) {}})
	r.control = r.open(r.conn.OpenUniStream, encode(&wire.Setup{MaxUpdates: 1}))
	sink, s := r.subscription(video)
	r.write(s, encode(&wire.SubscribeOK{}))
	for priority := range uint8(5) {
		r.server.Do(func() { sink.Subscription.Update(moqt.SubscribeOptions{Priority: 1 + priority}) })
	}
	first := r.take(s, draft().ParseMessage)
	rest := r.take(r.write(s, encode(&wire.RequestOK{})), draft().ParseMessage)
	if len(first) != 2 || len(rest) != 1 || rest[0].(*wire.RequestUpdate).Params.Priority.Value != 5 {
		t.Errorf("sent %x, and after one answer %x", encode(first...), encode(rest...))
	}
	flood := []wire.Message{subscribe(0, wire.Params{})}
	for i := range uint64(65) {
		flood = append(flood, &wire.RequestUpdate{ID: 2 + 2*i})
	}
	r.request(flood...)
	r.expectClosed(moqt.SessionTooManyUpdates)
}

func TestFirstObjectMaySetItsSubgroupsTimeout(t *testing.T) {
	timeout := moqt.Properties(nil).WithUint(moqt.PropertySubgroupTimeout, 100)
	// Beside a TIMESCALE the same type is LOC's TIMESTAMP.
	for i, properties := range []moqt.Properties{timeout, timeout.WithUint(wire.PropertyTimescale, 30)} {
		p := newPair(t, pairConfig{link: slowLink})
		source := p.server.NewSource(t, video, moqt.TrackConfig{})
		var outcome moqttest.Outcome
		p.client.Do(func() {
			p.client.Session.Subscribe(video, moqt.SubscribeOptions{}, moqt.TrackHandler{OnSubgroupEnd: func(_ moqt.Subgroup, err error) { outcome.Set(err) }})
		})
		p.Await("a subscriber", source.Wanted)
		w := source.OpenSubgroup(moqt.Subgroup{})
		source.Write(w, moqt.Object{Properties: properties, Payload: make([]byte, 200_000)})
		p.server.Do(w.Close)
		if p.Await("the subgroup's end", outcome.Came); (outcome.Err != nil) != (i == 0 && draft() == 19) {
			t.Errorf("with properties %x it ends with %v", properties, outcome.Err)
		}
	}
}
