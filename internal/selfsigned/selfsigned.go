package selfsigned

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"time"
)

const (
	// Lifetime is the longest that browsers accept of a certificate pinned by hash.
	// https://www.w3.org/TR/webtransport/#custom-certificate-requirements
	Lifetime = 14 * 24 * time.Hour

	// backdating allows for a client whose clock is behind.
	backdating = time.Hour
)

// New returns an ECDSA P-256 certificate that is valid at now, for localhost
// and for the given host names and addresses.
func New(now time.Time, hosts ...string) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("making a key: %w", err)
	}
	start := now.Add(-backdating)
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "plait"},
		NotBefore:   start,
		NotAfter:    start.Add(Lifetime),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else if host != "" {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("making a certificate: %w", err)
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("making a certificate: %w", err)
	}
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, nil
}

// Is reports whether a certificate names itself as its issuer.
func Is(leaf *x509.Certificate) bool { return bytes.Equal(leaf.RawIssuer, leaf.RawSubject) }

// Pinnable reports whether a certificate is self-signed, and of the kind that
// browsers accept by its hash.
func Pinnable(leaf *x509.Certificate) bool {
	key, ok := leaf.PublicKey.(*ecdsa.PublicKey)
	return Is(leaf) && ok && key.Curve == elliptic.P256() && leaf.NotAfter.Sub(leaf.NotBefore) <= Lifetime
}
