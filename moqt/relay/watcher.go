package relay

import (
	"cmp"
	"slices"

	"github.com/plait-quic/plait/moqt"
)

// A watcher is a peer's SUBSCRIBE_NAMESPACE or SUBSCRIBE_TRACKS.
type watcher struct {
	peer    *peer
	request *moqt.PrefixRequest
	permit  *permit
	tracks  bool
	ended   bool
}

// A view is what a watcher may know of a key's best route. The zero value is nothing.
type view struct {
	route  *route
	listed bool
}

// watch files a watcher under its prefix, as that changes, and has it catch up.
func (p *peer) watch(request *moqt.PrefixRequest, tracks bool) {
	pm := p.admit(request, Subscribe, request.Prefix(), true)
	if pm == nil {
		return
	}
	w, watchers := &watcher{peer: p, request: request, permit: pm, tracks: tracks}, &p.shard.watchers
	var prefix moqt.Namespace
	catchUp := func(before func(*route) view) {
		p.shard.shown.below(prefix, func(routes []*route) {
			r := best(routes)
			w.show(before(r), w.view(r, pm.grant))
		})
	}
	file := func() {
		watchers.remove(prefix, w)
		prefix = slices.Clone(request.Prefix())
		watchers.add(prefix, w)
		catchUp(func(*route) view { return view{} })
	}
	pm.onGrant = func(old Grant) {
		if (old.Visible == nil) != (pm.grant.Visible == nil) || !slices.EqualFunc(old.Visible, pm.grant.Visible, slices.Equal) {
			catchUp(func(r *route) view { return w.view(r, old) })
		}
	}
	pm.onEnd(func(error) {
		w.ended = true
		watchers.remove(prefix, w)
	})
	request.Accept(file)
	file()
}

func (w *watcher) takesRoutes() bool { return w.peer.downstream && !w.tracks }

func (w *watcher) view(r *route, grant Grant) view {
	switch {
	case r == nil:
	case grant.shows(r.name.Namespace):
		return view{r, r.listed}
	case w.takesRoutes() && !r.track && slices.ContainsFunc(grant.Visible, func(ns moqt.Namespace) bool { return ns.HasPrefix(r.name.Namespace) }):
		return view{route: r} // it leads to what the peer may have, and names nothing else
	}
	return view{}
}

// show tells the peer of a change.
func (w *watcher) show(before, after view) {
	r := cmp.Or(after.route, before.route)
	switch both := before.route != nil && after.route != nil; {
	case r == nil:
	case w.takesRoutes():
		if !both || before.listed != after.listed || !slices.Equal(before.route.path, after.route.path) {
			w.peer.sendRoute(r, after)
		}
	case r.track != w.tracks:
	case !r.track:
		if before.listed != after.listed {
			w.request.Announce(r.name.Namespace, after.listed)
		}
	case after.listed && r.peer != w.peer && (!before.listed || r.serial > before.route.serial):
		w.peer.shard.edge(r.name).offer(w)
	}
}
