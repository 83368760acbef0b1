package sendq

import (
	"slices"
	"time"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/internal/outbox"
)

// A Source is something with frames to send.
type Source interface {
	// Describe fills in what is next. It returns false if nothing is, after all.
	Describe(now time.Time, h *Head) bool
	// Bind ties the rest of the next message to a path.
	Bind(path scheduler.PathID)
	// Write adds the next frame to a packet for path. Once the source has
	// nothing more of what Describe last told, it reports that.
	Write(now time.Time, p *outbox.Packet, path scheduler.PathID) Outcome
	// Refresh brings the source's entry up to date after writing.
	Refresh()
}

// An Outcome is the result of [Source.Write].
type Outcome uint8

// The outcomes.
const (
	// Full means that more follows in another packet.
	Full Outcome = iota
	// Ended means that whatever follows needs a new decision.
	Ended
)

// A Head describes the next bytes of a [Source].
type Head struct {
	Kind      scheduler.Kind
	Message   scheduler.MessageID
	Directive *scheduler.Directive
	// Size is what remains to be sent, of Total.
	Size, Total int
	// Following are the source's bytes after those.
	Following  int
	SendWindow int
	Saturated  bool
	// Starved reports that the bytes lack connection-level credit.
	Starved bool
	// MinRoom is the least room in a packet that is of use.
	MinRoom int

	Bound, Failed OptionalPath
}

// An OptionalPath is a path, or none when zero.
type OptionalPath uint64

// On returns path as an OptionalPath.
func On(path scheduler.PathID) OptionalPath { return OptionalPath(path) + 1 }

// Path returns the path, which is 0 if there is none.
func (o OptionalPath) Path() scheduler.PathID { return scheduler.PathID(max(o, 1) - 1) }

// An Entry is a source's place in the queue.
type Entry struct {
	Source Source

	rank    scheduler.Rank
	message scheduler.MessageID
	turn    uint64

	lane  *Lane // nil while it is not queued
	index int
	bound int // what it adds to the lane's Queued
}

// Queued reports whether the entry is in the queue.
func (e *Entry) Queued() bool { return e.lane != nil }

// Class returns the effective class of the entry's next bytes.
func (e *Entry) Class() scheduler.Class { return e.rank.Class }

func (e *Entry) before(other *Entry) bool {
	if c := e.rank.Compare(&other.rank); c != 0 {
		return c < 0
	}
	return e.turn < other.turn
}

// A Queue is all the sources of a connection that have something to send. The
// zero value is empty.
type Queue struct {
	// Starved holds the entries that wait for connection-level credit.
	Starved Lane
	History History

	fresh Lane // those that have yet to be placed
	paths []*Lane
	turns uint64
	size  int

	census census
	used   Classes // all that have ever been queued
}

// AddLane adds a path's lane.
func (q *Queue) AddLane(l *Lane) { q.paths = append(q.paths, l) }

// RemoveLane removes a path's lane, and has its entries placed anew.
func (q *Queue) RemoveLane(l *Lane) {
	q.Flush(l)
	q.paths = slices.DeleteFunc(q.paths, func(other *Lane) bool { return other == l })
}

// Flush has a lane's entries placed anew.
func (q *Queue) Flush(l *Lane) {
	q.release(l)
	q.moveAll(l, &q.fresh)
}

func (q *Queue) moveAll(from, to *Lane) {
	for from.size > 0 {
		q.move(from.first(nil, 0), to)
	}
}

// Len returns the number of entries.
func (q *Queue) Len() int { return q.size }

// Sendable reports whether any entry waits for something other than credit, given
// the classes that have some.
func (q *Queue) Sendable(credited Classes) bool {
	return q.size > q.Starved.Len() || q.Starved.Offers(credited)
}

// Update queues e, or has it placed anew, for the given message or none.
func (q *Queue) Update(e *Entry, rank scheduler.Rank, message scheduler.MessageID) {
	rank.Class = rank.Class.Effective()
	if e.lane == &q.fresh && e.rank == rank && e.message == message {
		return
	}
	if e.lane == nil {
		q.size++
		q.Yield(e)
	} else {
		e.lane.remove(e)
		q.census[e.rank.Class]--
	}
	e.rank, e.message = rank, message
	q.census[rank.Class]++
	q.used |= Only(rank.Class)
	q.fresh.push(e)
}

// Remove takes e out of the queue, if it is in.
func (q *Queue) Remove(e *Entry) {
	if e.lane != nil {
		e.lane.remove(e)
		q.size--
		q.census[e.rank.Class]--
	}
}

// Yield puts e behind its equals.
func (q *Queue) Yield(e *Entry) {
	q.turns++
	e.turn = q.turns
	if e.lane != nil {
		e.lane.heapOf(e).down(e.index)
	}
}

// Open starts a round of sending, in which each lane's head is considered again,
// and starved entries if their class is credited.
func (q *Queue) Open(credited Classes) {
	q.Starved.settled, q.fresh.settled = ^credited, 0
	for _, l := range q.paths {
		l.settled = 0
	}
}

// Next returns the first entry in rank that might be sent in this round, or nil.
func (q *Queue) Next() *Entry {
	best := q.Starved.better(q.fresh.better(nil))
	for _, l := range q.paths {
		if l.large != nil && l.large.held.Len() > 0 && !q.underway(l.large, l) {
			q.release(l)
			return q.Next()
		}
		best = l.better(best)
	}
	return best
}

// Park makes e wait in l for the rest of the round, with bound bytes that will
// take no other path. So do the others of its class there.
func (q *Queue) Park(e *Entry, l *Lane, bound int) {
	if e.lane != l {
		q.move(e, l)
	}
	l.heapOf(e).bound += bound - e.bound
	e.bound = bound
	l.settled |= Only(e.rank.Class)
}

func (q *Queue) move(e *Entry, to *Lane) {
	e.lane.remove(e)
	to.push(e)
}
