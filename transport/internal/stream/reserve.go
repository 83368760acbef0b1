package stream

import (
	"time"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/internal/outbox"
	"github.com/plait-quic/plait/transport/internal/sendq"
)

const (
	// The reserve is a part of the peer's window, up to maxReserve.
	reservedPart = 8
	maxReserve   = 32 << 10
	// minTopUp is the least credit that is worth a frame to a peer that runs low.
	minTopUp = 4 << 10
	// reservePatience is how long the peer has to answer a DATA_BLOCKED frame.
	reservePatience = 5 * time.Second
)

// urgent are the classes that may use the reserve.
var urgent = ^sendq.Below(scheduler.Critical)

// A reserve is the last of the connection's credit, which is kept for the critical
// class. Nothing obliges a peer to give more before that is used too, so one that
// stays mute while other classes wait has the reserve waived.
type reserve struct {
	size   uint64
	waived bool
	// reviewAt is set while other classes wait, and unanswered once the peer has been asked.
	reviewAt   time.Time
	unanswered bool
}

// noteClass starts the reserve when the application first names the critical class.
func (set *Set) noteClass(c scheduler.Class) {
	if c == scheduler.Critical && set.reserve == nil {
		set.reserve = &reserve{size: min(set.Credit()/reservedPart, maxReserve)}
	}
}

// creditFor returns how many more new bytes of class c may be sent.
func (set *Set) creditFor(c scheduler.Class) uint64 {
	credit := set.Credit()
	if r := set.reserve; r != nil && !r.waived && !urgent.Has(c) {
		return credit - min(credit, r.size)
	}
	return credit
}

// Credited returns the classes that have connection-level credit.
func (set *Set) Credited() sendq.Classes {
	switch {
	case set.creditFor(scheduler.Bulk) > 0:
		return sendq.AllClasses
	case set.Credit() > 0:
		return urgent
	}
	return 0
}

// onLimit takes any word of the peer's limit, given the credit before and after it.
func (r *reserve) onLimit(before, after uint64) {
	r.unanswered = false
	if after == before {
		return
	}
	if r.waived && before > 0 {
		// This peer does not wait for the last byte, but its window may have shrunk.
		r.waived, r.size = false, 0
	}
	r.size, r.reviewAt = max(r.size, min(after/reservedPart, maxReserve)), time.Time{}
}

// ReviewReserve asks a peer for credit while only the reserve keeps data waiting, and
// waives that if no answer comes. An unreachable peer is not expected to answer.
func (set *Set) ReviewReserve(now time.Time, reachable bool) {
	switch r := set.reserve; {
	case r == nil || r.reviewAt.IsZero():
	case !reachable:
		r.unanswered = false
		r.reviewAt = now.Add(reservePatience)
	case now.Before(r.reviewAt):
	case r.unanswered:
		r.waived, r.unanswered, r.reviewAt = true, false, time.Time{}
	default:
		r.unanswered, r.reviewAt, set.blocked = true, now.Add(reservePatience), true
		set.control.Push(outbox.Ref{Kind: outbox.DataBlocked})
	}
}

// WatchReserve ends a round of sending. It returns when the reserve is to be
// reviewed, or the zero time.
func (set *Set) WatchReserve(now time.Time) time.Time {
	r := set.reserve
	switch {
	case r == nil:
		return time.Time{}
	case set.Credited() != urgent || !set.queue.Starved.Offers(^urgent):
		r.unanswered, r.reviewAt = false, time.Time{}
	case r.reviewAt.IsZero():
		r.reviewAt = now.Add(reservePatience)
	}
	return r.reviewAt
}

// runsLow reports whether the peer may be down to its reserve, and enough has been
// read to top that up. Unread bulk data can keep the usual update from ever being due.
func (w *window) runsLow() bool {
	return w.limit-w.received <= min(w.size/reservedPart, maxReserve) &&
		w.consumed+w.size-w.limit >= min(w.size/(4*reservedPart), minTopUp)
}
