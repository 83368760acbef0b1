package relay

import (
	"cmp"
	"crypto/tls"
	"hash/crc32"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/transport"
)

// A Relay serves an endpoint. Its methods may be called from any goroutine.
type Relay struct {
	id        uint64 // names it in the paths of routes
	shards    []*shard
	log       *slog.Logger
	authorize func(Request) (Grant, error)
	linger    time.Duration
	root      bool // it has no upstream
	door      door

	routeSerial atomic.Uint64
	cacheSize   int64
	cached      atomic.Int64
}

// A shard is the state that one loop owns.
type shard struct {
	relay *Relay
	loop  *transport.Loop
	peers []*peer
	hubs  map[string]*hub
	edges map[string]*edge
	// hubsByKey finds the hubs that a route concerns.
	hubsByKey trie[*hub]
	directory
	store
	// goAway is set while the relay drains.
	goAway func(*moqt.Session)

	counters counters
}

// New starts a relay that serves the endpoint until that closes.
func New(endpoint *transport.Endpoint, tlsConfig *tls.Config, config *Config) (*Relay, error) {
	config = cmp.Or(config, &Config{})
	r := &Relay{
		id:        rand.Uint64() | 1<<63, // of one length on the wire, so that simulations repeat
		log:       cmp.Or(config.Logger, slog.New(slog.DiscardHandler)),
		authorize: config.Authorize,
		linger:    cmp.Or(config.Linger, 15*time.Second),
		root:      len(config.Upstreams) == 0,
		door:      door{max: cmp.Or(config.MaxSessions, 10_000), maxPerAddress: config.MaxSessionsPerAddress},
		cacheSize: int64(cmp.Or(config.CacheSize, 256<<20)),
	}
	loops := endpoint.Loops()
	for _, loop := range loops {
		s := &shard{relay: r, loop: loop, hubs: map[string]*hub{}, edges: map[string]*edge{}}
		s.budget.Limit = int(r.cacheSize)
		r.shards = append(r.shards, s)
	}
	if r.root {
		r.replace(nil, &route{}) // whatever is published anywhere is published here
	}
	shardOf := func(session *moqt.Session) *shard { return r.shards[slices.Index(loops, session.Loop())] }
	sessions := withExtension(config.Session, func(session *moqt.Session) moqt.Extension { return shardOf(session).offerRoutes(session) })
	err := moqt.Serve(endpoint, tlsConfig, sessions, func(session *moqt.Session) moqt.Handler { return shardOf(session).accept(session) })
	if err != nil {
		return nil, err
	}
	for i, upstream := range config.Upstreams {
		u := newUplink(r.shards[i%len(r.shards)], i, upstream)
		u.shard.loop.Post(u.dial)
	}
	return r, nil
}

func withExtension(config *moqt.Config, extension func(*moqt.Session) moqt.Extension) *moqt.Config {
	with := *cmp.Or(config, &moqt.Config{})
	with.Extensions = append(slices.Clip(with.Extensions), extension)
	return &with
}

// Drain sends GOAWAY to every session, present and future, with the URI to move
// to unless that is empty. Their tracks flow on and their new requests are
// refused. Unless timeout is zero, each is closed after it.
func (r *Relay) Drain(uri string, timeout time.Duration) {
	r.broadcast(func(s *shard) {
		s.goAway = func(session *moqt.Session) { session.GoAway(uri, timeout) }
		for _, p := range s.peers {
			s.goAway(p.session)
		}
	})
}

// home returns the shard of a track's hub.
func (r *Relay) home(key string) *shard {
	return r.shards[crc32.ChecksumIEEE([]byte(key))%uint32(len(r.shards))]
}

func (r *Relay) broadcast(f func(*shard)) {
	for _, s := range r.shards {
		s.loop.Post(func() { f(s) })
	}
}

// forward runs f on another shard, or at once on this one. All that goes towards
// the subscribers takes this way, and all that goes back is posted, so messages
// keep their order and no handler is entered twice.
func (s *shard) forward(to *shard, f func()) {
	if to == s {
		f()
	} else {
		to.loop.Post(f)
	}
}

func (s *shard) after(d time.Duration, f func()) *transport.Timer {
	t := s.loop.NewTimer(f)
	t.Reset(s.loop.Now().Add(d))
	return t
}

func stop(t *transport.Timer) {
	if t != nil {
		t.Stop()
	}
}

func without[T comparable](list []T, element T) []T {
	return slices.DeleteFunc(list, func(e T) bool { return e == element })
}
