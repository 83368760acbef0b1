package momq

import (
	"strconv"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/scheduler"
)

// steering is all that a session does for each object: it evaluates the policy,
// and remembers what later objects will ask about this one.
type steering struct {
	policy  *policy
	pending pendingTracker
	// watchSizes is set while a rule mentions pending_iframe.
	watchSizes bool
	// history is made for the first rule with an affinity, and outlives it.
	history *history
	// large is carried from direct to queued.
	large bool
}

func (s *steering) setPolicy(p *policy) {
	s.policy, s.watchSizes = p, p.annotations.byKey[keyPending] != nil
	if p.objectID != nil && s.history == nil {
		s.history = new(history)
	}
}

func (s *steering) direct(now time.Time, o *moqt.Outgoing, d *scheduler.Directive) {
	if id, ok := s.policy.direct(now, o, d); ok {
		d.Affinity = s.history.find(digest(o.Track, o.Group, id))
	}
	s.large = s.watchSizes && s.pending.mayBeLarge(o.Size)
	d.Report = d.Report || s.large
}

// queued follows the call of direct for the same object.
func (s *steering) queued(o *moqt.Outgoing, message scheduler.MessageID) {
	if s.large {
		s.pending.follow(message, o.Size)
	}
	if s.policy.objectID == nil {
		return
	}
	id, ok := s.policy.lookup(s.policy.objectID)
	if !ok {
		var digits [20]byte
		id = strconv.AppendUint(digits[:0], o.ID, 10)
	}
	s.history.record(digest(o.Track, o.Group, id), message)
}
