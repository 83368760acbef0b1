package daemon

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/x509"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/plait-quic/plait/cmd/plait/internal/credentials"
	"github.com/plait-quic/plait/cmd/plait/internal/logs"
	"github.com/plait-quic/plait/transport"
)

// A Daemon is a running relay. Its methods are for one goroutine.
type Daemon struct {
	// started is the configuration at the start, and latest that of the last reload.
	started, latest *Config
	log             *logs.Log
	endpoint        *transport.Endpoint
	service         *service
	servers         []*http.Server
	draining        atomic.Bool
	failedReloads   atomic.Int64

	stop       context.CancelFunc
	background sync.WaitGroup
}

// Start runs a relay, whose connections are configured as base and then by c.
func Start(c *Config, base transport.Config, logOutput io.Writer) (_ *Daemon, err error) {
	ctx, stop := context.WithCancel(context.Background())
	d := &Daemon{started: c, latest: c, log: logs.New(logOutput, c.logJSON), stop: stop}
	d.log.Level.Set(c.logLevel)
	var listeners []net.Listener
	defer func() {
		if err != nil {
			for _, listener := range listeners {
				listener.Close()
			}
			d.Close()
		}
	}()

	for _, s := range c.sites() {
		listener, err := net.Listen("tcp", s.address)
		if err != nil {
			return nil, c.fault(s.key, err)
		}
		listeners = append(listeners, listener)
	}
	tlsConfig, err := credentials.LogKeys(c.certificate.ServerConfig())
	if err != nil {
		return nil, err
	}
	if d.endpoint, err = transport.NewEndpoint(transport.EndpointConfig{Addrs: c.listen, Secret: c.secret(), Logger: d.Logger()}); err != nil {
		return nil, err
	}
	if d.service, err = serve(d.endpoint, tlsConfig, base, c, d.Logger()); err != nil {
		return nil, err
	}

	c.certificate.Log(d.Logger())
	d.background.Go(func() { c.certificate.Watch(ctx, d.Logger()) })
	for i, s := range c.sites() {
		d.log.Info("serving", s.key, d.serveSite(s, listeners[i]))
	}
	if len(c.keys) == 0 && slices.ContainsFunc(c.listen, beyondLoopback) {
		d.log.Warn("anyone who can reach the relay may publish and subscribe")
	}
	for _, addr := range d.endpoint.Addrs() {
		d.log.Info("listening", "url", "moqt://"+addr.String(), "token_keys", len(c.keys))
	}
	return d, nil
}

// secret lets a restarted relay reset its old connections, whose clients would
// otherwise wait for a timeout. Two relays must not have the same one, and may
// well share a certificate, so it also depends on the host and the addresses.
// Zero asks for a random one.
// https://www.rfc-editor.org/rfc/rfc9000#section-21.11
func (c *Config) secret() (secret [32]byte) {
	key, keyErr := x509.MarshalPKCS8PrivateKey(c.certificate.Current().PrivateKey)
	host, hostErr := os.Hostname()
	interfaces, listErr := net.Interfaces()
	anyPort := slices.ContainsFunc(c.listen, func(address string) bool { return strings.HasSuffix(address, ":0") })
	if keyErr != nil || hostErr != nil || listErr != nil || anyPort {
		return secret
	}
	mac := hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "plait endpoint secret %q %q", host, c.listen)
	for _, i := range interfaces {
		mac.Write(i.HardwareAddr)
	}
	return [32]byte(mac.Sum(nil))
}

// Logger returns the relay's log.
func (d *Daemon) Logger() *slog.Logger { return d.log.Logger }

// Reload reads the certificate and the configuration again. A configuration
// with a fault changes nothing.
func (d *Daemon) Reload() {
	d.started.certificate.Refresh(d.Logger())
	next, err := Load(d.started.options)
	if err == nil {
		err = d.service.apply(next)
	}
	if err != nil {
		d.failedReloads.Add(1)
		d.log.Error("keeping the old configuration", "error", err)
		return
	}
	d.latest = next
	d.log.Level.Set(next.logLevel)
	if keys := d.started.needsRestart(next); keys != nil {
		d.log.Warn("some changes need a restart", "keys", strings.Join(keys, ","))
	}
	d.log.Info("reloaded", "token_keys", len(next.keys), "rules", len(next.rules))
}

// Drain sends GOAWAY, and returns when every session has left or its time is up.
func (d *Daemon) Drain() {
	const poll = 20 * time.Millisecond
	relay, timeout := d.service.relay, d.latest.file.DrainTimeout.Std()
	if timeout == 0 {
		return
	}
	d.draining.Store(true)
	d.log.Info("draining", "sessions", relay.Stats().Sessions, "timeout", timeout)
	relay.Drain(d.latest.file.DrainTo, timeout)
	// The margin lets those that stay be closed with GOAWAY_TIMEOUT. Those that
	// come meanwhile are told where to go, but cannot prolong the wait.
	for start := time.Now(); relay.Stats().Sessions > 0 && time.Since(start)-5*poll < timeout; {
		time.Sleep(poll)
	}
}

// Close ends every session, and writes what is left of the log.
func (d *Daemon) Close() {
	d.stop()
	for _, server := range d.servers {
		server.Close()
	}
	d.background.Wait()
	if d.service != nil {
		stats := d.service.relay.Stats()
		d.log.Info("stopping", "sessions", stats.Sessions, "objects", stats.Objects, "bytes", stats.Bytes)
	}
	if d.endpoint != nil {
		d.endpoint.Close()
	}
	d.log.Close()
}

func (d *Daemon) report(out scrape) {
	d.service.report(out)
	var draining int64
	if d.draining.Load() {
		draining = 1
	}
	out.count("draining", "1 once GOAWAY has been sent.", draining)
	out.count("certificate_expiry_timestamp_seconds", "When the certificate expires.", d.started.certificate.Current().Leaf.NotAfter.Unix())
	out.count("failed_reloads_total", "Reloads that were refused for a fault.", d.failedReloads.Load())
	out.count("dropped_log_lines_total", "Lines that standard error had no time for.", d.log.Dropped())
}
