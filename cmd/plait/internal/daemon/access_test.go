package daemon

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plait-quic/plait/momq"
	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/token"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
)

var (
	live       = token.Scope{{"live"}}
	everyRight = token.Grant{Publish: live, Subscribe: live, Rules: live}
	urgent     = momq.Rule{ID: 1, Actions: []momq.Action{momq.Urgency(1)}}
)

// requests has every kind, with the right that it needs. Each calls answer
// with nil if it is accepted, and perhaps again when it ends.
var requests = []struct {
	name, right string
	send        func(c *client, answer func(error))
}{
	{"SUBSCRIBE", "subscribe", func(c *client, answer func(error)) {
		c.Session().Subscribe(clip, moqt.SubscribeOptions{}, moqt.TrackHandler{OnAccept: func(moqt.TrackInfo) { answer(nil) }, OnEnd: answer}).Update(moqt.SubscribeOptions{Priority: 1})
	}},
	{"FETCH", "subscribe", func(c *client, answer func(error)) {
		c.Session().Fetch(clip, moqt.FetchOptions{End: moqt.Location{Object: moqt.WholeGroup}}, moqt.FetchHandler{OnEnd: answer})
	}},
	{"TRACK_STATUS", "subscribe", func(c *client, answer func(error)) {
		c.Session().TrackStatus(clip, func(_ moqt.TrackInfo, err error) { answer(err) })
	}},
	{"SUBSCRIBE_NAMESPACE", "subscribe", func(c *client, answer func(error)) {
		c.Session().SubscribeNamespace(clip.Namespace, moqt.PrefixHandler{OnAccept: func() { answer(nil) }, OnEnd: answer})
	}},
	{"SUBSCRIBE_TRACKS", "subscribe", func(c *client, answer func(error)) {
		c.Session().SubscribeTracks(clip.Namespace, moqt.PrefixHandler{OnAccept: func() { answer(nil) }, OnEnd: answer})
	}},
	{"a joining FETCH", "subscribe", func(c *client, answer func(error)) {
		c.Session().Subscribe(moqt.FullName{Namespace: clip.Namespace, Name: "audio"}, moqt.SubscribeOptions{Join: 1},
			moqt.TrackHandler{OnAccept: func(moqt.TrackInfo) { answer(nil) }, OnEnd: answer})
	}},
	{"PUBLISH", "publish", func(c *client, answer func(error)) {
		track := moqt.NewTrack(c.Session().Loop(), moqt.FullName{Namespace: clip.Namespace, Name: "chat"}, moqt.TrackConfig{})
		c.Session().Publish(track, moqt.RequestHandler{OnAccept: func() { answer(nil) }, OnEnd: answer})
	}},
	{"PUBLISH_NAMESPACE", "publish", func(c *client, answer func(error)) {
		c.Session().PublishNamespace(moqt.Namespace{"live", "other"}, moqt.RequestHandler{OnAccept: func() { answer(nil) }, OnEnd: answer})
	}},
	{"PATH_MAPPING_RULE", "rules", func(c *client, answer func(error)) {
		if err := c.Install(urgent, answer); err != nil {
			answer(err)
		}
	}},
}

func TestEveryKindOfRequestNeedsItsToken(t *testing.T) {
	w := newWorld(t)
	key, quantum, stranger := w.key("a.pub", token.EdDSA), w.key("b.pub", token.MLDSA65), w.key("unused.pub", token.EdDSA)
	w.start(`token_keys = ["a.pub", "b.pub"]`)
	issue := func(g token.Grant) string { return w.issue(key, time.Hour, g) }
	valid := issue(everyRight)
	publisher := w.connectWith(valid)
	publisher.announce()
	publisher.send(100)

	encode, parts := base64.RawURLEncoding.EncodeToString, strings.Split(valid, ".")
	claiming := func(algorithm string) string {
		return encode(fmt.Appendf(nil, `{"alg":%q,"kid":%q}`, algorithm, key.Public().ID())) + "." + parts[1]
	}
	// The classic confusion takes the public key for a shared secret.
	publicBytes, _ := base64.RawURLEncoding.DecodeString(strings.Split(string(key.Public().Marshal()), `"`)[3])
	mac := hmac.New(sha256.New, publicBytes)
	mac.Write([]byte(claiming("HS256")))
	signature := func(token string) string { return token[strings.LastIndex(token, "."):] }
	elsewhere := token.Scope{{"liv"}, {"lively"}, {"live", "cam2"}}

	for _, tt := range []struct {
		name, token, grants string
		code                moqt.RequestCode
	}{
		{"EdDSA", valid, "publish subscribe rules", 0},
		{"ML-DSA", w.issue(quantum, time.Hour, everyRight), "publish subscribe rules", 0},
		{"missing", "", "", moqt.CodeUnauthorized},
		{"not a token", "open-sesame", "", moqt.CodeMalformedToken},
		{"expired", w.issue(key, 0, everyRight), "", moqt.CodeExpiredToken},
		{"another key", w.issue(stranger, time.Hour, everyRight), "", moqt.CodeUnauthorized},
		{"another key under our key's ID", parts[0] + "." + parts[1] + signature(w.issue(stranger, time.Hour, everyRight)), "", moqt.CodeUnauthorized},
		{"altered", parts[0] + "." + parts[1] + signature(issue(token.Grant{Rules: live})), "", moqt.CodeUnauthorized},
		{"no signature", parts[0] + "." + parts[1] + ".", "", moqt.CodeUnauthorized},
		{"alg none", claiming("none") + ".", "", moqt.CodeUnauthorized},
		{"alg HS256", claiming("HS256") + "." + encode(mac.Sum(nil)), "", moqt.CodeUnauthorized},
		{"alg of the other key", claiming("ML-DSA-65") + signature(w.issue(quantum, time.Hour, everyRight)), "", moqt.CodeUnauthorized},
		{"other namespaces", issue(token.Grant{Publish: elsewhere, Subscribe: elsewhere}), "", moqt.CodeUnauthorized},
		{"publish only", issue(token.Grant{Publish: live}), "publish", moqt.CodeUnauthorized},
		{"subscribe only", issue(token.Grant{Subscribe: live}), "subscribe", moqt.CodeUnauthorized},
		{"rules only", issue(token.Grant{Rules: live}), "rules", moqt.CodeUnauthorized},
	} {
		for _, carrier := range []string{"SETUP", "the URL"} {
			var c *client
			if carrier == "SETUP" || tt.token == "" {
				c = w.connectWith(tt.token)
			} else {
				c = w.connect(w.newHost(1), "/room?x=1&token="+tt.token, momq.ClientConfig{})
			}
			for _, r := range requests {
				var answers []error
				c.do(func(*moqt.Session) { r.send(c, func(err error) { answers = append(answers, err) }) })
				if len(answers) == 0 {
					t.Fatalf("%s in %s: no answer to %s", tt.name, carrier, r.name)
				}
				refusal, _ := errors.AsType[*moqt.RequestError](answers[0])
				rule, _ := errors.AsType[*momq.RuleError](answers[0])
				ok := refusal != nil && refusal.Code == tt.code || rule != nil && rule.Status == momq.StatusNotAuthorized && rule.Reason == ""
				if strings.Contains(tt.grants, r.right) {
					ok = answers[0] == nil
				}
				if !ok {
					t.Errorf("%s in %s: %s is answered with %v", tt.name, carrier, r.name, answers[0])
				}
			}
			c.do(func(s *moqt.Session) { s.Close(moqt.SessionNoError, "") })
		}
	}
	for _, reason := range []string{"missing", "malformed", "expired"} {
		if n := w.metric(`plait_token_refusals_total{reason="` + reason + `"}`); n != float64(2*len(requests)) {
			t.Errorf("%v refusals for a token that is %s", n, reason)
		}
	}
}

func TestASubscriptionEndsWithItsTokenOrItsKey(t *testing.T) {
	w := newWorld(t)
	old, next := w.key("old.pub", token.EdDSA), w.key("next.pub", token.EdDSA)
	w.start(`token_keys = ["old.pub", "next.pub"]`)
	publisher := w.connectWith(w.issue(next, time.Hour, everyRight))
	publisher.announce()
	brief, revoked, kept := w.connectWith(w.issue(next, 10*time.Second, everyRight)),
		w.connectWith(w.issue(old, time.Hour, everyRight)), w.connectWith(w.issue(next, time.Hour, everyRight))
	ends := []*error{brief.subscribe(), revoked.subscribe(), kept.subscribe()}
	publisher.send(100)
	w.RunFor(10 * time.Second)
	publisher.send(100)
	w.reload(`token_keys = "next.pub"`)
	w.RunFor(time.Minute)
	publisher.send(100)
	if brief.objects != 1 || revoked.objects != 2 || kept.objects != 3 || *ends[0] == nil || *ends[1] == nil || *ends[2] != nil {
		t.Errorf("%d, %d and %d objects, and the ends %v, %v and %v", brief.objects, revoked.objects, kept.objects, *ends[0], *ends[1], *ends[2])
	}
	if err := w.apply(w.load("")); err == nil {
		t.Error("a reload can open the relay to everyone")
	}
}

func TestAListingShowsWhatTheTokenCovers(t *testing.T) {
	w := newWorld(t)
	key := w.key("a.pub", token.EdDSA)
	w.start(`token_keys = "a.pub"`)
	w.connectWith(w.issue(key, time.Hour, token.Grant{Publish: token.Scope{nil}})).do(func(s *moqt.Session) {
		for _, ns := range []moqt.Namespace{{"live", "cam"}, {"lively"}, {"secret"}} {
			s.PublishNamespace(ns, moqt.RequestHandler{})
		}
	})
	var seen []string
	w.connectWith(w.issue(key, time.Hour, everyRight)).do(func(s *moqt.Session) {
		s.SubscribeNamespace(nil, moqt.PrefixHandler{OnNamespace: func(ns moqt.Namespace, _ bool) { seen = append(seen, ns.String()) }})
	})
	if !slices.Equal(seen, []string{"live/cam"}) {
		t.Errorf("saw %q", seen)
	}
}

// A rule names no namespace, so one with a right elsewhere is installed, and does nothing.
func TestRulesSteerOnlyWithinTheirScope(t *testing.T) {
	w := newWorld(t)
	key := w.key("a.pub", token.EdDSA)
	w.start(`token_keys = "a.pub"`)
	publisher := w.connectWith(w.issue(key, time.Hour, everyRight))
	publisher.announce()
	for scope, steered := range map[string]bool{"live": true, "lively": false} {
		host := w.newHost(2)
		paths := []transport.PathConfig{{Local: host.Addr(0)}, {Local: host.Addr(1), Labels: scheduler.Labels{"link": "slow"}}}
		c := w.connect(host, "", momq.ClientConfig{
			Rules: []momq.Rule{{ID: 1, Actions: []momq.Action{momq.Prefer("link", "slow")}}},
			Session: &moqt.Config{
				Transport: &transport.Config{Paths: paths},
				Token:     []byte(w.issue(key, time.Hour, token.Grant{Subscribe: live, Rules: token.Scope{{scope}}})),
			},
		})
		c.subscribe()
		publisher.send(50_000)
		c.do(func(s *moqt.Session) {
			if got := s.Conn().AppendPaths(nil)[1].BytesReceived; c.objects != 1 || (got > 50_000) != steered {
				t.Errorf("with rules for %s, %d objects came, and %d bytes on the preferred path", scope, c.objects, got)
			}
		})
	}
}
