package copa

import "time"

// slots is the number of pieces that an extremes' span is kept in.
const slots = 8

// extremes tracks the lowest and highest sample of a sliding span, in
// constant space. It forgets a sample up to one slot late.
type extremes struct {
	ring [slots + 1]slot
	head int
}

type slot struct {
	start, end time.Time
	low, high  time.Duration
}

// add takes a sample and returns the extremes of the span that ends with it.
func (e *extremes) add(now time.Time, sample, span time.Duration) (low, high time.Duration) {
	if now.Sub(e.ring[e.head].start) > span/slots {
		e.head = (e.head + 1) % len(e.ring)
		e.ring[e.head] = slot{start: now, low: sample}
	}
	s := &e.ring[e.head]
	s.end, s.low, s.high = now, min(s.low, sample), max(s.high, sample)

	low, high = sample, sample
	oldest := now.Add(-span)
	for i := range e.ring {
		if s := &e.ring[i]; !s.end.Before(oldest) {
			low, high = min(low, s.low), max(high, s.high)
		}
	}
	return low, high
}
