// Package recovery is one path's share of RFC 9002. A [Sender] tracks what was
// sent, detects loss, finds the MTU, validates ECN and drives the congestion
// controller; a [Receiver] tracks what arrived and decides when to say so.
//
// It knows frames only as outbox references, and has no clock.
package recovery
