package credentials

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/plait-quic/plait/internal/selfsigned"
	"github.com/plait-quic/plait/internal/textfile"
)

const (
	// pollInterval is how soon a change of the files is noticed. Reading them
	// works wherever they lie, and however they are replaced.
	pollInterval = 2 * time.Second
	// renewBefore is how long before its end a self-signed certificate is replaced.
	renewBefore = 24 * time.Hour
)

// A Certificate is a server's, as it stands. It is safe for concurrent use.
type Certificate struct {
	certFile, keyFile string
	hosts             []string
	current           atomic.Pointer[tls.Certificate]

	mu sync.Mutex
	// complaint is the fault last logged, which polling does not repeat.
	complaint string
}

// NewCertificate reads a PEM chain and its key. Without files it makes a
// self-signed certificate for localhost and the hosts.
func NewCertificate(certFile, keyFile string, hosts ...string) (*Certificate, error) {
	c := &Certificate{certFile: certFile, keyFile: keyFile, hosts: hosts}
	cert, err := c.load()
	if err != nil {
		return nil, err
	}
	c.current.Store(&cert)
	return c, nil
}

func (c *Certificate) load() (tls.Certificate, error) {
	if c.SelfSigned() {
		return selfsigned.New(time.Now(), c.hosts...)
	}
	chain, err := textfile.Read(c.certFile, textfile.MaxSize)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := textfile.Read(c.keyFile, textfile.MaxSize)
	if err != nil {
		return tls.Certificate{}, err
	}
	cert, err := tls.X509KeyPair(chain, key)
	if err != nil {
		err = fmt.Errorf("%s with %s: %w", c.certFile, c.keyFile, err)
	}
	return cert, err
}

// SelfSigned reports whether the certificate comes from no file.
func (c *Certificate) SelfSigned() bool { return c.certFile == "" }

// Current returns what new connections are shown.
func (c *Certificate) Current() *tls.Certificate { return c.current.Load() }

// Fingerprint returns that of the current certificate.
func (c *Certificate) Fingerprint() string { return selfsigned.FingerprintOf(*c.Current()).String() }

// ServerConfig returns a configuration that follows the certificate.
func (c *Certificate) ServerConfig() *tls.Config {
	return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.Current(), nil }}
}

// Log gives the fingerprint, for clients to pin.
func (c *Certificate) Log(log *slog.Logger) {
	expires := c.Current().Leaf.NotAfter
	log.Info("certificate", "self_signed", c.SelfSigned(), "fingerprint", c.Fingerprint(), "expires", expires)
	if time.Now().After(expires) {
		log.Warn("the certificate has expired")
	}
}

// Watch refreshes the certificate until ctx ends.
func (c *Certificate) Watch(ctx context.Context, log *slog.Logger) {
	for tick := time.Tick(pollInterval); ; {
		select {
		case <-tick:
			c.Refresh(log)
		case <-ctx.Done():
			return
		}
	}
}

// Refresh takes up changed files, or renews a self-signed certificate that is
// near its end. Files that are no pair, as between two writes, change nothing.
func (c *Certificate) Refresh(log *slog.Logger) {
	c.mu.Lock()
	defer c.mu.Unlock()
	old := c.Current()
	if c.SelfSigned() && time.Until(old.Leaf.NotAfter) > renewBefore {
		return
	}
	cert, err := c.load()
	if err != nil {
		if err.Error() != c.complaint {
			log.Warn("keeping the old certificate", "error", err)
		}
		c.complaint = err.Error()
		return
	}
	c.complaint = ""
	if !slices.EqualFunc(cert.Certificate, old.Certificate, slices.Equal) {
		c.current.Store(&cert)
		c.Log(log)
	}
}
