package wire

import (
	"cmp"
	"math"
	"time"
)

// Limits that the protocol sets.
const (
	MaxNamespaceFields = 32
	MaxNameSize        = 4096
	MaxReasonSize      = 1024
	MaxURISize         = 8192
	MaxMessageSize     = math.MaxUint16
)

// maxTokens bounds a message's tokens, which are kept with its request and may
// each cost a signature check.
const maxTokens = 16

// A Location names an object within its track.
type Location struct{ Group, Object uint64 }

// WholeGroup is the Object of a Location that stands for the end of its group.
const WholeGroup = math.MaxUint64

// Compare orders locations by group, then by object.
func (l Location) Compare(other Location) int {
	return cmp.Or(cmp.Compare(l.Group, other.Group), cmp.Compare(l.Object, other.Object))
}

// Next returns the location after l. The last one is its own successor.
func (l Location) Next() Location {
	switch {
	case l.Object != WholeGroup:
		return Location{l.Group, l.Object + 1}
	case l.Group != math.MaxUint64:
		return Location{l.Group + 1, 0}
	}
	return l
}

// Previous returns the location before l, which is not the first.
func (l Location) Previous() Location {
	if l.Object == 0 {
		return Location{l.Group - 1, WholeGroup}
	}
	return Location{l.Group, l.Object - 1}
}

// Milliseconds converts a duration of the protocol. It saturates at a length
// that can still be added to a time, or to another such duration.
func Milliseconds(ms uint64) time.Duration {
	const century = 100 * 365 * 24 * 3600 * 1000
	return time.Duration(min(ms, century)) * time.Millisecond
}

// ToMilliseconds rounds up, because zero means never.
func ToMilliseconds(d time.Duration) uint64 {
	if d <= 0 {
		return 0
	}
	return uint64((d-1)/time.Millisecond) + 1
}

// A Message is a pointer to one of the message structs below.
type Message interface{ message() }

// A Request is a message that opens a request.
type Request interface {
	Message
	Head() *RequestHead
}

// A RequestHead is what all requests share. The namespace is a prefix in
// [SubscribeNamespace] and [SubscribeTracks], and absent from a joining [Fetch].
type RequestHead struct {
	ID        uint64
	Namespace []string
	Params    Params
}

// Head returns h, for the requests that embed it.
func (h *RequestHead) Head() *RequestHead { return h }

// Setup opens the control stream.
type Setup struct {
	Path, Authority Optional[string]
	Tokens          []Token
	Implementation  string
	// FromClient and MaxRequestID matter where requests share a stream.
	FromClient   bool
	MaxRequestID uint64
	// MaxRanges bounds a request's [RangeFilters]. MaxUpdates bounds its
	// unanswered updates, unless it is zero.
	MaxRanges, MaxUpdates uint64
	// Others are the options that sessions leave to extensions, or ignore.
	Others []Pair
}

// GoAway asks the peer to move a session, or one request, elsewhere.
type GoAway struct {
	URI     string
	Timeout time.Duration
	// Unprocessed is the peer's lowest request ID that was not acted on. Only
	// the control stream of draft 18 has it.
	Unprocessed Optional[uint64]
}

// MaxRequestID lets the peer use the request IDs below Limit or, with Blocked,
// says that the sender has used those.
type MaxRequestID struct {
	Limit   uint64
	Blocked bool
}

// Addressed is a message about a request, or the answer to an update, and the
// ID of that. A draft that gives each request a stream frames only the message.
type Addressed struct {
	To uint64
	Message
}

// A CancelKind says what a [Cancel] ends.
type CancelKind uint8

// The kinds. A namespace is withdrawn by its publisher, and revoked by the peer.
const (
	Unsubscribe CancelKind = iota + 1
	CancelFetch
	WithdrawNamespace
	RevokeNamespace
)

// Cancel ends a request that has no stream to reset. Only a revocation has a
// Code, a [RequestError]'s, and a Reason.
type Cancel struct {
	Kind   CancelKind
	Code   uint64
	Reason string
}

// Extension is any other message of the control stream.
type Extension struct {
	Type uint64
	Body []byte
}

// Subscribe asks for a track's new objects.
type Subscribe struct {
	RequestHead
	Name string
}

// TrackStatus asks what a subscription would be told.
type TrackStatus Subscribe

// Publish offers a track's new objects.
type Publish struct {
	RequestHead
	Name       string
	Alias      uint64
	Properties []byte
}

// A FetchKind says how a [Fetch] names its range.
type FetchKind uint64

// The kinds of fetch.
const (
	Standalone FetchKind = iota + 1
	RelativeJoining
	AbsoluteJoining
)

// Fetch asks for past objects.
type Fetch struct {
	RequestHead
	Kind FetchKind
	// Name, Start and End, which is inclusive, belong to a standalone fetch.
	Name       string
	Start, End Location
	// Joins is the ID of a subscription. JoinStart is the first group, or how
	// many groups before the subscription's it lies.
	Joins, JoinStart uint64
}

// PublishNamespace invites requests for a namespace.
type PublishNamespace struct{ RequestHead }

// SubscribeNamespace asks for the namespaces under a prefix.
type SubscribeNamespace struct {
	RequestHead
	// Tracks makes it a [SubscribeTracks] too, in a draft that has one request for both.
	Tracks bool
}

// SubscribeTracks asks for a [Publish] of each track under a prefix.
type SubscribeTracks struct{ RequestHead }

// RequestUpdate changes the parameters of a request.
type RequestUpdate struct {
	ID     uint64
	Params Params
}

// RequestOK accepts any request but [Subscribe] and [Fetch].
type RequestOK struct {
	Params     Params
	Properties []byte
	// AcceptsPublish matters to a draft that has a type for that.
	AcceptsPublish bool
}

// SubscribeOK accepts a [Subscribe].
type SubscribeOK struct {
	Alias      uint64
	Params     Params
	Properties []byte
}

// FetchOK accepts a [Fetch] up to and including End.
type FetchOK struct {
	EndOfTrack bool
	End        Location
	Properties []byte
}

// RequestError refuses a request.
type RequestError struct {
	Code uint64
	// Retry is a millisecond more than the time to wait, or zero for never.
	Retry    time.Duration
	Reason   string
	Redirect Redirect
}

// A Redirect says where a request might succeed.
type Redirect struct {
	URI       string
	Namespace []string
	Name      string
}

// PublishDone ends a subscription that opened so many Streams.
type PublishDone struct {
	Status, Streams uint64
	Reason          string
}

// Namespace tells a [SubscribeNamespace] that a namespace came or, with Done,
// that it went.
type Namespace struct {
	Suffix []string
	Done   bool
}

// PublishBlocked tells a [SubscribeTracks] of a track that it will not be offered.
type PublishBlocked struct {
	Suffix []string
	Name   string
}

func (*RequestHead) message()    {}
func (*Setup) message()          {}
func (*GoAway) message()         {}
func (*MaxRequestID) message()   {}
func (*Cancel) message()         {}
func (*Extension) message()      {}
func (*RequestUpdate) message()  {}
func (*RequestOK) message()      {}
func (*SubscribeOK) message()    {}
func (*FetchOK) message()        {}
func (*RequestError) message()   {}
func (*PublishDone) message()    {}
func (*Namespace) message()      {}
func (*PublishBlocked) message() {}
