package relay_test

import (
	"flag"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/internal/moqttest"
	"github.com/plait-quic/plait/moqt/relay"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

var soak = flag.Duration("soak", 48*time.Second, "virtual time of TestSoak; the full length is 20m")

const soakTick = 100 * time.Millisecond

// A churn is peers that come, publish or subscribe, and leave or die. They use a
// fixed number of hosts, so that only sessions, tracks and groups are ever new.
type churn struct {
	t       *testing.T
	rand    *rand.Rand
	seats   []*seat
	names   []moqt.FullName // the latest tracks
	tracks  int
	objects int // that the churning subscribers have received
}

// A seat is a host with at most one session.
type seat struct {
	site *site
	loop *transport.Loop
	link *netsim.Link

	session *moqt.Session
	track   *moqt.Track
	group   uint64
	writer  *moqt.SubgroupWriter
	cancels []func()
}

func (c *churn) connect(s *seat) {
	s.link.SetLoss(0.01)
	var err error
	config := &moqt.Config{Transport: &transport.Config{IdleTimeout: 3 * time.Second, KeepAlive: time.Second}}
	s.session, err = moqt.Connect(s.loop, s.site.Addr, s.site.url(), s.site.ClientTLS, config, moqt.Handler{
		Tracks: func(name moqt.FullName) *moqt.Track {
			if s.track == nil || s.track.Name().Key() != name.Key() {
				return nil
			}
			return s.track
		},
		OnPublish: func(sub *moqt.Subscription) { sub.Accept(moqt.SubscribeOptions{}, moqt.TrackHandler{}) },
		OnClose:   func(error) { *s = seat{site: s.site, loop: s.loop, link: s.link} },
	})
	if err != nil {
		c.t.Error(err)
	}
}

func (c *churn) publish(s *seat) {
	if s.track != nil {
		s.track.End(moqt.DoneTrackEnded, "", nil)
	}
	c.tracks++
	name := moqt.FullName{Namespace: moqt.Namespace{"churn", strconv.Itoa(c.tracks)}, Name: "video"}
	c.names = append(c.names[max(len(c.names)-5, 0):], name)
	s.track, s.writer = moqt.NewTrack(s.loop, name, moqt.TrackConfig{CacheSize: 10_000}), nil
	if c.rand.IntN(3) == 0 {
		s.cancels = append(s.cancels, s.session.Publish(s.track, moqt.RequestHandler{}).Cancel)
	} else {
		s.cancels = append(s.cancels, s.session.PublishNamespace(name.Namespace, moqt.RequestHandler{}).Cancel)
	}
}

func (c *churn) act(s *seat) {
	name := c.names[c.rand.IntN(len(c.names))]
	switch n := c.rand.IntN(24); {
	case s.session == nil:
		c.connect(s)
	case n < 3:
		c.publish(s)
	case n < 12:
		options := moqt.SubscribeOptions{Wait: time.Duration(n%2) * 5 * time.Second, Join: n % 3}
		s.cancels = append(s.cancels, s.session.Subscribe(name, options, moqt.TrackHandler{OnObject: func(moqt.Object) { c.objects++ }}).Cancel)
	case n < 14:
		s.session.Fetch(name, upTo(100), moqt.FetchHandler{})
		s.session.TrackStatus(name, func(moqt.TrackInfo, error) {})
	case n < 15:
		s.cancels = append(s.cancels, s.session.SubscribeNamespace(nil, moqt.PrefixHandler{}).Cancel,
			s.session.SubscribeTracks(name.Namespace[:1], moqt.PrefixHandler{}).Cancel)
	case n < 21 && len(s.cancels) > 0:
		s.cancels[0]()
		s.cancels = s.cancels[1:]
	case n == 21:
		s.link.SetLoss(1)
	case n > 21:
		s.session.Close(moqt.SessionNoError, "")
	}
}

// write begins a group, and leaves it open for the next tick or for whatever ends the track.
func (s *seat) write() {
	if s.track == nil {
		return
	}
	if s.writer != nil {
		s.writer.Close()
	}
	s.group++
	s.writer = s.track.OpenSubgroup(moqt.Subgroup{Group: s.group, EndOfGroup: true})
	_ = s.writer.Write(moqt.Object{Payload: make([]byte, 300)})
}

func heapSize() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // pools empty in two steps
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// The heap holds the peers and the simulator too, so this overstates the relays'.
func TestSoak(t *testing.T) {
	moqttest.Once(t)
	sites := newSites(t, 2, 2)
	root, leaf := sites[0], sites[1]
	for i, s := range sites {
		s.config = relay.Config{CacheSize: 200_000, Linger: 2 * time.Second, Session: &moqt.Config{MaxBacklog: 100_000}}
		s.config.Authorize = func(r relay.Request) (relay.Grant, error) {
			return relay.Grant{Expires: r.Session.Loop().Now().Add(time.Hour)}, nil
		}
		s.start(sites[:i]...)
	}
	c := &churn{t: t, rand: rand.New(rand.NewPCG(1, 0)), names: []moqt.FullName{catalog}}
	for i := range 12 {
		s := &seat{site: sites[i%2]}
		s.loop, s.link = s.site.NewClientLoop(moqttest.Link)
		c.seats = append(c.seats, s)
	}

	// One track runs throughout, for a subscriber who must notice nothing, one who
	// keeps falling behind, and one who lets stale groups go.
	_, source := root.publisher(moqt.TrackConfig{CacheSize: -1})
	var sent, steady, hasty, fellBehind int
	follow := func(p *moqttest.Peer, options moqt.SubscribeOptions, h moqt.TrackHandler) {
		options.Wait = time.Hour
		p.Session.Subscribe(video, options, h)
	}
	narrow := netsim.LinkConfig{Rate: netsim.Mbit / 20, RTT: 20 * time.Millisecond}
	fast, slow, choosy := leaf.connect(), leaf.Connect(narrow, nil, moqt.Handler{}), leaf.Connect(narrow, nil, moqt.Handler{})
	var lag func(error)
	lag = func(err error) {
		if err != nil {
			moqttest.EndedWith(t, err, moqt.DoneTooFarBehind)
			fellBehind++
		}
		follow(slow, moqt.SubscribeOptions{}, moqt.TrackHandler{OnEnd: lag})
	}
	slow.Do(func() { lag(nil) })
	fast.Do(func() {
		follow(fast, moqt.SubscribeOptions{}, moqt.TrackHandler{OnObject: func(moqt.Object) { steady++ }})
	})
	choosy.Do(func() {
		follow(choosy, moqt.SubscribeOptions{SubgroupTimeout: time.Second, Order: moqt.Descending}, moqt.TrackHandler{
			OnObject: func(moqt.Object) { hasty++ },
			OnEnd:    func(err error) { t.Errorf("the subscriber with a timeout ends with %v", err) },
		})
	})
	root.RunFor(2 * time.Second)

	const samples = 16
	var heap []int
	for range samples {
		for range *soak / samples / soakTick {
			source.WriteGroup(uint64(sent), 1, 2000)
			sent++
			for _, s := range c.seats {
				s.loop.Do(func() {
					if s.write(); c.rand.IntN(4) == 0 {
						c.act(s)
					}
				})
			}
			if root.RunFor(soakTick); steady != sent {
				t.Fatalf("the steady subscriber has %d of %d objects", steady, sent)
			}
		}
		heap = append(heap, heapSize())
	}
	t.Logf("heap in bytes: %v\n%d tracks; root %+v\nleaf %+v", heap, c.tracks, root.relay.Stats(), leaf.relay.Stats())
	// The first quarter fills the caches and pools.
	if early, late := slices.Max(heap[samples/4:samples/2]), slices.Min(heap[samples*3/4:]); late > early+early/20 {
		t.Errorf("the heap grew from %d to %d bytes", early, late)
	}
	if fellBehind == 0 || hasty == 0 || hasty >= sent || c.objects < sent {
		t.Errorf("of %d objects one subscriber has %d, another fell behind %d times, and the churn received %d", sent, hasty, fellBehind, c.objects)
	}

	for _, s := range c.seats {
		if s.session != nil {
			s.loop.Do(func() { s.session.Close(moqt.SessionNoError, "") })
		}
	}
	root.RunFor(10 * time.Second)
	if r, l := root.relay.Stats(), leaf.relay.Stats(); r.Tracks != 1 || l.Tracks != 1 || r.Namespaces != 1 || l.Namespaces != 0 || r.Subscriptions != 1 {
		t.Errorf("beyond the steady track the root has %+v, and the leaf %+v", r, l)
	}
}
