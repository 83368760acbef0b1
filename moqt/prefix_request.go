package moqt

import (
	"errors"
	"slices"

	"github.com/plait-quic/plait/moqt/internal/wire"
)

// A PrefixRequest is the peer's SUBSCRIBE_NAMESPACE or SUBSCRIBE_TRACKS. Draft 16
// can ask for both at once, which comes as one and, once that is accepted, the other.
type PrefixRequest struct {
	answerable
	tracks, both bool
	// params are the defaults of the subscriptions that the request leads to.
	params   wire.Params
	onPrefix func()
	// twin is the other half of a request for both. The half for tracks has no
	// carrier, so the peer hears only of the first.
	twin *PrefixRequest
	// blocked has the keys of the tracks that may not be offered again, and blockedSize their cost.
	blocked     map[string]bool
	blockedSize int
}

func (s *Session) receivePrefix(p *PrefixRequest) {
	switch {
	case p.overlaps(p.name.Namespace):
		p.refuse(CodePrefixOverlap, "")
	case p.tracks:
		offer(p.request, p, s.handler.OnSubscribeTracks)
	default:
		offer(p.request, p, s.handler.OnSubscribeNamespace)
	}
}

func (p *PrefixRequest) overlaps(prefix Namespace) bool {
	return roles(p.session, func(other *PrefixRequest) bool {
		return other != p && (other.tracks == p.tracks || !p.session.draft.SplitsPrefixes()) &&
			(prefix.HasPrefix(other.Prefix()) || other.Prefix().HasPrefix(prefix))
	}) != nil
}

// Prefix returns what the peer asks about.
func (p *PrefixRequest) Prefix() Namespace { return p.name.Namespace }

// Accept accepts the request. If the peer changes the prefix, or which tracks it
// wants, onPrefix is called to tell it of what is covered now. With a nil func a
// change of prefix ends the request.
func (p *PrefixRequest) Accept(onPrefix func()) {
	if p.accept(&wire.RequestOK{}) {
		if p.onPrefix = onPrefix; p.both && !p.tracks {
			p.session.later(p.offerTracks)
		}
	}
}

func (p *PrefixRequest) offerTracks() {
	if s := p.session; !p.ended {
		r := &request{session: s, name: p.name, tokens: p.tokens}
		p.twin = &PrefixRequest{answerable: answerable{r}, tracks: true, params: p.params, twin: p}
		s.requests.peerOpen++
		offer(r, p.twin, s.handler.OnSubscribeTracks)
	}
}

// cleanUp ends both halves together, unless there are merely no tracks to be had.
func (p *PrefixRequest) cleanUp(err error) {
	if e, ok := errors.AsType[*RequestError](err); p.twin != nil && (!p.tracks || !ok || e.Code != CodeNotSupported) {
		p.twin.abort(ResetCanceled, err)
	}
}

func (p *PrefixRequest) covers(ns Namespace) bool {
	return p.answered && !p.ended && ns.HasPrefix(p.Prefix())
}

// Announce tells a SUBSCRIBE_NAMESPACE that a namespace came or went, if the
// prefix covers it.
func (p *PrefixRequest) Announce(ns Namespace, active bool) {
	if !p.tracks && p.covers(ns) {
		p.tell(&wire.Namespace{Suffix: ns[len(p.Prefix()):], Done: !active})
	}
}

// tell keeps others' namespaces and tracks from costing a slow peer its session.
func (p *PrefixRequest) tell(m wire.Message) {
	if p.stream != nil && p.stream.Buffered() > maxControlBacklog/2 || p.send(m) != nil {
		p.abort(ResetExcessiveLoad, &RequestError{Code: CodeNamespaceTooLarge})
	}
}

// Publish offers a track to a SUBSCRIBE_TRACKS, as [Session.Publish] does. It
// returns nil if the prefix or the filters do not cover the track, if the peer has
// subscribed to it already, or if there is no stream to offer it on, which the
// peer is told.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-19.html#name-parameters-on-subscribe_tra
func (p *PrefixRequest) Publish(t *Track) *Publication {
	s := p.session
	if !p.tracks || !p.covers(t.name.Namespace) || !p.ranges.Pass(t.info.Properties, nil) || s.publication(t.name) != nil {
		return nil
	}
	key := t.name.Key()
	if p.blocked[key] {
		return nil
	}
	pub := s.publish(t, RequestHandler{}, p.params, p.ranges)
	if pub.carrier == nil && s.draft.SplitsPrefixes() {
		pub.Cancel()
		p.tell(&wire.PublishBlocked{Suffix: t.name.Namespace[len(p.Prefix()):], Name: t.name.Name})
		if s.draft.BlocksForGood() {
			p.block(key)
		}
	}
	if pub.ended {
		return nil
	}
	return pub
}

// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-subscribing-to-namespaces
func (p *PrefixRequest) block(key string) {
	const maxBlockedBytes = 1 << 20
	if p.blocked == nil {
		p.blocked = map[string]bool{}
	}
	p.blocked[key] = true
	if p.blockedSize += len(key) + entryCost; p.blockedSize > maxBlockedBytes {
		p.abort(ResetExcessiveLoad, &RequestError{Code: CodeNamespaceTooLarge})
	}
}

func (p *PrefixRequest) updateScope() wire.Scope { return p.session.draft.ScopeUpdatePrefix(p.tracks) }

// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-updating-namespace-subscrip
func (p *PrefixRequest) updated(params *wire.Params) {
	prefix := params.Prefix.Or(p.Prefix())
	switch moves := !slices.Equal(prefix, p.Prefix()); {
	case moves && p.overlaps(prefix):
		p.failUpdate(&RequestError{Code: CodePrefixOverlap})
	case moves && p.onPrefix == nil:
		p.failUpdate(&RequestError{Code: CodeNotSupported, Reason: "the prefix cannot change"})
	default:
		p.name.Namespace = prefix
		p.params.Merge(params)
		if p.acknowledge(wire.Params{}); p.onPrefix != nil && (moves || len(params.Ranges) > 0) {
			p.onPrefix()
		}
	}
}

func (p *PrefixRequest) peerFinished() {
	if p.session.draft.FinCancelsPrefix() {
		p.end(nil)
		p.finish()
	}
}
