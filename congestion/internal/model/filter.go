package model

import (
	"slices"
	"time"

	"github.com/plait-quic/plait/congestion"
)

// MaxPeriods is the longest memory of a [Max].
const MaxPeriods = 10

// A Max is the largest value of the last few periods, whatever its user takes a
// period to be.
type Max[T int | congestion.Rate] struct {
	periods [MaxPeriods]T // newest first
	largest T
}

// Value returns the maximum, or zero.
func (m *Max[T]) Value() T { return m.largest }

// Add takes a value of the current period.
func (m *Max[T]) Add(v T) {
	m.periods[0], m.largest = max(m.periods[0], v), max(m.largest, v)
}

// Advance begins a period, and remembers length of them, the new one included.
func (m *Max[T]) Advance(length int) {
	copy(m.periods[1:], m.periods[:length-1])
	clear(m.periods[length:])
	m.periods[0] = 0
	m.largest = slices.Max(m.periods[:])
}

// Aggregation estimates how far ACKs run ahead of the delivery rate, which is
// what a sender needs in hand to get through the silence between their batches.
// It is BBR.extra_acked. Its user advances it each round.
type Aggregation struct {
	Max[int]
	start     time.Time
	delivered int
}

// Restart begins a new interval, so that idle time does not count as silence.
func (a *Aggregation) Restart(now time.Time) { a.start, a.delivered = now, 0 }

// Update takes an acknowledgment on a path that is thought to deliver at rate.
func (a *Aggregation) Update(ack *congestion.Ack, rate congestion.Rate, window int) {
	expected := float64(rate) * ack.Now.Sub(a.start).Seconds()
	if float64(a.delivered) <= expected {
		a.Restart(ack.Now)
		expected = 0
	}
	a.delivered += ack.Bytes
	a.Add(min(a.delivered-int(expected), window))
}

// Quantum returns a millisecond's worth at rate, between two packets and 64 KiB.
func Quantum(rate congestion.Rate, mss int) int {
	return max(min(rate.Bytes(time.Millisecond), 64<<10), 2*mss)
}
