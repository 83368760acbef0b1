package transport

import (
	"context"
	"crypto/tls"
	"net"
	"sync"
)

// acceptBacklog is how many connections wait for Accept before more are refused.
const acceptBacklog = 1024

// A Listener accepts connections in the blocking face.
type Listener struct {
	endpoint *Endpoint
	private  bool // the endpoint is there for the listener's sake
	conns    chan *Conn

	mu     sync.Mutex // orders arrivals with closing
	closed chan struct{}
}

// Listen listens on a UDP address, with an endpoint that closes after the
// listener and all its connections have.
func Listen(addr string, tlsConfig *tls.Config, config *Config) (*Listener, error) {
	e, err := NewEndpoint(EndpointConfig{Addrs: []string{addr}})
	if err != nil {
		return nil, err
	}
	l, err := e.Listen(tlsConfig, config)
	if err != nil {
		e.Close()
		return nil, err
	}
	l.private = true
	return l, nil
}

// Listen accepts connections at the endpoint's addresses.
func (e *Endpoint) Listen(tlsConfig *tls.Config, config *Config) (*Listener, error) {
	l := &Listener{endpoint: e, conns: make(chan *Conn, acceptBacklog), closed: make(chan struct{})}
	if err := e.serve(tlsConfig, config, l.admit, func() { l.stop() }); err != nil {
		return nil, err
	}
	return l, nil
}

func (l *Listener) admit(event *EventConn) Handler {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stopped() || len(l.conns) == cap(l.conns) {
		return nil
	}
	c := newConn(event.conn.Loop())
	c.event = event
	l.conns <- c
	return (*connHandler)(c)
}

// Accept waits for an established connection. After Close it returns net.ErrClosed.
func (l *Listener) Accept(ctx context.Context) (*Conn, error) {
	select {
	case c := <-l.conns:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// Addr returns the first address listened on.
func (l *Listener) Addr() net.Addr { return net.UDPAddrFromAddrPort(l.endpoint.Addrs()[0]) }

// Endpoint returns the listener's endpoint.
func (l *Listener) Endpoint() *Endpoint { return l.endpoint }

// Close refuses further connections, and closes those that wait for Accept. The
// others go on.
func (l *Listener) Close() error {
	if !l.stop() {
		return nil
	}
	l.endpoint.StopServing()
	for {
		select {
		case c := <-l.conns:
			c.Close()
		default:
			if l.private {
				return l.endpoint.group().CloseWhenIdle()
			}
			return nil
		}
	}
}

func (l *Listener) stop() (first bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if first = !l.stopped(); first {
		close(l.closed)
	}
	return first
}

func (l *Listener) stopped() bool {
	select {
	case <-l.closed:
		return true
	default:
		return false
	}
}
