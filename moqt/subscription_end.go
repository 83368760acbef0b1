package moqt

import (
	"time"

	"github.com/plait-quic/plait/moqt/internal/wire"
)

func (sub *Subscription) received(m wire.Message) error {
	done, ok := m.(*wire.PublishDone)
	if !ok || sub.done != nil {
		return errUnexpected
	}
	sub.done = done
	sub.drain()
	return nil
}

func (sub *Subscription) peerFinished() {
	sub.peerCanceled(&DoneError{DoneInternalError, "the publisher left without PUBLISH_DONE"})
}

func (sub *Subscription) peerCanceled(err error) {
	if sub.done == nil {
		sub.abort(ResetCanceled, err)
	}
}

// drain ends the subscription once PUBLISH_DONE has come and so has all that it counts.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-publish_done
func (sub *Subscription) drain() {
	if sub.done == nil || sub.ended || sub.pending() {
		return
	}
	switch complete := len(sub.streams) == 0 && sub.join == nil && sub.seen >= sub.done.Streams; {
	case DoneStatus(sub.done.Status) == DoneTooFarBehind: // it has reset streams that we may never see
		sub.conclude()
	case complete && sub.datagrams:
		sub.datagrams = false
		sub.timer.set(sub.session.loop, datagramLull, sub.drain)
	case complete:
		sub.conclude()
	case !sub.timer.isSet():
		sub.progress = false
		sub.timer.set(sub.session.loop, sub.patience(), sub.stalled)
	}
}

func (sub *Subscription) patience() time.Duration {
	p := sub.info.Properties
	return max(drainTimeout,
		sooner(sub.options.ObjectTimeout, p.duration(PropertyObjectTimeout)),
		sooner(sub.options.SubgroupTimeout, p.duration(PropertySubgroupTimeout)))
}

// stalled gives up on streams that have not begun: they were reset before their
// headers, or the count is a guess. A stream that has begun ends by itself.
func (sub *Subscription) stalled() {
	if sub.progress || len(sub.streams) > 0 || sub.join != nil {
		sub.drain()
	} else {
		sub.conclude()
	}
}

// publisherLeft stops waiting for what may not exist: more datagrams, or streams
// that the publisher did not count.
func (sub *Subscription) publisherLeft() {
	const uncounted = 1<<62 - 1
	if done := sub.done; done != nil && len(sub.streams) == 0 && sub.join == nil && (sub.seen >= done.Streams || done.Streams >= uncounted) {
		sub.conclude()
	}
}

func (sub *Subscription) conclude() {
	if status := DoneStatus(sub.done.Status); status == DoneTrackEnded || status == DoneSubscriptionEnded {
		sub.end(nil)
	} else {
		sub.end(&DoneError{status, sub.done.Reason})
	}
	sub.finish()
}

func (sub *Subscription) cleanUp(err error) {
	if sub.hasAlias {
		sub.session.in.unbind(sub)
	}
	if sub.join != nil {
		sub.join.Cancel()
	}
	for _, r := range sub.streams {
		r.stop(ResetCanceled)
		sub.session.later(func() { sub.reportEnd(r, err) })
	}
	sub.streams = nil
}
