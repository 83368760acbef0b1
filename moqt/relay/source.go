package relay

import (
	"errors"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/internal/wire"
)

// A source is the relay's subscription to one publisher of a track, or to an upstream relay.
type source struct {
	name   moqt.FullName
	peer   *peer
	home   *shard
	pushed bool // the peer sent PUBLISH

	subscription *moqt.Subscription // belongs to the peer's loop

	// The rest belongs to home.
	hub *hub
	// route says, while the source lasts, that the track is published here.
	route       *route
	established bool
	// parked says that it waits upstream for a publisher that nobody knows of.
	parked bool
	// newGroup says that its SUBSCRIBE asked for one.
	newGroup bool
	// since is when it was established, and heard when it last brought anything.
	since, heard time.Time
	// strayed counts the checks at which the best route has led elsewhere.
	strayed int
	// A retiring source only finishes the subgroups that it leads. The end of a
	// stale one says nothing about the track.
	retiring, stale bool
}

// publish accepts a track whether or not anyone wants it yet, which keeps the
// cache ready for the first who does.
func (p *peer) publish(sub *moqt.Subscription, pm *permit) {
	name := sub.Name()
	src := &source{name: name, peer: p, home: p.shard.relay.home(name.Key()), pushed: true, subscription: sub}
	src.tell(func() { src.home.hub(name).add(src) })
	sub.Accept(moqt.SubscribeOptions{}, src.handler(pm))
}

// subscribe asks for everything, whatever the subscribers filter and whatever
// their priorities, so that none of them concerns the publisher or the others.
// What a local publisher sends stays subject to the tokens of its announcement.
func (src *source) subscribe(announcement *permit, wait time.Duration) {
	src.newGroup = src.hub.newGroup.wanted
	options := moqt.SubscribeOptions{Wait: wait, NewGroup: src.newGroup}
	src.peer.shard.loop.Post(func() {
		var pm *permit
		if announcement != nil {
			if pm = announcement.derive(src.name.Namespace); pm == nil {
				src.tell(func() { src.hub.remove(src, errNotAllowed) })
				return
			}
		}
		src.subscription = src.peer.session.Subscribe(src.name, options, src.handler(pm))
		if pm != nil {
			pm.cover(src.subscription)
		}
	})
}

var errNotAllowed = errors.New("the publisher may not publish the track")

func (src *source) cancel() { src.do((*moqt.Subscription).Cancel) }

// do runs f on the peer's loop.
func (src *source) do(f func(*moqt.Subscription)) {
	src.peer.shard.loop.Post(func() {
		if src.subscription != nil {
			f(src.subscription)
		}
	})
}

// tell runs f on the hub's loop.
func (src *source) tell(f func()) { src.peer.shard.forward(src.home, f) }

func (src *source) handler(pm *permit) moqt.TrackHandler {
	src.peer.busy++
	return moqt.TrackHandler{
		OnAccept:   func(info moqt.TrackInfo) { src.tell(func() { src.hub.established(src, info) }) },
		OnUpdated:  func(info moqt.TrackInfo) { src.tell(func() { src.hub.observe(info) }) },
		OnSubgroup: func(s moqt.Subgroup) moqt.SubgroupSink { return &inflow{source: src, subgroup: s} },
		OnObject:   src.datagram,
		OnEnd: func(err error) {
			if src.peer.busy--; pm != nil {
				pm.release()
			}
			src.tell(func() { src.hub.remove(src, err) })
		},
	}
}

func (src *source) datagram(o moqt.Object) {
	if src.home == src.peer.shard {
		src.hub.datagram(src, &o)
	} else {
		whole := o
		src.tell(func() { src.hub.datagram(src, &whole) })
	}
}

// absent reports whether the error of a source that was never established says
// only that the track is not there now, so that subscribers may go on waiting.
func (src *source) absent(err error) bool {
	refused, ok := errors.AsType[*moqt.RequestError](err)
	if !ok {
		return true // a publisher that is gone says nothing about the next one
	}
	switch refused.Code {
	case moqt.CodeTimeout, moqt.CodeGoingAway:
		return true
	case moqt.CodeDoesNotExist, moqt.CodeDuplicateSubscription:
		return src.peer.upstream
	default:
		return false
	}
}

// lost reports whether an established source has ended without its publisher
// meaning to end the track.
func (src *source) lost(err error) bool {
	if done, ok := errors.AsType[*moqt.DoneError](err); ok {
		// Without a stream to reset, a relay that has lost the track can only say INTERNAL_ERROR.
		canceled := done.Status == moqt.DoneInternalError && wire.Draft(src.peer.session.Draft()).SharesStream()
		return done.Status == moqt.DoneGoingAway || src.peer.upstream && (canceled || done.Status == moqt.DoneTooFarBehind)
	}
	if _, ok := errors.AsType[*moqt.ResetError](err); ok {
		return src.peer.upstream
	}
	_, refused := errors.AsType[*moqt.RequestError](err)
	return err != nil && !refused
}

// malformed reports whether the session, or the relay beyond it, has ended a
// request for a malformed track.
func malformed(err error) (reason string, ok bool) {
	if e, ok := errors.AsType[*moqt.DoneError](err); ok {
		return e.Reason, e.Status == moqt.DoneMalformedTrack
	}
	if e, ok := errors.AsType[*moqt.RequestError](err); ok {
		return e.Reason, e.Code == moqt.CodeMalformedTrack
	}
	e, ok := errors.AsType[*moqt.ResetError](err)
	return "", ok && e.Code == moqt.ResetMalformedTrack
}

// refusal returns what to tell a subscriber whose request failed upstream.
// GOING_AWAY would say that this relay is.
func refusal(err error) *moqt.RequestError {
	if e, ok := errors.AsType[*moqt.RequestError](err); ok && e.Code != moqt.CodeGoingAway {
		return e
	}
	return &moqt.RequestError{Code: moqt.CodeInternalError, Reason: reasonGone}
}

const reasonGone = "the publisher is gone"

// ending returns what to tell subscribers whose last source ended with err.
func ending(err error) (moqt.DoneStatus, string) {
	switch done, ok := errors.AsType[*moqt.DoneError](err); {
	case err == nil:
		return moqt.DoneTrackEnded, ""
	case !ok:
		return moqt.DoneInternalError, reasonGone
	case done.Status == moqt.DoneTooFarBehind:
		return moqt.DoneInternalError, "the relay fell behind the publisher"
	default:
		return done.Status, done.Reason
	}
}
