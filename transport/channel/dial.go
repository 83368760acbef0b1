package channel

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"

	"github.com/plait-quic/plait/transport"
)

// Options configure [Dial] and [Listen]. Nil means the defaults.
type Options struct {
	Transport *transport.Config
	Channels  *Config
}

func (o *Options) orDefault() Options {
	if o == nil {
		return Options{}
	}
	return *o
}

func withALPN(config *tls.Config) *tls.Config {
	if config = config.Clone(); config == nil {
		config = new(tls.Config)
	}
	if len(config.NextProtos) == 0 {
		config.NextProtos = []string{ALPN}
	}
	return config
}

// Dial connects to host:port, with sockets that last until the connection's
// Close. The context bounds only the handshake.
func Dial(ctx context.Context, addr string, tlsConfig *tls.Config, options *Options) (*Conn, error) {
	c, err := dial(ctx, addr, withALPN(tlsConfig), options.orDefault())
	// This is TLS's no_application_protocol: https://www.rfc-editor.org/rfc/rfc9001#section-8.1
	if refusal, ok := errors.AsType[*transport.TransportError](err); ok && refusal.Code == 0x178 {
		err = fmt.Errorf("%w: %w", ErrNoChannels, err)
	}
	if err != nil {
		return nil, fmt.Errorf("dial %s: %w", addr, err)
	}
	return c, nil
}

func dial(ctx context.Context, addr string, tlsConfig *tls.Config, o Options) (*Conn, error) {
	host, remote, err := resolve(ctx, addr, o.Transport)
	if err != nil {
		return nil, err
	}
	if tlsConfig.ServerName == "" {
		tlsConfig.ServerName = host
	}
	endpoint, err := transport.NewEndpoint(transport.EndpointConfig{})
	if err != nil {
		return nil, err
	}
	c := newConn(endpoint.Loops()[0], o.Channels)
	c.endpoint = endpoint
	c.loop.Do(func() { _, err = c.loop.Dial(remote, tlsConfig, o.Transport, c.session) })
	if err == nil {
		err = c.await(ctx, func() (bool, error) { return c.session.conn != nil, nil })
	}
	if err != nil {
		endpoint.Close()
		return nil, err
	}
	return c, nil
}

// resolve prefers the family of the first path, and otherwise IPv4. The name is
// empty for a literal address.
func resolve(ctx context.Context, addr string, config *transport.Config) (name string, remote netip.AddrPort, err error) {
	if literal, err := netip.ParseAddrPort(addr); err == nil {
		return "", literal, nil
	}
	name, service, err := net.SplitHostPort(addr)
	if err != nil {
		return "", remote, err
	}
	ips, hostErr := net.DefaultResolver.LookupNetIP(ctx, "ip", name)
	port, portErr := net.DefaultResolver.LookupPort(ctx, "udp", service)
	if err := errors.Join(hostErr, portErr); err != nil {
		return "", remote, err
	}
	six := config != nil && len(config.Paths) > 0 && config.Paths[0].Local.Unmap().Is6()
	ip := ips[max(0, slices.IndexFunc(ips, func(ip netip.Addr) bool { return ip.Unmap().Is6() == six }))]
	return name, netip.AddrPortFrom(ip.Unmap(), uint16(port)), nil
}

// A Listener accepts connections in the blocking face.
type Listener struct {
	endpoint *transport.Endpoint
	conns    chan *Conn
	closed   chan struct{}
	close    func() error
}

// Listen listens on a UDP address. Up to 1024 connections wait for Accept.
func Listen(addr string, tlsConfig *tls.Config, options *Options) (*Listener, error) {
	endpoint, err := transport.NewEndpoint(transport.EndpointConfig{Addrs: []string{addr}})
	if err != nil {
		return nil, err
	}
	l := &Listener{endpoint: endpoint, conns: make(chan *Conn, 1024), closed: make(chan struct{})}
	l.close = sync.OnceValue(func() error {
		close(l.closed)
		return endpoint.Close()
	})
	o := options.orDefault()
	err = endpoint.Serve(withALPN(tlsConfig), o.Transport, func(event *transport.EventConn) transport.Handler {
		c := newConn(event.Loop(), o.Channels)
		c.session.conn = event // Accept may return before OnEstablished
		select {
		case l.conns <- c:
			return c.session
		default:
			return nil
		}
	})
	if err != nil {
		endpoint.Close()
		return nil, err
	}
	return l, nil
}

// Accept waits for an established connection. After Close it returns net.ErrClosed.
func (l *Listener) Accept(ctx context.Context) (*Conn, error) {
	select {
	case c := <-l.conns:
		select {
		case <-l.closed:
		default:
			return c, nil
		}
	case <-l.closed:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	return nil, net.ErrClosed
}

// Addr returns the first address listened on.
func (l *Listener) Addr() net.Addr { return net.UDPAddrFromAddrPort(l.endpoint.Addrs()[0]) }

// Close closes the listener and all its connections, accepted or not.
func (l *Listener) Close() error { return l.close() }
