// Package ring is a growing first-in, first-out queue that allocates nothing
// once it has reached its working size.
package ring

// A Queue is a circular buffer. The zero value is empty. Pointers to its
// elements are valid until the next push.
type Queue[T any] struct {
	buf     []T // its length is a power of two
	head, n int
}

// Len returns the number of elements.
func (q *Queue[T]) Len() int { return q.n }

// At returns the i-th element from the front.
func (q *Queue[T]) At(i int) *T { return &q.buf[(q.head+i)&(len(q.buf)-1)] }

// Back returns the newest element.
func (q *Queue[T]) Back() *T { return q.At(q.n - 1) }

// Push adds v at the back.
func (q *Queue[T]) Push(v T) { *q.Extend() = v }

// Extend adds a zero element at the back and returns it.
func (q *Queue[T]) Extend() *T {
	if q.n == len(q.buf) {
		q.grow()
	}
	q.n++
	return q.Back()
}

func (q *Queue[T]) grow() {
	buf := make([]T, max(2*len(q.buf), 2))
	copy(buf[copy(buf, q.buf[q.head:]):], q.buf[:q.head])
	q.buf, q.head = buf, 0
}

// Pop removes the front element and returns it.
func (q *Queue[T]) Pop() T {
	v := q.buf[q.head]
	q.Drop()
	return v
}

// Drop removes the front element.
func (q *Queue[T]) Drop() {
	var zero T
	q.buf[q.head] = zero
	q.head = (q.head + 1) & (len(q.buf) - 1)
	if q.n--; q.n == 0 {
		q.head = 0 // a queue that is mostly empty stays in one cache line
	}
}

// Search returns the index of the first element that passes, given that all
// after it pass too, or Len.
func (q *Queue[T]) Search(pass func(*T) bool) int {
	lo, hi := 0, q.n
	for lo < hi {
		if mid := (lo + hi) / 2; pass(q.At(mid)) {
			hi = mid
		} else {
			lo = mid + 1
		}
	}
	return lo
}
