package moqt_test

import (
	"testing"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/internal/moqttest"
	"github.com/plait-quic/plait/moqt/internal/wire"
	"github.com/plait-quic/plait/transport"
)

// Whatever a peer sends after SETUP, the session does not panic, and each request
// ends exactly once. The flag -draft chooses the draft.
func FuzzSession(f *testing.F) {
	ranges := wire.RangeFilters{{Field: wire.FieldObjectID, Ranges: []wire.Range{{Start: 1, End: 2}}}}
	update := to(0, &wire.RequestUpdate{ID: 2, Params: wire.Params{Forward: wire.Some(false), Ranges: ranges}})
	head := wire.RequestHead{Namespace: video.Namespace}
	largest := wire.Params{Largest: wire.Some(wire.Location{})}
	f.Add(encode(subscribe(0, wire.Params{}), update), encode(to(1, &wire.SubscribeOK{}), to(1, &wire.PublishDone{})), unhex("30 00 00 00 01 ab"))
	f.Add(encode(&wire.Publish{RequestHead: head, Name: "x", Alias: 1}, &wire.PublishDone{Streams: 1}), encode(to(1, &wire.RequestError{})), unhex("32 01 00 00 00 03"))
	f.Add(encode(&wire.Fetch{RequestHead: head, Kind: wire.Standalone, Name: video.Name}), encode(to(1, &wire.SubscribeOK{Params: largest})), unhex("05 03 1c 00 00 00 01 ab"))
	f.Add(encode(&wire.SubscribeNamespace{RequestHead: head, Tracks: true}), encode(&wire.PublishNamespace{RequestHead: head}), []byte{})
	f.Add(encode(&wire.SubscribeTracks{RequestHead: head}, update), []byte{}, []byte{})
	f.Fuzz(func(t *testing.T, request, answer, data []byte) {
		var source *moqttest.Source
		r := dialRaw(t, nil, moqt.Handler{
			OnPublish:            func(sub *moqt.Subscription) { sub.Accept(moqt.SubscribeOptions{Join: 1}, moqt.TrackHandler{}) },
			OnPublishNamespace:   (*moqt.Announcement).Accept,
			OnSubscribeNamespace: func(p *moqt.PrefixRequest) { p.Accept(func() {}) },
			OnSubscribeTracks: func(p *moqt.PrefixRequest) {
				p.Accept(func() { p.Publish(source.Track) })
				p.Publish(source.Track)
			},
		})
		shared := draft().SharesStream()
		if shared {
			r.setupShared(100)
		} else {
			r.setup()
		}
		source = r.server.NewSource(t, video, moqt.TrackConfig{})
		source.WriteGroup(0, 2, 10)
		var ended moqttest.Outcome
		r.server.Do(func() {
			r.server.Session.Subscribe(audio, moqt.SubscribeOptions{Join: 1, Wait: 1}, moqt.TrackHandler{OnEnd: ended.Set})
		})
		streams := []*transport.EventStream{r.open(r.conn.OpenUniStream, nil), r.open(r.conn.OpenStream, nil)}
		if _, _, err := draft().ParseMessage(request); shared && err != nil {
			r.write(r.write(r.control, answer), request)
		} else if r.write(streams[1], request); shared {
			r.write(r.control, answer)
		} else {
			r.write(r.requests[0], answer)
		}
		r.write(streams[0], data)
		r.datagram(data)
		source.WriteGroup(1, 2, 10)
		for _, s := range streams {
			r.do(s.CloseWrite)
		}
		source.End()
		r.do(func() { r.conn.Close(0, "") })
		r.Await("the end of everything", func() bool { return ended.Done && source.Delivered.Done && r.server.Closed.Done })
	})
}
