package relay

import (
	"slices"

	"github.com/plait-quic/plait/moqt"
)

// A directory is a shard's replica of what the relay's peers publish, and its own
// peers' subscriptions to that. An entry lasts exactly as long as its request,
// and the relay announces nothing by itself, so no route can outlive its publisher.
type directory struct {
	// routes are where hubs subscribe, and listed is what watchers are told.
	routes, listed trie[*announcement]
	// pushed are the tracks that came with PUBLISH.
	pushed trie[*source]

	namespaceWatchers, trackWatchers trie[*watcher]
}

type announcement struct {
	namespace moqt.Namespace
	peer      *peer
}

type watcher struct {
	peer    *peer
	request *moqt.PrefixRequest
}

// publishersOf returns the peers that announced a namespace or a prefix of it.
// The last has the longest match, and of those is the newest.
func (d *directory) publishersOf(ns moqt.Namespace) (peers []*peer) {
	for _, a := range d.routes.above(ns) {
		peers = append(peers, a.peer)
	}
	return peers
}

// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-publisher-interactions
func (p *peer) announce(request *moqt.Announcement) {
	r, ns := p.shard.relay, request.Namespace()
	a := &announcement{ns, p}
	r.broadcast(func(s *shard) {
		s.routes.add(ns, a)
		s.hubsByNamespace.below(ns, func(hubs []*hub) {
			for _, h := range hubs {
				h.solicit(p)
			}
		})
	})
	// Every hub has the route in its mailbox before anyone is told of it.
	r.broadcast(func(s *shard) {
		if s.listed.add(ns, a) {
			s.tellWatchers(ns, true)
		}
	})
	p.shard.counters.namespaces.Add(1)
	request.SetOnEnd(func(error) {
		p.shard.counters.namespaces.Add(-1)
		r.broadcast(func(s *shard) {
			if s.routes.remove(ns, a); s.listed.remove(ns, a) {
				s.tellWatchers(ns, false)
			}
		})
	})
	request.Accept()
}

func (d *directory) tellWatchers(ns moqt.Namespace, active bool) {
	for _, w := range d.namespaceWatchers.above(ns) {
		w.request.Announce(ns, active)
	}
}

func (p *peer) watchNamespaces(request *moqt.PrefixRequest) {
	p.watch(request, &p.shard.namespaceWatchers, func(*watcher) {
		p.shard.listed.below(request.Prefix(), func(same []*announcement) { request.Announce(same[0].namespace, true) })
	})
}

func (p *peer) watchTracks(request *moqt.PrefixRequest) {
	p.watch(request, &p.shard.trackWatchers, func(w *watcher) {
		p.shard.pushed.below(request.Prefix(), func(sources []*source) {
			for _, src := range sources {
				w.offer(src)
			}
		})
	})
}

// watch files a watcher under its prefix, as that changes, and has it catch up.
func (p *peer) watch(request *moqt.PrefixRequest, watchers *trie[*watcher], catchUp func(*watcher)) {
	w := &watcher{p, request}
	var prefix moqt.Namespace
	file := func() {
		watchers.remove(prefix, w)
		prefix = slices.Clone(request.Prefix())
		watchers.add(prefix, w)
		catchUp(w)
	}
	request.SetOnEnd(func(error) { watchers.remove(prefix, w) })
	request.Accept(file)
	file()
}

// offer publishes another peer's track to the watcher.
func (w *watcher) offer(src *source) {
	if src.peer != w.peer {
		w.peer.shard.edge(src.name).offer(w.request)
	}
}

// listPushed tells every shard that a pushed track has come or gone.
func (r *Relay) listPushed(src *source, active bool) {
	r.broadcast(func(s *shard) {
		if !active {
			s.pushed.remove(src.name.Namespace, src)
			return
		}
		s.pushed.add(src.name.Namespace, src)
		for _, w := range s.trackWatchers.above(src.name.Namespace) {
			w.offer(src)
		}
	})
}
