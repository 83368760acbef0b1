package relay

import (
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/transport"
)

// A Right is what a request needs.
type Right uint8

const (
	// Publish is needed for PUBLISH and PUBLISH_NAMESPACE.
	Publish Right = iota + 1
	// Subscribe is needed for SUBSCRIBE, FETCH, TRACK_STATUS, SUBSCRIBE_NAMESPACE
	// and SUBSCRIBE_TRACKS.
	Subscribe
)

// A Request is what [Config].Authorize decides on.
type Request struct {
	Session *moqt.Session
	// Tokens are those of the request's latest update, the request's own, and
	// then the session's [Tokens].
	Tokens    [][]byte
	Right     Right
	Namespace moqt.Namespace
	// Listing marks SUBSCRIBE_NAMESPACE and SUBSCRIBE_TRACKS. Their Namespace is
	// a prefix, perhaps an empty one, which may be granted in part.
	Listing bool
}

// A Grant allows a request.
type Grant struct {
	// Expires, unless zero, is when to decide again. A refusal then ends the
	// request, and the subscriptions that it has led to.
	Expires time.Time
	// Visible, unless nil, confines a listing to what lies under these prefixes.
	Visible []moqt.Namespace
}

func (g Grant) shows(ns moqt.Namespace) bool {
	return g.Visible == nil || slices.ContainsFunc(g.Visible, ns.HasPrefix)
}

// Tokens returns the tokens of a session's SETUP, and then the values of token
// and jwt among the first 32 pairs of its URL's query.
func Tokens(s *moqt.Session) [][]byte {
	tokens := slices.Clone(s.Tokens())
	_, query, _ := strings.Cut(s.Path(), "?")
	const maxPairs = 32 // the query is read for each request
	pairs := strings.SplitN(query, "&", maxPairs+1)
	values, _ := url.ParseQuery(strings.Join(pairs[:min(len(pairs), maxPairs)], "&")) // it returns the pairs that are well formed
	for _, token := range slices.Concat(values["token"], values["jwt"]) {
		tokens = append(tokens, []byte(token))
	}
	return tokens
}

// A request is any of the peer's, or of the relay's that follows from one.
type request interface {
	Tokens() [][]byte
	SetOnEnd(func(error))
	SetOnUpdate(func(tokens [][]byte, ns moqt.Namespace) *moqt.RequestError)
	Reject(*moqt.RequestError)
	Revoke(*moqt.RequestError)
}

// credentials are the tokens of a request. Those that follow from it share them,
// so that one update renews them all.
type credentials struct{ own, renewed [][]byte }

// A permit keeps a request within its grant. It belongs to its peer's loop.
type permit struct {
	*credentials
	peer      *peer
	request   request
	right     Right
	namespace moqt.Namespace
	listing   bool

	grant Grant
	timer *transport.Timer
	// onGrant is told the earlier grant when there is a new one for the same namespace.
	onGrant func(Grant)
}

// admit returns the permit of a peer's request, or refuses it and returns nil.
func (p *peer) admit(r request, right Right, ns moqt.Namespace, listing bool) *permit {
	pm := &permit{credentials: &credentials{own: r.Tokens()}, peer: p, right: right, namespace: ns, listing: listing}
	p.shard.counters.requests.Add(1)
	if refusal := pm.decide(ns); refusal != nil {
		p.shard.counters.unauthorized.Add(1)
		r.Reject(refusal)
		return nil
	}
	pm.cover(r)
	return pm
}

// derive returns the permit for a track's subscription that follows from the
// request and may outlast it, or nil if that is not allowed.
func (pm *permit) derive(ns moqt.Namespace) *permit {
	child := &permit{credentials: pm.credentials, peer: pm.peer, right: pm.right, namespace: ns}
	if child.decide(ns) != nil {
		return nil
	}
	return child
}

// cover puts a request under the permit, until release.
func (pm *permit) cover(r request) {
	pm.request = r
	pm.watchExpiry()
	r.SetOnUpdate(func(tokens [][]byte, ns moqt.Namespace) *moqt.RequestError {
		if len(tokens) > 0 {
			pm.renewed = tokens
		}
		return pm.renew(ns)
	})
}

// onEnd has f called when the request ends.
func (pm *permit) onEnd(f func(error)) {
	pm.request.SetOnEnd(func(err error) {
		pm.release()
		f(err)
	})
}

func (pm *permit) release() { stop(pm.timer) }

func (pm *permit) decide(ns moqt.Namespace) *moqt.RequestError {
	s, session := pm.peer.shard, pm.peer.session
	if s.relay.authorize == nil {
		return nil
	}
	grant, err := s.relay.authorize(Request{
		Session: session, Tokens: slices.Concat(pm.renewed, pm.own, Tokens(session)),
		Right: pm.right, Namespace: ns, Listing: pm.listing,
	})
	switch refusal, coded := errors.AsType[*moqt.RequestError](err); {
	case coded:
		return refusal
	case err != nil:
		s.relay.log.Debug("request not authorized", "remote", session.Conn().RemoteAddr(), "error", err)
		return &moqt.RequestError{Code: moqt.CodeUnauthorized}
	case !grant.Expires.IsZero() && !grant.Expires.After(s.loop.Now()):
		return &moqt.RequestError{Code: moqt.CodeExpiredToken}
	}
	pm.grant, pm.namespace = grant, ns
	return nil
}

func (pm *permit) renew(ns moqt.Namespace) *moqt.RequestError {
	before, same := pm.grant, slices.Equal(ns, pm.namespace)
	if refusal := pm.decide(ns); refusal != nil {
		pm.peer.shard.counters.expired.Add(1)
		return refusal
	}
	if pm.watchExpiry(); same && pm.onGrant != nil {
		pm.onGrant(before)
	}
	return nil
}

func (pm *permit) watchExpiry() {
	if pm.grant.Expires.IsZero() {
		stop(pm.timer)
		return
	}
	if pm.timer == nil {
		pm.timer = pm.peer.shard.loop.NewTimer(func() {
			if refusal := pm.renew(pm.namespace); refusal != nil {
				pm.request.Revoke(refusal)
			}
		})
	}
	pm.timer.Reset(pm.grant.Expires)
}
