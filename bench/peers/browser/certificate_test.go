package browser

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/cdproto/security"
	"github.com/chromedp/chromedp"
)

// relayName is 127.0.0.1 to the browser, which does not take it for a secure origin.
const relayName = "relay.test"

const day = 24 * time.Hour

// The browser trusts a certificate of trustedKey as it does a public authority's.
var trustedKey = newKey()

func newKey() *ecdsa.PrivateKey {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader) // the system's randomness does not fail
	return key
}

func trustedKeyHash() string {
	der, _ := x509.MarshalPKIXPublicKey(trustedKey.Public()) // it knows P-256
	hash := sha256.Sum256(der)
	return base64.StdEncoding.EncodeToString(hash[:])
}

// certificateFlags gives a relay a certificate of the key, which holds from two days ago for the lifetime.
func certificateFlags(t *testing.T, key, issuerKey *ecdsa.PrivateKey, lifetime time.Duration) []string {
	t.Helper()
	start := time.Now().Add(-2 * day)
	leaf := &x509.Certificate{Subject: pkix.Name{CommonName: relayName}, DNSNames: []string{relayName}, NotBefore: start, NotAfter: start.Add(lifetime)}
	issuer := leaf
	if issuerKey != key {
		issuer = &x509.Certificate{Subject: pkix.Name{CommonName: "an authority"}}
	}
	certDER, err := x509.CreateCertificate(rand.Reader, leaf, issuer, key.Public(), issuerKey)
	must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	write := func(kind string, der []byte) string {
		file := filepath.Join(t.TempDir(), "file.pem")
		must(t, os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return file
	}
	return []string{"--cert", write("CERTIFICATE", certDER), "--key", write("PRIVATE KEY", keyDER)}
}

func TestAnAuthoritysCertificateIsVerifiedAndNotPinned(t *testing.T) {
	begin(t)
	// A pin would fail, for the certificate lasts too long.
	r := startRelay(t, append(certificateFlags(t, trustedKey, newKey(), 90*day), "--https", "127.0.0.1:0")...)
	open(t, "https://"+relayName+":"+r.await(`https=https://127.0.0.1:(\d+)\s`)).awaitNotice("Choose a broadcast")
}

func TestASelfSignedCertificateIsPinnedOverHTTPSToo(t *testing.T) {
	begin(t)
	r := startRelay(t, "--https", "127.0.0.1:0")
	b := newTab(t)
	// This stands in for a viewer who passes the browser's warning.
	_, err := chromedp.Call(b.ctx, security.SetIgnoreCertificateErrors, security.SetIgnoreCertificateErrorsParams{Ignore: true})
	must(t, err)
	b.do(chromedp.Navigate("https://" + relayName + ":" + r.await(`https=https://127.0.0.1:(\d+)\s`)))
	b.awaitNotice("Choose a broadcast")
}

func TestACertificateThatBrowsersRefuseIsNamed(t *testing.T) {
	begin(t)
	key := newKey()
	for notice, flags := range map[string][]string{
		"must be ECDSA P-256 and last at most 14 days": certificateFlags(t, key, key, 15*day),
		"certificate is not valid now":                 certificateFlags(t, key, key, day),
		"from a public authority":                      certificateFlags(t, key, newKey(), 10*day),
	} {
		open(t, startRelay(t, flags...).page).awaitNotice(notice)
	}
}
