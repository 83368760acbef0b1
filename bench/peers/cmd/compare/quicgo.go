//go:build linux

package main

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"os"

	"github.com/quic-go/quic-go"

	"github.com/plait-quic/plait/bench/perf"
)

type quicGo struct {
	transport *quic.Transport
	config    *quic.Config
	listener  *quic.Listener
}

func newQuicGo(j *job) (stack, error) {
	const window = 16 << 20
	config := &quic.Config{
		InitialStreamReceiveWindow: window, MaxStreamReceiveWindow: window,
		InitialConnectionReceiveWindow: window, MaxConnectionReceiveWindow: window,
		MaxIncomingStreams: int64(j.maxStreams()),
		EnableDatagrams:    j.Task == datagrams,
	}
	if j.WithIdle {
		config.MaxIdleTimeout = idleTimeout
	}
	if j.NoOffload { // it has no GRO to turn off
		if err := os.Setenv("QUIC_GO_DISABLE_GSO", "true"); err != nil {
			return nil, err
		}
	}
	socket, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	return &quicGo{transport: &quic.Transport{Conn: socket}, config: config}, err
}

func (q *quicGo) listen(conf *tls.Config) (addr netip.AddrPort, err error) {
	q.listener, err = q.transport.Listen(conf, q.config)
	return q.transport.Conn.LocalAddr().(*net.UDPAddr).AddrPort(), err
}

func (q *quicGo) accept() (conn, error) {
	c, err := q.listener.Accept(context.Background())
	return quicGoConn{c}, err
}

func (q *quicGo) dial(addr netip.AddrPort, conf *tls.Config) (conn, error) {
	c, err := q.transport.Dial(context.Background(), net.UDPAddrFromAddrPort(addr), conf, q.config)
	return quicGoConn{c}, err
}

func (*quicGo) isGoodbye(err error) bool {
	e, ok := errors.AsType[*quic.ApplicationError](err)
	return ok && e.Remote
}

type quicGoConn struct{ *quic.Conn }

func (c quicGoConn) protocol() string { return c.ConnectionState().TLS.NegotiatedProtocol }

func (c quicGoConn) openStream() (perf.Stream, error) {
	s, err := c.OpenStreamSync(context.Background())
	return quicGoStream{s}, err
}

func (c quicGoConn) acceptStream() (perf.Stream, error) {
	s, err := c.AcceptStream(context.Background())
	return quicGoStream{s}, err
}

func (c quicGoConn) sendDatagram(p []byte) error { return c.SendDatagram(p) }

// receiveDatagram spares quic-go a copy that its users need not make.
func (c quicGoConn) receiveDatagram([]byte) (int, error) {
	p, err := c.ReceiveDatagram(context.Background())
	return len(p), err
}

func (c quicGoConn) received() (int64, []int64) {
	s := c.ConnectionStats()
	return int64(s.PacketsReceived), []int64{int64(s.BytesReceived)}
}

func (c quicGoConn) close()       { _ = c.CloseWithError(0, "") } // always nil
func (c quicGoConn) isOpen() bool { return c.Context().Err() == nil }

func (c quicGoConn) wait() error {
	<-c.Context().Done()
	return context.Cause(c.Context())
}

type quicGoStream struct{ *quic.Stream }

func (s quicGoStream) CloseWrite() error { return s.Close() }
