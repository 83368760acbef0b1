package daemon

import (
	"crypto/tls"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/net/netutil"

	"github.com/plait-quic/plait/cmd/plait/internal/player"
)

const (
	maxWebConnections = 1024 // on each listener
	maxScrapes        = 4
	webTimeout        = 10 * time.Second
)

// A site is one of the HTTP listeners, by its key in the configuration.
type site struct{ key, address string }

func (c *Config) sites() []site {
	all := []site{{"http", c.file.HTTP}, {"https", c.file.HTTPS}, {"metrics", c.file.Metrics}}
	return slices.DeleteFunc(all, func(s site) bool { return s.address == "" })
}

// handler returns what a site serves, given the address that it is bound to.
func (d *Daemon) handler(s site, bound string) *http.ServeMux {
	mux := http.NewServeMux()
	// Metrics describe the operator's network, so they are public only on request.
	if s.key == "metrics" || d.started.file.Metrics == "" && !beyondLoopback(bound) {
		mux.Handle("GET /metrics", promhttp.HandlerFor(newRegistry(d.report), promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes}))
	}
	if s.key == "metrics" {
		return mux
	}
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if d.draining.Load() {
			answer(w, http.StatusServiceUnavailable, "draining\n")
		} else {
			answer(w, http.StatusOK, "ok\n")
		}
	})
	mux.HandleFunc("GET /certificate.sha256", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Access-Control-Allow-Origin", "*") // players on other sites pin it
		answer(w, http.StatusOK, d.started.certificate.Fingerprint())
	})
	player.Mount(mux, func() player.Relay {
		return player.Relay{
			Addrs: d.endpoint.Addrs(), Certificate: d.started.certificate.Current(),
			AllowsOrigin: d.started.allowsOrigin, Draining: d.draining.Load(),
		}
	})
	return mux
}

func answer(w http.ResponseWriter, status int, text string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, text) // the client has gone
}

// serveSite serves until the daemon closes, and returns the site's URL.
func (d *Daemon) serveSite(s site, listener net.Listener) string {
	server := &http.Server{
		Handler:     d.handler(s, listener.Addr().String()),
		ReadTimeout: webTimeout, WriteTimeout: webTimeout, IdleTimeout: 6 * webTimeout, MaxHeaderBytes: 64 << 10,
		// Any stranger can cause these.
		ErrorLog: slog.NewLogLogger(d.log.Handler(), slog.LevelDebug),
	}
	d.servers = append(d.servers, server)
	scheme := "http://"
	listener = netutil.LimitListener(listener, maxWebConnections)
	if s.key == "https" {
		scheme, listener = "https://", tls.NewListener(listener, d.started.certificate.ServerConfig())
	}
	d.background.Go(func() { _ = server.Serve(listener) }) // it ends with ErrServerClosed
	return scheme + listener.Addr().String()
}
