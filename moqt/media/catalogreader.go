package media

import (
	"errors"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/transport"
)

// A relay is asked to hold the catalog's subscription for rendezvous. If it
// will not, it is asked again after a pause that it may choose within bounds.
const (
	rendezvous    = time.Hour
	minRetryPause = 500 * time.Millisecond
	maxRetryPause = 10 * time.Second
)

// A catalogReader asks for a namespace's catalog until it has a publisher.
type catalogReader struct {
	name      moqt.FullName
	onCatalog func(moqt.Object)
	onEnd     func(error)

	session      *moqt.Session
	subscription *moqt.Subscription
	timer        *transport.Timer
}

func newCatalogReader(loop *transport.Loop, ns moqt.Namespace, onCatalog func(moqt.Object), onEnd func(error)) *catalogReader {
	r := &catalogReader{name: moqt.FullName{Namespace: ns, Name: catalogName}, onCatalog: onCatalog, onEnd: onEnd}
	r.timer = loop.NewTimer(func() { r.ask(r.session) })
	return r
}

// ask subscribes, in place of any earlier subscription, so that the newest catalog comes.
func (r *catalogReader) ask(session *moqt.Session) {
	r.stop()
	var this *moqt.Subscription
	this = session.Subscribe(r.name, moqt.SubscribeOptions{Wait: rendezvous, Join: 1, Priority: 1}, moqt.TrackHandler{
		OnObject: func(o moqt.Object) {
			// Later objects of a group are changes, which one container cannot follow.
			if r.subscription == this && o.ID == 0 && o.Status == moqt.StatusNormal {
				r.onCatalog(o)
			}
		},
		OnEnd: func(err error) {
			if r.subscription == this {
				r.ended(err)
			}
		},
	})
	r.session, r.subscription = session, this
}

// askAgain asks the same session after a pause.
func (r *catalogReader) askAgain(pause time.Duration) {
	r.timer.Reset(r.session.Loop().Now().Add(pause))
}

func (r *catalogReader) ended(err error) {
	r.subscription = nil
	if refusal, ok := errors.AsType[*moqt.RequestError](err); ok && (refusal.Code == moqt.CodeTimeout || refusal.Code == moqt.CodeDoesNotExist) {
		r.askAgain(min(max(refusal.Retry, minRetryPause), maxRetryPause))
	} else {
		r.onEnd(err)
	}
}

func (r *catalogReader) stop() {
	r.timer.Stop()
	if subscription := r.subscription; subscription != nil {
		r.subscription = nil
		subscription.Cancel()
	}
}
