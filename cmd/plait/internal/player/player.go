package player

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"time"
)

//go:embed page
var files embed.FS

// contentTypes does not depend on the system's table, which on Windows can call a module plain text.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Mount serves the page at /, its files under /player/, and at /relay.json what
// it needs to know of the relay. It calls relay for each request.
func Mount(mux *http.ServeMux, relay func() Relay) {
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		serveFile(w, r, "index.html", relay().endpoint(r))
	})
	mux.HandleFunc("GET /player/{file}", func(w http.ResponseWriter, r *http.Request) {
		serveFile(w, r, r.PathValue("file"), nil)
	})
	mux.HandleFunc("GET /relay.json", func(w http.ResponseWriter, r *http.Request) {
		setHeaders(w.Header(), "application/json", nil)
		w.Header().Set("Cache-Control", "no-store")
		_ = json.NewEncoder(w).Encode(relay().describe(r)) // the client has gone
	})
}

func serveFile(w http.ResponseWriter, r *http.Request, name string, endpoint *url.URL) {
	content, err := files.ReadFile("page/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	setHeaders(w.Header(), contentTypes[path.Ext(name)], endpoint)
	// The modules of two releases must not mix, so a browser asks each time.
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}

// policyHost matches the hosts that a policy can name, which IPv6 addresses are not.
// https://www.w3.org/TR/CSP3/#grammardef-host-source
var policyHost = regexp.MustCompile(`^[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*$`)

// setHeaders lets a document load only its own files, make no markup of a
// string, and connect only to its server and to the endpoint, if there is one.
func setHeaders(h http.Header, contentType string, endpoint *url.URL) {
	connect := "'self'"
	if endpoint != nil {
		host := endpoint.Hostname()
		if !policyHost.MatchString(host) {
			host = "*"
		}
		connect += " https://" + host + ":" + endpoint.Port()
	}
	h.Set("Content-Type", contentType)
	h.Set("Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; media-src blob:; "+
		"connect-src "+connect+"; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "+
		"require-trusted-types-for 'script'; trusted-types 'none'")
	h.Set("Referrer-Policy", "no-referrer")
	h.Set("X-Content-Type-Options", "nosniff")
}
