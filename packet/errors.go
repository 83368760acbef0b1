package packet

import "fmt"

// An ErrorCode is a transport error code.
// https://www.rfc-editor.org/rfc/rfc9000#section-20.1
type ErrorCode uint64

// The transport error codes. CryptoError is the first of 256, one for each TLS alert.
const (
	NoError ErrorCode = iota
	InternalError
	ConnectionRefused
	FlowControlError
	StreamLimitError
	StreamStateError
	FinalSizeError
	FrameEncodingError
	TransportParameterError
	ConnectionIDLimitError
	ProtocolViolation
	InvalidToken
	ApplicationError
	CryptoBufferExceeded
	KeyUpdateError
	AEADLimitReached
	NoViablePath
	VersionNegotiationError
	CryptoError ErrorCode = 0x100
)

// The reasons for abandoning a path.
const (
	ApplicationAbandonPath   ErrorCode = 0x3e
	PathResourceLimitReached ErrorCode = 0x3e75
	PathUnstableOrPoor       ErrorCode = 0x3e76
	NoCIDAvailableForPath    ErrorCode = 0x3e77
)

var errorNames = [...]string{
	"NO_ERROR", "INTERNAL_ERROR", "CONNECTION_REFUSED", "FLOW_CONTROL_ERROR", "STREAM_LIMIT_ERROR",
	"STREAM_STATE_ERROR", "FINAL_SIZE_ERROR", "FRAME_ENCODING_ERROR", "TRANSPORT_PARAMETER_ERROR",
	"CONNECTION_ID_LIMIT_ERROR", "PROTOCOL_VIOLATION", "INVALID_TOKEN", "APPLICATION_ERROR",
	"CRYPTO_BUFFER_EXCEEDED", "KEY_UPDATE_ERROR", "AEAD_LIMIT_REACHED", "NO_VIABLE_PATH",
	"VERSION_NEGOTIATION_ERROR",
}

func (c ErrorCode) String() string {
	switch {
	case c < ErrorCode(len(errorNames)):
		return errorNames[c]
	case c&^0xff == CryptoError:
		return fmt.Sprintf("CRYPTO_ERROR %d", uint8(c))
	}
	return fmt.Sprintf("error %#x", uint64(c))
}

// An Error is a transport error, which ends a connection.
type Error struct {
	Code   ErrorCode
	Reason string
	// Frame is the type of the frame at fault, if known.
	Frame FrameType
	// Remote reports that the peer sent the error.
	Remote bool
	// Cause is the local error behind it, such as a certificate's. It is not sent.
	Cause error
}

// Because returns the local error of this code.
func (c ErrorCode) Because(reason string) error { return &Error{Code: c, Reason: reason} }

func (e *Error) Error() string {
	switch {
	case e.Cause != nil:
		return e.Cause.Error()
	case e.Remote && e.Reason == "":
		return fmt.Sprintf("peer closed the connection: %v", e.Code)
	case e.Remote:
		return fmt.Sprintf("peer closed the connection: %v: %q", e.Code, e.Reason)
	}
	return fmt.Sprintf("%v: %s", e.Code, e.Reason)
}

func (e *Error) Unwrap() error { return e.Cause }
