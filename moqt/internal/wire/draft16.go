package wire

import "fmt"

// The messages that later drafts dropped, or renumbered.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-16.html#name-control-messages
const (
	typePublishNamespaceDone   = 0x09
	typeUnsubscribe            = 0x0a
	typePublishNamespaceCancel = 0x0c
	typeSubscribeNamespace16   = 0x11
	typeMaxRequestID           = 0x15
	typeFetchCancel            = 0x17
	typeRequestsBlocked        = 0x1a
	typeClientSetup            = 0x20
	typeServerSetup            = 0x21
)

// What a SUBSCRIBE_NAMESPACE asks for.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-16.html#name-subscribe_namespace
const (
	wantsTracks = iota
	wantsNamespaces
	wantsBoth
)

var cancelTypes = [...]uint64{
	Unsubscribe: typeUnsubscribe, CancelFetch: typeFetchCancel,
	WithdrawNamespace: typePublishNamespaceDone, RevokeNamespace: typePublishNamespaceCancel,
}

// OpensControl reports whether a bidirectional stream that begins with b is the
// control stream.
func (d Draft) OpensControl(b []byte) (bool, error) {
	r := Reader{B: b, draft: d}
	return r.Varint() == typeClientSetup && d == Draft16, r.Err
}

// message16 frames what draft 16 frames otherwise than its successors. To is
// the request that the message is about.
func (b builder) message16(to uint64, m Message) (typ uint64, body builder) {
	switch m := m.(type) {
	case *Setup:
		if m.FromClient {
			return typeClientSetup, b.setup(m)
		}
		return typeServerSetup, b.setup(m)
	case *GoAway:
		return typeGoAway, b.text(m.URI)
	case *MaxRequestID:
		if m.Blocked {
			return typeRequestsBlocked, b.varint(m.Limit)
		}
		return typeMaxRequestID, b.varint(m.Limit)
	case *SubscribeNamespace:
		return typeSubscribeNamespace16, b.head(&m.RequestHead).varint(wantsNamespaces + bit(m.Tracks, 1)).params(&m.Params)
	case *SubscribeTracks:
		return typeSubscribeNamespace16, b.head(&m.RequestHead).varint(wantsTracks).params(&m.Params)
	case *RequestUpdate:
		return typeRequestUpdate, b.varint(m.ID).varint(to).params(&m.Params)
	case *Cancel:
		if b = b.varint(to); m.Kind == RevokeNamespace {
			b = b.varint(b.draft.requestCode(m.Code)).reason(m.Reason)
		}
		return cancelTypes[m.Kind], b
	case *RequestOK:
		// The text has TRACK_STATUS answered with properties, and the figure has no field for them.
		if b = b.varint(to).params(&m.Params); m.AcceptsPublish {
			return typePublishOK, b
		}
		return typeRequestOK, b
	case *PublishDone:
		return typePublishDone, b.varint(to).varint(doneStatus16(m.Status)).varint(m.Streams).reason(m.Reason)
	case *SubscribeOK, *FetchOK, *RequestError:
		b = b.varint(to)
	}
	return b.message(m)
}

// control16 reads a message of the stream that requests share.
func (r *Reader) control16(typ uint64) Message {
	switch typ {
	case typeClientSetup, typeServerSetup:
		m := r.setup()
		m.FromClient = typ == typeClientSetup
		return m
	case typeGoAway:
		return &GoAway{URI: r.uri()}
	case typeMaxRequestID, typeRequestsBlocked:
		return &MaxRequestID{r.Varint(), typ == typeRequestsBlocked}
	case typeSubscribe, typeTrackStatus, typePublish, typeFetch, typePublishNamespace:
		m := r.message(typ)
		if !Draft16.names(m) {
			r.Fail(Violation("a namespace has no fields"))
		}
		return m
	case typeUnsubscribe:
		return &Addressed{r.Varint(), &Cancel{Kind: Unsubscribe}}
	case typeFetchCancel:
		return &Addressed{r.Varint(), &Cancel{Kind: CancelFetch}}
	case typePublishNamespaceDone:
		return &Addressed{r.Varint(), &Cancel{Kind: WithdrawNamespace}}
	case typePublishNamespaceCancel:
		return &Addressed{r.Varint(), &Cancel{RevokeNamespace, r.draft.knownRequestCode(r.Varint()), r.reason()}}
	case typePublishOK:
		return &Addressed{r.Varint(), &RequestOK{Params: r.params(hasDelivery | hasOrder | hasExpires), AcceptsPublish: true}}
	case typePublishDone:
		return &Addressed{r.Varint(), &PublishDone{doneStatus16(r.Varint()), r.Varint(), r.reason()}}
	case typeSubscribeOK, typeFetchOK:
		return &Addressed{r.Varint(), r.message(typ)}
	case typeRequestOK, typeRequestError, typeRequestUpdate:
		return r.message16(typ)
	}
	return &Extension{typ, r.Rest()}
}

// message16 reads a message of a SUBSCRIBE_NAMESPACE's stream.
func (r *Reader) message16(typ uint64) Message {
	switch typ {
	case typeSubscribeNamespace16:
		head := RequestHead{ID: r.Varint(), Namespace: r.namespace()}
		wants := r.Varint()
		head.Params = r.params(hasTokens | hasForward)
		if wants == wantsTracks {
			return &SubscribeTracks{head}
		}
		if wants > wantsBoth {
			r.Fail(Violation("subscribe options %#x are unknown", wants))
		}
		return &SubscribeNamespace{head, wants == wantsBoth}
	case typeRequestUpdate:
		id := r.Varint()
		return &Addressed{r.Varint(), &RequestUpdate{id, r.params(ScopeUpdateSubscription)}}
	case typeRequestOK:
		return &Addressed{r.Varint(), &RequestOK{Params: r.params(hasExpires | hasLargest), Properties: r.trackProperties()}}
	case typeRequestError:
		return &Addressed{r.Varint(), r.message(typ)}
	case typeNamespace, typeNamespaceDone:
		return r.message(typ)
	}
	r.Fail(Violation("message type %#x is unknown on a request stream", typ))
	return nil
}

// names reports whether the draft can name what a message asks for. In draft 16
// only a prefix may be empty.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-16.html#name-track-naming
func (d Draft) names(m Message) bool {
	if f, ok := m.(*Fetch); ok && f.Kind != Standalone {
		return true
	}
	request, ok := m.(Request)
	return !ok || d.OwnStream(request) || len(request.Head().Namespace) > 0
}

var errEmptyNamespace = fmt.Errorf("%s has no namespace without fields", Draft16.ALPN())
