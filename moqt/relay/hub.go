package relay

import (
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/internal/cache"
	"github.com/plait-quic/plait/moqt/internal/wire"
)

// A hub joins a track's sources to its edges. It lasts while the track is wanted
// or pushed, and takes the track's cache with it, so that a publisher who starts
// afresh meets nothing of its last run.
type hub struct {
	shard *shard
	name  moqt.FullName
	key   string

	supply
	edges []*edge
	// live says that a source has been established. Objects up to began's largest
	// were published before that.
	live, closed bool
	info, began  moqt.TrackInfo
	newGroup     groupRequest

	merger
	cache   *cache.Track[moqt.Object]
	fetches []*fetch
	fills   []*fill
}

func (s *shard) hub(name moqt.FullName) *hub {
	key := name.Key()
	h := s.hubs[key]
	if h == nil {
		h = &hub{shard: s, name: name, key: key, cache: cache.New[moqt.Object](&s.budget)}
		h.flows = map[place]*flow{}
		s.hubs[key] = h
		s.hubsByKey.add(trackKey(name), h)
		s.counters.tracks.Add(1)
	}
	return h
}

// join answers an edge's question whether the track can be had.
func (h *hub) join(e *edge, question uint64) {
	if e.hub != h {
		if e.hub != nil {
			return // its hub has ended, and the news is on the way
		}
		e.hub, h.edges = h, append(h.edges, e)
		if h.live {
			h.start(e)
		}
	}
	for _, announced := range h.shard.announcements(h.name.Namespace) {
		h.solicit(announced)
	}
	if h.steer(); !h.answerComing() {
		h.shard.forward(e.shard, func() { e.unpublished(question) })
	}
}

func (h *hub) leave(e *edge) {
	h.edges = without(h.edges, e)
	h.tidy()
}

func (h *hub) start(e *edge) {
	info := h.info
	h.shard.forward(e.shard, func() { e.start(info) })
}

// observe takes a publisher's word for how far the track has got.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-largest-object-parameter
func (h *hub) observe(info moqt.TrackInfo) {
	if !h.live || h.closed {
		return
	}
	if info.HasLargest {
		h.info.Observe(info.Largest)
	}
	for _, e := range h.edges {
		h.start(e)
	}
}

// condemn ends all that subscribers have asked of a malformed track, whatever
// other publishers it has.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-malformed-tracks
func (h *hub) condemn(reason string) {
	for _, f := range h.fetches {
		f.fail(&moqt.RequestError{Code: moqt.CodeMalformedTrack, Reason: reason}, moqt.ResetMalformedTrack)
	}
	if h.live {
		h.endEdges(moqt.DoneMalformedTrack, reason)
	}
}

// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-max-cache-duration
func (h *hub) learn(properties moqt.Properties) {
	if ms, ok := properties.Uint(moqt.PropertyCacheDuration); ok {
		h.cache.Lifetime = max(wire.Milliseconds(ms), time.Nanosecond)
	}
}

// tidy lets go of what nobody needs.
func (h *hub) tidy() {
	s := h.shard
	needed := len(h.edges) > 0 || h.has(func(src *source) bool { return src.pushed }) ||
		len(h.fetches) > 0 && len(h.sources) == 0 && !h.live
	if !needed && !h.closed {
		h.closed = true
		delete(s.hubs, h.key)
		s.hubsByKey.remove(trackKey(h.name), h)
		stop(h.retry)
		stop(h.strayCheck)
		s.counters.tracks.Add(-1)
		for _, src := range h.sources {
			src.cancel()
		}
	}
	if h.closed && len(h.fetches) == 0 {
		h.cache.Clear()
		s.account()
	}
}

func (h *hub) datagram(from *source, o *moqt.Object) {
	if from.heard = h.shard.loop.Now(); h.closed || h.repeats(o) {
		return
	}
	h.record(o)
	for _, e := range h.edges {
		h.send(e, nil, o, false)
	}
}

// send gives an edge a piece of a flow or, without one, a datagram. On the
// hub's own loop this allocates nothing.
func (h *hub) send(e *edge, f *flow, o *moqt.Object, first bool) {
	if e.shard == h.shard {
		e.write(f, o, first)
		return
	}
	piece := *o
	e.shard.loop.Post(func() { e.write(f, &piece, first) })
}

// record notes a piece that a source has brought.
func (h *hub) record(o *moqt.Object) {
	h.info.Observe(o.Location())
	counters := &h.shard.counters
	counters.bytes.Add(int64(len(o.Payload)))
	at := wire.Location(o.Location())
	if o.Status != moqt.StatusNormal {
		h.endGroup(at)
		return
	}
	if h.store(o); o.Complete() {
		counters.objects.Add(1)
		if o.EndOfGroup && at.Object != wire.WholeGroup {
			h.endGroup(at.Next())
		}
		h.wake()
	}
}

func (h *hub) store(o *moqt.Object) {
	s := h.shard
	span := cache.Span{At: wire.Location(o.Location()), Offset: o.Offset, Len: len(o.Payload), Size: o.Size, Extra: len(o.Properties)}
	h.cache.Add(s.loop.Now(), span, *o)
	s.account()
}

// endGroup notes that a group has nothing from a location on.
func (h *hub) endGroup(from wire.Location) {
	h.cache.Absent(h.shard.loop.Now(), from, wire.Location{Group: from.Group, Object: wire.WholeGroup})
	h.shard.account()
	h.wake()
}
