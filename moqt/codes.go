package moqt

import "fmt"

// A SessionCode says why a session ended.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-termination
type SessionCode uint64

// The session codes that Plait sends or that applications need.
const (
	SessionNoError            SessionCode = 0x0
	SessionInternalError      SessionCode = 0x1
	SessionUnauthorized       SessionCode = 0x2
	SessionProtocolViolation  SessionCode = 0x3
	SessionInvalidRequestID   SessionCode = 0x4
	SessionDuplicateAlias     SessionCode = 0x5
	SessionKeyValueFormatting SessionCode = 0x6
	SessionTooManyRequests    SessionCode = 0x7
	SessionInvalidPath        SessionCode = 0x8
	SessionMalformedPath      SessionCode = 0x9
	SessionGoAwayTimeout      SessionCode = 0x10
	SessionControlTimeout     SessionCode = 0x11
	SessionTokenCacheOverflow SessionCode = 0x13
	SessionNoCommonVersion    SessionCode = 0x15
	SessionUnknownTokenAlias  SessionCode = 0x17
	SessionInvalidAuthority   SessionCode = 0x19
	SessionMalformedAuthority SessionCode = 0x1a
	SessionTooManyUpdates     SessionCode = 0x1b
)

// A RequestCode says why a request was refused.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-request_error
type RequestCode uint64

// The request codes.
const (
	CodeInternalError         RequestCode = 0x0
	CodeUnauthorized          RequestCode = 0x1
	CodeTimeout               RequestCode = 0x2
	CodeNotSupported          RequestCode = 0x3
	CodeMalformedToken        RequestCode = 0x4
	CodeExpiredToken          RequestCode = 0x5
	CodeGoingAway             RequestCode = 0x6
	CodeExcessiveLoad         RequestCode = 0x9
	CodeDoesNotExist          RequestCode = 0x10
	CodeInvalidRange          RequestCode = 0x11
	CodeMalformedTrack        RequestCode = 0x12
	CodeDuplicateSubscription RequestCode = 0x19
	CodeUninterested          RequestCode = 0x20
	CodePrefixOverlap         RequestCode = 0x30
	CodeNamespaceTooLarge     RequestCode = 0x31
	CodeInvalidJoin           RequestCode = 0x32
	CodeUnsupportedExtension  RequestCode = 0x33
	CodeRedirect              RequestCode = 0x34
	CodeInvalidFilter         RequestCode = 0x36
)

// A DoneStatus says why a subscription ended.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-publish_done
type DoneStatus uint64

// The statuses. Only DoneTrackEnded and DoneSubscriptionEnded are no error.
const (
	DoneInternalError     DoneStatus = 0x0
	DoneUnauthorized      DoneStatus = 0x1
	DoneTrackEnded        DoneStatus = 0x2
	DoneSubscriptionEnded DoneStatus = 0x3
	DoneGoingAway         DoneStatus = 0x4
	DoneTooFarBehind      DoneStatus = 0x5
	DoneExpired           DoneStatus = 0x6
	DoneUpdateFailed      DoneStatus = 0x8
	DoneExcessiveLoad     DoneStatus = 0x9
	DoneMalformedTrack    DoneStatus = 0x12
)

// A ResetCode says why a stream was cut short.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-stream-reset-error-codes
type ResetCode uint64

// The reset codes.
const (
	ResetInternalError   ResetCode = 0x0
	ResetCanceled        ResetCode = 0x1
	ResetDeliveryTimeout ResetCode = 0x2
	ResetSessionClosed   ResetCode = 0x3
	ResetGoingAway       ResetCode = 0x4
	ResetTooFarBehind    ResetCode = 0x5
	ResetUnknownStatus   ResetCode = 0x6
	ResetExpiredToken    ResetCode = 0x7
	ResetExcessiveLoad   ResetCode = 0x9
	ResetMalformedTrack  ResetCode = 0x12
)

// The draft's names of the codes.
var (
	sessionNames = map[SessionCode]string{
		0x0: "NO_ERROR", 0x1: "INTERNAL_ERROR", 0x2: "UNAUTHORIZED", 0x3: "PROTOCOL_VIOLATION",
		0x4: "INVALID_REQUEST_ID", 0x5: "DUPLICATE_TRACK_ALIAS", 0x6: "KEY_VALUE_FORMATTING_ERROR",
		0x8: "INVALID_PATH", 0x9: "MALFORMED_PATH", 0x10: "GOAWAY_TIMEOUT", 0x11: "CONTROL_MESSAGE_TIMEOUT",
		0x12: "DATA_STREAM_TIMEOUT", 0x13: "AUTH_TOKEN_CACHE_OVERFLOW", 0x14: "DUPLICATE_AUTH_TOKEN_ALIAS",
		0x15: "VERSION_NEGOTIATION_FAILED", 0x16: "MALFORMED_AUTH_TOKEN", 0x17: "UNKNOWN_AUTH_TOKEN_ALIAS",
		0x18: "EXPIRED_AUTH_TOKEN", 0x19: "INVALID_AUTHORITY", 0x1a: "MALFORMED_AUTHORITY",
		0x7: "TOO_MANY_REQUESTS", 0x1b: "TOO_MANY_REQUEST_UPDATES",
	}
	requestNames = map[RequestCode]string{
		0x0: "INTERNAL_ERROR", 0x1: "UNAUTHORIZED", 0x2: "TIMEOUT", 0x3: "NOT_SUPPORTED",
		0x4: "MALFORMED_AUTH_TOKEN", 0x5: "EXPIRED_AUTH_TOKEN", 0x6: "GOING_AWAY", 0x9: "EXCESSIVE_LOAD",
		0x10: "DOES_NOT_EXIST", 0x11: "INVALID_RANGE", 0x12: "MALFORMED_TRACK", 0x19: "DUPLICATE_SUBSCRIPTION",
		0x20: "UNINTERESTED", 0x30: "PREFIX_OVERLAP", 0x31: "NAMESPACE_TOO_LARGE",
		0x32: "INVALID_JOINING_REQUEST_ID", 0x33: "UNSUPPORTED_EXTENSION", 0x34: "REDIRECT",
		0x35: "CONFLICTING_FILTERS", 0x36: "INVALID_FILTER",
	}
	doneNames = map[DoneStatus]string{
		0x0: "INTERNAL_ERROR", 0x1: "UNAUTHORIZED", 0x2: "TRACK_ENDED", 0x3: "SUBSCRIPTION_ENDED",
		0x4: "GOING_AWAY", 0x5: "TOO_FAR_BEHIND", 0x6: "EXPIRED", 0x8: "UPDATE_FAILED",
		0x9: "EXCESSIVE_LOAD", 0x12: "MALFORMED_TRACK",
	}
	resetNames = map[ResetCode]string{
		0x0: "INTERNAL_ERROR", 0x1: "CANCELLED", 0x2: "DELIVERY_TIMEOUT", 0x3: "SESSION_CLOSED",
		0x4: "GOING_AWAY", 0x5: "TOO_FAR_BEHIND", 0x6: "UNKNOWN_OBJECT_STATUS", 0x7: "EXPIRED_AUTH_TOKEN",
		0x9: "EXCESSIVE_LOAD", 0x12: "MALFORMED_TRACK",
	}
)

// describe names a code. It quotes the reason, which may be the peer's text.
func describe[C ~uint64](names map[C]string, code C, reason string) string {
	name, ok := names[code]
	if !ok {
		name = fmt.Sprintf("code %#x", uint64(code))
	}
	if reason == "" {
		return name
	}
	return fmt.Sprintf("%s %q", name, reason)
}
