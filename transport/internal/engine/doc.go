// Package engine is a QUIC connection as a state machine. It has no clock,
// socket, lock or goroutine: datagrams and the time go in, and datagrams, events
// and the next deadline come out.
//
// A driver repeats, in any order that ends with the last two:
//
//	Receive   a datagram has arrived
//	Advance   the deadline has passed
//	TakeWork  TLS has a step to run, anywhere; FinishWork takes it back
//	Dispatch  tell the application what has happened
//	Send      write what can be sent now
//	Deadline  when to come back
//
// The engine turns packets into frames and back. What the frames mean is up to
// the stream, datagram, paths and recovery packages.
package engine
