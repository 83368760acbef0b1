package relay

import (
	"cmp"
	"slices"

	"github.com/plait-quic/plait/moqt"
)

// A route says where the tracks of a namespace, or one track, can be had. It
// never changes, since every shard holds it.
//
// A local route lasts exactly as long as its publisher's request. A learned one
// names the relays that it has passed, and a relay refuses one that names itself.
// So relays cannot keep each other's routes alive, and requests, which follow the
// best route, do not go in circles.
type route struct {
	name  moqt.FullName
	track bool // it is for the named track alone
	// listed says that it stands for a PUBLISH_NAMESPACE or a PUBLISH, which watchers are told of.
	listed bool

	peer   *peer   // nil for a root's route to everything
	permit *permit // of a local announcement; belongs to the peer's loop

	// path has the IDs of the relays towards the publisher, the nearest first.
	path []uint64
	// upstream is the place in Config.Upstreams, and leaving says that it sent GOAWAY.
	upstream int
	leaving  bool

	serial uint64
}

func (r *route) learned() bool { return len(r.path) > 0 }

func (r *route) key() moqt.Namespace {
	if r.track {
		return trackKey(r.name)
	}
	return r.name.Namespace
}

// trackKey files a track under its namespace. No namespace has an empty field.
func trackKey(name moqt.FullName) moqt.Namespace {
	return append(slices.Clip(name.Namespace), "", name.Name)
}

// best returns the route to take among those of one key, or nil if there is none.
func best(routes []*route) *route {
	if len(routes) == 0 {
		return nil
	}
	return slices.MinFunc(routes, func(a, b *route) int {
		return cmp.Or(
			falseFirst(a.leaving, b.leaving), cmp.Compare(len(a.path), len(b.path)), falseFirst(!a.listed, !b.listed),
			cmp.Compare(a.upstream, b.upstream), cmp.Compare(b.serial, a.serial))
	})
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

// A directory is a shard's replica of the routes, and its own peers' subscriptions to them.
type directory struct {
	// Hubs follow routes, and watchers are told of shown, which is a moment behind.
	routes, shown trie[*route]
	watchers      trie[*watcher]
}

// announcements returns the local routes of a namespace and of its prefixes. The
// last has the longest match.
func (d *directory) announcements(ns moqt.Namespace) []*route {
	return slices.DeleteFunc(d.routes.above(ns), func(r *route) bool { return r.permit == nil })
}

// upstreamRoute returns the route to a track if it leads upstream: the longest
// match decides, and a local route beats a learned one of the same length.
func (d *directory) upstreamRoute(name moqt.FullName) *route {
	if r := best(d.routes.nearest(trackKey(name))); r != nil && r.learned() {
		return r
	}
	return nil
}

// provider returns the one peer to ask about a track, or nil.
func (d *directory) provider(name moqt.FullName) *peer {
	if r := best(d.routes.nearest(trackKey(name))); r != nil {
		return r.peer
	}
	return nil
}

// replace has every shard put one route in the place of another of the same key.
// Either may be nil.
func (r *Relay) replace(old, now *route) {
	key := cmp.Or(old, now).key()
	if now != nil {
		now.serial = r.routeSerial.Add(1)
	}
	swap := func(routes *trie[*route]) (before, after *route) {
		before = best(routes.at(key))
		if now != nil {
			routes.add(key, now)
		}
		if old != nil {
			routes.remove(key, old)
		}
		return before, best(routes.at(key))
	}
	r.broadcast(func(s *shard) {
		swap(&s.routes)
		var concerned []*hub
		s.hubsByKey.below(key, func(hubs []*hub) { concerned = append(concerned, hubs...) })
		for _, h := range concerned {
			if now != nil && now.permit != nil {
				h.solicit(now)
			}
			h.steer()
		}
	})
	// Every hub has the route in its mailbox before anyone is told of it.
	r.broadcast(func(s *shard) {
		if before, after := swap(&s.shown); before != after {
			for _, w := range s.watchers.above(key) {
				w.show(w.view(before, w.permit.grant), w.view(after, w.permit.grant))
			}
		}
	})
}

// drains reports whether an upstream peer has a route to a track and has sent GOAWAY.
func (d *directory) drains(p *peer, name moqt.FullName) bool {
	return slices.ContainsFunc(d.routes.above(trackKey(name)), func(r *route) bool { return r.peer == p && r.leaving })
}
