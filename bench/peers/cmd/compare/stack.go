//go:build linux

package main

import (
	"crypto/tls"
	"crypto/x509"
	"net/netip"
	"time"

	"github.com/plait-quic/plait/bench/perf"
	"github.com/plait-quic/plait/internal/selfsigned"
)

// What all stacks have in common.
const (
	packetSize   = 1452
	socketBuffer = 8 << 20 // Plait asks for this, and quic-go for 7 MiB
	// idleTimeout lets idle connections outlast a run without keep-alives.
	idleTimeout = 2 * runTimeout
)

// A stack is a QUIC implementation's blocking API, on one endpoint.
type stack interface {
	listen(*tls.Config) (netip.AddrPort, error)
	accept() (conn, error)
	dial(netip.AddrPort, *tls.Config) (conn, error)
	// isGoodbye reports whether err is the peer's application closing the connection.
	isGoodbye(err error) bool
}

type conn interface {
	protocol() string
	openStream() (perf.Stream, error)
	acceptStream() (perf.Stream, error)
	sendDatagram([]byte) error
	receiveDatagram(buf []byte) (int, error)
	// received returns the count of packets, and of bytes on each path.
	received() (packets int64, bytes []int64)
	close()
	// wait returns why the connection has ended, once it has.
	wait() error
	isOpen() bool
}

func newStack(j *job) (stack, error) {
	if j.Stack == plaitName {
		return newPlait(j)
	}
	return newQuicGo(j)
}

// A connection's ALPN protocol tells the server what to do with it.
const (
	echoALPN      = "echo"
	idleALPN      = "idle"
	handshakeALPN = "handshake"
)

func (j *job) serverTLS() (*tls.Config, error) {
	key, err := x509.ParsePKCS8PrivateKey(j.Key)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(j.Cert)
	return &tls.Config{
		Certificates:           []tls.Certificate{{Certificate: [][]byte{j.Cert}, PrivateKey: key, Leaf: leaf}},
		NextProtos:             []string{perf.ALPN, echoALPN, idleALPN, handshakeALPN},
		SessionTicketsDisabled: true, // so that every stack's handshake is the same work
	}, err
}

func (j *job) clientTLS(protocol string) *tls.Config {
	conf := selfsigned.FingerprintOf(tls.Certificate{Certificate: [][]byte{j.Cert}}).ClientConfig()
	conf.ServerName, conf.NextProtos = "localhost", []string{protocol}
	return conf
}

// maxStreams leaves room for those of the warm-up.
func (j *job) maxStreams() int { return max(256, 2*j.Streams) }

// settle is how long connections are left alone before they count as idle.
const settle = 500 * time.Millisecond
