// Package loop runs many connections on one event loop: it routes datagrams to
// them, keeps their timers, answers strangers and sends everything in batches.
//
// A loop has no goroutine, clock or socket of its own. It is a lock: whoever
// holds it is "on the loop", be that a [Driver] with datagrams or an application
// with something to write, and does the resulting work before letting go. So
// nothing is handed from one goroutine to another on the way to the wire.
package loop
