package channel

import (
	"bytes"

	"github.com/plait-quic/plait/scheduler"
)

// A fifo allocates nothing once it has grown.
type fifo[T any] struct {
	items []T
	head  int
}

func (f *fifo[T]) len() int    { return len(f.items) - f.head }
func (f *fifo[T]) front() T    { return f.items[f.head] }
func (f *fifo[T]) push(item T) { f.items = append(f.items, item) }

func (f *fifo[T]) pop() T {
	item := f.front()
	if f.head++; f.head >= f.len() {
		f.items, f.head = f.items[:copy(f.items, f.items[f.head:])], 0
	}
	return item
}

// A queue holds copies of messages, end to end.
type queue struct {
	limit   Limit
	data    bytes.Buffer
	entries fifo[queued]
}

type queued struct {
	size      int
	directive scheduler.Directive
}

func (q *queue) len() int { return q.entries.len() }

func (q *queue) fits(size int) bool {
	return q.len() == 0 || q.len() < positiveOr(q.limit.Messages, 1024) && q.data.Len()+size <= positiveOr(q.limit.Bytes, 4<<20)
}

// push queues p, and returns how many of the oldest had to go for it.
func (q *queue) push(p []byte, d scheduler.Directive) (dropped int64) {
	for ; !q.fits(len(p)); dropped++ {
		q.pop()
	}
	q.data.Write(p)
	q.entries.push(queued{len(p), d})
	return dropped
}

// pop returns the oldest message, which is valid until the next push.
func (q *queue) pop() ([]byte, scheduler.Directive) {
	e := q.entries.pop()
	return q.data.Next(e.size), e.directive
}
