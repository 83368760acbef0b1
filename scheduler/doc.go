// Package scheduler decides what a connection sends next, and on which path.
//
// What goes next follows from each message's [Rank], as far as the [Shaper] lets
// one class keep the others waiting. Where it goes is up to the connection's
// [Scheduler], which the transport asks just in time, when a path has room. An
// application steers both with a [Directive]. The built-in schedulers use
// nothing that yours cannot.
//
// The package imports nothing else of Plait's.
package scheduler
