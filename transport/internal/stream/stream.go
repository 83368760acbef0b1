package stream

import (
	"errors"
	"fmt"
)

// An ID is a stream's. Its two low bits are its kind.
// https://www.rfc-editor.org/rfc/rfc9000#section-2.1
type ID uint64

const (
	byServer ID = 1
	uni      ID = 2
)

// Bidirectional reports whether both ends can send.
func (id ID) Bidirectional() bool { return id&uni == 0 }

func (id ID) index() uint64 { return uint64(id >> 2) }

// direction is 0 for bidirectional streams and 1 for the others.
func (id ID) direction() int { return int(id & uni >> 1) }

// An Error ends one direction of a stream before its time.
type Error struct {
	Code uint64
	// Remote reports that the peer reset the stream, or asked for that.
	Remote bool
}

func (e *Error) Error() string {
	if e.Remote {
		return fmt.Sprintf("stream canceled by the peer with code %d", e.Code)
	}
	return fmt.Sprintf("stream canceled with code %d", e.Code)
}

// The errors of misuse and of exhaustion.
var (
	ErrLimit     = errors.New("the peer allows no more streams for now")
	ErrFinished  = errors.New("write to a stream that is closed for writing")
	ErrDirection = errors.New("the stream does not go in that direction")
	ErrNoResetAt = errors.New("the peer does not support RESET_STREAM_AT")
)

// Events are what has happened to a stream.
type Events uint8

// The events. Drained means that every byte written has been acknowledged, and
// Done is a stream's last.
const (
	Opened Events = 1 << iota
	Readable
	Writable
	Drained
	Done
)

// An Observer is told of a stream's events.
type Observer interface{ Notify(Events) }

// A Stream is one stream, with the halves that its ID gives it.
type Stream struct {
	Observer Observer

	id     ID
	set    *Set
	events Events
	gone   bool // from the set
	send   sendHalf
	recv   recvHalf
}

// ID returns the stream's ID.
func (s *Stream) ID() ID { return s.id }

func (s *Stream) signal(e Events) {
	if s.events == 0 {
		s.set.signaled.Push(s)
	}
	s.events |= e
}

// settle removes the stream once both halves have ended.
func (s *Stream) settle() {
	if s.send.done && s.recv.done && !s.gone {
		s.gone = true
		s.set.remove(s)
		s.signal(Done)
	}
}
