package congestion

import "time"

// A Rate is in bytes per second.
type Rate float64

// RateOf returns the rate that carries bytes in d, or zero if d is not positive.
func RateOf(bytes int, d time.Duration) Rate {
	if d <= 0 {
		return 0
	}
	return Rate(float64(bytes) * float64(time.Second) / float64(d))
}

// Bytes returns what r carries in d.
func (r Rate) Bytes(d time.Duration) int {
	return int(float64(r) * float64(d) / float64(time.Second))
}

// Time returns how long r, which must be positive, takes to carry bytes.
func (r Rate) Time(bytes int) time.Duration {
	return time.Duration(float64(bytes) * float64(time.Second) / float64(r))
}
