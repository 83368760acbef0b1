package moqt_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/internal/moqttest"
	"github.com/plait-quic/plait/moqt/internal/wire"
	"github.com/plait-quic/plait/transport"
)

func TestServerChoosesTheDraft(t *testing.T) {
	only(t, 19)
	p := serve(t, &moqt.Config{Drafts: []moqt.Draft{16, 18}}, moqt.Handler{})
	both := p.Connect(moqttest.Link, &moqt.Config{Drafts: moqt.Drafts()}, moqt.Handler{})
	stranger := p.Connect(moqttest.Link, nil, moqt.Handler{})
	if p.Await("both outcomes", func() bool { return both.Ready && stranger.Closed.Done }); both.Draft() != 16 || stranger.Closed.Err == nil {
		t.Errorf("one speaks %v, and the other ended with %v", both.Draft(), stranger.Closed.Err)
	}
	if err := moqt.Serve(p.Server, p.ServerTLS, &moqt.Config{Drafts: []moqt.Draft{17}}, nil); err == nil {
		t.Error("draft 17 is served")
	}
}

var errExpired = &moqt.RequestError{Code: moqt.CodeExpiredToken}

func TestPublicationIsRevokedOrItsUpdateRefused(t *testing.T) {
	for _, status := range []moqt.DoneStatus{moqt.DoneUnauthorized, moqt.DoneUpdateFailed} {
		var pub *moqt.Publication
		var source *moqttest.Source
		var ended moqttest.Outcome
		p := newPair(t, pairConfig{serverHandler: moqt.Handler{OnSubscribe: func(request *moqt.Publication) {
			pub = request
			pub.SetOnEnd(ended.Set)
			pub.SetOnUpdate(func([][]byte, moqt.Namespace) *moqt.RequestError { return errExpired })
			pub.Accept(source.Track)
		}}})
		source = p.server.NewSource(t, video, moqt.TrackConfig{})
		sink := p.client.Subscribe(t, video, moqt.SubscribeOptions{})
		p.Await("an answer", sink.Answered)
		source.Write(source.OpenSubgroup(moqt.Subgroup{}), moqttest.Object(0, 0, 10))
		if p.Await("an object", sink.Has(1)); status == moqt.DoneUnauthorized {
			p.server.Do(func() { pub.Revoke(errExpired) })
		} else {
			p.client.Do(func() { sink.Subscription.Update(moqt.SubscribeOptions{}) })
		}
		p.Await("the end", sink.Ended.Came)
		moqttest.EndedWith(t, sink.Ended.Err, status)
		if !errors.Is(ended.Err, errExpired) || len(sink.Cut) != 1 || source.Wanted() {
			t.Errorf("the publisher's end has %v, and the streams %v", ended.Err, sink.Cut)
		}
	}
}

func TestEitherEndCancels(t *testing.T) {
	type request interface{ Cancel() }
	type peerRequest interface {
		request
		SetOnEnd(func(error))
	}
	for _, byClient := range []bool{true, false} {
		var track *moqt.Track
		var ours, theirs []request
		ended := 0
		end := func(error) { ended++ }
		take := func(r peerRequest) {
			r.SetOnEnd(end)
			theirs = append(theirs, r)
		}
		p := newPair(t, pairConfig{serverHandler: moqt.Handler{
			OnSubscribe: func(r *moqt.Publication) {
				take(r)
				r.Accept(moqt.NewTrack(r.Session().Loop(), video, moqt.TrackConfig{}))
			},
			OnPublish:            func(r *moqt.Subscription) { take(r); r.Accept(moqt.SubscribeOptions{}, moqt.TrackHandler{OnEnd: end}) },
			OnFetch:              func(r *moqt.FetchRequest) { take(r); r.Accept(moqt.FetchInfo{}) },
			OnPublishNamespace:   func(r *moqt.Announcement) { take(r); r.Accept() },
			OnSubscribeNamespace: func(r *moqt.PrefixRequest) { take(r); r.Accept(nil) },
		}})
		track = p.client.NewSource(t, audio, moqt.TrackConfig{}).Track
		p.client.Do(func() {
			c := p.client.Session
			ours = []request{
				c.Subscribe(video, moqt.SubscribeOptions{}, moqt.TrackHandler{OnEnd: end}), c.Publish(track, moqt.RequestHandler{OnEnd: end}),
				c.Fetch(video, moqt.FetchOptions{}, moqt.FetchHandler{OnEnd: end}), c.PublishNamespace(video.Namespace, moqt.RequestHandler{OnEnd: end}),
				c.SubscribeNamespace(nil, moqt.PrefixHandler{OnEnd: end}),
			}
		})
		p.RunFor(time.Second)
		peer, requests := p.server, theirs
		if byClient {
			peer, requests = p.client, ours
		}
		for _, r := range requests {
			peer.Do(r.Cancel)
		}
		if p.RunFor(100 * time.Millisecond); ended != 10 || p.client.Closed.Done {
			t.Errorf("by the client: %v; %d ends of 10, and the session has %v", byClient, ended, p.client.Closed.Err)
		}
	}
}

// A relay's answers repeat what other peers have said.
func TestAnswerThatCannotBeSentCostsOnlyItsRequest(t *testing.T) {
	p := newPair(t, pairConfig{})
	for _, properties := range []moqt.Properties{
		moqt.Properties(nil).WithBytes(0x79, make([]byte, 65535)), moqt.Properties(nil).WithUint(moqt.PropertyGroupOrder, 3),
	} {
		source, sink := p.subscribed(video, moqt.TrackConfig{Properties: properties}, moqt.SubscribeOptions{})
		moqttest.Refused(t, sink.Ended.Err, moqt.CodeInternalError)
		var offer moqttest.Outcome
		p.server.Do(func() { p.server.Publish(source.Track, moqt.RequestHandler{OnEnd: offer.Set}) })
		if p.RunFor(time.Second); offer.Err == nil || source.Wanted() || p.client.Closed.Done {
			t.Errorf("the offer ends with %v and the session with %v", offer.Err, p.client.Closed.Err)
		}
	}
	p = newPair(t, pairConfig{serverHandler: moqt.Handler{OnPublishNamespace: func(a *moqt.Announcement) {
		a.Reject(&moqt.RequestError{Code: moqt.CodeRedirect, RedirectName: video})
	}}})
	var announced moqttest.Outcome
	p.client.Do(func() { p.client.PublishNamespace(video.Namespace, moqt.RequestHandler{OnEnd: announced.Set}) })
	p.Await("a refusal", announced.Came)
	moqttest.Refused(t, announced.Err, since18(moqt.CodeRedirect))
}

func TestBlockedTrackIsNotOfferedLater(t *testing.T) {
	only(t, 18)
	var request *moqt.PrefixRequest
	p := newPair(t, pairConfig{
		client:        &moqt.Config{Transport: &transport.Config{MaxBidiStreams: 1}},
		serverHandler: moqt.Handler{OnSubscribeTracks: func(r *moqt.PrefixRequest) { request = r; r.Accept(nil) }},
	})
	p.client.Do(func() { p.client.SubscribeTracks(nil, moqt.PrefixHandler{}) })
	var offered []bool
	for _, names := range [][]moqt.FullName{{video, audio}, {audio, video}} {
		p.RunFor(time.Second) // the client refuses the offer, which frees its stream
		for _, name := range names {
			track := p.server.NewSource(t, name, moqt.TrackConfig{}).Track
			p.server.Do(func() { offered = append(offered, request.Publish(track) != nil) })
		}
	}
	if !slices.Equal(offered, []bool{true, false, false, true}) {
		t.Errorf("offered: %v", offered)
	}
}

func TestJoinEndsWhereThePublishSaid(t *testing.T) {
	var source *moqttest.Source
	r := newRawPeer(t, nil, moqt.Handler{OnSubscribeTracks: func(p *moqt.PrefixRequest) { p.Accept(nil); p.Publish(source.Track) }}).setup()
	source = r.server.NewSource(t, video, moqt.TrackConfig{})
	source.WriteGroup(0, 1, 10)
	r.request(&wire.SubscribeTracks{RequestHead: wire.RequestHead{Params: wire.Params{Forward: wire.Some(false)}}})
	source.WriteGroup(1, 1, 10)
	r.write(r.requests[0], encode(&wire.RequestOK{}))
	answer := r.answer(r.request(&wire.Fetch{RequestHead: wire.RequestHead{ID: 2}, Kind: wire.RelativeJoining, Joins: 1}))
	if ok, is := answer.(*wire.FetchOK); !is || ok.End != (wire.Location{}) {
		t.Errorf("answered with %+v", answer)
	}
}

func TestWaitOutlastsARefusalOnlyWithoutRendezvous(t *testing.T) {
	only(t, 16)
	p := newPair(t, pairConfig{})
	patient := p.client.Subscribe(t, video, moqt.SubscribeOptions{Wait: time.Minute})
	hasty := p.client.Subscribe(t, audio, moqt.SubscribeOptions{Wait: time.Second})
	p.RunFor(30 * time.Second)
	moqttest.Refused(t, hasty.Ended.Err, moqt.CodeTimeout)
	p.server.NewSource(t, video, moqt.TrackConfig{})
	if p.RunFor(time.Second); !patient.Accepted {
		t.Errorf("the patient one has %+v", patient.Ended)
	}
}
