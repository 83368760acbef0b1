package relay

import (
	"math"
	"slices"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/transport"
)

const (
	// An upstream relay that lacks a track is asked again after a pause, which
	// doubles between these, and is asked to hold the request for parkTime.
	minRetry, maxRetry = 50 * time.Millisecond, time.Second
	parkTime           = time.Hour

	// An upstream source that the best route has left overlaps with its successor
	// for handover, and goes after at most maxStrayed times that.
	handover   = 2 * time.Second
	maxStrayed = 5
)

// A supply is how a hub finds its sources, and outlasts their loss.
type supply struct {
	sources []*source

	// The latest established source to end did so with outcome.
	outcome     error
	outcomeLost bool

	retry, strayCheck *transport.Timer // nil unless set
	pause             time.Duration
}

func (h *hub) has(match func(*source) bool) bool { return slices.ContainsFunc(h.sources, match) }

func (h *hub) sourceAt(p *peer) *source {
	if i := slices.IndexFunc(h.sources, func(src *source) bool { return src.peer == p }); i >= 0 {
		return h.sources[i]
	}
	return nil
}

// answerComing reports whether a source has the track or will soon say.
func (h *hub) answerComing() bool { return h.has(func(src *source) bool { return !src.parked }) }

// solicit subscribes to a publisher, unless it is a source already.
func (h *hub) solicit(announced *route) {
	if len(h.edges) > 0 && h.sourceAt(announced.peer) == nil {
		src := &source{name: h.name, peer: announced.peer, home: h.shard}
		h.add(src)
		src.subscribe(announced.permit, 0)
	}
}

// steer keeps one upstream subscription, where the best route leads.
func (h *hub) steer() { h.steerOrPark(false) }

// steerOrPark may have the upstream relay wait for a publisher. The first request
// never does, since subscribers that do not wait need its answer.
func (h *hub) steerOrPark(mayPark bool) {
	if h.shard.relay.root || h.closed {
		return
	}
	var wanted *source
	if r := h.shard.upstreamRoute(h.name); r != nil && len(h.edges) > 0 {
		guess := len(r.key()) == 0
		if wanted = h.sourceAt(r.peer); wanted == nil {
			wanted = &source{name: h.name, peer: r.peer, home: h.shard, parked: mayPark && guess}
			h.add(wanted)
			if wanted.parked {
				wanted.subscribe(nil, parkTime)
			} else {
				wanted.subscribe(nil, 0)
			}
		}
		wanted.parked, wanted.strayed, wanted.retiring = wanted.parked && guess, 0, false
	}
	for _, src := range h.sources {
		switch {
		case src == wanted || !src.peer.upstream:
		case !src.established:
			src.cancel()
		case h.strayCheck == nil:
			h.strayCheck = h.shard.after(handover, h.checkStrays)
		}
	}
}

// checkStrays lets go of the upstream sources that no route leads to. With a
// successor that happens between subgroups, so that subscribers notice nothing.
// Without one they have time to deliver the track's end, but relays do not hold
// each other's subscriptions for ever.
func (h *hub) checkStrays() {
	h.strayCheck = nil
	r := h.shard.upstreamRoute(h.name)
	for _, src := range h.sources {
		if !src.peer.upstream || r != nil && r.peer == src.peer {
			continue
		}
		settled := h.shard.loop.Now().Add(-handover / 2)
		src.retiring = h.has(func(next *source) bool {
			return next != src && next.established && next.since.Before(settled) && (!next.peer.upstream || r != nil && next.peer == r.peer)
		})
		if !src.retiring && h.shard.drains(src.peer, h.name) {
			continue // it has the track until it closes, and its successor has not yet
		}
		if src.strayed++; src.strayed >= maxStrayed || src.retiring && !h.leads(src) {
			src.cancel()
		}
	}
	h.steer()
}

func (h *hub) retrySoon() {
	if h.retry == nil {
		h.pause = min(max(2*h.pause, minRetry), maxRetry)
		h.retry = h.shard.after(h.pause, func() {
			h.retry = nil
			h.steerOrPark(true)
		})
	}
}

func (h *hub) add(src *source) {
	src.hub, h.sources = h, append(h.sources, src)
	if src.pushed {
		h.originate(src)
	}
}

// originate makes a route for a local source, which may outlast its announcement.
func (h *hub) originate(src *source) {
	src.route = &route{name: h.name, track: true, listed: src.pushed, peer: src.peer}
	h.shard.relay.replace(nil, src.route)
}

func (h *hub) established(src *source, info moqt.TrackInfo) {
	if h.closed {
		return
	}
	src.established, src.parked, src.since = true, false, h.shard.loop.Now()
	if !src.pushed && !src.peer.upstream && !h.shard.relay.root { // a root's one route covers it
		h.originate(src)
	}
	if !h.live {
		h.live, h.info, h.began = true, info, info
		h.newGroup = groupRequest{sent: src.newGroup, group: nextGroup(info)}
		h.learn(info.Properties)
	}
	h.observe(info)
}

// remove takes the end of a source, and decides what that means for the track.
func (h *hub) remove(src *source, err error) {
	defer h.tidy()
	if h.sources = without(h.sources, src); src.route != nil {
		h.shard.relay.replace(src.route, nil)
	}
	if reason, ok := malformed(err); ok && src.established {
		h.condemn(reason)
	}
	if h.closed {
		return
	}
	if src.established && !src.stale {
		h.outcome, h.outcomeLost = err, src.lost(err)
		h.dropStale(src, err)
		if h.shard.loop.Now().Sub(src.since) > maxRetry {
			h.pause = 0
		}
	}
	if src.peer.upstream {
		h.retrySoon()
	}
	switch {
	case h.live && h.has(func(other *source) bool { return other.established || !other.peer.upstream }):
	case h.live && h.outcomeLost && h.shard.relay.linger > 0:
		h.interrupt()
	case h.live:
		h.endEdges(ending(h.outcome))
	case h.answerComing():
	case src.absent(err):
		h.tellEdges(func(e *edge) { e.unpublished(math.MaxUint64) })
	default:
		h.tellEdges(func(e *edge) { e.refuse(refusal(err)) })
		h.edges = nil
	}
}

// dropStale keeps a publisher that was killed, and whose session has yet to time
// out, from holding up the end of the track that its successor has finished.
func (h *hub) dropStale(ended *source, err error) {
	if err != nil || ended.heard.IsZero() {
		return
	}
	for _, src := range h.sources {
		if src.established && src.since.Before(ended.since) && src.heard.Before(ended.since) {
			src.stale = true
			src.cancel()
		}
	}
}

// interrupt keeps the subscribers and forgets the track, since whoever brings it
// next may not know what came before.
func (h *hub) interrupt() {
	h.live, h.info, h.began, h.past, h.order = false, moqt.TrackInfo{}, moqt.TrackInfo{}, nil, nil
	h.cache.Clear()
	h.cache.Lifetime = 0
	h.shard.account()
	h.tellEdges((*edge).interrupt)
	h.wake()
}

func (h *hub) endEdges(status moqt.DoneStatus, reason string) {
	h.tellEdges(func(e *edge) { e.end(status, reason) })
	h.edges = nil
}

func (h *hub) tellEdges(f func(*edge)) {
	for _, e := range h.edges {
		h.shard.forward(e.shard, func() { f(e) })
	}
}
