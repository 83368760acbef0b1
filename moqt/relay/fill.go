package relay

import (
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/internal/wire"
	"github.com/plait-quic/plait/transport"
)

// fillTimeout is how long a fill may bring nothing.
const fillTimeout = 10 * time.Second

// fillPriority is below that of subscriptions, so that one subscriber's fetch
// cannot hold up the live tracks that all the others share.
const fillPriority = 192

var errSilentPublisher = &moqt.RequestError{Code: moqt.CodeTimeout, Reason: "the publisher does not answer"}

// A fill is a FETCH upstream, whose answer goes into the cache.
type fill struct {
	hub      *hub
	peer     *peer
	upstream *moqt.Fetch // belongs to the peer's loop

	// What is still to come runs from next to last.
	next, last wire.Location
	// unknown is the end of the last range that the publisher could not tell of.
	unknown       wire.Optional[wire.Location]
	timer         *transport.Timer
	ended, failed bool
}

// startFill returns nil if the track has no publisher.
func (h *hub) startFill(start, end wire.Location) *fill {
	s := h.shard
	fl := &fill{hub: h, next: start, last: end}
	fl.peer = s.provider(h.name)
	for _, src := range h.sources {
		if src.established { // the newest is the likeliest to be alive
			fl.peer = src.peer
		}
	}
	if fl.peer == nil {
		return nil
	}
	s.counters.fills.Add(1)
	h.fills = append(h.fills, fl)
	fl.timer = s.after(fillTimeout, func() { fl.end(errSilentPublisher) })

	tell := func(f func()) { fl.peer.shard.forward(s, f) }
	options := moqt.FetchOptions{Start: moqt.Location(start), End: moqt.Location(end), Priority: fillPriority}
	fl.peer.shard.loop.Post(func() {
		fl.peer.busy++
		fl.upstream = fl.peer.session.Fetch(h.name, options, moqt.FetchHandler{
			Piecewise: true,
			OnAccept:  func(info moqt.FetchInfo) { tell(func() { fl.accepted(info) }) },
			OnObject:  func(o moqt.Object) { tell(func() { fl.receive(&o) }) },
			OnEnd: func(err error) {
				fl.peer.busy--
				tell(func() { fl.end(err) })
			},
		})
	})
	return fl
}

func (fl *fill) brings(at wire.Location) bool {
	return fl.next.Compare(at) <= 0 && at.Compare(fl.last) <= 0
}

// unanswered returns the fetches that wait for this fill to be accepted.
func (fl *fill) unanswered() (fetches []*fetch) {
	for _, f := range fl.hub.fetches {
		if f.fill == fl && f.cursor == nil {
			fetches = append(fetches, f)
		}
	}
	return fetches
}

func (fl *fill) accepted(info moqt.FetchInfo) {
	if fl.ended {
		return
	}
	if end := wire.Location(info.End); end.Compare(fl.last) < 0 {
		fl.last = end
	}
	info.End = moqt.Location(fl.last)
	fl.hub.learn(info.Properties)
	for _, f := range fl.unanswered() {
		f.accept(info)
	}
}

func (fl *fill) receive(o *moqt.Object) {
	if fl.ended {
		return
	}
	h, at := fl.hub, wire.Location(o.Location())
	now := h.shard.loop.Now()
	fl.timer.Reset(now.Add(fillTimeout))
	if o.Status == moqt.StatusUnknown {
		fl.unknown = wire.Some(at)
	} else if h.store(o); o.Offset == 0 && fl.next.Compare(at) < 0 {
		h.cache.Absent(now, fl.next, at.Previous())
		h.shard.account()
	}
	if fl.next = at; o.Complete() {
		fl.next = at.Next()
		h.wake()
	}
}

func (fl *fill) end(err error) {
	if fl.ended {
		return
	}
	h := fl.hub
	fl.ended, fl.failed = true, err != nil
	fl.timer.Stop()
	h.fills = without(h.fills, fl)
	if err != nil {
		fl.peer.shard.loop.Post(func() { fl.upstream.Cancel() })
		fl.fail(err)
	} else if fl.next.Compare(fl.last) <= 0 {
		h.cache.Absent(h.shard.loop.Now(), fl.next, fl.last)
		h.shard.account()
	}
	h.wake()
}

// fail leaves the fetches that are under way to report the rest as unknown,
// unless the track may not be forwarded at all.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-mandatory-track-properties
func (fl *fill) fail(err error) {
	h, refused := fl.hub, refusal(err)
	if reason, ok := malformed(err); ok {
		h.condemn(reason)
		return
	}
	for _, f := range h.fetches {
		if f.fill == fl && (f.cursor == nil || refused.Code == moqt.CodeUnsupportedExtension) {
			f.fail(refused, moqt.ResetInternalError)
		}
	}
}
