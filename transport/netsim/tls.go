package netsim

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"math/big"
	"slices"
	"sync"
	"time"
)

const serverName = "netsim.test"

// TLSConfigs returns a client configuration that trusts the server's, with the
// given application protocols or else "netsim". TLS cannot be seeded, but with
// this Ed25519 certificate every handshake has the same size. The certificate is
// valid on the virtual clock, the real one and that of testing/synctest.
func TLSConfigs(protocols ...string) (client, server *tls.Config) {
	if len(protocols) == 0 {
		protocols = []string{"netsim"}
	}
	cert := certificate()
	roots := x509.NewCertPool()
	roots.AddCert(cert.Leaf)
	client = &tls.Config{MinVersion: tls.VersionTLS13, NextProtos: slices.Clone(protocols), RootCAs: roots, ServerName: serverName}
	server = &tls.Config{MinVersion: tls.VersionTLS13, NextProtos: slices.Clone(protocols), Certificates: []tls.Certificate{cert}}
	return client, server
}

var certificate = sync.OnceValue(func() tls.Certificate {
	seed := make([]byte, ed25519.SeedSize)
	rand.Read(seed)
	key := ed25519.NewKeyFromSeed(seed)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1),
		DNSNames:     []string{serverName},
		NotBefore:    time.Unix(0, 0),
		NotAfter:     time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC),
		KeyUsage:     x509.KeyUsageDigitalSignature,
		ExtKeyUsage:  []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		panic("netsim: " + err.Error())
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		panic("netsim: " + err.Error())
	}
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
})
