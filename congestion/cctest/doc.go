// Package cctest tests congestion controllers, yours and the built-in ones alike.
//
// [Run] is the conformance kit: it checks what any controller must do. [Simulate]
// is the model under it, for tests of what only yours does: a bottleneck, packet
// by packet, in virtual time and from a seed. Its senders drive a controller as
// the transport does, with the loss recovery of RFC 9002, but send no real packets.
//
// Of Plait's packages it imports only congestion.
package cctest
