package moqt

import (
	"slices"

	"github.com/plait-quic/plait/moqt/internal/wire"
)

// A PrefixHandler hears of what lies under a prefix.
type PrefixHandler struct {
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
	handler PrefixHandler
	tracks  bool
	active  map[string]bool
	size    int // of the keys of active
}

// maxNamespaceBytes bounds what a PrefixSubscription remembers.
const maxNamespaceBytes = 16 << 20

// entryCost is the memory that a set takes for a key, beyond its bytes.
const entryCost = 64

// SubscribeNamespace asks which namespaces lie under a prefix, now and later.
func (s *Session) SubscribeNamespace(prefix Namespace, h PrefixHandler) *PrefixSubscription {
	p := &PrefixSubscription{request: s.newRequest(FullName{Namespace: prefix}, h.OnEnd), handler: h, active: map[string]bool{}}
	p.issue(p, &wire.SubscribeNamespace{RequestHead: wire.RequestHead{Namespace: prefix}}, 0)
	return p
}

// SubscribeTracks asks for the tracks under a prefix, now and later. Each comes
// to the session's OnPublish.
func (s *Session) SubscribeTracks(prefix Namespace, h PrefixHandler) *PrefixSubscription {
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
