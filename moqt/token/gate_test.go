package token

import (
	"errors"
	"reflect"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/internal/moqttest"
	"github.com/plait-quic/plait/moqt/relay"
)

// newSession returns a session that has only to tell the time.
func newSession(t *testing.T) (*moqt.Session, time.Time) {
	n := moqttest.NewNetwork(t, 1, 1)
	return n.Connect(moqttest.Link, nil, moqt.Handler{}).Session, n.Now()
}

func subscribe(s *moqt.Session, ns moqt.Namespace, tokens ...string) relay.Request {
	r := relay.Request{Session: s, Right: relay.Subscribe, Namespace: ns}
	for _, token := range tokens {
		r.Tokens = append(r.Tokens, []byte(token))
	}
	return r
}

func TestTokensAddUp(t *testing.T) {
	session, now := newSession(t)
	key, soon := testKey(EdDSA, 1), now.Add(10*time.Second)
	gate := NewGate(key.public)
	tokens := []string{
		"junk",
		issue(t, key, Grant{Expires: soon, Subscribe: Scope{{"a", "1"}, {"b"}}}),
		issue(t, key, Grant{Expires: now.Add(time.Hour), Subscribe: Scope{{"a", "2"}, {"b"}}, Publish: Scope{{}}}),
	}
	for _, tt := range []struct {
		ns      moqt.Namespace
		listing bool
		want    relay.Grant
	}{
		{moqt.Namespace{"a", "1"}, false, relay.Grant{Expires: soon}},
		{moqt.Namespace{"b", "x"}, false, relay.Grant{Expires: now.Add(review)}},
		{moqt.Namespace{"b"}, true, relay.Grant{Expires: now.Add(review)}},
		{moqt.Namespace{"a"}, true, relay.Grant{Expires: soon, Visible: []moqt.Namespace{{"a", "1"}, {"a", "2"}}}},
		{moqt.Namespace{"a"}, false, relay.Grant{}},
		{moqt.Namespace{"c"}, true, relay.Grant{}},
	} {
		r := subscribe(session, tt.ns, tokens...)
		r.Listing = tt.listing
		got, err := gate.Authorize(r)
		if !got.Expires.Equal(tt.want.Expires) || !reflect.DeepEqual(got.Visible, tt.want.Visible) || (err != nil) != tt.want.Expires.IsZero() {
			t.Errorf("%q, listing %v: %+v, %v; want %+v", tt.ns, tt.listing, got, err, tt.want)
		}
	}
}

func TestAStrangerGetsFewSignaturesChecked(t *testing.T) {
	session, now := newSession(t)
	key, ns := testKey(EdDSA, 1), moqt.Namespace{"a"}
	gate := NewGate(key.public)
	by := func(key *PrivateKey, i int) string {
		return issue(t, key, Grant{Subject: strconv.Itoa(i), Expires: now.Add(time.Hour), Subscribe: Scope{ns}})
	}
	want := func(s *moqt.Session, want error, tokens ...string) {
		t.Helper()
		if _, err := gate.Authorize(subscribe(s, ns, tokens...)); !errors.Is(err, want) {
			t.Errorf("%v, want %v", err, want)
		}
	}
	for i := range 2 * maxVerdicts {
		want(session, nil, "the same junk", by(key, i))
	}
	if n := len(gate.wallet(session).verdicts); n > maxVerdicts {
		t.Errorf("%d verdicts are kept", n)
	}
	want(session, ErrMalformed, append(make([]string, maxTokens), by(key, 0))...)
	want(session, nil, by(key, 0))
	for i := range maxFailures {
		want(session, ErrSignature, by(testKey(EdDSA, 2), i))
	}
	want(session, ErrSignature, by(key, 1000))
	want(session, nil, by(key, 0))
	other, _ := newSession(t)
	want(other, nil, by(key, 1000))
}

func TestAGateForgetsSessions(t *testing.T) {
	gate := NewGate()
	session, _ := newSession(t)
	if _, err := gate.Authorize(subscribe(session, nil, "junk")); err == nil {
		t.Fatal("a gate without keys admits")
	}
	for range 1000 {
		runtime.GC()
		kept := false
		if gate.wallets.Range(func(_, _ any) bool { kept = true; return false }); !kept {
			return
		}
	}
	t.Error("the session's wallet is never collected")
}
