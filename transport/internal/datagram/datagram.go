// Package datagram queues the DATAGRAM frames of a connection (RFC 9221), and
// offers them through its send queue beside the streams.
package datagram

import (
	"errors"
	"math"
	"sync"
	"time"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/internal/outbox"
	"github.com/plait-quic/plait/transport/internal/ring"
	"github.com/plait-quic/plait/transport/internal/sendq"
)

const (
	// Capacity is how many datagrams can wait.
	Capacity = 1024
	// classFloor is how many of each class can wait even in a full queue, so that
	// no class shuts another out.
	classFloor = 64
	// Overhead is the most that a frame adds to a datagram.
	Overhead = 3
)

// The reasons for refusing a datagram.
var (
	ErrUnsupported = errors.New("the peer takes no datagrams")
	ErrTooLarge    = errors.New("datagram too large")
	ErrFull        = errors.New("too many datagrams wait to be sent")
)

type buffer struct{ b []byte }

var buffers = sync.Pool{New: func() any { return new(buffer) }}

type item struct {
	id        scheduler.MessageID
	data      *buffer
	order     scheduler.Order
	directive scheduler.Directive
}

// A Queue holds the datagrams that wait to be sent.
type Queue struct {
	// MaxSize is the largest datagram that some path carries. Larger ones,
	// queued before it shrank, are dropped.
	MaxSize int
	// Multipath reports that there is more than one path, so that it pays to learn
	// early that one has gone silent.
	Multipath bool
	// Sent and Dropped count datagrams.
	Sent, Dropped int64

	queue        *sendq.Queue
	lines        []*line
	count, bytes int
	reports      map[scheduler.MessageID]sendq.Receipt // in flight
}

// A line holds, in order, the datagrams that rank alike up to Order.Minor.
type line struct {
	queue *Queue
	entry sendq.Entry
	rank  scheduler.Rank
	items ring.Queue[item]
	bytes int
}

// Init prepares the queue.
func (q *Queue) Init(queue *sendq.Queue) { q.queue = queue }

// Len counts the datagrams that wait.
func (q *Queue) Len() int { return q.count }

// Backlog counts their bytes.
func (q *Queue) Backlog() int { return q.bytes }

// Push queues a copy of p.
func (q *Queue) Push(p []byte, order scheduler.Order, d *scheduler.Directive) (scheduler.MessageID, error) {
	switch {
	case len(p) > q.MaxSize:
		return 0, ErrTooLarge
	case q.count >= Capacity && q.waiting(d.Class) >= classFloor:
		return 0, ErrFull
	}
	data := buffers.Get().(*buffer)
	data.b = append(data.b[:0], p...)
	id := q.queue.History.NewMessage()
	l := q.lineOf(scheduler.Rank{Class: d.Class, Priority: d.Priority, Order: scheduler.Order{Major: order.Major}})
	l.items.Push(item{id, data, order, *d})
	q.count++
	q.bytes += len(p)
	l.bytes += len(p)
	if l.items.Len() == 1 {
		l.Refresh()
	}
	return id, nil
}

func (q *Queue) waiting(class scheduler.Class) (count int) {
	for _, l := range q.lines {
		if l.rank.Class.Effective() == class.Effective() {
			count += l.items.Len()
		}
	}
	return count
}

func (q *Queue) lineOf(rank scheduler.Rank) *line {
	var spare *line
	for _, l := range q.lines {
		if l.items.Len() == 0 {
			spare = l
		} else if l.rank == rank {
			return l
		}
	}
	if spare == nil {
		spare = &line{queue: q}
		spare.entry.Source = spare
		q.lines = append(q.lines, spare)
	}
	spare.rank = rank
	return spare
}

// Settle reports a datagram that was acknowledged, or with the zero time lost.
func (q *Queue) Settle(ref *outbox.Ref, ackedAt time.Time) {
	if r, ok := q.reports[scheduler.MessageID(ref.ID)]; ok {
		delete(q.reports, r.ID)
		r.Acked, r.Lost = ackedAt, ackedAt.IsZero()
		q.queue.History.Receipts.Push(r)
	}
}

func (l *line) Describe(now time.Time, h *sendq.Head) bool {
	for ; l.items.Len() > 0; l.pop() {
		it := l.items.At(0)
		if size := len(it.data.b); l.sendable(it, now) {
			*h = sendq.Head{
				Kind: scheduler.Datagram, Message: it.id, Directive: &it.directive,
				Size: size, Total: size, Following: l.bytes - size,
				SendWindow: math.MaxInt32, MinRoom: size + Overhead,
			}
			return true
		}
		l.queue.Dropped++
		if it.directive.Report {
			l.queue.queue.History.Receipts.Push(sendq.Receipt{ID: it.id, Lost: true})
		}
	}
	return false
}

func (l *line) sendable(it *item, now time.Time) bool {
	return len(it.data.b) <= l.queue.MaxSize && (it.directive.Deadline.IsZero() || !now.After(it.directive.Deadline))
}

func (*line) Bind(scheduler.PathID) {}

func (l *line) Write(now time.Time, p *outbox.Packet, path scheduler.PathID) sendq.Outcome {
	q, it := l.queue, l.items.At(0)
	p.Buf, p.Eliciting = (&packet.Datagram{Data: it.data.b}).Append(p.Buf), true
	if q.Multipath && !it.directive.Deadline.IsZero() {
		p.Timely, p.Urgent = true, true
	}
	q.queue.History.Place(it.id, path)
	if it.directive.Report {
		if q.reports == nil {
			q.reports = make(map[scheduler.MessageID]sendq.Receipt)
		}
		q.reports[it.id] = sendq.Receipt{ID: it.id, FirstSent: now, Path: path}
		p.Add(p.Buf, outbox.Ref{Kind: outbox.Datagram, ID: uint64(it.id)})
	}
	q.Sent++
	l.pop()
	return sendq.Ended
}

func (l *line) pop() {
	data := l.items.At(0).data
	l.items.Drop()
	l.bytes -= len(data.b)
	l.queue.count--
	l.queue.bytes -= len(data.b)
	buffers.Put(data)
}

func (l *line) Refresh() {
	if l.items.Len() == 0 {
		l.queue.queue.Remove(&l.entry)
		return
	}
	rank := l.rank
	rank.Order = l.items.At(0).order
	l.queue.queue.Update(&l.entry, rank, 0)
}
