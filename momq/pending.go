package momq

import (
	"slices"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
)

const keyPending = "pending_iframe"

// maxPending bounds the objects that a pendingTracker follows. Past it, the
// oldest is forgotten.
const maxPending = 32

// A pendingTracker is the annotator of pending_iframe. It knows a keyframe only
// as an object that takes its path more than one round.
type pendingTracker struct {
	conn    *transport.EventConn
	objects []pendingObject
}

type pendingObject struct {
	message scheduler.MessageID
	size    int
}

func (t *pendingTracker) annotator() Annotator {
	return Annotator{Key: keyPending, Annotate: t.annotate}
}

func (t *pendingTracker) annotate(time.Time, *moqt.Outgoing) (string, bool) {
	for _, o := range t.objects {
		if o.size > t.conn.ConservativeWindow(o.message) {
			return "true", true
		}
	}
	return "", false
}

// mayBeLarge reports whether an object is worth following before its path is known.
func (t *pendingTracker) mayBeLarge(size int) bool { return size > t.conn.ConservativeWindow(0) }

func (t *pendingTracker) follow(message scheduler.MessageID, size int) {
	if len(t.objects) == maxPending {
		t.objects = slices.Delete(t.objects, 0, 1)
	}
	t.objects = append(t.objects, pendingObject{message, size})
}

func (t *pendingTracker) onReceipt(r transport.Receipt) {
	t.objects = slices.DeleteFunc(t.objects, func(o pendingObject) bool { return o.message == r.ID })
}
