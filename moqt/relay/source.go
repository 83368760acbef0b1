package relay

import (
	"errors"

	"github.com/plait-quic/plait/moqt"
)

// A source is the relay's subscription to one publisher of a track.
type source struct {
	name   moqt.FullName
	peer   *peer
	home   *shard
	pushed bool // the peer sent PUBLISH

	subscription *moqt.Subscription // belongs to the peer's loop
	hub          *hub               // belongs to home
}

// publish accepts a track whether or not anyone wants it yet, which keeps the
// cache ready for the first who does.
func (p *peer) publish(sub *moqt.Subscription) {
	name := sub.Name()
	src := &source{name: name, peer: p, home: p.shard.relay.home(name.Key()), pushed: true, subscription: sub}
	src.tell(func() { src.home.hub(name).add(src) })
	sub.Accept(moqt.SubscribeOptions{}, src.handler())
}

// subscribe asks for everything, whatever the subscribers filter, so that their
// coming and going never concerns the publisher.
func (src *source) subscribe() {
	src.peer.shard.loop.Post(func() {
		src.subscription = src.peer.session.Subscribe(src.name, moqt.SubscribeOptions{}, src.handler())
	})
}

func (src *source) cancel() { src.peer.shard.loop.Post(func() { src.subscription.Cancel() }) }

func (src *source) requestGroup() {
	src.peer.shard.loop.Post(func() { src.subscription.Update(moqt.SubscribeOptions{NewGroup: true}) })
}

// tell runs f on the hub's loop.
func (src *source) tell(f func()) { src.peer.shard.forward(src.home, f) }

func (src *source) handler() moqt.TrackHandler {
	return moqt.TrackHandler{
		OnAccept:   func(info moqt.TrackInfo) { src.tell(func() { src.hub.established(info) }) },
		OnSubgroup: func(s moqt.Subgroup) moqt.SubgroupSink { return &inflow{source: src, subgroup: s} },
		OnObject:   func(o moqt.Object) { src.tell(func() { src.hub.datagram(&o) }) },
		OnEnd:      func(err error) { src.tell(func() { src.hub.remove(src, err) }) },
	}
}

// refusal returns what to tell a subscriber whose request failed upstream.
func refusal(err error) *moqt.RequestError {
	if e, ok := errors.AsType[*moqt.RequestError](err); ok {
		return e
	}
	return &moqt.RequestError{Code: moqt.CodeInternalError, Reason: "the publisher is gone"}
}

// ending returns what to tell subscribers whose last source ended with err.
func ending(err error) (moqt.DoneStatus, string) {
	switch done, ok := errors.AsType[*moqt.DoneError](err); {
	case err == nil:
		return moqt.DoneTrackEnded, ""
	case !ok:
		return moqt.DoneInternalError, "the publisher is gone"
	case done.Status == moqt.DoneTooFarBehind:
		return moqt.DoneInternalError, "the relay fell behind the publisher"
	default:
		return done.Status, done.Reason
	}
}
