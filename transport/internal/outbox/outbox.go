// Package outbox is how the parts of a connection get frames sent, and hear
// what became of them, without knowing of packets or paths.
//
// A frame is remembered as a [Ref], which names it but holds none of its
// content. Its owner writes it from current state each time it is sent, so a
// lost frame is never repeated stale.
package outbox

import "github.com/plait-quic/plait/transport/internal/ring"

// A Ref names a frame.
type Ref struct {
	Kind Kind
	Fin  bool
	Len  uint16
	// ID is the frame's stream, path or message.
	ID uint64
	// Offset is the frame's offset, sequence number or limit.
	Offset uint64
}

// A Kind is a kind of frame.
type Kind uint8

// The kinds of frame, grouped by owner.
const (
	Stream     Kind = iota
	StreamCopy      // a duplicate, which is not sent again
	ResetStream
	StopSending
	MaxStreamData
	StreamDataBlocked
	MaxData
	DataBlocked
	MaxStreams
	StreamsBlocked

	NewConnectionID
	RetireConnectionID
	PathAbandon
	PathStatus
	MaxPathID
	PathsBlocked

	Ack
	PathResponse
	Crypto
	Datagram
	HandshakeDone
	NewToken
	AckFrequency
)

// OfStreams reports whether such frames belong to the connection's streams.
func (k Kind) OfStreams() bool { return k <= StreamsBlocked }

// OfPaths reports whether such frames belong to the connection's paths.
func (k Kind) OfPaths() bool { return k >= NewConnectionID && k <= PathsBlocked }

// A Queue holds the control frames that wait to be sent, each once.
type Queue struct {
	refs    ring.Queue[Ref]
	pending map[Ref]struct{}
}

// scanLimit is the length up to which searching the queue beats indexing it.
const scanLimit = 32

// Push queues ref, unless it is queued.
func (q *Queue) Push(ref Ref) {
	if q.has(ref) {
		return
	}
	q.refs.Push(ref)
	if q.pending != nil {
		q.pending[ref] = struct{}{}
	} else if q.Len() > scanLimit {
		q.pending = make(map[Ref]struct{})
		for i := range q.Len() {
			q.pending[*q.refs.At(i)] = struct{}{}
		}
	}
}

func (q *Queue) has(ref Ref) bool {
	if q.pending != nil {
		_, ok := q.pending[ref]
		return ok
	}
	for i := range q.Len() {
		if *q.refs.At(i) == ref {
			return true
		}
	}
	return false
}

// Len returns the number of frames that wait.
func (q *Queue) Len() int { return q.refs.Len() }

// Pop takes the frame that has waited longest.
func (q *Queue) Pop() Ref {
	ref := q.refs.Pop()
	delete(q.pending, ref)
	return ref
}

// MaxControlSize is room enough for any control frame.
const MaxControlSize = 64

// A Packet is the payload being written. Frames are appended to Buf, which has
// capacity to spare past Limit.
type Packet struct {
	Buf   []byte
	Limit int
	// Refs name the frames whose fate matters.
	Refs []Ref
	// Eliciting reports that the packet must be acknowledged, and Urgent that
	// this should be at once.
	Eliciting, Urgent bool
	// Timely reports that it has stream data with a deadline.
	Timely bool
}

// Reset begins a packet whose header is buf. It sets the fields one by one, as
// building the struct aside and copying it shows in profiles.
func (p *Packet) Reset(buf []byte, limit int) {
	p.Buf, p.Limit, p.Refs = buf, limit, p.Refs[:0]
	p.Eliciting, p.Urgent, p.Timely = false, false, false
}

// Room returns how many more bytes fit.
func (p *Packet) Room() int { return p.Limit - len(p.Buf) }

// Add takes buf, which is Buf with an ack-eliciting frame appended.
func (p *Packet) Add(buf []byte, ref Ref) {
	p.Buf, p.Refs, p.Eliciting = buf, append(p.Refs, ref), true
}
