package congestion

import "time"

// InitialRTT stands in for the round trip until it is measured.
// https://www.rfc-editor.org/rfc/rfc9002#section-6.2.2
const InitialRTT = 333 * time.Millisecond

// RTT estimates a path's round-trip time. The zero value has no sample.
// https://www.rfc-editor.org/rfc/rfc9002#section-5
type RTT struct {
	latest, min, smoothed, variation time.Duration
}

// Measured reports whether there has been a sample.
func (r *RTT) Measured() bool { return r.latest > 0 }

// Latest returns the newest sample, the peer's delay included, or zero.
func (r *RTT) Latest() time.Duration { return r.latest }

// Min returns the lowest sample, or zero.
func (r *RTT) Min() time.Duration { return r.min }

// Smoothed returns the moving average, or [InitialRTT].
func (r *RTT) Smoothed() time.Duration {
	if !r.Measured() {
		return InitialRTT
	}
	return r.smoothed
}

// Variation returns the mean deviation of the samples.
func (r *RTT) Variation() time.Duration {
	if !r.Measured() {
		return InitialRTT / 2
	}
	return r.variation
}

// Update takes a sample that the peer says it delayed by ackDelay. It returns
// the sample less that delay, unless that would undercut the minimum.
func (r *RTT) Update(sample, ackDelay time.Duration) time.Duration {
	sample = max(sample, time.Microsecond)
	if !r.Measured() {
		*r = RTT{latest: sample, min: sample, smoothed: sample, variation: sample / 2}
		return sample
	}
	r.latest = sample
	r.min = min(r.min, sample)
	if sample-ackDelay >= r.min {
		sample -= ackDelay
	}
	r.variation += ((r.smoothed - sample).Abs() - r.variation) / 4
	r.smoothed += (sample - r.smoothed) / 8
	return sample
}

// ForgetMin restarts the minimum from the latest sample, for a path whose
// route may have changed.
func (r *RTT) ForgetMin() { r.min = r.latest }
