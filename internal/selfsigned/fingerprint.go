package selfsigned

import (
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
)

// A Fingerprint is the SHA-256 hash of a certificate's DER encoding.
type Fingerprint [sha256.Size]byte

// FingerprintOf returns the fingerprint of a chain's leaf.
func FingerprintOf(cert tls.Certificate) Fingerprint {
	return sha256.Sum256(cert.Certificate[0])
}

// ParseFingerprint reads hexadecimal digits in either case, with or without
// the colons that OpenSSL prints.
func ParseFingerprint(s string) (Fingerprint, error) {
	b, err := hex.DecodeString(strings.ReplaceAll(strings.TrimSpace(s), ":", ""))
	if err != nil || len(b) != sha256.Size {
		return Fingerprint{}, fmt.Errorf("%q is not a SHA-256 fingerprint of 64 hexadecimal digits", s)
	}
	return Fingerprint(b), nil
}

// String returns 64 lowercase hexadecimal digits.
func (f Fingerprint) String() string { return hex.EncodeToString(f[:]) }

// ClientConfig returns a configuration that trusts this certificate and no other.
func (f Fingerprint) ClientConfig() *tls.Config {
	return &tls.Config{
		InsecureSkipVerify: true, // the pin replaces the chain, the name and the dates
		VerifyConnection: func(cs tls.ConnectionState) error {
			if len(cs.PeerCertificates) == 0 {
				return errors.New("the server sent no certificate")
			}
			if got := Fingerprint(sha256.Sum256(cs.PeerCertificates[0].Raw)); got != f {
				return fmt.Errorf("the server's certificate has the fingerprint %v, not %v", got, f)
			}
			return nil
		},
	}
}
