package momq

import (
	"cmp"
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
	// paths is a snapshot of the connection's, taken at pathsAt.
	paths   []transport.PathInfo
	pathsAt time.Time
}

type pendingObject struct {
	message scheduler.MessageID
	size    int
}

func (*pendingTracker) Key() string { return keyPending }

func (t *pendingTracker) OnPaths([]Path) { t.pathsAt = time.Time{} }

func (t *pendingTracker) Annotate(now time.Time, _ *moqt.Outgoing) (string, bool) {
	for _, o := range t.objects {
		path, placed := t.conn.MessagePath(o.message)
		if t.exceedsWindow(now, o.size, func(id scheduler.PathID) bool { return !placed || id == path }) {
			return "true", true
		}
	}
	return "", false
}

// mayBeLarge reports whether an object is worth following before its path is known.
func (t *pendingTracker) mayBeLarge(now time.Time, size int) bool {
	return t.exceedsWindow(now, size, func(scheduler.PathID) bool { return true })
}

func (t *pendingTracker) exceedsWindow(now time.Time, size int, on func(scheduler.PathID) bool) bool {
	if !now.Equal(t.pathsAt) {
		t.paths, t.pathsAt = t.conn.AppendPaths(t.paths[:0]), now
	}
	for i := range t.paths {
		p := &t.paths[i]
		if p.State != transport.PathValidating && on(p.ID) && size > cmp.Or(p.ConservativeWindow, p.Window) {
			return true
		}
	}
	return false
}

func (t *pendingTracker) follow(message scheduler.MessageID, size int) {
	if len(t.objects) == maxPending {
		t.objects = slices.Delete(t.objects, 0, 1)
	}
	t.objects = append(t.objects, pendingObject{message, size})
}

func (t *pendingTracker) onReceipt(r transport.Receipt) {
	t.objects = slices.DeleteFunc(t.objects, func(o pendingObject) bool { return o.message == r.ID })
}
