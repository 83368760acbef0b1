package daemon

import (
	"strings"
	"testing"
)

func TestOriginsMatchAsBrowsersSpellThem(t *testing.T) {
	for typed, sent := range map[string]string{
		"https://example.com":      "https://example.com",
		"HTTPS://Example.COM:443/": "https://example.com",
		"http://localhost:80":      "http://localhost",
		"http://localhost:443":     "http://localhost:443",
		"https://my_host:8443":     "https://my_host:8443",
		"https://[0:0::1]:4430":    "https://[::1]:4430",
		"https://bücher.example":   "https://xn--bcher-kva.example",
	} {
		c, err := Load(Options{Origins: []string{typed + " "}})
		if err != nil {
			t.Errorf("%q: %v", typed, err)
		} else if !c.allowsOrigin(sent) || c.allowsOrigin(sent+"0") || c.allowsOrigin("null") {
			t.Errorf("%q allows %q, want exactly %s", typed, c.origins, sent)
		}
	}
	for _, typed := range []string{
		"", "*", "null", "example.com", "example.com:443", "https://*.example.com", "https://example.com/watch",
		"https://example.com?a", "moqt://example.com", "https://me@example.com", "https://", "https://example.com:99999",
	} {
		if _, err := Load(Options{Origins: []string{typed}}); err == nil || !strings.HasPrefix(err.Error(), "--origin: ") {
			t.Errorf("%q: got %v, want a fault of --origin", typed, err)
		}
	}
}
