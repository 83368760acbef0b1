//go:build !linux

package netsim

// newPreciseAlarm returns nil: here Go's timers are the best at hand.
func newPreciseAlarm(func()) alarm { return nil }
