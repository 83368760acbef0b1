package relay

import (
	"cmp"
	"crypto/tls"
	"hash/crc32"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/internal/cache"
	"github.com/plait-quic/plait/transport"
)

// A Config tunes a relay. Nil and zero values are good defaults.
type Config struct {
	// Session configures each session: its transport, extensions and limits.
	Session *moqt.Config
	// CacheSize bounds the bytes cached, by default at 256 MiB. The loops get
	// equal shares.
	CacheSize int
	// MaxSessions defaults to 10,000.
	MaxSessions int
	// Logger hears of sessions that fail and subscribers that fall behind.
	Logger *slog.Logger
}

// A Relay serves an endpoint. Its methods may be called from any goroutine.
type Relay struct {
	shards      []*shard
	log         *slog.Logger
	maxSessions int64
	sessions    atomic.Int64
}

// A shard is the state that one loop owns.
type shard struct {
	relay *Relay
	loop  *transport.Loop
	peers []*peer
	hubs  map[string]*hub
	edges map[string]*edge
	// hubsByNamespace finds the hubs that a new publisher could feed.
	hubsByNamespace trie[*hub]
	directory
	budget cache.Budget
	// goAway is set while the relay drains.
	goAway func(*moqt.Session)

	counters struct {
		namespaces, tracks, subscriptions, cacheBytes, objects, bytes, tooFarBehind atomic.Int64
	}
}

// New starts a relay that serves the endpoint until that closes.
func New(endpoint *transport.Endpoint, tlsConfig *tls.Config, config *Config) (*Relay, error) {
	config = cmp.Or(config, &Config{})
	r := &Relay{
		log:         cmp.Or(config.Logger, slog.New(slog.DiscardHandler)),
		maxSessions: int64(cmp.Or(config.MaxSessions, 10_000)),
	}
	loops := endpoint.Loops()
	for _, loop := range loops {
		s := &shard{relay: r, loop: loop, hubs: map[string]*hub{}, edges: map[string]*edge{}}
		s.budget.Limit = cmp.Or(config.CacheSize, 256<<20) / len(loops)
		r.shards = append(r.shards, s)
	}
	err := moqt.Serve(endpoint, tlsConfig, config.Session, func(session *moqt.Session) moqt.Handler {
		return r.shards[slices.Index(loops, session.Loop())].accept(session)
	})
	if err != nil {
		return nil, err
	}
	return r, nil
}

// Stats are a relay's figures.
type Stats struct {
	// These say how things stand.
	Sessions, Namespaces, Tracks, Subscriptions, CacheBytes int64
	// These count from the start: the objects that came from publishers and
	// their payload, and the subscriptions ended for their backlog.
	Objects, Bytes, TooFarBehind int64
}

// Stats returns the relay's figures.
func (r *Relay) Stats() Stats {
	stats := Stats{Sessions: r.sessions.Load()}
	for _, s := range r.shards {
		c := &s.counters
		stats.Namespaces += c.namespaces.Load()
		stats.Tracks += c.tracks.Load()
		stats.Subscriptions += c.subscriptions.Load()
		stats.CacheBytes += c.cacheBytes.Load()
		stats.Objects += c.objects.Load()
		stats.Bytes += c.bytes.Load()
		stats.TooFarBehind += c.tooFarBehind.Load()
	}
	return stats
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
