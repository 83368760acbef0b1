package relay

import (
	"errors"
	"slices"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/transport"
)

// An edge serves a track to the subscribers of one loop.
type edge struct {
	shard, home *shard
	name        moqt.FullName
	key         string
	hub         *hub // belongs to home

	// Until there is a track, subscribers wait and so do offers to watchers.
	track     *moqt.Track
	waiting   []*waiter
	offers    []*watcher
	questions uint64

	writers     map[*flow]*moqt.SubgroupWriter
	subscribers int // those that wait included
	// relays are the subscriptions of downstream relays.
	relays []*moqt.Publication
	closed bool

	// linger runs while the track has no source. If it then resumes well before
	// the group that it had reached, it is not the same track.
	linger  *transport.Timer
	reached uint64
}

// A waiter is a SUBSCRIBE that has no answer yet.
type waiter struct {
	publication *moqt.Publication
	// timer runs while the subscriber is willing to wait for a publisher.
	timer *transport.Timer
	// question is the one whose answer decides, once the timer is gone.
	question uint64
}

func (s *shard) edge(name moqt.FullName) *edge {
	key := name.Key()
	e := s.edges[key]
	if e == nil {
		e = &edge{shard: s, home: s.relay.home(key), name: name, key: key, writers: map[*flow]*moqt.SubgroupWriter{}}
		s.edges[key] = e
	}
	return e
}

// ask has the hub look for publishers, and returns the number of the question.
func (e *edge) ask(newGroup bool) uint64 {
	e.questions++
	question := e.questions
	e.home.loop.Post(func() {
		h := e.home.hub(e.name)
		h.newGroup.wanted = h.newGroup.wanted || newGroup && !h.live
		h.join(e, question)
		h.tidy()
	})
	return question
}

// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-rendezvous-timeout-paramete
func (e *edge) subscribe(pub *moqt.Publication, pm *permit) {
	e.count(pub, pm)
	if e.track != nil {
		pub.Accept(e.track)
		return
	}
	options := pub.Options()
	w := &waiter{publication: pub, question: e.ask(options.NewGroup)}
	e.waiting = append(e.waiting, w)
	if options.Wait > 0 {
		w.timer = e.shard.after(options.Wait, func() { w.timer, w.question = nil, e.ask(false) })
	}
}

// offer publishes the track to a SUBSCRIBE_TRACKS.
func (e *edge) offer(w *watcher) {
	if e.track == nil {
		// A peer can ask again and again.
		e.offers = append(slices.DeleteFunc(e.offers, func(other *watcher) bool { return other == w || other.ended }), w)
		e.ask(false)
	} else if pm := w.permit.derive(e.name.Namespace); pm != nil {
		if pub := w.request.Publish(e.track); pub != nil {
			pm.cover(pub)
			e.count(pub, pm)
		}
	}
}

func (e *edge) count(pub *moqt.Publication, pm *permit) {
	s := e.shard
	e.subscribers++
	s.counters.subscriptions.Add(1)
	if pm.peer.downstream {
		e.relays = append(e.relays, pub)
	}
	pm.onEnd(func(err error) {
		e.relays = without(e.relays, pub)
		if done, ok := errors.AsType[*moqt.DoneError](err); ok && done.Status == moqt.DoneTooFarBehind {
			s.counters.tooFarBehind.Add(1)
			s.relay.log.Warn("subscriber too far behind", "remote", pub.Session().Conn().RemoteAddr(), "track", e.name.String())
		}
		e.subscribers--
		s.counters.subscriptions.Add(-1)
		e.answer(func(w *waiter) bool { return w.publication == pub })
	})
}

// answer stops the wait of those for which done is true, and closes the edge if
// nobody is left.
func (e *edge) answer(done func(*waiter) bool) {
	e.waiting = slices.DeleteFunc(e.waiting, func(w *waiter) bool {
		if !done(w) {
			return false
		}
		stop(w.timer)
		return true
	})
	if e.subscribers == 0 && len(e.offers) == 0 {
		e.close()
	}
}

func (e *edge) close() {
	if e.closed {
		return
	}
	e.closed = true
	e.unlist()
	stop(e.linger)
	e.home.loop.Post(func() { e.hub.leave(e) })
}

// unlist has later subscribers start an edge of their own.
func (e *edge) unlist() {
	if e.shard.edges[e.key] == e {
		delete(e.shard.edges, e.key)
	}
}

// interrupt takes the news that the track's last source is lost. The subscribers
// stay for a while, but no new one is told that there is a track. For the same
// reason downstream relays are let go: they keep their own subscribers, and ask again.
func (e *edge) interrupt() {
	if e.closed {
		return
	}
	e.unlist()
	e.reached = e.track.Info().Largest.Group
	e.linger = e.shard.after(e.shard.relay.linger, func() { e.end(moqt.DoneInternalError, reasonGone) })
	for _, pub := range slices.Clone(e.relays) {
		pub.Cancel()
	}
}

// start takes the news that the track has a source, or a further one.
func (e *edge) start(info moqt.TrackInfo) {
	if e.closed {
		return
	}
	if stop(e.linger); e.track == nil {
		e.track = moqt.NewTrack(e.shard.loop, e.name, moqt.TrackConfig{
			Properties: info.Properties, CacheSize: -1, OnNewGroup: e.requestGroup,
		})
	}
	if info.HasLargest {
		e.track.Observe(info.Largest)
	}
	offers := e.offers
	e.offers = nil
	for _, w := range offers {
		e.offer(w)
	}
	e.answer(func(w *waiter) bool {
		w.publication.Accept(e.track)
		return true
	})
}

// unpublished takes the answer to a question: nobody publishes the track.
func (e *edge) unpublished(question uint64) {
	e.offers = nil
	e.answer(func(w *waiter) bool {
		switch {
		case w.timer != nil || w.question > question:
			return false
		case w.publication.Options().Wait > 0:
			w.publication.Reject(&moqt.RequestError{Code: moqt.CodeTimeout, Reason: "no publisher came"})
		default:
			w.publication.Reject(errNoPublisher)
		}
		return true
	})
}

// refuse passes on the publishers' refusal.
func (e *edge) refuse(err *moqt.RequestError) {
	if e.track != nil {
		e.end(moqt.DoneInternalError, reasonGone)
	}
	e.close()
	e.answer(func(w *waiter) bool {
		w.publication.Reject(err)
		return true
	})
}

// end leaves the subscribers to drain. Those who come later start anew.
func (e *edge) end(status moqt.DoneStatus, reason string) {
	if !e.closed {
		e.track.End(status, reason, nil)
		e.close()
	}
}

// write fans a piece out. The source's session has checked all that a track
// would refuse, so there is no error to act on.
func (e *edge) write(f *flow, o *moqt.Object, first bool) {
	if e.reached > 1 && o.Group < e.reached-1 {
		e.end(moqt.DoneInternalError, "the publisher has started its groups anew")
	}
	if e.reached = 0; e.closed {
		return
	}
	counters := &e.shard.counters
	counters.bytesOut.Add(int64(e.subscribers * len(o.Payload)))
	if o.Status == moqt.StatusNormal && o.Complete() {
		counters.objectsOut.Add(int64(e.subscribers))
	}
	if f == nil {
		_ = e.track.WriteDatagram(*o)
		return
	}
	w := e.writers[f]
	if w == nil {
		if o.Offset > 0 {
			return // it began before the edge did
		}
		subgroup := f.subgroup
		subgroup.Resumed = subgroup.Resumed || !first
		w = e.track.OpenSubgroup(subgroup)
		e.writers[f] = w
	}
	_ = w.Write(*o)
}

func (e *edge) endFlow(f *flow, end func(*moqt.SubgroupWriter)) {
	if w := e.writers[f]; w != nil {
		delete(e.writers, f)
		end(w)
	}
}
