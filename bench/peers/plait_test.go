package peers

import (
	"context"
	"crypto/tls"
	"net/netip"
	"testing"
	"time"

	"github.com/plait-quic/plait/bench/perf"
	"github.com/plait-quic/plait/internal/selfsigned"
	"github.com/plait-quic/plait/transport"
)

// A fixture is what both ends of a test share.
type fixture struct {
	*testing.T
	ctx                  context.Context // ends a test that has stalled
	serverTLS, clientTLS *tls.Config
}

func newFixture(t *testing.T, protocol string) *fixture {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	t.Cleanup(cancel)
	cert, err := selfsigned.New(time.Now())
	if err != nil {
		t.Fatal(err)
	}
	client := selfsigned.FingerprintOf(cert).ClientConfig()
	client.ServerName, client.NextProtos = "localhost", []string{protocol}
	return &fixture{t, ctx, &tls.Config{Certificates: []tls.Certificate{cert}, NextProtos: client.NextProtos}, client}
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) listenPlait(config *transport.Config) (*transport.Listener, netip.AddrPort) {
	f.Helper()
	listener, err := transport.Listen("127.0.0.1:0", f.serverTLS, config)
	f.check(err)
	f.Cleanup(func() { listener.Close() })
	return listener, listener.Endpoint().Addrs()[0]
}

// servePlaitPerf returns the address, and a function that waits for a connection to end.
func (f *fixture) servePlaitPerf() (netip.AddrPort, func() *transport.Conn) {
	f.Helper()
	listener, addr := f.listenPlait(nil)
	ended := make(chan *transport.Conn, 8)
	go func() {
		_ = perf.Serve(f.ctx, listener, func(c *transport.Conn) { ended <- c }) // until the test ends
		close(ended)
	}()
	return addr, func() *transport.Conn {
		f.Helper()
		c := <-ended
		if c == nil {
			f.Fatal("the server saw no connection")
		}
		return c
	}
}

func (f *fixture) dialPlait(addr netip.AddrPort, config *transport.Config) *transport.Conn {
	f.Helper()
	conn, err := transport.Dial(f.ctx, addr.String(), f.clientTLS, config)
	f.check(err)
	f.Cleanup(func() { conn.Close() })
	return conn
}

func twoPaths() *transport.Config {
	return &transport.Config{Paths: []transport.PathConfig{
		{Local: netip.MustParseAddr("127.0.0.2")},
		{Local: netip.MustParseAddr("127.0.0.3")},
	}}
}
