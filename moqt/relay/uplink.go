package relay

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/transport"
)

const (
	// The pause before dialing again doubles between these, and starts over after
	// a session that has lasted for steadyAfter.
	minRedial, maxRedial = 100 * time.Millisecond, 2 * time.Second
	steadyAfter          = 10 * time.Second
	lookupTimeout        = 10 * time.Second

	// maxRouteBytes bounds the routes of one upstream, each of which costs
	// routeCost and fieldCost a field beyond its name.
	maxRouteBytes, routeCost, fieldCost = 64 << 20, 256, 256

	// foreignRelay stands in a path for a relay that does not tell its own.
	foreignRelay = 0
)

// An uplink keeps a session with one upstream relay.
type uplink struct {
	shard  *shard
	index  int
	config Upstream
	// next is where to dial: the configured URL, except once after a GOAWAY that names another.
	next  moqt.URL
	pause time.Duration
	// An outage is logged once, and only at the next attempt, since closing the
	// endpoint looks like one too.
	failing    bool
	unreported error
}

func newUplink(s *shard, index int, config Upstream) *uplink {
	session := *cmp.Or(config.Session, &moqt.Config{})
	t := *cmp.Or(session.Transport, &transport.Config{})
	t.KeepAlive, t.IdleTimeout = cmp.Or(t.KeepAlive, time.Second), cmp.Or(t.IdleTimeout, 5*time.Second)
	// A new attempt finds a restarted relay sooner than a handshake that has backed off.
	t.HandshakeTimeout = cmp.Or(t.HandshakeTimeout, 3*time.Second)
	t.MaxUniStreams = cmp.Or(t.MaxUniStreams, 10_000) // it carries every track
	session.Transport, config.Session = &t, &session
	return &uplink{shard: s, index: index, config: config, next: config.URL}
}

// logger leaves out the URL's path, where a token may be.
func (u *uplink) logger(url moqt.URL) *slog.Logger {
	return u.shard.relay.log.With("upstream", net.JoinHostPort(url.Host, strconv.Itoa(int(url.Port))))
}

func (u *uplink) dial() {
	if u.unreported != nil {
		u.logger(u.next).Warn("no upstream; dialing until there is", "error", u.unreported)
		u.unreported = nil
	}
	url := u.next
	u.next = u.config.URL
	u.shard.counters.upstreamDials.Add(1)
	t := &trunk{uplink: u, peer: &peer{shard: u.shard, upstream: true}, routes: map[string]*route{}, log: u.logger(url)}
	if addr, err := netip.ParseAddr(url.Host); err == nil {
		t.connect(url, netip.AddrPortFrom(addr.Unmap(), url.Port))
		return
	}
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
		defer cancel()
		addr, err := url.Resolve(ctx)
		u.shard.loop.Post(func() {
			if err != nil {
				t.closed(err)
			} else {
				t.connect(url, addr)
			}
		})
	}()
}

// A trunk is one session of an uplink, and the routes that it has brought.
type trunk struct {
	uplink *uplink
	peer   *peer
	log    *slog.Logger

	routes map[string]*route
	bytes  int

	readyAt time.Time
	// speaksRoutes says that the upstream is a Plait relay, and leaving that it sent GOAWAY.
	speaksRoutes, leaving bool
	refusal               error // of the listing
	idleCheck             *transport.Timer
}

func (t *trunk) connect(url moqt.URL, addr netip.AddrPort) {
	u := t.uplink
	config := withExtension(u.config.Session, func(*moqt.Session) moqt.Extension {
		return moqt.Extension{
			Option: routingOption, Value: routingVersion, Messages: []uint64{routeMessage},
			OnStart: func(version uint64) { t.speaksRoutes = version == routingVersion }, OnMessage: t.receiveRoute,
		}
	})
	tlsConfig := u.config.TLS.Clone()
	if tlsConfig != nil && url.Host != u.config.URL.Host && tlsConfig.ServerName == u.config.URL.Host {
		tlsConfig.ServerName = url.Host
	}
	var err error
	t.peer.session, err = moqt.Connect(u.shard.loop, addr, url, tlsConfig, config, moqt.Handler{
		OnReady: t.ready, OnGoAway: t.goAway, OnClose: t.closed,
	})
	if err != nil {
		t.closed(err)
	}
}

func (t *trunk) ready(session *moqt.Session) {
	t.readyAt = session.Loop().Now()
	t.peer.shard.counters.upstreams.Add(1)
	foreign := func(ns moqt.Namespace, listed, active bool) {
		r := &route{name: moqt.FullName{Namespace: ns}, listed: listed}
		if active {
			r.path = []uint64{foreignRelay}
		}
		t.learn(r)
	}
	if !t.speaksRoutes {
		foreign(nil, false, true) // it may have anything
		t.connected()
	}
	session.SubscribeNamespace(nil, moqt.PrefixHandler{
		OnAccept: func() {
			if t.speaksRoutes {
				t.connected()
			}
		},
		OnNamespace: func(ns moqt.Namespace, active bool) { foreign(ns, active, active || len(ns) == 0) },
		OnEnd: func(err error) {
			switch {
			case t.leaving:
			case t.speaksRoutes: // without routes it is of no use
				t.refusal = err
				session.Close(moqt.SessionNoError, "")
			default:
				t.forget(func(r *route) bool { return len(r.name.Namespace) > 0 })
			}
		},
	})
}

func (t *trunk) connected() {
	t.uplink.failing = false
	t.log.Info("upstream connected")
}

func (t *trunk) receiveRoute(_ uint64, body []byte) error {
	r, err := parseRoute(body)
	if err != nil {
		return err
	}
	if slices.Contains(r.path, t.peer.shard.relay.id) {
		r.path = nil // it leads back here
	}
	t.learn(r)
	return nil
}

// learn puts a route in the place of the last of its name. Without a path it only removes that.
func (t *trunk) learn(r *route) {
	key := moqt.FullName{Namespace: r.key()}.Key()
	old, cost := t.routes[key], routeCost+fieldCost*len(r.key())+len(key)
	if old != nil {
		delete(t.routes, key)
		t.bytes -= cost
	}
	switch {
	case r.learned() && t.bytes+cost > maxRouteBytes:
		t.peer.session.Close(moqt.SessionInternalError, "too many routes")
		r = nil
	case r.learned():
		r.peer, r.upstream, r.leaving = t.peer, t.uplink.index, t.leaving
		t.routes[key] = r
		t.bytes += cost
	default:
		r = nil
	}
	if old != r {
		t.peer.shard.relay.replace(old, r)
	}
}

// sorted returns the routes in an order that repeats from run to run.
func (t *trunk) sorted() []*route {
	return slices.SortedFunc(maps.Values(t.routes), func(a, b *route) int { return cmp.Compare(a.serial, b.serial) })
}

func (t *trunk) forget(which func(*route) bool) {
	for _, r := range t.sorted() {
		if which(r) {
			t.learn(&route{name: r.name, track: r.track})
		}
	}
}

// goAway dials the successor, and keeps this session for as long as tracks flow in it.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-graceful-subscriber-relay-s
func (t *trunk) goAway(uri string, _ time.Duration) {
	u := t.uplink
	t.log.Info("upstream is going away")
	if url, err := moqt.ParseURL(uri); err == nil {
		url.Path = cmp.Or(url.Path, u.config.URL.Path) // which may hold the token
		u.next = url
	}
	t.leaving = true
	for _, r := range t.sorted() {
		demoted := *r
		t.learn(&demoted)
	}
	t.redial()
	t.closeOnceIdle()
}

func (t *trunk) closeOnceIdle() {
	if t.peer.busy == 0 {
		t.peer.session.Close(moqt.SessionNoError, "")
	} else {
		t.idleCheck = t.peer.shard.after(time.Second/4, t.closeOnceIdle)
	}
}

func (t *trunk) closed(err error) {
	u := t.uplink
	stop(t.idleCheck)
	t.forget(func(*route) bool { return true })
	if !t.readyAt.IsZero() {
		u.shard.counters.upstreams.Add(-1)
	}
	if t.leaving {
		return
	}
	if !u.failing {
		u.failing, u.unreported = true, cmp.Or(err, t.refusal, moqt.ErrClosed)
	}
	t.redial()
}

func (t *trunk) redial() {
	u := t.uplink
	if !t.readyAt.IsZero() && u.shard.loop.Now().Sub(t.readyAt) >= steadyAfter {
		u.pause = 0
	}
	u.pause = min(max(2*u.pause, minRedial), maxRedial)
	u.shard.after(u.pause, u.dial)
}
