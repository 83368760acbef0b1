package player

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/plait-quic/plait/internal/selfsigned"
)

func newRelay(t *testing.T, addrs string) Relay {
	t.Helper()
	cert, err := selfsigned.New(time.Now())
	if err != nil {
		t.Fatal(err)
	}
	r := Relay{Certificate: &cert, AllowsOrigin: func(origin string) bool { return origin == "https://good.example" }}
	for addr := range strings.FieldsSeq(addrs) {
		r.Addrs = append(r.Addrs, netip.MustParseAddrPort(addr))
	}
	return r
}

func fromAuthority(r Relay) Relay {
	leaf := *r.Certificate.Leaf
	leaf.RawIssuer = []byte("an authority")
	r.Certificate = &tls.Certificate{Certificate: r.Certificate.Certificate, Leaf: &leaf}
	return r
}

// get answers a request that names a host, and has come to a local address.
func get(r Relay, host, local, target string) *httptest.ResponseRecorder {
	mux := http.NewServeMux()
	Mount(mux, func() Relay { return r })
	ctx := context.WithValue(context.Background(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.ParseIP(local)})
	req := httptest.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	req.Host = host
	w := httptest.NewRecorder()
	mux.ServeHTTP(w, req)
	return w
}

func decode(t *testing.T, w *httptest.ResponseRecorder) (d description) {
	t.Helper()
	if err := json.NewDecoder(w.Body).Decode(&d); err != nil {
		t.Fatal(err)
	}
	return d
}

func TestThePageIsSentToAnAddressThatItsPolicyAdmits(t *testing.T) {
	for _, c := range []struct {
		listen, host, local string
		authority           bool
		want, policy        string
	}{
		{"127.0.0.1:4443", "localhost:8080", "127.0.0.1", false, "127.0.0.1:4443", ""},
		{"127.0.0.1:4443", "localhost:8080", "::1", false, "127.0.0.1:4443", ""},
		{"0.0.0.0:4443", "localhost:8080", "::1", false, "127.0.0.1:4443", ""},
		{"127.0.0.1:4443", "localhost:8080", "127.0.0.1", true, "localhost:4443", ""},
		{"[::]:4443", "localhost", "172.17.0.2", false, "127.0.0.1:4443", ""}, // in a container
		{"[::]:4443", "[2001:db8::1]:8443", "2001:db8::1", false, "[2001:db8::1]:4443", "*:4443"},
		{"10.0.0.5:443", "relay.example", "10.0.0.5", false, "relay.example:443", ""},  // behind a NAT
		{"10.0.0.5:443", "relay.example", "127.0.0.1", false, "relay.example:443", ""}, // and a proxy
		{"192.0.2.1:1", "localhost", "127.0.0.1", false, "192.0.2.1:1", ""},
		{"192.0.2.1:1 192.0.2.2:2", "relay.example", "192.0.2.2", true, "relay.example:2", ""},
		{"[::]:4443", "a;script-src", "192.0.2.1", true, "a;script-src:4443", "*:4443"},
	} {
		r := newRelay(t, c.listen)
		if c.authority {
			r = fromAuthority(r)
		}
		if got := decode(t, get(r, c.host, c.local, "/relay.json")).URL; got != "https://"+c.want+"/" {
			t.Errorf("%+v: %s", c, got)
		}
		if c.policy == "" {
			c.policy = c.want
		}
		if got := get(r, c.host, c.local, "/").Header().Get("Content-Security-Policy"); !strings.Contains(got, "connect-src 'self' https://"+c.policy+";") {
			t.Errorf("%+v: %s", c, got)
		}
	}
}

func TestOnlyASelfSignedCertificateIsPinned(t *testing.T) {
	r := newRelay(t, "127.0.0.1:4443")
	d := decode(t, get(r, "localhost", "127.0.0.1", "/relay.json?origin=https%3A%2F%2Fgood.example"))
	if d.Pin != selfsigned.FingerprintOf(*r.Certificate).String() || !d.SelfSigned || !d.OriginAllowed {
		t.Errorf("%+v", d)
	}
	if d = decode(t, get(fromAuthority(r), "localhost", "127.0.0.1", "/relay.json")); d.Pin != "" || d.SelfSigned || d.OriginAllowed {
		t.Errorf("%+v", d)
	}
}

func TestEveryFileIsServedAndUsed(t *testing.T) {
	r := newRelay(t, "127.0.0.1:4443")
	reference := regexp.MustCompile(`"(?:\./|player/)([\w.]+)"`)
	reached := map[string]bool{"index.html": true}
	for queue := []string{"/"}; len(queue) > 0; queue = queue[1:] {
		w := get(r, "localhost", "127.0.0.1", queue[0])
		if w.Code != http.StatusOK || w.Header().Get("Content-Type") == "" {
			t.Errorf("%s: %d, %v", queue[0], w.Code, w.Header())
		}
		for _, match := range reference.FindAllStringSubmatch(w.Body.String(), -1) {
			if !reached[match[1]] {
				reached[match[1]], queue = true, append(queue, "/player/"+match[1])
			}
		}
	}
	entries, _ := fs.ReadDir(files, "page")
	for _, entry := range entries {
		if !reached[entry.Name()] {
			t.Errorf("nothing refers to %s", entry.Name())
		}
	}
	for _, target := range []string{"/other", "/player/", "/player/absent.js", "/player/..%2Fplayer.go"} {
		if w := get(r, "localhost", "127.0.0.1", target); w.Code != http.StatusNotFound {
			t.Errorf("%s: %d", target, w.Code)
		}
	}
}
