package token

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/plait-quic/plait/moqt"
)

var (
	noon   = time.Unix(1_800_000_000, 0)
	viewer = Grant{Subject: "viewer", Expires: noon.Add(time.Hour), Subscribe: Scope{{"live"}, {"a/b", "é"}}, Rules: Scope{{}}}
	encode = base64.RawURLEncoding.EncodeToString
)

func testKey(algorithm Algorithm, seed byte) *PrivateKey {
	return newPrivateKey(algorithm, [seedSize]byte{seed})
}

func issue(t testing.TB, k *PrivateKey, g Grant) string {
	t.Helper()
	token, err := k.Issue(g)
	if err != nil {
		t.Fatal(err)
	}
	return token
}

// sign makes a token of any header and claims, as another issuer might.
func sign(k *PrivateKey, header, claims string) string {
	text := encode([]byte(strings.ReplaceAll(header, "KID", k.public.id))) + "." + encode([]byte(claims))
	return text + "." + encode(ed25519.Sign(k.signer.(ed25519.PrivateKey), []byte(text)))
}

func TestATokenOutlivesItsKeyFiles(t *testing.T) {
	for algorithm := range schemes {
		made, err := GenerateKey(algorithm)
		if err != nil {
			t.Fatal(err)
		}
		private, err := ParsePrivateKey("k", made.Marshal())
		if err != nil {
			t.Fatal(err)
		}
		saved := "\ufeff" + strings.ReplaceAll(string(made.Public().Marshal()), "\n", "\r\n")
		public, err := ParsePublicKey("k.pub", []byte(saved))
		if err != nil {
			t.Fatal(err)
		}
		got, err := Verify(issue(t, private, viewer), noon, testKey(EdDSA, 1).public, testKey(MLDSA65, 1).public, public)
		if err != nil || !reflect.DeepEqual(got, viewer) {
			t.Errorf("%s: %+v, %v", algorithm, got, err)
		}
	}
}

// Users keep keys and tokens, so these must be read for good.
func TestVersion1(t *testing.T) {
	// The seed and its public key are test 1 of RFC 8032, section 7.1.
	seed, _ := hex.DecodeString("9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60")
	private, err := ParsePrivateKey("k", []byte("version = 1\nalgorithm = \"EdDSA\"\nprivate = \""+encode(seed)+"\"\n"))
	if err != nil {
		t.Fatal(err)
	}
	public, err := ParsePublicKey("k.pub", []byte("version = 1\nalgorithm = \"EdDSA\"\npublic = \"11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo\"\n"))
	if err != nil {
		t.Fatal(err)
	}
	token := sign(private, `{"alg":"EdDSA","kid":"21fe31dfa154a261"}`,
		`{"plait":1,"sub":"viewer","exp":1800003600,"subscribe":[["live"],["a/b","é"]],"rules":[[]],"later":true}`)
	if got, err := Verify(token, noon, public); err != nil || !reflect.DeepEqual(got, viewer) {
		t.Errorf("%+v, %v", got, err)
	}
	if got, want := testKey(MLDSA65, 1).public.id, "5cf5ca52795ec362"; got != want {
		t.Errorf("a seed gives the ML-DSA key %s, and once gave %s", got, want)
	}
}

func TestRefusals(t *testing.T) {
	const header, rights = `{"alg":"EdDSA","kid":"KID"}`, `"exp":1900000000,"publish":[["a"]]`
	key, quantum := testKey(EdDSA, 1), testKey(MLDSA65, 1)
	valid := sign(key, header, `{"plait":1,`+rights+`}`)
	if _, err := Verify(valid, noon, key.public); err != nil {
		t.Fatal(err)
	}
	claims := func(text string) string { return sign(key, header, text) }
	for name, tt := range map[string]struct {
		token string
		want  error
	}{
		"at its expiry":         {claims(`{"plait":1,"exp":1800000000}`), ErrExpired},
		"before its start":      {claims(`{"plait":1,"nbf":1800000001,` + rights + `}`), ErrEarly},
		"no key ID":             {sign(key, `{"alg":"EdDSA"}`, `{"plait":1,`+rights+`}`), ErrSignature},
		"another algorithm":     {sign(key, `{"alg":"ML-DSA-65","kid":"KID"}`, `{"plait":1,`+rights+`}`), ErrSignature},
		"a longer signature":    {issue(t, quantum, viewer) + "AAAA", ErrSignature},
		"another ML-DSA key":    {issue(t, testKey(MLDSA65, 2), viewer), ErrSignature},
		"an unknown algorithm":  {sign(key, `{"alg":"XY1","kid":"KID"}`, `{"plait":1,`+rights+`}`), ErrMalformed},
		"a critical header":     {sign(key, `{"alg":"EdDSA","kid":"KID","crit":["x"]}`, `{"plait":1,`+rights+`}`), ErrMalformed},
		"no expiry":             {claims(`{"plait":1,"publish":[["a"]]}`), ErrMalformed},
		"no version":            {claims(`{` + rights + `}`), ErrMalformed},
		"a later version":       {claims(`{"plait":2,` + rights + `}`), ErrMalformed},
		"an audience":           {claims(`{"plait":1,"aud":"shop",` + rights + `}`), ErrMalformed},
		"a null prefix":         {claims(`{"plait":1,"rules":[null],` + rights + `}`), ErrMalformed},
		"an empty field":        {claims(`{"plait":1,"rules":[[""]],` + rights + `}`), ErrMalformed},
		"a prefix as a string":  {claims(`{"plait":1,"rules":["a"],` + rights + `}`), ErrMalformed},
		"null claims":           {claims(`null`), ErrMalformed},
		"too long":              {claims(`{"plait":1,` + strings.Repeat(" ", MaxSize) + rights + `}`), ErrMalformed},
		"a line end, or a part": {valid + "\n.", ErrMalformed},
		"nothing":               {"", ErrMalformed},
	} {
		if got, err := Verify(tt.token, noon, key.public, quantum.public); !errors.Is(err, tt.want) || !reflect.DeepEqual(got, Grant{}) {
			t.Errorf("%s: %+v, %v; want %v", name, got, err, tt.want)
		}
	}
	for i := range valid {
		altered := []byte(valid)
		altered[i] ^= 1
		if _, err := Verify(string(altered), noon, key.public); err == nil {
			t.Errorf("byte %d does not count", i)
		}
	}
}

func TestScopesMatchWholeFields(t *testing.T) {
	for _, ns := range []moqt.Namespace{{"live"}, {"live", "cam"}, {"a/b", "é", "c"}} {
		if !viewer.Subscribe.Covers(ns) || !viewer.Rules.Covers(ns) || viewer.Publish.Covers(ns) {
			t.Errorf("%q", ns)
		}
	}
	for _, ns := range []moqt.Namespace{{}, {"lively"}, {"Live"}, {"live/cam"}, {"x", "live"}, {"a/b"}, {"a", "b", "é"}} {
		if viewer.Subscribe.Covers(ns) {
			t.Errorf("%q is covered", ns)
		}
	}
}

func TestIssueRefusesWhatItCannotSay(t *testing.T) {
	long := moqt.Namespace{strings.Repeat("x", 4000)}
	for name, g := range map[string]Grant{
		"no expiry":   {Publish: Scope{{"a"}}},
		"no right":    {Expires: noon},
		"no time":     {Expires: noon, NotBefore: noon, Publish: Scope{{"a"}}},
		"not UTF-8":   {Expires: noon, Publish: Scope{{"\xff"}}},
		"empty field": {Expires: noon, Publish: Scope{{"a", ""}}},
		"too long":    {Expires: noon, Publish: Scope{long, long, long, long}},
	} {
		if _, err := testKey(EdDSA, 1).Issue(g); err == nil {
			t.Errorf("%s: issued", name)
		}
	}
}

func TestBadKeyFiles(t *testing.T) {
	key := testKey(EdDSA, 1)
	public := string(key.public.Marshal())
	for text, want := range map[string]string{
		string(key.Marshal()):  "k:4: private: this is a private key",
		"":                     "k: version: missing",
		"version = 2\nnew = 1": "k:1: version: this Plait reads keys of version 1",
		strings.Replace(public, "EdDSA", "ml-dsa-65", 1): "k:4: public: want 1952 bytes",
		strings.Replace(public, "EdDSA", "HS256", 1):     "k:3: algorithm: unknown algorithm",
	} {
		if _, err := ParsePublicKey("k", []byte(text)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%v, want %s", err, want)
		}
	}
	if _, err := ParsePrivateKey("k", []byte(public)); err == nil || !strings.Contains(err.Error(), "cannot issue") {
		t.Error(err)
	}
}

func FuzzVerify(f *testing.F) {
	key, quantum := testKey(EdDSA, 1), testKey(MLDSA65, 1)
	f.Add(`{"alg":"EdDSA","kid":"KID"}`, `{"plait":1,"exp":1900000000,"nbf":1,"publish":[["a"],[]]}`, issue(f, quantum, viewer))
	f.Fuzz(func(t *testing.T, header, claims, raw string) {
		if g, err := Verify(sign(key, header, claims), noon, key.public); err == nil && !g.Expires.After(noon) {
			t.Errorf("accepted %+v", g)
		}
		if g, err := Verify(raw, noon, key.public, quantum.public); err == nil && !reflect.DeepEqual(g, viewer) {
			t.Errorf("forged %+v", g)
		}
	})
}

func FuzzKeyFile(f *testing.F) {
	f.Add(testKey(EdDSA, 1).Marshal())
	f.Add(testKey(EdDSA, 1).public.Marshal())
	f.Add(testKey(MLDSA65, 1).public.Marshal())
	f.Fuzz(func(t *testing.T, data []byte) {
		public, err := ParsePublicKey("k", data)
		if private, privateErr := ParsePrivateKey("k", data); privateErr == nil {
			public, err = private.public, nil
		}
		if err == nil {
			if again, err := ParsePublicKey("k", public.Marshal()); err != nil || again.id != public.id {
				t.Errorf("does not survive saving: %v", err)
			}
		}
	})
}
