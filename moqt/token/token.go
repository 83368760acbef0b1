package token

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/golang-jwt/jwt/v5"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/internal/wire"
)

// MaxSize bounds a token's bytes.
const MaxSize = 16 << 10

// The reasons for which a token is refused. Errors wrap them, and never quote the token.
var (
	ErrMalformed = errors.New("not a Plait token")
	// ErrSignature covers an unknown key, another algorithm than the key's, and altered text.
	ErrSignature = errors.New("the token is not signed by a trusted key")
	ErrExpired   = errors.New("the token has expired")
	ErrEarly     = errors.New("the token is not valid yet")
)

// A Scope is a set of namespace prefixes, which match by whole fields: live
// covers live/cam, and not lively. The empty prefix covers every namespace.
type Scope []moqt.Namespace

// Covers reports whether ns begins with one of the prefixes.
func (s Scope) Covers(ns moqt.Namespace) bool { return slices.ContainsFunc(s, ns.HasPrefix) }

// A Grant is what a token says.
type Grant struct {
	// Subject says whose token it is, for the issuer's own use.
	Subject string
	// Both times count in whole seconds. NotBefore may be zero.
	NotBefore, Expires time.Time

	// Publish allows PUBLISH and PUBLISH_NAMESPACE.
	Publish Scope
	// Subscribe allows SUBSCRIBE, FETCH, TRACK_STATUS, SUBSCRIBE_NAMESPACE and SUBSCRIBE_TRACKS.
	Subscribe Scope
	// Rules allows MoMQ rules, which then steer only these namespaces.
	Rules Scope
}

// check returns why the grant does not hold at now.
func (g *Grant) check(now time.Time) error {
	switch {
	case !now.Before(g.Expires):
		return ErrExpired
	case now.Before(g.NotBefore):
		return ErrEarly
	}
	return nil
}

const claimsVersion = 1

type claims struct {
	// Version also tells Plait's tokens from others that the key may have signed.
	Version int `json:"plait"`
	jwt.RegisteredClaims
	Publish   Scope `json:"publish,omitempty"`
	Subscribe Scope `json:"subscribe,omitempty"`
	Rules     Scope `json:"rules,omitempty"`
}

func (c *claims) checkPrefixes() error {
	for _, prefix := range slices.Concat(c.Publish, c.Subscribe, c.Rules) {
		switch {
		case prefix == nil:
			return errors.New("a prefix is null") // an issuer's slip must not grant everything
		case wire.CheckName(prefix, "") != nil:
			return errors.New("a prefix is not a namespace")
		case !utf8.ValidString(prefix.String()):
			return errors.New("a prefix is not UTF-8") // JSON would turn it into another
		}
	}
	return nil
}

// Issue returns a token for the grant, which needs an expiry and a right.
func (k *PrivateKey) Issue(g Grant) (string, error) {
	if g.Expires.IsZero() || !g.NotBefore.Before(g.Expires) {
		return "", errors.New("a token needs an expiry, after its start")
	}
	if len(g.Publish)+len(g.Subscribe)+len(g.Rules) == 0 {
		return "", errors.New("the token would grant nothing")
	}
	withoutNil := func(s Scope) (lists Scope) {
		for _, prefix := range s {
			lists = append(lists, append(moqt.Namespace{}, prefix...))
		}
		return lists
	}
	c := &claims{Version: claimsVersion, Publish: withoutNil(g.Publish), Subscribe: withoutNil(g.Subscribe), Rules: withoutNil(g.Rules)}
	c.Subject, c.ExpiresAt = g.Subject, jwt.NewNumericDate(g.Expires)
	if !g.NotBefore.IsZero() {
		c.NotBefore = jwt.NewNumericDate(g.NotBefore)
	}
	if err := c.checkPrefixes(); err != nil {
		return "", err
	}
	t := jwt.NewWithClaims(schemes[k.public.algorithm].method, c)
	t.Header["kid"] = k.public.id
	text, err := t.SignedString(k.signer)
	if len(text) > MaxSize {
		return "", fmt.Errorf("the token would have %d bytes, more than %d", len(text), MaxSize)
	}
	return text, err
}

// An Unverified is what a token claims, which anyone could have written.
type Unverified struct {
	Grant     Grant
	Algorithm Algorithm
	KeyID     string

	signed    string
	signature []byte
}

var parser = jwt.NewParser(jwt.WithStrictDecoding())

// Inspect reads a token without checking its signature or its times.
func Inspect(token string) (Unverified, error) {
	malformed := func(format string, args ...any) (Unverified, error) {
		return Unverified{}, fmt.Errorf("%w: %s", ErrMalformed, fmt.Sprintf(format, args...))
	}
	if len(token) > MaxSize {
		return malformed("it has more than %d bytes", MaxSize)
	}
	c := new(claims)
	t, _, err := parser.ParseUnverified(token, c)
	// A later version's other claims may be what does not parse.
	if c.Version != claimsVersion && c.Version != 0 {
		return malformed("this Plait reads version %d, not %d", claimsVersion, c.Version)
	}
	if err != nil {
		return malformed("it does not parse as a JSON Web Token")
	}
	_, critical := t.Header["crit"]
	switch {
	case c.Version == 0:
		return malformed("it has no version")
	case c.ExpiresAt == nil:
		return malformed("it has no expiry")
	case critical: // https://www.rfc-editor.org/rfc/rfc7515#section-4.1.11
		return malformed("it has a critical header")
	case len(c.Audience) > 0: // https://www.rfc-editor.org/rfc/rfc7519#section-4.1.3
		return malformed("it is for an audience, and a relay is none")
	}
	if err := c.checkPrefixes(); err != nil {
		return malformed("%v", err)
	}
	u := Unverified{
		Grant:     Grant{Subject: c.Subject, Expires: c.ExpiresAt.Time, Publish: c.Publish, Subscribe: c.Subscribe, Rules: c.Rules},
		Algorithm: Algorithm(t.Method.Alg()),
		signed:    token[:strings.LastIndexByte(token, '.')],
		signature: t.Signature,
	}
	u.KeyID, _ = t.Header["kid"].(string)
	if c.NotBefore != nil {
		u.Grant.NotBefore = c.NotBefore.Time
	}
	return u, nil
}

// Verify returns a token's grant, if one of the keys signed it and it holds at now.
func Verify(token string, now time.Time, keys ...*PublicKey) (Grant, error) {
	g, err := authenticate(token, keys)
	if err == nil {
		err = g.check(now)
	}
	if err != nil {
		return Grant{}, err
	}
	return g, nil
}

// authenticate checks all but the times.
func authenticate(token string, keys []*PublicKey) (Grant, error) {
	u, err := Inspect(token)
	if err != nil {
		return Grant{}, err
	}
	// The key decides the algorithm, and the header may only agree.
	// https://www.rfc-editor.org/rfc/rfc8725#section-3.1
	for _, k := range keys {
		if k.id == u.KeyID && k.algorithm == u.Algorithm && schemes[k.algorithm].method.Verify(u.signed, u.signature, k.key) == nil {
			return u.Grant, nil
		}
	}
	return Grant{}, ErrSignature
}
