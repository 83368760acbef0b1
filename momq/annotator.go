package momq

import (
	"time"

	"github.com/plait-quic/plait/moqt"
)

// An Annotator gives the rules of one session something that the relay knows,
// under a key that they match like metadata. Its funcs are called on the
// session's loop, and either may be nil.
type Annotator struct {
	// Key is reserved: a publisher's metadata under it is never matched, whether
	// the annotation is present or not.
	Key string
	// OnPaths is called whenever a path opens or closes, or changes its status
	// or labels. The slice may be kept, but not changed.
	OnPaths func(paths []Path)
	// Annotate returns the annotation for an object that is about to be
	// queued, if there is one. It is asked at most once for each object, and
	// only if a rule turns on the answer. It should allocate nothing.
	Annotate func(now time.Time, o *moqt.Outgoing) (value string, ok bool)
}

// An AnnotatorFactory makes the annotator of a session that has negotiated
// MoMQ. The session's connection has the live state of each path.
type AnnotatorFactory func(*moqt.Session) Annotator
