package moqt_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/internal/moqttest"
	"github.com/plait-quic/plait/moqt/internal/wire"
	"github.com/plait-quic/plait/transport"
)

func newSharingPeer(t testing.TB, h moqt.Handler) *rawPeer {
	only(t, 16)
	return dialRaw(t, nil, h)
}

// setupShared exchanges SETUPs, and grants the server the request IDs below limit.
func (r *rawPeer) setupShared(limit uint64, options ...wire.Pair) *rawPeer {
	r.control = r.open(r.conn.OpenStream, encode(&wire.Setup{FromClient: true, MaxRequestID: limit, Others: options}))
	r.take(r.control, draft().ParseControl)
	return r
}

func (r *rawPeer) say(messages ...wire.Message) { r.write(r.control, encode(messages...)) }

// take returns the messages that have arrived on a stream since the last call.
func (r *rawPeer) take(s *transport.EventStream, parse func([]byte) (wire.Message, int, error)) (messages []wire.Message) {
	r.RunFor(50 * time.Millisecond)
	r.do(func() {
		b := make([]byte, 1<<16)
		n, _ := s.Read(b)
		for b = b[:n]; len(b) > 0; {
			m, n, err := parse(b)
			if err != nil {
				r.T.Errorf("the server sent %x: %v", b, err)
				return
			}
			messages, b = append(messages, m), b[n:]
		}
	})
	return messages
}

// hear fails the test unless the control stream has brought exactly these.
func (r *rawPeer) hear(want ...wire.Message) {
	r.T.Helper()
	if got := r.take(r.control, draft().ParseControl); !reflect.DeepEqual(got, want) {
		r.T.Errorf("heard %x, want %x", encode(got...), encode(want...))
	}
}

func to(id uint64, m wire.Message) wire.Message { return &wire.Addressed{To: id, Message: m} }

func TestSharedStreamViolations(t *testing.T) {
	const violation, badID = moqt.SessionProtocolViolation, moqt.SessionInvalidRequestID
	ask := func(id uint64) wire.Message { return subscribe(id, wire.Params{}) }
	for name, c := range map[string]struct {
		code     moqt.SessionCode
		messages []wire.Message
	}{
		"ID beyond the grant":   {moqt.SessionTooManyRequests, []wire.Message{ask(512)}},
		"IDs that descend":      {badID, []wire.Message{ask(2), ask(0)}},
		"ID's parity":           {badID, []wire.Message{ask(1)}},
		"answer to nothing":     {badID, []wire.Message{to(1, &wire.RequestOK{})}},
		"update of nothing":     {violation, []wire.Message{to(4, &wire.RequestUpdate{})}},
		"grant that falls":      {violation, []wire.Message{&wire.MaxRequestID{Limit: 10}}},
		"second SETUP":          {violation, []wire.Message{&wire.Setup{FromClient: true}}},
		"the wrong cancel":      {violation, []wire.Message{ask(0), to(0, &wire.Cancel{Kind: wire.CancelFetch})}},
		"join without a filter": {violation, []wire.Message{ask(0), &wire.Fetch{RequestHead: wire.RequestHead{ID: 2}, Kind: wire.RelativeJoining}}},
		"prefix on the stream":  {violation, []wire.Message{&wire.SubscribeNamespace{}}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newSharingPeer(t, moqt.Handler{}).setupShared(10)
			r.server.NewSource(t, video, moqt.TrackConfig{})
			r.say(c.messages...)
			r.expectClosed(c.code)
		})
	}
}

func TestRequestsWaitForTheirIDs(t *testing.T) {
	r := newSharingPeer(t, moqt.Handler{}).setupShared(0)
	dropped, sink := r.server.Subscribe(t, audio, moqt.SubscribeOptions{}), r.server.Subscribe(t, video, moqt.SubscribeOptions{})
	r.server.Do(dropped.Subscription.Cancel)
	r.hear(&wire.MaxRequestID{Blocked: true})
	r.say(&wire.MaxRequestID{Limit: 2})
	r.hear(subscribe(1, wire.Params{}))
	r.say(to(1, &wire.SubscribeOK{}))
	// Updates take IDs too, and merge while they wait.
	r.server.Do(func() {
		sink.Subscription.Update(moqt.SubscribeOptions{Priority: 1, Filter: moqt.FromNextGroup()})
		sink.Subscription.Update(moqt.SubscribeOptions{Priority: 2})
	})
	r.hear(&wire.MaxRequestID{Limit: 2, Blocked: true})
	r.say(&wire.MaxRequestID{Limit: 4})
	r.hear(to(1, &wire.RequestUpdate{ID: 3, Params: wire.Params{
		Forward: wire.Some(true), Priority: wire.Some[uint8](2), Filter: wire.Some(wire.Filter{Kind: wire.NextGroup}),
	}}))
	r.server.Do(sink.Subscription.Cancel)
	r.hear(to(1, &wire.Cancel{Kind: wire.Unsubscribe}))
	// What crosses the end is no fault.
	if r.say(to(3, &wire.RequestOK{}), to(1, &wire.PublishDone{})); r.closed.Done {
		t.Errorf("closed with %v", r.closed.Err)
	}
}

func TestRequestIDsNeverRunOut(t *testing.T) {
	p := newPair(t, pairConfig{})
	source, sink := p.subscribed(video, moqt.TrackConfig{}, moqt.SubscribeOptions{})
	for i := range 1000 {
		p.client.Do(func() { sink.Subscription.Update(moqt.SubscribeOptions{Paused: i < 999}) })
		p.RunFor(100 * time.Microsecond)
	}
	p.RunFor(time.Second)
	source.WriteGroup(0, 1, 10)
	p.finish(source, sink)
	sink.Expect(moqttest.Grid(0, 0, 1))
}

func TestLibquicrNeedsNoGrant(t *testing.T) {
	r := newSharingPeer(t, moqt.Handler{}).setupShared(0, wire.Pair{Type: 0xf1, Bytes: []byte("relay")})
	sink := r.server.Subscribe(t, video, moqt.SubscribeOptions{})
	r.hear(subscribe(1, wire.Params{}))
	if r.write(r.control, unhex("04 0005 01 00 00 0200")); !sink.Accepted {
		t.Errorf("a timeout of zero gives %v", sink.Ended.Err)
	}
}

func TestUpdatesAreAnsweredByTheirOwnIDs(t *testing.T) {
	var held *moqt.Publication
	r := newSharingPeer(t, moqt.Handler{OnSubscribe: func(p *moqt.Publication) { held = p }}).setupShared(0)
	r.say(subscribe(0, wire.Params{}), to(0, &wire.RequestUpdate{ID: 2}))
	r.server.Do(func() { held.Accept(moqt.NewTrack(r.server.Loop(), video, moqt.TrackConfig{})) })
	r.hear(to(0, &wire.SubscribeOK{Alias: 1}), to(2, &wire.RequestOK{}))
	r.server.Do(held.Cancel)
	r.say(to(0, &wire.RequestUpdate{ID: 4}))
	r.hear(to(0, &wire.PublishDone{}), to(4, &wire.RequestError{Code: uint64(moqt.CodeDoesNotExist), Reason: "the request has ended"}))
}

func TestOneRequestForNamespacesAndTracks(t *testing.T) {
	var track *moqt.Track
	var ends [2]moqttest.Outcome
	r := newSharingPeer(t, moqt.Handler{
		OnSubscribeNamespace: func(p *moqt.PrefixRequest) {
			p.SetOnEnd(ends[0].Set)
			p.Accept(nil)
			p.Announce(video.Namespace, true)
		},
		OnSubscribeTracks: func(p *moqt.PrefixRequest) {
			p.SetOnEnd(ends[1].Set)
			p.Accept(nil)
			p.Publish(track)
		},
	})
	track = r.server.NewSource(t, video, moqt.TrackConfig{}).Track
	// The control stream is the first, and its SETUP is overtaken.
	r.control = r.open(r.conn.OpenStream, nil)
	s := r.request(&wire.SubscribeNamespace{Tracks: true})
	r.say(&wire.Setup{FromClient: true, MaxRequestID: 10})
	if got := r.take(r.control, draft().ParseControl); len(got) != 2 || got[1].(*wire.Publish).Name != video.Name {
		t.Errorf("the control stream has %x", encode(got...))
	}
	want := []wire.Message{to(0, &wire.RequestOK{}), &wire.Namespace{Suffix: video.Namespace}}
	if got := r.take(s, draft().ParseMessage); !reflect.DeepEqual(got, want) {
		t.Errorf("the request's stream has %x", encode(got...))
	}
	overlapping := r.request(&wire.SubscribeTracks{RequestHead: wire.RequestHead{ID: 2}})
	if got := r.answer(overlapping); !reflect.DeepEqual(got, to(2, &wire.RequestError{Code: uint64(moqt.CodePrefixOverlap)})) {
		t.Errorf("an overlap is answered with %x", encode(got))
	}
	if r.do(s.CloseWrite); !ends[0].Done || !ends[1].Done {
		t.Errorf("after the FIN: %+v", ends)
	}
}
