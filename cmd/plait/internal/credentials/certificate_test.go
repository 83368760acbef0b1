package credentials

import (
	"crypto/x509"
	"encoding/pem"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plait-quic/plait/internal/selfsigned"
)

func TestASelfSignedCertificateStaysAcceptableToBrowsers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, err := NewCertificate("", "", "relay.example")
		if err != nil {
			t.Fatal(err)
		}
		seen := map[string]bool{}
		for range 30 * 24 {
			c.Refresh(slog.New(slog.DiscardHandler))
			time.Sleep(time.Hour)
			if leaf := c.Current().Leaf; time.Now().After(leaf.NotAfter) || leaf.VerifyHostname("relay.example") != nil || !selfsigned.Pinnable(leaf) {
				t.Fatalf("at %v the certificate is for %q until %v", time.Now(), leaf.DNSNames, leaf.NotAfter)
			}
			seen[c.Fingerprint()] = true
		}
		if len(seen) != 3 {
			t.Errorf("%d certificates in 30 days", len(seen))
		}
	})
}

func TestChangedFilesAreTakenUpOnceTheyAreAPair(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		certFile, keyFile := filepath.Join(t.TempDir(), "cert"), filepath.Join(t.TempDir(), "key")
		write := func(name, kind string, der []byte) {
			if err := os.WriteFile(name, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		// next writes a new certificate, and leaves its key for later.
		next := func() (fingerprint string, writeKey func()) {
			cert, err := selfsigned.New(time.Now())
			if err != nil {
				t.Fatal(err)
			}
			key, _ := x509.MarshalPKCS8PrivateKey(cert.PrivateKey)
			write(certFile, "CERTIFICATE", cert.Certificate[0])
			return selfsigned.FingerprintOf(cert).String(), func() { write(keyFile, "PRIVATE KEY", key) }
		}
		first, writeKey := next()
		writeKey()
		c, err := NewCertificate(certFile, keyFile)
		if err != nil {
			t.Fatal(err)
		}
		var log strings.Builder
		go c.Watch(t.Context(), slog.New(slog.NewTextHandler(&log, nil)))
		config := c.ServerConfig()
		want := func(fingerprint string, lines int) {
			t.Helper()
			time.Sleep(5 * pollInterval)
			synctest.Wait()
			if cert, _ := config.GetCertificate(nil); selfsigned.FingerprintOf(*cert).String() != fingerprint || strings.Count(log.String(), "\n") != lines {
				t.Errorf("want %s and %d lines:\n%s", fingerprint, lines, &log)
			}
		}
		want(first, 0)
		second, writeKey := next()
		want(first, 1)
		writeKey()
		want(second, 2)
	})
}
