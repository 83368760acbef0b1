package scheduler

import "time"

// A Directive is an application's advice on one message: exactly its bytes,
// their retransmissions included. The zero value keeps the message on the one
// path that delivers it soonest.
type Directive struct {
	// Class overrides the class of the message's stream.
	Class Class
	// Priority orders messages within a class, higher first.
	Priority  uint8
	Balancing Balancing
	// Prefer lists the labels that the path should have, weightiest first. A
	// label that no healthy path has is passed over. The transport keeps the
	// slice, so it must not change afterwards.
	Prefer []Label
	// Affinity names an earlier message whose path this one should take. It
	// outweighs Prefer, unless that message is unknown or has no path yet.
	Affinity MessageID
	// Deadline is when the message stops being useful. A datagram still queued
	// then is dropped. Stream data is sent regardless, but to be in time it may
	// take other paths than those advised, and is sent again on another as soon
	// as its own is late with an acknowledgment.
	Deadline time.Time
	// Report asks for a receipt once the message is acknowledged or given up.
	Report bool
}

// A MessageID names a message within its connection. Zero names none.
type MessageID uint64

// Balancing says whether a message may be split across paths.
type Balancing uint8

// The kinds of balancing.
const (
	SinglePath Balancing = iota
	MultiPath
)

// A Label describes a path, as in cost_class=metered.
type Label struct{ Key, Value string }

// Labels are all the labels of a path.
type Labels map[string]string

// Has reports whether the labels include l, byte for byte.
func (ls Labels) Has(l Label) bool {
	value, ok := ls[l.Key]
	return ok && value == l.Value
}
