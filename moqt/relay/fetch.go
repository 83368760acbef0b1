package relay

import (
	"slices"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/internal/cache"
	"github.com/plait-quic/plait/moqt/internal/wire"
	"github.com/plait-quic/plait/transport"
)

// settleTime is how long a fetch waits for objects that the subscription is
// likely to bring, before it asks upstream for them.
const settleTime = 500 * time.Millisecond

// A fetch answers a FETCH on the hub's loop, always from the cache, a page
// whenever the subscriber has room. What the cache lacks a fill brings first. A
// slow subscriber thus holds neither memory nor the publisher's flow control.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-fetch-handling
type fetch struct {
	peer    *peer
	request *moqt.FetchRequest // belongs to the peer's loop
	options moqt.FetchOptions
	hub     *hub

	cursor *cache.Cursor // nil until the request is accepted
	hungry bool

	settling, patience *transport.Timer
	settled            bool
	// fill is the latest, which began when the cursor was at filledAt.
	fill     *fill
	filledAt wire.Location
}

func (p *peer) fetch(request *moqt.FetchRequest, pm *permit) {
	p.shard.counters.fetches.Add(1)
	name := request.Name()
	home := p.shard.relay.home(name.Key())
	f := &fetch{peer: p, request: request, options: request.Options()}
	home.loop.Post(func() { f.begin(home.hub(name)) })
	pm.onEnd(func(error) { home.loop.Post(f.end) })
}

// reply runs do on the subscriber's loop.
func (f *fetch) reply(do func()) { f.hub.shard.forward(f.peer.shard, do) }

func (f *fetch) begin(h *hub) {
	f.hub, h.fetches = h, append(h.fetches, f)
	if f.options.FillTimeout > 0 {
		f.patience = h.shard.after(f.options.FillTimeout, f.stopWaiting)
	}
	if h.live {
		if info, refusal := f.options.Answer(h.info); refusal != nil {
			f.refuse(refusal)
		} else {
			f.accept(info)
		}
		return
	}
	// Only a publisher can tell how far the track has got.
	f.filledAt = wire.Location(f.options.Start)
	if !f.use(h.startFill(f.filledAt, wire.Location(f.options.End))) {
		f.refuse(errNoPublisher)
	}
}

// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-fill-timeout-parameter
func (f *fetch) stopWaiting() {
	if f.options.CachedOnly = true; f.cursor == nil {
		f.refuse(errSilentPublisher)
	}
	f.advance()
}

func (f *fetch) refuse(err *moqt.RequestError) { f.reply(func() { f.request.Reject(err) }) }

// fail refuses the request or, if that is too late, resets it.
func (f *fetch) fail(err *moqt.RequestError, code moqt.ResetCode) {
	if f.hungry = false; f.cursor == nil {
		f.refuse(err)
	} else {
		f.reply(func() { f.request.Reset(code) })
	}
}

func (f *fetch) accept(info moqt.FetchInfo) {
	f.cursor = cache.NewCursor(wire.Location(f.options.Start), wire.Location(info.End), f.options.Order == moqt.Descending)
	f.reply(func() {
		f.request.Accept(info)
		f.request.WhenReady(f.demand)
	})
}

// demand runs on the subscriber's loop.
func (f *fetch) demand() {
	f.hub.shard.loop.Post(func() {
		f.hungry = slices.Contains(f.hub.fetches, f)
		f.advance()
	})
}

// wake lets the fetches see what has changed.
func (h *hub) wake() {
	for _, f := range h.fetches {
		f.advance()
	}
}

func (f *fetch) advance() {
	if !f.hungry {
		return
	}
	h := f.hub
	page := h.cache.Read(h.shard.loop.Now(), f.cursor)
	if len(page) == 0 && !f.cursor.Done() {
		if f.expects() {
			return
		}
		if f.options.Order == moqt.Descending { // the draft defines unknown ranges only upwards
			f.hungry = false
			f.reply(func() { f.request.Reset(moqt.ResetUnknownStatus) })
			return
		}
		to := h.cache.Skip(f.cursor)
		page = []moqt.Object{{Group: to.Group, ID: to.Object, Status: moqt.StatusUnknown}}
	}
	f.hungry = false
	done := f.cursor.Done()
	f.reply(func() {
		for _, piece := range page {
			if f.request.Write(piece) != nil {
				f.request.Reset(moqt.ResetInternalError)
			}
		}
		if done {
			f.request.Close()
		} else {
			f.request.WhenReady(f.demand)
		}
	})
}

// expects reports whether what the cache lacks may yet come, and sends for it
// if that is what it takes.
func (f *fetch) expects() bool {
	h, at := f.hub, f.cursor.Next()
	switch last := f.fill; {
	case f.options.CachedOnly:
		return false
	case last != nil && !last.ended:
		return true
	case last != nil && (last.failed || at == f.filledAt || last.unknown.Set && at.Compare(last.unknown.Value) <= 0):
		return false // asking again would not help
	}
	subscribed := !h.began.HasLargest || moqt.Location(at).Compare(h.began.Largest) > 0
	if !f.settled && !h.closed && subscribed && h.flowing(at.Group) {
		if f.settling == nil {
			f.settling = h.shard.after(settleTime, func() {
				f.settled = true
				f.advance()
			})
		}
		return true
	}
	f.filledAt = at
	// A crowd that joins at once shares one fill.
	if i := slices.IndexFunc(h.fills, func(fl *fill) bool { return fl.brings(at) }); i >= 0 {
		return f.use(h.fills[i])
	}
	return f.use(h.startFill(f.cursor.Rest()))
}

func (f *fetch) use(fl *fill) bool {
	f.fill = fl
	return fl != nil
}

func (f *fetch) end() {
	h := f.hub
	h.fetches, f.hungry = without(h.fetches, f), false
	stop(f.settling)
	stop(f.patience)
	if fl := f.fill; fl != nil && !slices.ContainsFunc(h.fetches, func(other *fetch) bool { return other.fill == fl }) {
		fl.end(moqt.ErrCanceled)
	}
	h.tidy()
}
