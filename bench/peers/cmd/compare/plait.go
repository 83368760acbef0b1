//go:build linux

package main

import (
	"context"
	"crypto/tls"
	"errors"
	"net/netip"

	"github.com/plait-quic/plait/bench/perf"
	"github.com/plait-quic/plait/transport"
)

type plait struct {
	endpoint *transport.Endpoint
	config   *transport.Config
	listener *transport.Listener
}

func newPlait(j *job) (stack, error) {
	config := &transport.Config{MaxBidiStreams: j.maxStreams()}
	if j.WithIdle {
		config.IdleTimeout = idleTimeout
	}
	sockets := transport.EndpointConfig{DisableGSO: j.NoOffload, DisableGRO: j.NoOffload}
	if !j.Server.IsValid() {
		sockets.Addrs = []string{"127.0.0.1:0"}
	} else if j.TwoPaths {
		config.Paths = []transport.PathConfig{{Local: netip.MustParseAddr("127.0.0.2")}, {Local: netip.MustParseAddr("127.0.0.3")}}
	}
	endpoint, err := transport.NewEndpoint(sockets)
	return &plait{endpoint: endpoint, config: config}, err
}

func (p *plait) listen(conf *tls.Config) (addr netip.AddrPort, err error) {
	p.listener, err = p.endpoint.Listen(conf, p.config)
	return p.endpoint.Addrs()[0], err
}

func (p *plait) accept() (conn, error) {
	c, err := p.listener.Accept(context.Background())
	return plaitConn{c}, err
}

func (p *plait) dial(addr netip.AddrPort, conf *tls.Config) (conn, error) {
	c, err := p.endpoint.Dial(context.Background(), addr.String(), conf, p.config)
	return plaitConn{c}, err
}

func (*plait) isGoodbye(err error) bool {
	e, ok := errors.AsType[*transport.ApplicationError](err)
	return ok && e.Remote
}

type plaitConn struct{ *transport.Conn }

func (c plaitConn) protocol() string                   { return c.TLS().NegotiatedProtocol }
func (c plaitConn) openStream() (perf.Stream, error)   { return c.OpenStream(context.Background()) }
func (c plaitConn) acceptStream() (perf.Stream, error) { return c.AcceptStream(context.Background()) }
func (c plaitConn) sendDatagram(p []byte) error        { return c.SendDatagram(context.Background(), p) }

func (c plaitConn) receiveDatagram(buf []byte) (int, error) {
	return c.ReceiveDatagram(context.Background(), buf)
}

func (c plaitConn) received() (packets int64, bytes []int64) {
	for _, path := range c.Paths() {
		packets += path.PacketsReceived
		bytes = append(bytes, path.BytesReceived)
	}
	return packets, bytes
}

func (c plaitConn) close()       { c.Close() }
func (c plaitConn) isOpen() bool { return c.Err() == nil }

func (c plaitConn) wait() error {
	<-c.Done()
	return c.Err()
}
