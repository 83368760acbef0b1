package momq

import (
	"cmp"
	"math"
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

// snapshotLife is how long the windows, once read, stand for the present ones.
// Reading them costs as much as all the rules, and the transport's interleaving
// budget has the last word with the live window.
const snapshotLife = 100 * time.Millisecond

// A pendingTracker is the annotator of pending_iframe. It knows a keyframe only
// as an object that takes its path more than one round.
type pendingTracker struct {
	conn    *transport.EventConn
	objects []pendingObject
	// paths is a snapshot of the connection's, good until expiry.
	paths  []transport.PathInfo
	expiry time.Time
	// smallest is the least window of the paths in use.
	smallest int
}

type pendingObject struct {
	message scheduler.MessageID
	size    int
}

func (t *pendingTracker) annotator() Annotator {
	return Annotator{Key: keyPending, Annotate: t.annotate, OnPaths: func([]Path) { t.expiry = time.Time{} }}
}

func (t *pendingTracker) annotate(now time.Time, _ *moqt.Outgoing) (string, bool) {
	for _, o := range t.objects {
		if t.refresh(now); o.size > t.windowOf(o.message) {
			return "true", true
		}
	}
	return "", false
}

// mayBeLarge reports whether an object is worth following before its path is known.
func (t *pendingTracker) mayBeLarge(now time.Time, size int) bool {
	t.refresh(now)
	return size > t.smallest
}

func (t *pendingTracker) refresh(now time.Time) {
	if now.Before(t.expiry) {
		return
	}
	t.paths, t.expiry, t.smallest = t.conn.AppendPaths(t.paths[:0]), now.Add(snapshotLife), math.MaxInt
	for i := range t.paths {
		if p := &t.paths[i]; p.State != transport.PathValidating {
			t.smallest = min(t.smallest, windowOf(p))
		}
	}
}

// windowOf assumes the worst of a message that has no path yet.
func (t *pendingTracker) windowOf(message scheduler.MessageID) int {
	id, placed := t.conn.MessagePath(message)
	for i := range t.paths {
		if p := &t.paths[i]; placed && p.ID == id {
			return windowOf(p)
		}
	}
	return t.smallest
}

func windowOf(p *transport.PathInfo) int { return cmp.Or(p.ConservativeWindow, p.Window) }

func (t *pendingTracker) follow(message scheduler.MessageID, size int) {
	if len(t.objects) == maxPending {
		t.objects = slices.Delete(t.objects, 0, 1)
	}
	t.objects = append(t.objects, pendingObject{message, size})
}

func (t *pendingTracker) onReceipt(r transport.Receipt) {
	t.objects = slices.DeleteFunc(t.objects, func(o pendingObject) bool { return o.message == r.ID })
}
