package wire

import (
	"errors"
	"fmt"
	"math"
	"strconv"
)

// A Draft frames messages and objects for one version of the protocol, and
// answers for what that version can say. Sessions never compare drafts.
//
// A Parse method returns how many bytes it took. It returns [ErrShort], and
// changes nothing, if more must arrive first; any other error is an [*Error].
type Draft uint8

// The versions of draft-ietf-moq-transport.
const (
	Draft16 Draft = 16
	Draft18 Draft = 18
	Draft19 Draft = 19
)

// Drafts are in order of preference.
var Drafts = []Draft{Draft19, Draft18, Draft16}

// ALPN is the name under which the draft is negotiated.
func (d Draft) ALPN() string { return "moqt-" + strconv.Itoa(int(d)) }

// ByALPN returns the draft of that name, or zero.
func ByALPN(name string) Draft {
	for _, d := range Drafts {
		if d.ALPN() == name {
			return d
		}
	}
	return 0
}

// MaxInt is the largest integer that the draft can send.
func (d Draft) MaxInt() uint64 {
	if d == Draft16 {
		return maxQUICVarint
	}
	return math.MaxUint64
}

// SharesStream says that one bidirectional stream, the client's, is the control
// stream and carries the requests too, as many as [MaxRequestID] allows.
func (d Draft) SharesStream() bool { return d == Draft16 }

// OwnStream reports whether the request has a stream to itself.
func (d Draft) OwnStream(m Request) bool {
	switch m.(type) {
	case *SubscribeNamespace, *SubscribeTracks:
		return true
	}
	return !d.SharesStream()
}

// HasRendezvous says that a [Subscribe] can ask to wait for a publisher.
func (d Draft) HasRendezvous() bool { return d >= Draft18 }

// RefusesAsGoingAway says that a refusal has a code for GOING_AWAY.
func (d Draft) RefusesAsGoingAway() bool { return d >= Draft18 }

// SplitsPrefixes says that [SubscribeNamespace] and [SubscribeTracks] are two
// requests, whose prefixes may overlap, and that there is a [PublishBlocked].
func (d Draft) SplitsPrefixes() bool { return d >= Draft18 }

// JoinsAnySubscription says that a fetch may join any subscription that is
// forwarding. Otherwise it joins only a [Subscribe] with [AfterLargest].
func (d Draft) JoinsAnySubscription() bool { return d >= Draft18 }

// FinCancelsPrefix says that a FIN cancels a request for a prefix.
func (d Draft) FinCancelsPrefix() bool { return d <= Draft18 }

// BlocksForGood says that a track is never offered after its [PublishBlocked].
func (d Draft) BlocksForGood() bool { return d == Draft18 }

// AllowsDuplicates says that a session may have several subscriptions to one
// track, which may share an alias.
func (d Draft) AllowsDuplicates() bool { return d >= Draft19 }

// HasOneTimeout says that an object's timeout also covers the time after it has
// begun to leave, as a subgroup's does in other drafts.
func (d Draft) HasOneTimeout() bool { return d == Draft16 }

// TimesSubgroups says that the properties of a subgroup's first object override
// the track's delivery timeouts.
func (d Draft) TimesSubgroups() bool { return d >= Draft19 }

// LimitsUpdates says that [Setup] carries MaxUpdates.
func (d Draft) LimitsUpdates() bool { return d >= Draft19 }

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
