package moqt

import (
	"slices"

	"github.com/plait-quic/plait/moqt/internal/wire"
)

// An Announcement is a PUBLISH_NAMESPACE of either end. It stands until one of
// them cancels it.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-publishing-namespaces
type Announcement struct {
	*request
	onAccept func()
}

// PublishNamespace invites the peer to ask for the tracks of a namespace, and of
// those under it.
func (s *Session) PublishNamespace(ns Namespace, h RequestHandler) *Announcement {
	a := &Announcement{s.newRequest(FullName{Namespace: ns}, h.OnEnd), h.OnAccept}
	a.issue(a, &wire.PublishNamespace{RequestHead: wire.RequestHead{Namespace: ns}}, 0)
	return a
}

// Namespace returns what is announced.
func (a *Announcement) Namespace() Namespace { return a.name.Namespace }

// Accept accepts the peer's announcement.
func (a *Announcement) Accept() {
	if a.pending() {
		a.accept(&wire.RequestOK{})
	}
}

func (a *Announcement) accepted(m wire.Message) error {
	return acceptedPlainly(m, a.onAccept)
}

func (a *Announcement) updated(params *wire.Params) error {
	if a.local {
		return errUnexpected
	}
	a.acknowledge(wire.Params{})
	return params.Check(wire.ScopeUpdate)
}

func acceptedPlainly(m wire.Message, onAccept func()) error {
	err := checkOK(m, wire.ScopeNone)
	if err == nil && onAccept != nil {
		onAccept()
	}
	return err
}

// A NamespaceHandler hears of what lies under a prefix.
type NamespaceHandler struct {
	OnAccept func()
	// OnNamespace says that a namespace, given in full, came or went.
	OnNamespace func(ns Namespace, active bool)
	// OnBlocked names a track that the peer had no stream to offer. Subscribe
	// to it instead.
	OnBlocked func(FullName)
	// OnEnd comes once. From then on no namespace counts as active.
	OnEnd func(error)
}

// A PrefixSubscription is our SUBSCRIBE_NAMESPACE or SUBSCRIBE_TRACKS.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-subscribing-to-namespaces
type PrefixSubscription struct {
	*request
	handler NamespaceHandler
	tracks  bool
	active  map[string]bool
	size    int // of the keys of active
}

// maxNamespaceBytes bounds what a PrefixSubscription remembers.
const maxNamespaceBytes = 16 << 20

// SubscribeNamespace asks which namespaces lie under a prefix, now and later.
func (s *Session) SubscribeNamespace(prefix Namespace, h NamespaceHandler) *PrefixSubscription {
	p := &PrefixSubscription{request: s.newRequest(FullName{Namespace: prefix}, h.OnEnd), handler: h, active: map[string]bool{}}
	p.issue(p, &wire.SubscribeNamespace{RequestHead: wire.RequestHead{Namespace: prefix}}, 0)
	return p
}

// SubscribeTracks asks for the tracks under a prefix, now and later. Each comes
// to the session's OnPublish.
func (s *Session) SubscribeTracks(prefix Namespace, h NamespaceHandler) *PrefixSubscription {
	p := &PrefixSubscription{request: s.newRequest(FullName{Namespace: prefix}, h.OnEnd), handler: h, tracks: true}
	p.issue(p, &wire.SubscribeTracks{RequestHead: wire.RequestHead{Namespace: prefix}}, 0)
	return p
}

func (p *PrefixSubscription) accepted(m wire.Message) error {
	return acceptedPlainly(m, p.handler.OnAccept)
}

func (p *PrefixSubscription) received(m wire.Message) error {
	switch m := m.(type) {
	case *wire.Namespace:
		if !p.tracks {
			return p.changed(m)
		}
	case *wire.PublishBlocked:
		if p.tracks {
			call(p.handler.OnBlocked, FullName{slices.Concat(p.name.Namespace, m.Suffix), m.Name})
			return nil
		}
	}
	return errUnexpected
}

func (p *PrefixSubscription) changed(m *wire.Namespace) error {
	const entryCost = 64
	ns := slices.Concat(p.name.Namespace, m.Suffix)
	if err := wire.CheckName(ns, ""); err != nil {
		return err
	}
	switch key := (FullName{Namespace: m.Suffix}).Key(); {
	case m.Done && !p.active[key]:
		return wire.Violation("NAMESPACE_DONE precedes its NAMESPACE")
	case m.Done:
		delete(p.active, key)
		p.size -= len(key) + entryCost
	case p.active[key]:
		return nil
	case p.size > maxNamespaceBytes:
		p.abort(ResetExcessiveLoad, &RequestError{Code: CodeNamespaceTooLarge})
		return nil
	default:
		p.active[key] = true
		p.size += len(key) + entryCost
	}
	if p.handler.OnNamespace != nil {
		p.handler.OnNamespace(ns, !m.Done)
	}
	return nil
}

func (p *PrefixSubscription) peerFinished() {
	p.end(nil)
	p.finish()
}

// A PrefixRequest is the peer's SUBSCRIBE_NAMESPACE or SUBSCRIBE_TRACKS.
type PrefixRequest struct {
	*request
	tracks, paused bool
	onPrefix       func()
}

func (s *Session) receivePrefix(p *PrefixRequest, handle func(*PrefixRequest)) {
	if p.overlaps(p.name.Namespace) {
		p.refuse(CodePrefixOverlap, "")
		return
	}
	offer(p.request, p, handle)
}

func (p *PrefixRequest) overlaps(prefix Namespace) bool {
	return roles(p.session, func(other *PrefixRequest) bool {
		return other != p && other.tracks == p.tracks && (prefix.HasPrefix(other.Prefix()) || other.Prefix().HasPrefix(prefix))
	}) != nil
}

// Prefix returns what the peer asks about.
func (p *PrefixRequest) Prefix() Namespace { return p.name.Namespace }

// Accept accepts the request. If the peer changes the prefix, onPrefix is called
// to tell it of what the new one covers. With a nil func a change ends the request.
func (p *PrefixRequest) Accept(onPrefix func()) {
	if p.pending() {
		p.onPrefix = onPrefix
		p.accept(&wire.RequestOK{})
	}
}

func (p *PrefixRequest) covers(ns Namespace) bool {
	return p.answered && !p.ended && ns.HasPrefix(p.Prefix())
}

// Announce tells a SUBSCRIBE_NAMESPACE that a namespace came or went, if the
// prefix covers it.
func (p *PrefixRequest) Announce(ns Namespace, active bool) {
	if p.tracks || !p.covers(ns) {
		return
	}
	// Others' namespaces must not cost a slow peer its session.
	if p.stream != nil && p.stream.Buffered() > maxControlBacklog/2 {
		p.abort(ResetExcessiveLoad, &RequestError{Code: CodeNamespaceTooLarge})
		return
	}
	p.send(&wire.Namespace{Suffix: ns[len(p.Prefix()):], Done: !active})
}

// Publish offers a track to a SUBSCRIBE_TRACKS, as [Session.Publish] does. It
// returns nil if the prefix does not cover the track, if the peer has subscribed
// to it already, or if there is no stream to offer it on, which the peer is told.
func (p *PrefixRequest) Publish(t *Track) *Publication {
	if !p.tracks || !p.covers(t.name.Namespace) || p.session.publication(t.name) != nil {
		return nil
	}
	pub := p.session.publish(t, RequestHandler{}, !p.paused)
	if pub.stream == nil {
		pub.Cancel()
		p.send(&wire.PublishBlocked{Suffix: t.name.Namespace[len(p.Prefix()):], Name: t.name.Name})
		return nil
	}
	return pub
}

// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-updating-namespace-subscrip
func (p *PrefixRequest) updated(params *wire.Params) error {
	if err := params.Check(wire.ScopeUpdatePrefix); err != nil {
		return err
	}
	if !params.Prefix.Set || slices.Equal(params.Prefix.Value, p.Prefix()) {
		p.acknowledge(wire.Params{})
		return nil
	}
	refusal := &RequestError{Code: CodeNotSupported, Reason: "the prefix cannot change"}
	if p.overlaps(params.Prefix.Value) {
		refusal = &RequestError{Code: CodePrefixOverlap}
	} else if p.onPrefix != nil {
		p.name.Namespace = params.Prefix.Value
		p.acknowledge(wire.Params{})
		p.onPrefix()
		return nil
	}
	p.sendError(refusal)
	p.end(refusal)
	p.finish()
	return nil
}

// Unlike other requests, this one is canceled by a FIN.
func (p *PrefixRequest) peerFinished() {
	p.end(nil)
	p.finish()
}
