package moqt

import "github.com/plait-quic/plait/moqt/internal/wire"

// An Announcement is a PUBLISH_NAMESPACE of either end. It stands until one of
// them cancels it.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-publishing-namespaces
type Announcement struct {
	answerable
	onAccept func()
}

// PublishNamespace invites the peer to ask for the tracks of a namespace, and of
// those under it.
func (s *Session) PublishNamespace(ns Namespace, h RequestHandler) *Announcement {
	a := &Announcement{answerable{s.newRequest(FullName{Namespace: ns}, h.OnEnd)}, h.OnAccept}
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
