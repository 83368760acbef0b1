package interop

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport/netsim"
)

func TestAmplificationLimit(t *testing.T) {
	eachPair(t, usualPairs, func(w *world) {
		useLongChain(w.fixture)
		// With the default key shares, the ClientHello would not fit the one datagram that passes.
		w.clientOptions.tls.CurvePreferences = []tls.CurveID{tls.X25519}
		w.clientOptions.timeout, w.serverOptions.timeout = time.Minute, time.Minute
		count := 0
		w.setHarm(func(dir netsim.Direction, _ time.Duration, _ []byte) bool {
			if dir == fromServer {
				return true
			}
			count++
			return count < 2 || count > 7
		})
		w.transfer(files(5 * kiB))
		trace := w.trace(1)
		flight := len(trace.sent(fromServer, packet.Handshake).cryptoStream())
		if flight < 7500 {
			w.Fatalf("a flight of %d bytes does not test the limit", flight)
		}
		arrived := trace.where(func(p *seenPacket) bool { return p.dir == fromClient && !p.harmed })
		validated := arrived.sent(fromClient, packet.Handshake)[0].at + oneWay
		// The runner tolerates a factor of 4. Plait is held to the RFC's.
		factor := 4
		if w.server.name == plait.name {
			factor = 3
		}
		for _, p := range trace.where(func(p *seenPacket) bool { return p.dir == fromServer && p.at < validated }) {
			received := arrived.where(func(q *seenPacket) bool { return q.at+oneWay <= p.at }).datagramBytes()
			sent := trace.where(func(q *seenPacket) bool { return q.dir == fromServer && q.at <= p.at }).datagramBytes()
			if sent > factor*received {
				w.Fatalf("by %v the server had sent %d bytes for %d", p.at, sent, received)
			}
		}
	})
}

func (t trace) datagramBytes() (total int) {
	for _, d := range distinct(t, func(p *seenPacket) *datagram { return p.datagram }) {
		total += len(d.data)
	}
	return total
}

// useLongChain gives the server a chain of nine large certificates.
func useLongChain(f *fixture) {
	const length = 9
	public, key, err := ed25519.GenerateKey(nil)
	f.check(err)
	var chain [][]byte
	var issuer *x509.Certificate
	for i := range length + 1 {
		template := &x509.Certificate{
			SerialNumber: big.NewInt(1),
			Subject:      pkix.Name{CommonName: fmt.Sprint(i, strings.Repeat("x", 350))},
			DNSNames:     []string{f.clientOptions.tls.ServerName},
			NotAfter:     time.Now().Add(time.Hour),
			IsCA:         i < length, BasicConstraintsValid: true,
		}
		if i == 0 {
			issuer = template
		}
		der, err := x509.CreateCertificate(rand.Reader, template, issuer, public, key)
		f.check(err)
		issuer, err = x509.ParseCertificate(der)
		f.check(err)
		if i == 0 {
			f.clientOptions.tls.RootCAs.AddCert(issuer)
		} else {
			chain = slices.Insert(chain, 0, der)
		}
	}
	f.serverOptions.tls.Certificates = []tls.Certificate{{Certificate: chain, PrivateKey: key}}
}
