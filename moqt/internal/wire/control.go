package wire

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
)

// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-control-messages
const (
	typeRequestUpdate      = 0x02
	typeSubscribe          = 0x03
	typeSubscribeOK        = 0x04
	typeRequestError       = 0x05
	typePublishNamespace   = 0x06
	typeRequestOK          = 0x07
	typeNamespace          = 0x08
	typePublishDone        = 0x0b
	typeTrackStatus        = 0x0d
	typeNamespaceDone      = 0x0e
	typePublishBlocked     = 0x0f
	typeGoAway             = 0x10
	typeFetch              = 0x16
	typeFetchOK            = 0x18
	typePublish            = 0x1d
	typeSubscribeNamespace = 0x50
	typeSubscribeTracks    = 0x51
	typeSetup              = 0x2f00

	// Draft 18 makes PUBLISH_OK a REQUEST_OK, yet its table of types still
	// lists this one, so there it is understood and never sent.
	typePublishOK = 0x1e
)

// AppendMessage fails if the message is too large to frame, or has a name or
// properties for which the peer would close the session.
func (d Draft) AppendMessage(b []byte, m Message) ([]byte, error) {
	var to, typ uint64
	if a, ok := m.(*Addressed); ok {
		to, m = a.To, a.Message
	}
	if err := CheckTrackProperties(propertiesOf(m)); err != nil {
		return b, err
	}
	body := builder{make([]byte, 0, 64), d}
	if d == Draft16 {
		typ, body = body.message16(to, m)
	} else {
		typ, body = body.message(m)
	}
	switch {
	case len(body.b) > MaxMessageSize:
		return b, fmt.Errorf("a message of %d bytes exceeds %d", len(body.b), MaxMessageSize)
	case !d.names(m):
		return b, errEmptyNamespace
	}
	b = binary.BigEndian.AppendUint16(builder{b, d}.varint(typ).b, uint16(len(body.b)))
	return append(b, body.b...), nil
}

func propertiesOf(m Message) []byte {
	switch m := m.(type) {
	case *Publish:
		return m.Properties
	case *SubscribeOK:
		return m.Properties
	case *FetchOK:
		return m.Properties
	case *RequestOK:
		return m.Properties
	}
	return nil
}

func (b builder) message(m Message) (typ uint64, body builder) {
	switch m := m.(type) {
	case *Setup:
		return typeSetup, b.setup(m)
	case *Extension:
		return m.Type, b.raw(m.Body)
	case *GoAway:
		b = b.text(m.URI).varint(ToMilliseconds(m.Timeout))
		if m.Unprocessed.Set && b.draft == Draft18 {
			b = b.varint(m.Unprocessed.Value)
		}
		return typeGoAway, b
	case *Subscribe:
		return typeSubscribe, b.head(&m.RequestHead).text(m.Name).params(&m.Params)
	case *TrackStatus:
		return typeTrackStatus, b.head(&m.RequestHead).text(m.Name).params(&m.Params)
	case *Publish:
		return typePublish, b.head(&m.RequestHead).text(m.Name).varint(m.Alias).params(&m.Params).trackProperties(m.Properties)
	case *Fetch:
		b = b.varint(m.ID).varint(uint64(m.Kind))
		if m.Kind == Standalone {
			return typeFetch, b.namespace(m.Namespace).text(m.Name).location(m.Start).end(m.End).params(&m.Params)
		}
		return typeFetch, b.varint(m.Joins).varint(m.JoinStart).params(&m.Params)
	case *PublishNamespace:
		return typePublishNamespace, b.head(&m.RequestHead).params(&m.Params)
	case *SubscribeNamespace:
		return typeSubscribeNamespace, b.head(&m.RequestHead).params(&m.Params)
	case *SubscribeTracks:
		return typeSubscribeTracks, b.head(&m.RequestHead).params(&m.Params)
	case *RequestUpdate:
		return typeRequestUpdate, b.varint(m.ID).params(&m.Params)
	case *RequestOK:
		params := m.Params
		params.Order.dropIf(b.draft >= Draft19) // which moves it to SUBSCRIBE_TRACKS
		return typeRequestOK, b.params(&params).trackProperties(m.Properties)
	case *SubscribeOK:
		return typeSubscribeOK, b.varint(m.Alias).params(&m.Params).trackProperties(m.Properties)
	case *FetchOK:
		return typeFetchOK, b.flag(m.EndOfTrack).end(m.End).params(&Params{}).trackProperties(m.Properties)
	case *RequestError:
		code := b.draft.requestCode(m.Code)
		if b = b.varint(code).varint(ToMilliseconds(m.Retry)).reason(m.Reason); code == CodeRedirect {
			b = b.text(m.Redirect.URI).namespace(m.Redirect.Namespace).text(m.Redirect.Name)
		}
		return typeRequestError, b
	case *PublishDone:
		return typePublishDone, b.varint(m.Status).varint(m.Streams).reason(m.Reason)
	case *Namespace:
		if m.Done {
			return typeNamespaceDone, b.namespace(m.Suffix)
		}
		return typeNamespace, b.namespace(m.Suffix)
	case *PublishBlocked:
		return typePublishBlocked, b.namespace(m.Suffix).text(m.Name)
	}
	panic(fmt.Sprintf("wire: %s has no %T", b.draft.ALPN(), m))
}

// ParseControl reads a message of the control stream. The result does not alias b.
func (d Draft) ParseControl(b []byte) (Message, int, error) {
	if d == Draft16 {
		return d.parseFrame(b, (*Reader).control16)
	}
	return d.parseFrame(b, (*Reader).control)
}

// ParseMessage reads a message of a request's stream. The result does not alias b.
func (d Draft) ParseMessage(b []byte) (Message, int, error) {
	if d == Draft16 {
		return d.parseFrame(b, (*Reader).message16)
	}
	return d.parseFrame(b, (*Reader).message)
}

func (d Draft) parseFrame(b []byte, parse func(body *Reader, typ uint64) Message) (Message, int, error) {
	frame := Reader{B: b, draft: d}
	typ := frame.Varint()
	body := frame.Take(uint64(frame.Uint8())<<8 | uint64(frame.Uint8()))
	if frame.Err != nil {
		return nil, 0, frame.Err
	}
	r := Reader{B: bytes.Clone(body), draft: d}
	m := parse(&r, typ)
	if err := r.finish(ProtocolViolation, "a message"); err != nil {
		return nil, 0, err
	}
	return m, len(b) - len(frame.B), nil
}

func (r *Reader) control(typ uint64) Message {
	switch typ {
	case typeSetup:
		return r.setup()
	case typeGoAway:
		m := r.goAway()
		if r.draft == Draft18 {
			m.Unprocessed = Some(r.Varint())
		}
		return m
	}
	return &Extension{typ, r.Rest()}
}

// since returns the scope from a draft on, and before it none.
func (r *Reader) since(d Draft, scope Scope) Scope { return Scope(bit(r.draft >= d, uint64(scope))) }

func (r *Reader) message(typ uint64) Message {
	switch typ {
	case typeGoAway:
		return r.goAway()
	case typeSubscribe:
		return r.subscribe(hasSubscribe)
	case typeTrackStatus:
		return (*TrackStatus)(r.subscribe(hasTokens))
	case typePublish:
		m := &Publish{RequestHead: RequestHead{ID: r.Varint()}}
		m.Namespace, m.Name = r.fullName()
		m.Alias = r.Varint()
		m.Params = r.params(hasTokens | hasExpires | hasLargest | hasForward | r.since(Draft19, hasOrder))
		m.Properties = r.trackProperties()
		return m
	case typeFetch:
		return r.fetch()
	case typePublishNamespace:
		return &PublishNamespace{r.head(hasTokens)}
	case typeSubscribeNamespace:
		// FORWARD belonged here until draft 18, and imquic still sends it.
		return &SubscribeNamespace{RequestHead: r.head((hasTokens | hasForward) &^ r.since(Draft19, hasForward))}
	case typeSubscribeTracks:
		return &SubscribeTracks{r.head(hasTokens | hasForward | r.since(Draft19, hasSubscribe|hasTrackRanges))}
	case typeRequestUpdate:
		return &RequestUpdate{r.Varint(), r.params(ScopeUpdateSubscription | scopeUpdatePrefix | hasTrackRanges)}
	case typeRequestOK, typePublishOK:
		if typ == typeRequestOK || r.draft == Draft18 {
			return &RequestOK{Params: r.params((hasDelivery | hasOrder | hasExpires | hasLargest) &^ r.since(Draft19, hasOrder)), Properties: r.trackProperties()}
		}
	case typeSubscribeOK:
		return &SubscribeOK{r.Varint(), r.params(hasExpires | hasLargest), r.trackProperties()}
	case typeFetchOK:
		m := &FetchOK{EndOfTrack: r.flag("End Of Track"), End: r.end()}
		r.params(0)
		m.Properties = r.trackProperties()
		return m
	case typeRequestError:
		m := &RequestError{Code: r.draft.knownRequestCode(r.Varint()), Retry: Milliseconds(r.Varint()), Reason: r.reason()}
		if m.Code == CodeRedirect {
			m.Redirect.URI = string(r.Bytes("a URI", MaxMessageSize))
			m.Redirect.Namespace, m.Redirect.Name = r.fullName()
		}
		return m
	case typePublishDone:
		return &PublishDone{known(r.Varint(), doneStatuses18), r.Varint(), r.reason()}
	case typeNamespace, typeNamespaceDone:
		return &Namespace{r.namespace(), typ == typeNamespaceDone}
	case typePublishBlocked:
		m := &PublishBlocked{}
		m.Suffix, m.Name = r.fullName()
		return m
	}
	r.Fail(Violation("message type %#x is unknown on a request stream", typ))
	return nil
}

func (r *Reader) goAway() *GoAway {
	return &GoAway{URI: r.uri(), Timeout: Milliseconds(r.Varint())}
}

func (r *Reader) head(scope Scope) RequestHead {
	return RequestHead{r.Varint(), r.namespace(), r.params(scope)}
}

func (r *Reader) subscribe(scope Scope) *Subscribe {
	m := &Subscribe{RequestHead: RequestHead{ID: r.Varint()}}
	m.Namespace, m.Name = r.fullName()
	m.Params = r.params(scope)
	return m
}

func (r *Reader) fetch() *Fetch {
	m := &Fetch{RequestHead: RequestHead{ID: r.Varint()}, Kind: FetchKind(r.Varint())}
	switch m.Kind {
	case Standalone:
		m.Namespace, m.Name = r.fullName()
		m.Start, m.End = r.location(), r.end()
	case RelativeJoining, AbsoluteJoining:
		m.Joins, m.JoinStart = r.Varint(), r.Varint()
	default:
		r.Fail(Violation("fetch type %#x is unknown", m.Kind))
	}
	m.Params = r.params(hasTokens | hasFill | hasPriority | hasOrder | hasRanges)
	return m
}

// end takes the end of a fetch, which is sent as the last object plus one, and
// so as zero for [WholeGroup].
func (r *Reader) end() Location { return Location{r.Varint(), r.Varint() - 1} }

func (r *Reader) uri() string { return string(r.Bytes("a URI", MaxURISize)) }

func (r *Reader) reason() string { return string(r.Bytes("a reason", MaxReasonSize)) }

func (r *Reader) namespace() (fields []string) {
	// One field beyond the limit is enough to fail the check.
	for n := min(r.Varint(), MaxNamespaceFields+1); n > 0; n-- {
		fields = append(fields, string(r.Bytes("a namespace field", MaxNameSize)))
	}
	if err := CheckName(fields, ""); err != nil {
		r.Fail(err)
	}
	return fields
}

func (r *Reader) fullName() ([]string, string) {
	fields, name := r.namespace(), string(r.Bytes("a track name", MaxNameSize))
	if err := CheckName(fields, name); err != nil {
		r.Fail(err)
	}
	return fields, name
}

// CheckName returns an error if the protocol cannot carry the name.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-track-naming
func CheckName(namespace []string, name string) error {
	size := len(name)
	for _, field := range namespace {
		size += len(field)
	}
	switch {
	case len(namespace) > MaxNamespaceFields:
		return Violation("a namespace has more than %d fields", MaxNamespaceFields)
	case slices.Contains(namespace, ""):
		return Violation("a namespace has an empty field")
	case size > MaxNameSize:
		return Violation("a name of %d bytes exceeds %d", size, MaxNameSize)
	}
	return nil
}
