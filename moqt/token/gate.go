package token

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/relay"
)

// The reasons for which a [Gate] refuses a request, besides those of its tokens.
var (
	ErrMissing = errors.New("no token")
	ErrScope   = errors.New("no token grants that right in that namespace")
)

const (
	// Signatures are checked on the session's loop, so a peer gets only so many:
	// maxTokens are read per request, a session's latest maxVerdicts are
	// remembered, and after maxFailures bad ones it has no new one looked at.
	maxTokens   = 8
	maxVerdicts = 64
	maxFailures = 8

	// review is how long a request can outlast the removal of its key.
	review = time.Minute
)

// A Gate admits what a session's tokens grant. Sessions on any number of loops
// may share one.
type Gate struct {
	keys atomic.Pointer[[]*PublicKey]
	// wallets maps a weak pointer to each session to its *wallet.
	wallets sync.Map
}

// NewGate returns a gate that trusts the keys. With none it admits nothing.
func NewGate(keys ...*PublicKey) *Gate {
	g := new(Gate)
	g.SetKeys(keys...)
	return g
}

// SetKeys replaces the trusted keys. Standing requests that depend on a key that
// is gone end within a minute.
func (g *Gate) SetKeys(keys ...*PublicKey) {
	keys = slices.Clone(keys)
	g.keys.Store(&keys)
}

// Authorize is a [relay.Config.Authorize]. A listing of a wider prefix than the
// tokens cover shows just what they do cover.
func (g *Gate) Authorize(r relay.Request) (relay.Grant, error) {
	grants, err := g.grants(r.Session, r.Tokens)
	var whole, part relay.Grant
	next := r.Session.Loop().Now().Add(review)
	part.Expires = next
	for _, grant := range grants {
		var scope Scope
		switch r.Right {
		case relay.Publish:
			scope = grant.Publish
		case relay.Subscribe:
			scope = grant.Subscribe
		}
		if scope.Covers(r.Namespace) && grant.Expires.After(whole.Expires) {
			whole.Expires = earlier(grant.Expires, next)
		}
		for _, prefix := range scope {
			if r.Listing && prefix.HasPrefix(r.Namespace) {
				part.Visible, part.Expires = append(part.Visible, prefix), earlier(part.Expires, grant.Expires)
			}
		}
	}
	switch {
	case !whole.Expires.IsZero():
		return whole, nil
	case part.Visible != nil:
		return part, nil
	case errors.Is(err, ErrExpired):
		return relay.Grant{}, fmt.Errorf("%w: %w", err, &moqt.RequestError{Code: moqt.CodeExpiredToken})
	case errors.Is(err, ErrMalformed):
		return relay.Grant{}, fmt.Errorf("%w: %w", err, &moqt.RequestError{Code: moqt.CodeMalformedToken})
	}
	return relay.Grant{}, err
}

// RuleScope returns the prefixes that the rules of a session may steer, by the
// tokens of its SETUP and URL, or why there are none. Call it on the session's
// loop, from momq.ServerConfig.Authorize.
func (g *Gate) RuleScope(s *moqt.Session) (Scope, error) {
	grants, err := g.grants(s, relay.Tokens(s))
	var scope Scope
	for _, grant := range grants {
		scope = append(scope, grant.Rules...)
	}
	if scope == nil {
		return nil, err
	}
	return scope, nil
}

// grants returns those that hold now, and what to blame if they do not suffice.
func (g *Gate) grants(s *moqt.Session, tokens [][]byte) (grants []*Grant, blame error) {
	if len(tokens) == 0 {
		return nil, ErrMissing
	}
	w := g.wallet(s)
	for _, token := range tokens[:min(len(tokens), maxTokens)] {
		grant, err := w.authenticate(token)
		if err == nil {
			err = grant.check(s.Loop().Now())
		}
		if err == nil {
			grants = append(grants, grant)
		} else if blame == nil {
			blame = err
		}
	}
	if blame == nil {
		blame = ErrScope
	}
	return grants, blame
}

// A wallet remembers the verdicts on one session's tokens. It is used on that
// session's loop, and is collected after it.
type wallet struct {
	keys     *[]*PublicKey
	verdicts []verdict
	failures int
}

type verdict struct {
	hash  [sha256.Size]byte
	grant *Grant
	err   error
}

func (g *Gate) wallet(s *moqt.Session) *wallet {
	key := weak.Make(s)
	entry, ok := g.wallets.Load(key)
	if !ok {
		entry = new(wallet)
		g.wallets.Store(key, entry)
		runtime.AddCleanup(s, func(key weak.Pointer[moqt.Session]) { g.wallets.Delete(key) }, key)
	}
	w := entry.(*wallet)
	if keys := g.keys.Load(); keys != w.keys {
		*w = wallet{keys: keys}
	}
	return w
}

func (w *wallet) authenticate(token []byte) (*Grant, error) {
	hash := sha256.Sum256(token)
	if i := slices.IndexFunc(w.verdicts, func(v verdict) bool { return v.hash == hash }); i >= 0 {
		return w.verdicts[i].grant, w.verdicts[i].err
	}
	if w.failures == maxFailures {
		return nil, ErrSignature
	}
	grant, err := authenticate(string(token), *w.keys)
	if err != nil {
		w.failures++
	}
	if len(w.verdicts) == maxVerdicts {
		w.verdicts = slices.Delete(w.verdicts, 0, 1)
	}
	w.verdicts = append(w.verdicts, verdict{hash, &grant, err})
	return &grant, err
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
