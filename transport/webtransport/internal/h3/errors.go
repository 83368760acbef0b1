package h3

import "fmt"

// A Code says why a connection was closed or a stream reset.
type Code uint64

// The codes of HTTP/3, QPACK, HTTP Datagrams and WebTransport.
// https://www.rfc-editor.org/rfc/rfc9114#section-8.1
const (
	NoError              Code = 0x100
	StreamCreationError  Code = 0x103
	ClosedCriticalStream Code = 0x104
	FrameUnexpected      Code = 0x105
	FrameError           Code = 0x106
	ExcessiveLoad        Code = 0x107
	IDError              Code = 0x108
	SettingsError        Code = 0x109
	MissingSettings      Code = 0x10a
	RequestRejected      Code = 0x10b
	RequestCanceled      Code = 0x10c
	RequestIncomplete    Code = 0x10d
	MessageError         Code = 0x10e

	DecompressionFailed Code = 0x200
	EncoderStreamError  Code = 0x201
	DecoderStreamError  Code = 0x202

	DatagramError Code = 0x33

	BufferedStreamRejected Code = 0x3994bd84
	SessionGone            Code = 0x170d7b68
	ALPNError              Code = 0x0817b3dd
	RequirementsNotMet     Code = 0x212c0d48
)

// An Error is a fault of the peer's. Its reason never quotes the peer.
type Error struct {
	Code   Code
	Reason string
	// Stream says that only the stream ends, and not the connection.
	Stream bool
}

func (e *Error) Error() string { return fmt.Sprintf("HTTP/3 error %#x: %s", uint64(e.Code), e.Reason) }

// Because returns a connection error.
func (c Code) Because(reason string) *Error { return &Error{Code: c, Reason: reason} }

// OnStream returns a stream error.
func (c Code) OnStream(reason string) *Error { return &Error{Code: c, Reason: reason, Stream: true} }

// https://www.rfc-editor.org/rfc/rfc9114#section-4.1.2
func malformed(reason string) *Error { return MessageError.OnStream(reason) }
