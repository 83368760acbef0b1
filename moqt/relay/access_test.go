package relay_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/internal/moqttest"
	"github.com/plait-quic/plait/moqt/relay"
)

// A pass is what a token stands for.
type pass struct {
	right   relay.Right
	prefix  moqt.Namespace
	expires time.Time
}

type passes map[string]pass

func (p passes) authorize(r relay.Request) (relay.Grant, error) {
	err := errors.New("a secret reason")
	for _, token := range r.Tokens {
		switch pass := p[string(token)]; {
		case pass.right != r.Right:
		case !pass.expires.IsZero() && !r.Session.Loop().Now().Before(pass.expires):
			err = &moqt.RequestError{Code: moqt.CodeExpiredToken}
		case r.Namespace.HasPrefix(pass.prefix):
			return relay.Grant{Expires: pass.expires}, nil
		case r.Listing && pass.prefix.HasPrefix(r.Namespace):
			return relay.Grant{Expires: pass.expires, Visible: []moqt.Namespace{pass.prefix}}, nil
		}
	}
	return relay.Grant{}, err
}

func guarded(t *testing.T) (*world, passes) {
	p := passes{"pub": {right: relay.Publish}, "sub": {right: relay.Subscribe}}
	return newWorld(t, 3, &relay.Config{Authorize: p.authorize}), p
}

func (w *world) bearer(token string, h moqt.Handler) *moqttest.Peer {
	return w.Connect(moqttest.Link, &moqt.Config{Token: []byte(token)}, h)
}

func TestEveryKindOfRequestIsAuthorized(t *testing.T) {
	w, tokens := guarded(t)
	tokens["pub elsewhere"] = pass{right: relay.Publish, prefix: moqt.Namespace{"other"}}
	tokens["sub elsewhere"] = pass{right: relay.Subscribe, prefix: moqt.Namespace{"other"}}
	reached := 0
	origin := w.bearer("pub", moqt.Handler{
		OnSubscribe:   func(*moqt.Publication) { reached++ },
		OnFetch:       func(*moqt.FetchRequest) { reached++ },
		OnTrackStatus: func(*moqt.StatusRequest) { reached++ },
	})
	w.announce(origin, video.Namespace)
	ns := video.Namespace
	for kind, tt := range map[string]struct {
		needs, wrong string
		issue        func(p *moqttest.Peer, onEnd func(error))
	}{
		"PUBLISH": {"pub", "sub", func(p *moqttest.Peer, f func(error)) {
			p.Publish(moqt.NewTrack(p.Loop(), catalog, moqt.TrackConfig{}), moqt.RequestHandler{OnEnd: f})
		}},
		"PUBLISH_NAMESPACE": {"pub", "sub", func(p *moqttest.Peer, f func(error)) { p.PublishNamespace(ns, moqt.RequestHandler{OnEnd: f}) }},
		"SUBSCRIBE": {"sub", "pub", func(p *moqttest.Peer, f func(error)) {
			p.Session.Subscribe(video, patient, moqt.TrackHandler{OnEnd: f})
		}},
		"FETCH": {"sub", "pub", func(p *moqttest.Peer, f func(error)) { p.Session.Fetch(video, upTo(1), moqt.FetchHandler{OnEnd: f}) }},
		"TRACK_STATUS": {"sub", "pub", func(p *moqttest.Peer, f func(error)) {
			p.TrackStatus(video, func(_ moqt.TrackInfo, err error) { f(err) })
		}},
		"SUBSCRIBE_NAMESPACE": {"sub", "pub", func(p *moqttest.Peer, f func(error)) { p.SubscribeNamespace(ns, moqt.PrefixHandler{OnEnd: f}) }},
		"SUBSCRIBE_TRACKS":    {"sub", "pub", func(p *moqttest.Peer, f func(error)) { p.SubscribeTracks(ns, moqt.PrefixHandler{OnEnd: f}) }},
	} {
		try := func(token string) *moqttest.Outcome {
			p, ended := w.bearer(token, moqt.Handler{}), new(moqttest.Outcome)
			p.Do(func() { tt.issue(p, ended.Set) })
			w.RunFor(time.Second)
			return ended
		}
		reached = 0
		for _, token := range []string{"", "forged", tt.wrong, tt.needs + " elsewhere"} {
			err := try(token).Err
			if moqttest.Refused(t, err, moqt.CodeUnauthorized); err != nil && strings.Contains(err.Error(), "secret") {
				t.Errorf("%s is told %v", kind, err)
			}
		}
		if s := w.relay.Stats(); reached != 0 || s.Namespaces != 1 || s.Tracks != 0 {
			t.Errorf("a refused %s has an effect: %d requests upstream, %+v", kind, reached, s)
		}

		tokens["brief"] = pass{right: tokens[tt.needs].right, prefix: ns, expires: w.Now().Add(2 * time.Second)}
		ended := try("brief")
		if ended.Done {
			t.Errorf("%s with a good token ends with %v", kind, ended.Err)
		}
		if w.RunFor(2 * time.Second); ended.Err == nil {
			t.Errorf("%s outlasts its token", kind)
		}
		moqttest.Refused(t, try("brief").Err, moqt.CodeExpiredToken)
	}
	if w.expectNoTracks(); w.relay.Stats().Unauthorized != 7*5 || w.relay.Stats().Expired != 7 {
		t.Errorf("counted %+v", w.relay.Stats())
	}
}

func TestTokenInTheURL(t *testing.T) {
	w, _ := guarded(t)
	loop, _ := w.NewClientLoop(moqttest.Link)
	accepted := false
	loop.Do(func() {
		s, err := moqt.Connect(loop, w.Addr, moqt.URL{Path: "/room?bad=%zz&jwt=%70ub"}, w.ClientTLS, nil, moqt.Handler{})
		if err != nil {
			t.Fatal(err)
		}
		s.PublishNamespace(video.Namespace, moqt.RequestHandler{OnAccept: func() { accepted = true }})
	})
	w.Await("the announcement", func() bool { return accepted })
}

func TestOnlyTheStartOfALongQueryIsRead(t *testing.T) {
	w, _ := guarded(t)
	loop, _ := w.NewClientLoop(moqttest.Link)
	loop.Do(func() {
		s, err := moqt.Connect(loop, w.Addr, moqt.URL{Path: "/?" + strings.Repeat("jwt=a&", 4000)}, w.ClientTLS, nil, moqt.Handler{})
		if err != nil {
			t.Fatal(err)
		}
		if n := len(relay.Tokens(s)); n != 32 {
			t.Errorf("%d tokens", n)
		}
	})
}

// Canceling the request that holds the token must not be a way to keep what it brought.
func TestExpiryEndsWhatARequestLedTo(t *testing.T) {
	w, tokens := guarded(t)
	soon := w.Now().Add(5 * time.Second)
	tokens["brief pub"], tokens["brief sub"] = pass{right: relay.Publish, expires: soon}, pass{right: relay.Subscribe, expires: soon}

	announcer := w.bearer("brief pub", moqt.Handler{})
	source := announcer.NewSource(t, video, moqt.TrackConfig{})
	announcement := w.announce(announcer, video.Namespace)
	viewer := w.bearer("sub", moqt.Handler{}).Subscribe(t, video, patient)

	pusher, offered := w.bearer("pub", moqt.Handler{}), moqttest.NewSink(t)
	pusher.Do(func() { pusher.Publish(pusher.NewSource(t, catalog, moqt.TrackConfig{}).Track, moqt.RequestHandler{}) })
	watcher := w.bearer("brief sub", moqt.Handler{OnPublish: func(sub *moqt.Subscription) { sub.Accept(moqt.SubscribeOptions{}, offered.Handler()) }})
	var watch *moqt.PrefixSubscription
	watcher.Do(func() { watch = watcher.SubscribeTracks(nil, moqt.PrefixHandler{}) })

	w.Await("both tracks", func() bool { return viewer.Accepted && offered.Accepted })
	announcer.Do(announcement.Cancel)
	watcher.Do(watch.Cancel)
	if w.RunFor(soon.Sub(w.Now())); viewer.Ended.Done || offered.Ended.Done {
		t.Fatal("the tracks end with the requests")
	}
	if w.RunFor(time.Second); source.Wanted() || viewer.Ended.Err == nil {
		t.Errorf("the publisher outlasts its token, and its subscriber's end is %+v", viewer.Ended)
	}
	moqttest.EndedWith(t, offered.Ended.Err, moqt.DoneUnauthorized)
}

func TestUpdateIsAuthorized(t *testing.T) {
	w, tokens := guarded(t)
	p := w.bearer("pub", moqt.Handler{})
	p.NewSource(t, video, moqt.TrackConfig{})
	w.announce(p, video.Namespace)
	viewer := w.bearer("sub", moqt.Handler{})
	sink := viewer.Subscribe(t, video, patient)
	w.Await("an answer", sink.Answered)
	update := func() {
		viewer.Do(func() { sink.Subscription.Update(moqt.SubscribeOptions{Priority: 1}) })
		w.RunFor(time.Second)
	}
	if update(); sink.Ended.Done {
		t.Fatalf("an update ends it with %v", sink.Ended.Err)
	}
	delete(tokens, "sub")
	update()
	moqttest.EndedWith(t, sink.Ended.Err, moqt.DoneUpdateFailed)
}

func TestListingsShowOnlyWhatIsGranted(t *testing.T) {
	w, tokens := guarded(t)
	tokens["viewer"] = pass{right: relay.Subscribe, prefix: moqt.Namespace{"a"}, expires: w.Now().Add(5 * time.Second)}
	p := w.bearer("pub", moqt.Handler{})
	publish := func(ns ...string) {
		w.announce(p, ns)
		p.Do(func() {
			p.Publish(moqt.NewTrack(p.Loop(), moqt.FullName{Namespace: ns, Name: "t"}, moqt.TrackConfig{}), moqt.RequestHandler{})
		})
	}
	publish("a", "1")
	publish("b", "1")
	var offered []string
	viewer := w.bearer("viewer", moqt.Handler{OnPublish: func(sub *moqt.Subscription) { offered = append(offered, sub.Name().String()) }})
	shown, ended := listing(w.bearer("viewer", moqt.Handler{}), nil) // in draft 16 the two would overlap
	viewer.Do(func() { viewer.SubscribeTracks(nil, moqt.PrefixHandler{}) })
	w.RunFor(time.Second)
	publish("a", "2")
	publish("b", "2")
	if w.RunFor(time.Second); shown() != "a/1 a/2" || !slices.Equal(offered, []string{"a/1/t", "a/2/t"}) {
		t.Errorf("shown %q, offered %q", shown(), offered)
	}
	tokens["viewer"] = pass{right: relay.Subscribe, prefix: moqt.Namespace{"b"}}
	if w.RunFor(5 * time.Second); shown() != "b/1 b/2" || ended.Done {
		t.Errorf("under a new grant it shows %q, and the end is %+v", shown(), ended)
	}
}

func TestDownstreamRelayHasOnlyItsTokensRights(t *testing.T) {
	sites := newSites(t, 2, 1)
	root, leaf := sites[0], sites[1]
	tokens := passes{"pub": {right: relay.Publish}}
	root.config.Authorize = tokens.authorize
	root.start()
	leaf.config.Upstreams = []relay.Upstream{{URL: root.url(), TLS: root.ClientTLS, Session: moqttest.Speaking(draft(), &moqt.Config{Token: []byte("leaf")})}}
	leaf.start()
	p := root.bearer("pub", moqt.Handler{})
	hidden := moqt.FullName{Namespace: moqt.Namespace{"live", "hidden"}, Name: "video"}
	p.NewSource(t, video, moqt.TrackConfig{})
	p.NewSource(t, hidden, moqt.TrackConfig{})
	root.announce(p, video.Namespace[:1])
	root.announce(p, hidden.Namespace)
	shown, _ := listing(leaf.connect(), nil)
	sink := leaf.connect().Subscribe(t, video, patient)
	if root.RunFor(10 * time.Second); sink.Answered() || leaf.relay.Stats().UpstreamDials > 10 {
		t.Errorf("without a right the subscriber has %+v, and the leaf %+v", sink.Ended, leaf.relay.Stats())
	}
	tokens["leaf"] = pass{right: relay.Subscribe, prefix: video.Namespace}
	root.Await("an answer", sink.Answered)
	refused := leaf.connect().Subscribe(t, hidden, patient)
	root.Await("a refusal", refused.Answered)
	if moqttest.Refused(t, refused.Ended.Err, moqt.CodeUnauthorized); !sink.Accepted || shown() != "" {
		t.Errorf("the subscriber has %+v, and the leaf lists %q", sink.Ended, shown())
	}
}

func TestSessionsPerAddress(t *testing.T) {
	w := newWorld(t, 2, &relay.Config{MaxSessionsPerAddress: 2})
	loop, _ := w.NewClientLoop(moqttest.Link)
	var sessions []*moqt.Session
	dial := func() {
		loop.Do(func() {
			s, err := moqt.Connect(loop, w.Addr, moqt.URL{}, w.ClientTLS, nil, moqt.Handler{})
			if sessions = append(sessions, s); err != nil {
				t.Fatal(err)
			}
		})
		w.RunFor(time.Second)
	}
	for range 3 {
		dial()
	}
	w.connect()
	loop.Do(func() { sessions[0].Close(moqt.SessionNoError, "") })
	w.RunFor(time.Second)
	dial()
	if s := w.relay.Stats(); s.Sessions != 3 || s.SessionsAccepted != 4 || s.SessionsRefused != 1 {
		t.Errorf("counted %+v", s)
	}
}
