package interop

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"time"

	"github.com/quic-go/quic-go"
	xquic "golang.org/x/net/quic"

	"github.com/plait-quic/plait/bench/perf"
	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport"
)

// A stack is a QUIC implementation.
type stack struct {
	name string
	open func(sockets []net.PacketConn, o options) (endpoint, error)
}

var (
	plait  = stack{"plait", openPlait}
	quicGo = stack{"quic-go", openQuicGo}
	xNet   = stack{"x-net", openXNet}
)

// options are what a case asks of one end. Zero fields leave the stack's defaults.
type options struct {
	tls          *tls.Config
	retry, early bool
	versions     []packet.Version
	// window is that of a stream, and half that of the connection.
	window int
	// timeout is for both the handshake and idleness.
	timeout time.Duration
	secret  [32]byte
	// plait and quicGo set what the stacks do not have in common.
	plait  func(*transport.Config)
	quicGo func(*quic.Config)
}

type endpoint interface {
	listen() (accept func(context.Context) (conn, error), err error)
	dial(ctx context.Context, server net.Addr) (conn, error)
	Close() error
}

type conn interface {
	open(context.Context) (perf.Stream, error)
	accept(context.Context) (perf.Stream, error)
	Close() error
}

type plaitEndpoint struct {
	*transport.Endpoint
	tls    *tls.Config
	config *transport.Config
}

func openPlait(sockets []net.PacketConn, o options) (endpoint, error) {
	return newPlait(transport.EndpointConfig{PacketConns: sockets}, o)
}

func newPlait(where transport.EndpointConfig, o options) (plaitEndpoint, error) {
	config := &transport.Config{
		Versions: o.versions, EarlyData: o.early, StreamWindow: o.window, ConnWindow: 2 * o.window,
		HandshakeTimeout: o.timeout, IdleTimeout: o.timeout,
	}
	if o.plait != nil {
		o.plait(config)
	}
	where.RequireRetry, where.Secret = o.retry, o.secret
	e, err := transport.NewEndpoint(where)
	return plaitEndpoint{e, o.tls, config}, err
}

func (e plaitEndpoint) listen() (func(context.Context) (conn, error), error) {
	l, err := e.Listen(e.tls, e.config)
	return func(ctx context.Context) (conn, error) {
		c, err := l.Accept(ctx)
		return plaitConn{c}, err
	}, err
}

func (e plaitEndpoint) dial(ctx context.Context, server net.Addr) (conn, error) {
	c, err := e.Dial(ctx, server.String(), e.tls, e.config)
	return plaitConn{c}, err
}

type plaitConn struct{ *transport.Conn }

func (c plaitConn) open(ctx context.Context) (perf.Stream, error)   { return c.OpenStream(ctx) }
func (c plaitConn) accept(ctx context.Context) (perf.Stream, error) { return c.AcceptStream(ctx) }

// A quicGoEndpoint has a transport for each socket, and starts on the first.
type quicGoEndpoint struct {
	transports []*quic.Transport
	options    options
	config     *quic.Config
}

func openQuicGo(sockets []net.PacketConn, o options) (endpoint, error) {
	window := uint64(o.window)
	e := quicGoEndpoint{options: o, config: &quic.Config{
		Allow0RTT: o.early, HandshakeIdleTimeout: o.timeout, MaxIdleTimeout: o.timeout,
		InitialStreamReceiveWindow: window, MaxStreamReceiveWindow: window,
		InitialConnectionReceiveWindow: 2 * window, MaxConnectionReceiveWindow: 2 * window,
		EnableDatagrams: true, EnableStreamResetPartialDelivery: true,
	}}
	for _, v := range o.versions {
		e.config.Versions = append(e.config.Versions, quic.Version(v))
	}
	if o.quicGo != nil {
		o.quicGo(e.config)
	}
	for _, socket := range sockets {
		t := &quic.Transport{Conn: socket, VerifySourceAddress: func(net.Addr) bool { return o.retry }}
		if o.secret != [32]byte{} {
			t.StatelessResetKey = (*quic.StatelessResetKey)(&o.secret)
		}
		e.transports = append(e.transports, t)
	}
	return e, nil
}

func (e quicGoEndpoint) listen() (func(context.Context) (conn, error), error) {
	var accept func(context.Context) (*quic.Conn, error)
	if e.options.early {
		l, err := e.transports[0].ListenEarly(e.options.tls, e.config)
		if err != nil {
			return nil, err
		}
		accept = l.Accept
	} else {
		l, err := e.transports[0].Listen(e.options.tls, e.config)
		if err != nil {
			return nil, err
		}
		accept = l.Accept
	}
	return func(ctx context.Context) (conn, error) {
		c, err := accept(ctx)
		return quicGoConn{c}, err
	}, nil
}

func (e quicGoEndpoint) dial(ctx context.Context, server net.Addr) (conn, error) {
	dial := e.transports[0].Dial
	if e.options.early {
		dial = e.transports[0].DialEarly
	}
	c, err := dial(ctx, server, e.options.tls, e.config)
	return quicGoConn{c}, err
}

func (e quicGoEndpoint) Close() (err error) {
	for _, t := range e.transports {
		err = errors.Join(err, t.Close(), t.Conn.Close())
	}
	return err
}

type quicGoConn struct{ *quic.Conn }

func (c quicGoConn) open(ctx context.Context) (perf.Stream, error) {
	s, err := c.OpenStreamSync(ctx)
	return quicGoStream{s}, err
}

func (c quicGoConn) accept(ctx context.Context) (perf.Stream, error) {
	s, err := c.AcceptStream(ctx)
	return quicGoStream{s}, err
}

func (c quicGoConn) Close() error { return c.CloseWithError(0, "") }

type quicGoStream struct{ *quic.Stream }

func (s quicGoStream) CloseWrite() error { return s.Close() }

type xNetEndpoint struct {
	*xquic.Endpoint
	config *xquic.Config
}

func openXNet(sockets []net.PacketConn, o options) (endpoint, error) {
	config := &xquic.Config{
		TLSConfig: o.tls, RequireAddressValidation: o.retry,
		MaxStreamReadBufferSize: int64(o.window), MaxConnReadBufferSize: 2 * int64(o.window),
	}
	e, err := xquic.NewEndpoint(sockets[0], config)
	return xNetEndpoint{e, config}, err
}

func (e xNetEndpoint) listen() (func(context.Context) (conn, error), error) {
	return func(ctx context.Context) (conn, error) {
		c, err := e.Accept(ctx)
		return xNetConn{c}, err
	}, nil
}

func (e xNetEndpoint) dial(ctx context.Context, server net.Addr) (conn, error) {
	c, err := e.Dial(ctx, "udp", server.String(), e.config)
	return xNetConn{c}, err
}

func (e xNetEndpoint) Close() error { return e.Endpoint.Close(context.Background()) }

type xNetConn struct{ *xquic.Conn }

func (c xNetConn) open(ctx context.Context) (perf.Stream, error) { return c.NewStream(ctx) }

func (c xNetConn) accept(ctx context.Context) (perf.Stream, error) {
	s, err := c.AcceptStream(ctx)
	return xNetAnswer{s}, err
}

// Close does not wait for an answer, which the peer need not give.
func (c xNetConn) Close() error {
	c.Abort(nil)
	return nil
}

// An xNetAnswer ends both directions, or the stream would count against the limit for good.
type xNetAnswer struct{ *xquic.Stream }

func (s xNetAnswer) CloseWrite() error { return errors.Join(s.CloseRead(), s.Stream.CloseWrite()) }
