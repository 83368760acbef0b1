package scheduler

import "time"

// A Scheduler chooses paths for one connection. It is called from one goroutine
// at a time, and must not keep or change its arguments.
//
// A scheduler may also implement [AckRouter].
type Scheduler interface {
	// Pick chooses the path for the next bytes of item. It is asked when some
	// path has room. If the chosen one has none the item waits, others go
	// first, and Pick is asked again later.
	//
	// The paths are in order of ID, and there are at least two. They are the
	// healthy ones that are not backups; failing those, the healthy backups;
	// failing those, all.
	Pick(paths []Path, item *Item) Choice
}

// A Factory makes the scheduler of a connection.
type Factory func() Scheduler

// A Choice is a scheduler's answer. One that names no path falls to the path
// with the lowest RTT.
type Choice struct {
	// Path is an index into the paths.
	Path int
	// Bytes ends the choice after so many bytes, rounded up to a packet. With
	// zero it holds for one burst.
	Bytes int
	// Bind keeps the rest of a message on the path: Item.Bound says so from
	// then on, and Path.Queued counts its bytes.
	Bind bool
	// Copies has bit i set for each further path that is to carry the same
	// stream bytes, unless they are acknowledged before it has room.
	Copies uint64
}

// None stands for no path where an [Item] holds an index.
const None = -1

// An Item is the data that is next in rank.
type Item struct {
	Now  time.Time
	Kind Kind
	// Directive is nil for bytes outside any message.
	Directive *Directive
	// Size counts the bytes waiting: the rest of the message, or else all that
	// its stream has of this kind.
	Size int
	// Following counts the bytes that wait behind those in the same stream.
	Following int
	// Backlog counts the unsent bytes of the whole connection.
	Backlog int
	// Saturated reports that the writer is waiting for the backlog to shrink,
	// so that more follows than Size and Backlog tell.
	Saturated bool
	// SendWindow is how far the peer's flow control reaches beyond the bytes
	// that it has acknowledged in order. It is huge for datagrams.
	SendWindow int

	// Bound is the path that the message is bound to, Affinity the one that
	// its directive's affinity resolves to, and Failed the one that lost these
	// bytes or went silent with them. Each is an index into the paths, or None.
	Bound, Affinity, Failed int
}

// avoids reports whether the item is stuck on path i already.
func (it *Item) avoids(i int) bool { return it.Kind == Reinjection && it.Failed == i }

// endless reports whether there is more of the item than any path could take.
func (it *Item) endless() bool { return it.Saturated && it.Kind == NewData }

// A Kind says why an [Item] is to be sent.
type Kind uint8

// The kinds of item.
const (
	// NewData is stream data that has never been sent.
	NewData Kind = iota
	// Datagram is never sent again.
	Datagram
	// Retransmission is stream data that was declared lost.
	Retransmission
	// Reinjection is stream data still in flight on a path that timed out.
	Reinjection
	// ControlFrames are QUIC's own, such as flow-control updates.
	ControlFrames
)

// An AckRouter is a [Scheduler] that also places acknowledgments. Without one
// they return on the path that they are about, so that no path holds up
// another's and each measures its own round trip.
type AckRouter interface {
	// RouteAck returns the index of the path to carry the acknowledgment of
	// packets that arrived on paths[arrival].
	RouteAck(paths []Path, arrival int) int
}
