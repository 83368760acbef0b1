package selfsigned

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/tls"
	"crypto/x509"
	"strings"
	"testing"
	"time"
)

func TestCertificateSuitsBrowsers(t *testing.T) {
	now := time.Now()
	cert, err := New(now, "relay.example", "192.0.2.1", "")
	if err != nil {
		t.Fatal(err)
	}
	if key, ok := cert.Leaf.PublicKey.(*ecdsa.PublicKey); !ok || key.Curve != elliptic.P256() {
		t.Errorf("key is %T, want ECDSA P-256", cert.Leaf.PublicKey)
	}
	if life := cert.Leaf.NotAfter.Sub(cert.Leaf.NotBefore); life > 14*24*time.Hour {
		t.Errorf("valid for %v, want at most 14 days", life)
	}
	roots := x509.NewCertPool()
	roots.AddCert(cert.Leaf)
	for _, name := range []string{"localhost", "127.0.0.1", "::1", "relay.example", "192.0.2.1"} {
		if _, err := cert.Leaf.Verify(x509.VerifyOptions{DNSName: name, Roots: roots, CurrentTime: now}); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestFingerprintTrustsOneCertificate(t *testing.T) {
	var certs [2]tls.Certificate
	for i := range certs {
		var err error
		if certs[i], err = New(time.Now()); err != nil {
			t.Fatal(err)
		}
	}
	text := FingerprintOf(certs[0]).String()
	pin, err := ParseFingerprint(strings.ToUpper(text[:2] + ":" + text[2:]))
	if err != nil {
		t.Fatal(err)
	}
	verify := pin.ClientConfig().VerifyConnection
	if err := verify(tls.ConnectionState{PeerCertificates: []*x509.Certificate{certs[0].Leaf}}); err != nil {
		t.Errorf("the pinned certificate is refused: %v", err)
	}
	if verify(tls.ConnectionState{PeerCertificates: []*x509.Certificate{certs[1].Leaf, certs[0].Leaf}}) == nil {
		t.Error("another leaf is accepted")
	}
	if verify(tls.ConnectionState{}) == nil {
		t.Error("no certificate is accepted")
	}
	for _, bad := range []string{"", text[2:], text + "00", "zz" + text[2:]} {
		if _, err := ParseFingerprint(bad); err == nil {
			t.Errorf("ParseFingerprint(%q) succeeds", bad)
		}
	}
}
