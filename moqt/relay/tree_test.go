package relay_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/internal/moqttest"
	"github.com/plait-quic/plait/moqt/relay"
	"github.com/plait-quic/plait/transport/netsim"
)

// A site is a host that runs a relay. As a world, it connects clients to that relay.
type site struct {
	*world
	host   *netsim.Host
	link   *netsim.Link
	loops  int
	config relay.Config
}

// newSites returns hosts whose relays are yet to be started.
func newSites(t testing.TB, n, loops int) (sites []*site) {
	network := moqttest.NewNetwork(t, 1, 1)
	for range n {
		own := *network
		s := &site{world: &world{Network: &own}, link: network.NewLink(netsim.LinkConfig{Rate: 100 * netsim.Mbit, RTT: 10 * time.Millisecond}), loops: loops}
		s.host = network.NewHost(s.link)
		own.Addr = netip.AddrPortFrom(s.host.Addr(0), 443)
		sites = append(sites, s)
	}
	return sites
}

func (s *site) url() moqt.URL { return moqt.URL{Host: s.Addr.Addr().String(), Port: 443} }

func (s *site) start(upstreams ...*site) {
	s.T.Helper()
	for _, up := range upstreams {
		s.config.Upstreams = append(s.config.Upstreams, relay.Upstream{URL: up.url(), TLS: s.ClientTLS, Session: moqttest.Speaking(draft(), nil)})
	}
	s.link.SetLoss(0)
	s.Server = s.host.NewEndpoint(netsim.EndpointConfig{Ports: []uint16{443}, Loops: s.loops})
	var err error
	if s.relay, err = relay.New(s.Server, s.ServerTLS, &s.config); err != nil {
		s.T.Fatal(err)
	}
}

// kill stops the relay without a word to its peers.
func (s *site) kill() {
	s.link.SetLoss(1)
	_ = s.Server.Close()
	s.RunFor(100 * time.Millisecond)
}

// chain starts relays that each have the one before as their upstream.
func chain(t testing.TB, n, loops int) []*site {
	sites := newSites(t, n, loops)
	for i, s := range sites {
		s.start(sites[max(i-1, 0):i]...)
	}
	sites[0].RunFor(time.Second)
	return sites
}

func eachChain(t *testing.T, test func(t *testing.T, root, leaf *site)) {
	for _, shape := range layouts([2]int{2, 1}, [2]int{3, 3}) {
		t.Run(fmt.Sprint(shape[0], " relays of ", shape[1], " loops"), func(t *testing.T) {
			sites := chain(t, shape[0], shape[1])
			test(t, sites[0], sites[len(sites)-1])
			for _, s := range sites {
				s.expectNoTracks()
			}
		})
	}
}

// listing follows the namespaces that a peer is shown.
func listing(p *moqttest.Peer, prefix moqt.Namespace) (shown func() string, ended *moqttest.Outcome) {
	var active []string
	ended = new(moqttest.Outcome)
	p.Do(func() {
		p.SubscribeNamespace(prefix, moqt.PrefixHandler{OnEnd: ended.Set, OnNamespace: func(ns moqt.Namespace, came bool) {
			if active = slices.DeleteFunc(active, func(s string) bool { return s == ns.String() }); came {
				active = append(active, ns.String())
			}
		}})
	})
	return func() string { return strings.Join(slices.Sorted(slices.Values(active)), " ") }, ended
}

func TestTreeHasOneSubscriptionPerTrack(t *testing.T) {
	eachChain(t, func(t *testing.T, root, leaf *site) {
		early := leaf.connect().Subscribe(t, video, patient)
		shown, _ := listing(leaf.connect(), nil)
		moqttest.Refused(t, leaf.subscriber(moqt.SubscribeOptions{}).Ended.Err, moqt.CodeDoesNotExist)
		root.RunFor(time.Minute)
		moqttest.Refused(t, leaf.subscriber(moqt.SubscribeOptions{}).Ended.Err, moqt.CodeDoesNotExist)

		p, source := root.publisher(moqt.TrackConfig{})
		sinks := []*moqttest.Sink{early, leaf.subscriber(moqt.SubscribeOptions{}), leaf.subscriber(moqt.SubscribeOptions{})}
		var counter pieceCounter
		viewer := leaf.connect()
		viewer.Do(func() {
			viewer.Session.Subscribe(video, patient, moqt.TrackHandler{OnSubgroup: func(moqt.Subgroup) moqt.SubgroupSink { return &counter }})
		})
		root.RunFor(time.Second)
		writer := source.OpenSubgroup(moqt.Subgroup{})
		first, second := moqttest.Halves(moqttest.Object(0, 0, 60_000))
		source.Write(writer, first)
		root.Await("half an object", func() bool { return counter.bytes == 30_000 })
		source.Write(writer, second)
		source.WriteDatagram(1, 0)
		if s := root.relay.Stats(); s.Subscriptions != 1 || source.Subscribers != 1 || shown() != "live/show" {
			t.Errorf("the root has %+v, and the leaf lists %q", s, shown())
		}
		root.finish(source, sinks...)
		for _, sink := range sinks {
			sink.Expect(moqttest.Grid(0, 1, 1)) // with their metadata
		}
		p.Do(func() { p.Close(moqt.SessionNoError, "") })
		root.Await("the namespace's end", func() bool { return shown() == "" })
		if s := leaf.relay.Stats(); s.Upstreams != 1 || s.Objects != 2 || s.ObjectsOut != 8 || s.BytesOut != 4*60_100 {
			t.Errorf("the leaf counts %+v", s)
		}
	})
}

func TestRequestsPassUpTheTree(t *testing.T) {
	eachChain(t, func(t *testing.T, root, leaf *site) {
		p, source := root.publisher(moqt.TrackConfig{})
		for group := range uint64(3) {
			source.WriteGroup(group, 4, 2000)
		}
		pushed := moqttest.NewSink(t)
		asker := leaf.Connect(moqttest.Link, nil, moqt.Handler{OnPublish: func(sub *moqt.Subscription) { sub.Accept(moqt.SubscribeOptions{}, pushed.Handler()) }})
		fetched := asker.Fetch(t, video, upTo(1))
		var largest moqt.Location
		asker.Do(func() {
			asker.TrackStatus(video, func(info moqt.TrackInfo, _ error) { largest = info.Largest })
			asker.SubscribeTracks(nil, moqt.PrefixHandler{})
		})
		root.Await("the fetch", fetched.Ended.Came)
		fetched.Expect(moqttest.Grid(0, 1, 4))

		other := p.NewSource(t, moqt.FullName{Namespace: moqt.Namespace{"unannounced"}, Name: "x"}, moqt.TrackConfig{})
		p.Do(func() { p.Publish(other.Track, moqt.RequestHandler{}) })
		root.Await("the offer", pushed.Answered)
		other.WriteGroup(0, 1, 10)
		joiner := leaf.subscriber(moqt.SubscribeOptions{Join: 1})
		root.Await("the past", joiner.Joined.Came)
		root.finish(source, joiner)
		root.finish(other, pushed)
		joiner.Expect(moqttest.Grid(2, 2, 4))
		if pushed.Expect(moqttest.Grid(0, 0, 1)); largest != (moqt.Location{Group: 2, Object: 3}) {
			t.Errorf("the status is %v", largest)
		}
	})
}

// flow writes a group every 100 ms until the sink has one of them, and fails the
// test if that takes longer than limit.
func (w *world) flow(source *moqttest.Source, group uint64, sink *moqttest.Sink, limit time.Duration) {
	w.T.Helper()
	start, had := w.Now(), len(sink.Objects)
	for ; len(sink.Objects) == had; group++ {
		if source.WriteGroup(group, 1, 100); w.Now().Sub(start) > limit {
			w.T.Fatalf("nothing came for %v; the end is %+v", limit, sink.Ended)
		}
		w.RunFor(100 * time.Millisecond)
	}
	w.T.Logf("flowing after %v", w.Now().Sub(start))
}

func TestSubscriberOutlastsItsPublisher(t *testing.T) {
	// The relay learns of the death only after the restart, or before.
	for _, downtime := range []time.Duration{time.Second, 35 * time.Second} {
		eachChain(t, func(t *testing.T, root, leaf *site) {
			p, source := root.publisher(moqt.TrackConfig{})
			sink := leaf.subscriber(moqt.SubscribeOptions{})
			root.flow(source, 0, sink, time.Second)
			p.Link.SetLoss(1)
			root.RunFor(downtime)
			_, source = root.publisher(moqt.TrackConfig{})
			root.flow(source, 1000, sink, time.Second)
			start := root.Now()
			if root.finish(source, sink); sink.Ended.Err != nil || root.Now().Sub(start) > time.Second {
				t.Errorf("the end takes %v, and is %v", root.Now().Sub(start), sink.Ended.Err)
			}
		})
	}
}

func TestSubscriberOutlastsAnUpstreamRelay(t *testing.T) {
	for _, downtime := range []time.Duration{0, 12 * time.Second} {
		eachChain(t, func(t *testing.T, root, leaf *site) {
			_, source := root.publisher(moqt.TrackConfig{})
			sink := leaf.subscriber(moqt.SubscribeOptions{})
			root.flow(source, 0, sink, time.Second)
			root.kill()
			root.RunFor(downtime)
			root.start()
			_, source = root.publisher(moqt.TrackConfig{})
			root.flow(source, 1000, sink, 7*time.Second)
			if root.finish(source, sink); sink.Ended.Err != nil || leaf.relay.Stats().UpstreamDials > 8 {
				t.Errorf("the end is %v; %+v", sink.Ended.Err, leaf.relay.Stats())
			}
		})
	}
}

func TestLostTrackIsPromisedToNobodyNew(t *testing.T) {
	eachChain(t, func(t *testing.T, root, leaf *site) {
		p, source := root.publisher(moqt.TrackConfig{})
		sink := leaf.subscriber(moqt.SubscribeOptions{})
		root.flow(source, 50, sink, time.Second)
		p.Do(func() { p.Close(moqt.SessionNoError, "") })
		root.RunFor(time.Second)
		moqttest.Refused(t, leaf.subscriber(moqt.SubscribeOptions{}).Ended.Err, moqt.CodeDoesNotExist)

		// One who starts from group 0 again publishes another track, which only newcomers get.
		newcomer := leaf.connect().Subscribe(t, video, patient)
		p, source = root.publisher(moqt.TrackConfig{})
		root.flow(source, 0, newcomer, time.Second)
		root.Await("the old subscription's end", sink.Ended.Came)
		moqttest.EndedWith(t, sink.Ended.Err, moqt.DoneInternalError)

		start := root.Now()
		p.Do(func() { p.Close(moqt.SessionNoError, "") })
		root.Await("the end of lingering", newcomer.Ended.Came)
		if moqttest.EndedWith(t, newcomer.Ended.Err, moqt.DoneInternalError); root.Now().Sub(start).Round(time.Second) != 15*time.Second {
			t.Errorf("it lingered for %v", root.Now().Sub(start))
		}
	})
}

func TestGoAwayMovesTracksWithoutAGap(t *testing.T) {
	sites := newSites(t, 4, 2)
	root, old, next, leaf := sites[0], sites[1], sites[2], sites[3]
	root.start()
	old.start(root)
	next.start(root)
	leaf.start(old)
	p, source := root.publisher(moqt.TrackConfig{})
	sink := leaf.subscriber(patient)
	for group := range uint64(8) {
		if group == 1 {
			old.relay.Drain(next.url().String(), time.Minute)
		}
		writer := source.OpenSubgroup(moqt.Subgroup{Group: group})
		for id := range uint64(10) {
			source.Write(writer, moqttest.Object(group, id, 3000))
			root.RunFor(100 * time.Millisecond)
		}
		p.Do(writer.Close)
	}
	if root.RunFor(time.Second); old.relay.Stats().Sessions != 0 || leaf.relay.Stats().Upstreams != 1 {
		t.Errorf("the old relay has %+v, and the leaf %+v", old.relay.Stats(), leaf.relay.Stats())
	}
	root.finish(source, sink)
	if sink.Expect(moqttest.Grid(0, 7, 10)); sink.Cut != nil {
		t.Errorf("cut by %v", sink.Cut)
	}
}

func TestSecondUpstreamTakesOver(t *testing.T) {
	sites := newSites(t, 4, 1)
	root, first, second, leaf := sites[0], sites[1], sites[2], sites[3]
	root.start()
	first.start(root)
	second.start(root)
	leaf.start(first, second)
	_, source := root.publisher(moqt.TrackConfig{})
	root.RunFor(time.Second)
	sink := leaf.subscriber(moqt.SubscribeOptions{})
	if root.flow(source, 0, sink, time.Second); second.relay.Stats().Tracks != 0 {
		t.Error("both upstreams carry the track")
	}
	first.kill()
	root.flow(source, 100, sink, 7*time.Second)
}

func withOption(option, value uint64) *moqt.Config {
	return &moqt.Config{Extensions: []func(*moqt.Session) moqt.Extension{func(*moqt.Session) moqt.Extension {
		return moqt.Extension{Option: option, Value: value}
	}}}
}

// Another implementation knows nothing of routes, may use their option otherwise,
// and may neither list nor wait.
func TestForeignUpstream(t *testing.T) {
	sites := newSites(t, 2, 1)
	origin, leaf := sites[0], sites[1]
	var track *moqt.Track
	asked := 0
	endpoint := origin.host.NewEndpoint(netsim.EndpointConfig{Ports: []uint16{443}})
	err := moqt.Serve(endpoint, origin.ServerTLS, withOption(0x504c, 7), func(*moqt.Session) moqt.Handler {
		return moqt.Handler{Tracks: func(moqt.FullName) *moqt.Track { asked++; return track }}
	})
	if err != nil {
		t.Fatal(err)
	}
	leaf.start(origin)
	sink := leaf.speaker(18, moqt.Handler{}).Subscribe(t, video, patient) // in draft 16 it would poll too
	leaf.RunFor(10 * time.Second)
	loop := endpoint.Loops()[0]
	track = moqt.NewTrack(loop, video, moqt.TrackConfig{})
	leaf.Await("an answer", sink.Answered)
	most := 20
	if draft() < 18 { // the relay's own session polls, four times a second
		most = 45
	}
	loop.Do(func() { err = track.WriteDatagram(moqttest.Object(0, 0, 100)) })
	if leaf.Await("an object", sink.Has(1)); err != nil || asked > most {
		t.Errorf("asked %d times in 10 s; %v", asked, err)
	}
}

func TestCirclesHoldNothingStale(t *testing.T) {
	for name, tt := range map[string]struct {
		relays    int
		upstreams func(sites []*site, i int) []*site
	}{
		"itself": {1, func(sites []*site, _ int) []*site { return sites }},
		"pair":   {2, func(sites []*site, i int) []*site { return []*site{sites[1-i]} }},
		"ring":   {5, func(sites []*site, i int) []*site { return []*site{sites[(i+1)%5]} }},
		"mesh":   {6, func(sites []*site, i int) []*site { return slices.Delete(slices.Clone(sites), i, i+1) }},
	} {
		t.Run(name, func(t *testing.T) {
			if tt.relays > 2 {
				moqttest.Once(t)
			}
			sites := newSites(t, tt.relays, 2)
			var listings []func() string
			for i, s := range sites {
				s.config.Linger = 2 * time.Second
				s.start(tt.upstreams(sites, i)...)
				shown, _ := listing(s.connect(), nil)
				listings = append(listings, shown)
			}
			home, last := sites[0], sites[len(sites)-1]
			requests := func() (n int64) {
				for _, s := range sites {
					n += s.relay.Stats().Requests
				}
				return n
			}
			expect := func(listed string) {
				t.Helper()
				home.RunFor(time.Second)
				for i, shown := range listings {
					if shown() != listed {
						t.Fatalf("relay %d lists %q, want %q", i, shown(), listed)
					}
				}
			}
			expectNothing := func() {
				t.Helper()
				expect("")
				before := requests()
				for _, s := range sites {
					p := s.connect()
					var status moqttest.Outcome
					p.Do(func() { p.TrackStatus(video, func(_ moqt.TrackInfo, err error) { status.Set(err) }) })
					sink, fetch := p.Subscribe(t, video, moqt.SubscribeOptions{}), p.Fetch(t, video, upTo(1))
					s.RunFor(200 * time.Millisecond)
					for _, err := range []error{status.Err, sink.Ended.Err, fetch.Ended.Err} {
						moqttest.Refused(t, err, moqt.CodeDoesNotExist)
					}
				}
				home.RunFor(2 * time.Second)
				for _, s := range sites {
					s.expectNoTracks()
				}
				if n := requests() - before; n != int64(3*len(sites)) {
					t.Errorf("%d requests became %d", 3*len(sites), n)
				}
			}
			expectNothing()

			// Two publishers at different relays, of which one leaves and the other dies with its relay.
			a, first := last.publisher(moqt.TrackConfig{})
			_, second := home.publisher(moqt.TrackConfig{})
			expect("live/show")
			var sinks []*moqttest.Sink
			for _, s := range sites {
				sinks = append(sinks, s.subscriber(moqt.SubscribeOptions{}))
			}
			first.WriteGroup(0, 2, 100)
			second.WriteGroup(0, 2, 100)
			expect("live/show")
			a.Do(func() { a.Close(moqt.SessionNoError, "") })
			expect("live/show")
			second.WriteGroup(1, 2, 100)
			expect("live/show")
			for _, sink := range sinks {
				sink.Expect(moqttest.Grid(0, 1, 2))
			}
			home.kill()
			home.start()
			listings[0], _ = listing(home.connect(), nil)
			home.RunFor(6 * time.Second)
			expectNothing()
			for _, sink := range sinks[1:] {
				moqttest.EndedWith(t, sink.Ended.Err, moqt.DoneInternalError)
			}
		})
	}
}

func TestNoPublisherStarvesAnotherOnATrunk(t *testing.T) {
	sites := chain(t, 2, 1)
	root, leaf := sites[0], sites[1]
	leaf.link.Update(func(c *netsim.LinkConfig) { c.Rate, c.UpRate = 2*netsim.Mbit, 100*netsim.Mbit })
	_, meek := root.publisher(moqt.TrackConfig{})
	greedyName := moqt.FullName{Namespace: moqt.Namespace{"greedy"}, Name: "x"}
	p := root.connect()
	greedy := p.NewSource(t, greedyName, moqt.TrackConfig{})
	root.announce(p, greedyName.Namespace)
	sink := leaf.subscriber(moqt.SubscribeOptions{Priority: 255})
	leaf.connect().Subscribe(t, greedyName, moqt.SubscribeOptions{Priority: 1})
	root.Await("the subscription", greedy.Wanted)
	flood, trickle := greedy.OpenSubgroup(moqt.Subgroup{Priority: 0}), meek.OpenSubgroup(moqt.Subgroup{Priority: 255})
	for id := range uint64(30) {
		greedy.Write(flood, moqttest.Object(0, id, 50_000)) // twice the trunk's rate
		meek.Write(trickle, moqttest.Object(0, id, 2000))
		root.RunFor(100 * time.Millisecond)
	}
	if len(sink.Objects) < 25 {
		t.Errorf("%d of 30 objects have come", len(sink.Objects))
	}
}

func TestFetchesDoNotStarveLiveTracks(t *testing.T) {
	w := newWorld(t, 1, nil)
	p := w.Connect(netsim.LinkConfig{Rate: 2 * netsim.Mbit, RTT: 20 * time.Millisecond}, nil, moqt.Handler{})
	live, archive := p.NewSource(t, video, moqt.TrackConfig{}), p.NewSource(t, catalog, moqt.TrackConfig{})
	w.announce(p, video.Namespace)
	sink, greedy := w.subscriber(moqt.SubscribeOptions{}), w.connect()
	for group := range uint64(20) {
		archive.WriteGroup(group, 1, 100_000)
		options := upTo(group)
		options.Start.Group, options.Priority = group, 1
		greedy.Fetch(t, catalog, options)
	}
	writer := live.OpenSubgroup(moqt.Subgroup{})
	for id := range uint64(30) {
		live.Write(writer, moqttest.Object(0, id, 12_000)) // half the uplink
		w.RunFor(100 * time.Millisecond)
	}
	if len(sink.Objects) < 25 {
		t.Errorf("%d of 30 objects have come", len(sink.Objects))
	}
}

func TestWaitOutlastsAPublisherThatIsGoingAway(t *testing.T) {
	w := newWorld(t, 2, nil)
	old, _ := w.publisher(moqt.TrackConfig{})
	old.Do(func() { old.GoAway("", 0) })
	p := w.connect()
	sink, fetch := p.Subscribe(t, video, patient), p.Fetch(t, video, upTo(1))
	w.RunFor(time.Second)
	moqttest.Refused(t, fetch.Ended.Err, moqt.CodeInternalError) // the relay itself is going nowhere
	_, source := w.publisher(moqt.TrackConfig{})
	w.flow(source, 0, sink, time.Second)
}

// The option is unregistered, so another implementation may mean something else by it.
func TestRoutesGoOnlyToThoseWhoAskForThem(t *testing.T) {
	w := newWorld(t, 1, nil)
	w.publisher(moqt.TrackConfig{})
	for _, option := range []uint64{0, 0x504c} {
		p := w.Connect(moqttest.Link, withOption(option, 7), moqt.Handler{})
		shown, _ := listing(p, nil)
		if w.RunFor(time.Second); shown() != "live/show" || p.Closed.Done {
			t.Errorf("with the option %#x a peer is shown %q, and its end is %+v", option, shown(), p.Closed)
		}
	}
}
