// Package channel carries named channels of messages on one connection, each with
// its own [Delivery]: reliable, as datagrams, or protected by package fec.
//
// A channel runs one way, and either end may open one. Whatever the delivery, a
// message arrives intact and once, or not at all.
//
// [Dial] and [Listen] give the blocking face: a [Conn], with [Sender] and
// [Receiver]. It is built on the event face, a [Session], which is a
// transport.Handler. The wire format is in docs/channels.md.
//
// Of Plait's packages it imports packet, scheduler, transport and fec.
package channel
