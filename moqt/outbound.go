package moqt

import (
	"slices"
	"time"

	"github.com/plait-quic/plait/moqt/internal/wire"
	"github.com/plait-quic/plait/scheduler"
)

// outbound shares a session's stream credit and backlog among its senders.
type outbound struct {
	session   *Session
	senders   []*sender
	issued    uint64       // their numbers
	waiting   []*outStream // for credit
	takeTurns bool
	datagrams int64 // that the transport has taken
	// backlog is at least what the senders hold. Writes raise it, and only when
	// it passes the limit is it worked out anew, so a write costs one addition.
	backlog int

	// Room for the header being encoded or decoded, which would otherwise be allocated.
	scratch []byte
	header  wire.Object
}

// TakeTurns has the session ignore publishers' priorities when it chooses what to
// send. That suits a link that carries the tracks of publishers who are strangers,
// where one could starve the rest. The peer still learns the priorities.
func (s *Session) TakeTurns() {
	s.out.takeTurns = true
	for _, sender := range s.out.senders {
		sender.reorder()
	}
}

// A sender is what a publication and the answer to a fetch share: a request of
// the peer's, and the streams of objects that it leads to.
type sender struct {
	answerable
	owner      streamOwner
	number     uint64
	priority   uint8 // the subscriber's
	descending bool

	streams []*outStream // until they are acknowledged
	opened  uint64
	// head is the group that comes first in group order, among the streams.
	head uint64

	timeouts
	expiry    alarm
	expiresAt time.Time
}

// timeouts are the delivery timeouts, where zero is never.
type timeouts struct{ objectTimeout, subgroupTimeout time.Duration }

type streamOwner interface {
	// streamChanged says that a stream has room again, is acknowledged, was
	// stopped, or is gone.
	streamChanged()
	// fallBehind ends the request, for its backlog.
	fallBehind()
}

func (s *sender) init(r *request, owner streamOwner, params *wire.Params) {
	out := &r.session.out
	out.issued++
	out.senders = append(out.senders, s)
	*s = sender{answerable: answerable{r}, owner: owner, number: out.issued, priority: params.Priority.Or(defaultPriority)}
}

// canNumber reports whether the draft's integers reach the object.
func (s *sender) canNumber(o *Object) bool {
	return max(o.Group, o.Subgroup, o.ID) <= s.session.draft.MaxInt()
}

// retire resets what is left of the streams.
func (s *sender) retire(code ResetCode) {
	out := &s.session.out
	out.senders = without(out.senders, s)
	out.waiting = slices.DeleteFunc(out.waiting, func(o *outStream) bool { return o.from == s })
	for _, o := range s.streams {
		o.detach(code)
	}
	s.streams = nil
	s.expiry.stop()
}

// order maps MoQT's priorities onto the transport's. Groups count from the
// sender's head, since group IDs mean nothing across tracks: the heads of equal
// subscriptions take turns.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-scheduling-algorithm
func (s *sender) order(h *wire.Stream) scheduler.Order {
	const half = 1<<32 - 1
	distance := max(h.Group, s.head) - min(h.Group, s.head)
	if h.Kind == wire.FetchStream {
		return s.orderOf(h.Priority, 0)
	}
	return s.orderOf(h.Priority, min(distance, half)<<32|min(h.Subgroup, half))
}

func (s *sender) orderOf(publisherPriority uint8, minor uint64) scheduler.Order {
	if s.session.out.takeTurns {
		publisherPriority = defaultPriority
	}
	return scheduler.Order{Major: uint64(s.priority)<<8 | uint64(publisherPriority), Minor: minor, Track: s.number}
}

func (s *sender) reorder() {
	for _, o := range s.streams {
		if o.stream != nil && !o.dead {
			o.stream.SetOrder(s.order(&o.header))
		}
	}
}

func (s *sender) precedes(a, b uint64) bool { return a != b && a < b != s.descending }

// add starts a stream, which waits if there is no credit for it.
func (s *sender) add(header wire.Stream) *outStream {
	o := &outStream{from: s, header: header}
	if len(s.streams) == 0 || s.precedes(header.Group, s.head) {
		s.head = header.Group
		s.reorder()
	}
	s.streams = append(s.streams, o)
	out := &s.session.out
	if len(out.waiting) > 0 || !o.open() {
		out.waiting = append(out.waiting, o)
	}
	out.backlog += streamCost
	return o
}

func (s *sender) remove(o *outStream) {
	s.streams = without(s.streams, o)
	if o.header.Group == s.head && len(s.streams) > 0 {
		head := s.streams[0].header.Group
		for _, other := range s.streams {
			if s.precedes(other.header.Group, head) {
				head = other.header.Group
			}
		}
		if head != s.head {
			s.head = head
			s.reorder()
		}
	}
	s.owner.streamChanged()
}

// open gives streams to those that wait, the most urgent first.
func (out *outbound) open() {
	for len(out.waiting) > 0 {
		next := slices.MinFunc(out.waiting, func(a, b *outStream) int {
			ra, rb := scheduler.Rank{Order: a.from.order(&a.header)}, scheduler.Rank{Order: b.from.order(&b.header)}
			return ra.Compare(&rb)
		})
		if !next.open() {
			return
		}
		out.waiting = without(out.waiting, next)
	}
}

// held returns the memory that the peer keeps in use, and how much of that is
// one object, which may be as large as it likes.
func (s *sender) held() (total, object int) {
	for _, o := range s.streams {
		bytes, cost := o.held()
		total, object = total+cost, max(object, min(bytes, o.largest))
	}
	return total, object
}

// audit ends the senders that lag most until the rest fit.
func (out *outbound) audit() {
	limit := out.session.config.MaxBacklog
	for out.backlog > limit {
		var worst *sender
		var most int
		out.backlog = 0
		for _, s := range out.senders {
			total, object := s.held()
			if out.backlog += total - object; total-object > most {
				worst, most = s, total-object
			}
		}
		if out.backlog > limit {
			worst.owner.fallBehind()
		}
	}
	// A peer that hovers at the limit must not cost an audit per write.
	out.backlog = min(out.backlog, limit-limit/16)
}

// expireBy has the streams' deadlines checked at a time, or sooner.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-delivery-timeouts-and-data-
func (s *sender) expireBy(at time.Time) {
	if loop := s.session.loop; !s.expiry.isSet() || at.Before(s.expiresAt) {
		s.expiresAt = at
		s.expiry.set(loop, at.Sub(loop.Now()), s.expire)
	}
}

func (s *sender) expire() {
	now := s.session.loop.Now()
	for _, o := range slices.Clone(s.streams) {
		switch at := o.deadline(); {
		case at.IsZero():
		case at.After(now):
			s.expireBy(at)
		default:
			o.reset(ResetDeliveryTimeout, o.headerSize)
		}
	}
}
