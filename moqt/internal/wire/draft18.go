package wire

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
)

// Draft18 is draft-ietf-moq-transport-18.
type Draft18 struct{}

// ALPN implements [Draft].
func (Draft18) ALPN() string { return "moqt-18" }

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

	// The draft makes PUBLISH_OK a REQUEST_OK, yet its table of types still
	// lists this one, so it is understood and never sent.
	typePublishOK = 0x1e
)

// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-setup-options
const (
	optionPath           = 0x01
	optionToken          = 0x03
	optionAuthority      = 0x05
	optionImplementation = 0x07
)

// AppendMessage implements [Draft].
func (Draft18) AppendMessage(b []byte, m Message) ([]byte, error) {
	typ, body := encodeMessage(m)
	if len(body) > MaxMessageSize {
		return b, fmt.Errorf("a message of %d bytes exceeds %d", len(body), MaxMessageSize)
	}
	b = binary.BigEndian.AppendUint16(AppendVarint(b, typ), uint16(len(body)))
	return append(b, body...), nil
}

func encodeMessage(m Message) (typ uint64, body builder) {
	b := make(builder, 0, 64)
	switch m := m.(type) {
	case *Setup:
		return typeSetup, AppendPairs(b, setupOptions(m))
	case *Extension:
		return m.Type, m.Body
	case *GoAway:
		b = b.text(m.URI).varint(ToMilliseconds(m.Timeout))
		if m.Unprocessed.Set {
			b = b.varint(m.Unprocessed.Value)
		}
		return typeGoAway, b
	case *Subscribe:
		return typeSubscribe, b.head(&m.RequestHead).text(m.Name).params(&m.Params)
	case *TrackStatus:
		return typeTrackStatus, b.head(&m.RequestHead).text(m.Name).params(&m.Params)
	case *Publish:
		return typePublish, append(b.head(&m.RequestHead).text(m.Name).varint(m.Alias).params(&m.Params), m.Properties...)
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
		return typeRequestOK, append(b.params(&m.Params), m.Properties...)
	case *SubscribeOK:
		return typeSubscribeOK, append(b.varint(m.Alias).params(&m.Params), m.Properties...)
	case *FetchOK:
		return typeFetchOK, append(b.flag(m.EndOfTrack).end(m.End).params(&Params{}), m.Properties...)
	case *RequestError:
		b = b.varint(m.Code).varint(ToMilliseconds(m.Retry)).reason(m.Reason)
		if m.Code == CodeRedirect {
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
	panic(fmt.Sprintf("wire: %T is no message", m))
}

func setupOptions(m *Setup) []Pair {
	options := slices.Clone(m.Others)
	if m.Path.Set {
		options = append(options, Pair{Type: optionPath, Bytes: []byte(m.Path.Value)})
	}
	if m.Authority.Set {
		options = append(options, Pair{Type: optionAuthority, Bytes: []byte(m.Authority.Value)})
	}
	if m.Implementation != "" {
		options = append(options, Pair{Type: optionImplementation, Bytes: []byte(m.Implementation)})
	}
	for i := range m.Tokens {
		options = append(options, Pair{Type: optionToken, Bytes: builder(nil).token(&m.Tokens[i])})
	}
	slices.SortStableFunc(options, func(a, b Pair) int { return cmp.Compare(a.Type, b.Type) })
	return options
}

// ParseControl implements [Draft].
func (Draft18) ParseControl(b []byte) (Message, int, error) {
	return parseFrame(b, func(typ uint64, r *Reader) Message {
		switch typ {
		case typeSetup:
			return r.setup()
		case typeGoAway:
			m := r.goAway()
			m.Unprocessed = Some(r.Varint())
			return m
		}
		return &Extension{typ, r.Rest()}
	})
}

// ParseMessage implements [Draft].
func (Draft18) ParseMessage(b []byte) (Message, int, error) { return parseFrame(b, parseBody) }

func parseFrame(b []byte, parse func(typ uint64, body *Reader) Message) (Message, int, error) {
	frame := Reader{B: b}
	typ := frame.Varint()
	body := frame.Take(uint64(frame.Uint8())<<8 | uint64(frame.Uint8()))
	if frame.Err != nil {
		return nil, 0, frame.Err
	}
	r := Reader{B: bytes.Clone(body)}
	m := parse(typ, &r)
	if err := r.finish(ProtocolViolation, "a message"); err != nil {
		return nil, 0, err
	}
	return m, len(b) - len(frame.B), nil
}

func parseBody(typ uint64, r *Reader) Message {
	switch typ {
	case typeGoAway:
		return r.goAway()
	case typeSubscribe:
		return r.subscribe(hasTokens | hasDelivery | hasOrder | hasRendezvous)
	case typeTrackStatus:
		return (*TrackStatus)(r.subscribe(hasTokens))
	case typePublish:
		m := &Publish{RequestHead: RequestHead{ID: r.Varint()}}
		m.Namespace, m.Name = r.fullName()
		m.Alias = r.Varint()
		m.Params = r.params(hasTokens | hasExpires | hasLargest | hasForward)
		m.Properties = r.trackProperties()
		return m
	case typeFetch:
		return r.fetch()
	case typePublishNamespace:
		return &PublishNamespace{r.head(hasTokens)}
	case typeSubscribeNamespace:
		// FORWARD belonged here until draft 18, and imquic still sends it.
		return &SubscribeNamespace{r.head(hasTokens | hasForward)}
	case typeSubscribeTracks:
		return &SubscribeTracks{r.head(hasTokens | hasForward)}
	case typeRequestUpdate:
		return &RequestUpdate{r.Varint(), r.params(ScopeUpdateSubscription | ScopeUpdatePrefix)}
	case typeRequestOK, typePublishOK:
		return &RequestOK{r.params(ScopePublishOK | ScopeUpdateOK), r.trackProperties()}
	case typeSubscribeOK:
		return &SubscribeOK{r.Varint(), r.params(hasExpires | hasLargest), r.trackProperties()}
	case typeFetchOK:
		m := &FetchOK{EndOfTrack: r.flag("End Of Track"), End: r.end()}
		r.params(ScopeNone)
		m.Properties = r.trackProperties()
		return m
	case typeRequestError:
		m := &RequestError{Code: r.Varint(), Retry: Milliseconds(r.Varint()), Reason: r.reason()}
		if m.Code == CodeRedirect {
			m.Redirect.URI = string(r.Bytes("a URI", MaxMessageSize))
			m.Redirect.Namespace, m.Redirect.Name = r.fullName()
		}
		return m
	case typePublishDone:
		return &PublishDone{r.Varint(), r.Varint(), r.reason()}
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

func (r *Reader) setup() *Setup {
	m := &Setup{}
	for p := (Pair{}); r.Pair(&p); {
		if p.Type == optionPath && m.Path.Set || p.Type == optionAuthority && m.Authority.Set {
			r.Fail(Violation("setup option %#x is repeated", p.Type))
		}
		switch p.Type {
		case optionPath:
			m.Path = Some(string(p.Bytes))
		case optionAuthority:
			m.Authority = Some(string(p.Bytes))
		case optionImplementation:
			m.Implementation = string(p.Bytes)
		case optionToken:
			m.Tokens = append(m.Tokens, r.token(p.Bytes))
		default:
			m.Others = append(m.Others, p)
		}
	}
	return m
}

func (r *Reader) goAway() *GoAway {
	return &GoAway{URI: string(r.Bytes("a URI", MaxURISize)), Timeout: Milliseconds(r.Varint())}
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
	m.Params = r.params(hasTokens | hasFill | hasPriority | hasOrder)
	return m
}

// end takes the end of a fetch, which is sent as the last object plus one, and
// so as zero for [WholeGroup].
func (r *Reader) end() Location { return Location{r.Varint(), r.Varint() - 1} }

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

// A builder appends fields in the order of a message's definition.
type builder []byte

func (b builder) varint(v uint64) builder     { return AppendVarint(b, v) }
func (b builder) text(s string) builder       { return AppendBytes(b, s) }
func (b builder) location(l Location) builder { return b.varint(l.Group).varint(l.Object) }
func (b builder) end(l Location) builder      { return b.varint(l.Group).varint(l.Object + 1) }
func (b builder) head(h *RequestHead) builder { return b.varint(h.ID).namespace(h.Namespace) }
func (b builder) flag(set bool) builder       { return append(b, byte(bit(set, 1))) }

func (b builder) reason(s string) builder {
	if len(s) > MaxReasonSize {
		s = strings.ToValidUTF8(s[:MaxReasonSize], "")
	}
	return b.text(s)
}

func (b builder) namespace(fields []string) builder {
	b = b.varint(uint64(len(fields)))
	for _, field := range fields {
		b = b.text(field)
	}
	return b
}

func bit(set bool, mask uint64) uint64 {
	if set {
		return mask
	}
	return 0
}
