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
	a.accept(&wire.RequestOK{})
}

func (a *Announcement) accepted(m wire.Message) error {
	return a.acceptedPlainly(m, a.onAccept)
}

func (a *Announcement) updateScope() wire.Scope {
	if a.local {
		return 0
	}
	return wire.ScopeUpdate
}

func (r *request) acceptedPlainly(m wire.Message, onAccept func()) error {
	err := r.session.draft.CheckOK(m, wire.NamespaceOK)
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

// entryCost is the memory that a set takes for a key, beyond its bytes.
const entryCost = 64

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
	return p.acceptedPlainly(m, p.handler.OnAccept)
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
