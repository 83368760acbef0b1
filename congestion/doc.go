// Package congestion defines what a congestion controller is, and the
// measurements that the transport makes for it: round-trip time, delivery rate
// and pacing.
//
// Every path of a connection has its own [Controller], made by a [Factory]. The
// built-in controllers live in subpackages and use nothing that yours cannot.
//
// The package imports nothing else of Plait's.
package congestion
