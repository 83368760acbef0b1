package webtransport

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"sync"

	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/webtransport/internal/h3"
)

// acceptBacklog is how many sessions wait for Accept before more are refused.
const acceptBacklog = 1024

// Dial opens a session at an https URL, with sockets that last until its Close.
// The context bounds only the opening.
func Dial(ctx context.Context, rawURL string, tlsConfig *tls.Config, config *Config) (*Session, error) {
	u, err := parseURL(rawURL)
	if err != nil {
		return nil, err
	}
	s := newSession()
	if err := s.dial(ctx, u, tlsConfig, config); err != nil {
		return nil, fmt.Errorf("dial %s: %w", u.Host, err)
	}
	return s, nil
}

func (s *Session) dial(ctx context.Context, u *url.URL, tlsConfig *tls.Config, config *Config) error {
	port, err := net.DefaultResolver.LookupPort(ctx, "udp", cmp.Or(u.Port(), "443"))
	if err != nil {
		return err
	}
	addrs, err := net.DefaultResolver.LookupNetIP(ctx, "ip", u.Hostname())
	if err != nil {
		return err
	}
	paths := cmp.Or(config, &Config{}).transport().Paths
	want6 := len(paths) > 0 && paths[0].Local.Unmap().Is6()
	addr := addrs[max(0, slices.IndexFunc(addrs, func(a netip.Addr) bool { return a.Unmap().Is6() == want6 }))]

	if s.endpoint, err = transport.NewEndpoint(transport.EndpointConfig{}); err != nil {
		return err
	}
	s.loop = s.endpoint.Loops()[0]
	s.loop.Do(func() {
		s.event, err = Connect(s.loop, netip.AddrPortFrom(addr.Unmap(), uint16(port)), u.String(), tlsConfig, config, (*sessionEvents)(s))
	})
	if err == nil {
		err = s.await(ctx, &s.changed, func() (bool, error) { return s.event.opened, nil })
	}
	if err != nil {
		s.endpoint.Close()
	}
	return err
}

// A Listener accepts sessions in the blocking face.
type Listener struct {
	endpoint *transport.Endpoint
	sessions chan *Session
	closed   chan struct{}
	once     sync.Once
}

// Listen serves HTTP/3 on a UDP address.
func Listen(addr string, tlsConfig *tls.Config, config *Config) (*Listener, error) {
	endpoint, err := transport.NewEndpoint(transport.EndpointConfig{Addrs: []string{addr}})
	if err != nil {
		return nil, err
	}
	l := &Listener{endpoint: endpoint, sessions: make(chan *Session, acceptBacklog), closed: make(chan struct{})}
	config = cmp.Or(config, &Config{})
	err = endpoint.Serve(withALPN(tlsConfig), config.transport(), func(c *transport.EventConn) (h transport.Handler) {
		s := newSession()
		s.loop, s.listener = c.Loop(), l
		s.event, h = Upgrade(c, config, (*sessionEvents)(s))
		return h
	})
	if err != nil {
		endpoint.Close()
		return nil, err
	}
	return l, nil
}

func (l *Listener) offer(s *Session) {
	select {
	case l.sessions <- s:
	default:
		s.event.fail(h3.ExcessiveLoad.Because("too many sessions wait to be accepted"))
	}
}

// Accept waits for an open session. After Close it returns net.ErrClosed.
func (l *Listener) Accept(ctx context.Context) (*Session, error) {
	var s *Session
	select {
	case s = <-l.sessions:
	case <-l.closed:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	select {
	case <-l.closed:
		return nil, net.ErrClosed
	default:
		return s, nil
	}
}

// Addr returns the address listened on.
func (l *Listener) Addr() net.Addr { return net.UDPAddrFromAddrPort(l.endpoint.Addrs()[0]) }

// Close closes the listener and the connections of all its sessions.
func (l *Listener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return l.endpoint.Close()
}
