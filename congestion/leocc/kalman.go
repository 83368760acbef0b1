package leocc

// The variances of the process, of a measurement, and of the first estimate.
const (
	processNoise     = 4
	measurementNoise = 4
	initialVariance  = 25
)

// A kalman is a scalar Kalman filter for a value that drifts. Its gain settles
// at 0.618.
type kalman struct {
	value, variance float64
}

func newKalman() kalman { return kalman{variance: initialVariance} }

func (k *kalman) step(measured float64) {
	k.variance += processNoise
	gain := k.variance / (k.variance + measurementNoise)
	k.value += gain * (measured - k.value)
	k.variance *= 1 - gain
}
