package wire

import (
	"errors"
	"fmt"
)

// A Draft frames messages and objects for one version of the protocol.
//
// A Parse method returns how many bytes it took. It returns [ErrShort], and
// changes nothing, if more must arrive first; any other error is an [*Error].
type Draft interface {
	// ALPN is the name under which the draft is negotiated.
	ALPN() string

	// AppendMessage fails if the message is too large to frame.
	AppendMessage(b []byte, m Message) ([]byte, error)
	// ParseMessage reads a message of a request stream, and ParseControl one
	// of the control stream. The result does not alias b.
	ParseMessage(b []byte) (Message, int, error)
	ParseControl(b []byte) (Message, int, error)

	// AppendHeader and ParseHeader handle the start of a unidirectional
	// stream. The control stream's type is part of its SETUP, so ParseHeader
	// leaves it in place.
	AppendHeader(b []byte, s *Stream) []byte
	ParseHeader(b []byte, s *Stream) (int, error)
	// AppendObject and ParseObject handle what precedes a payload on a data
	// stream. The properties alias b.
	AppendObject(b []byte, s *Stream, o *Object) []byte
	ParseObject(b []byte, s *Stream, o *Object) (int, error)

	// AppendDatagram appends what precedes the payload.
	AppendDatagram(b []byte, alias uint64, o *Object) []byte
	// ParseDatagram fills in o, whose payload is the last o.Size bytes of b.
	// It returns [ErrPadding] for a datagram without an object.
	ParseDatagram(b []byte, o *Object) (alias uint64, err error)
}

// drafts are in order of preference.
var drafts = []Draft{Draft18{}}

// ALPNs returns the names of the supported drafts, the preferred one first.
func ALPNs() []string {
	names := make([]string, len(drafts))
	for i, d := range drafts {
		names[i] = d.ALPN()
	}
	return names
}

// ByALPN returns the draft of that name, or nil.
func ByALPN(name string) Draft {
	for _, d := range drafts {
		if d.ALPN() == name {
			return d
		}
	}
	return nil
}

// Outcomes of parsing that are no fault of the peer.
var (
	ErrShort   = errors.New("more bytes are needed")
	ErrPadding = errors.New("padding")
)

// An Error is a fault that ends the session with Code.
type Error struct {
	Code   uint64
	Reason string
}

func (e *Error) Error() string { return e.Reason }

// The session errors that framing can cause.
const (
	ProtocolViolation  = 0x3
	KeyValueFormatting = 0x6
)

// Violation returns a PROTOCOL_VIOLATION.
func Violation(format string, args ...any) *Error {
	return &Error{ProtocolViolation, fmt.Sprintf(format, args...)}
}
