package transport

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"slices"
)

// Dial connects to host:port, with an endpoint that closes after the connection.
// A program with many connections does better to share an [Endpoint].
func Dial(ctx context.Context, addr string, tlsConfig *tls.Config, config *Config) (*Conn, error) {
	e, err := NewEndpoint(EndpointConfig{})
	if err != nil {
		return nil, err
	}
	c, err := e.Dial(ctx, addr, tlsConfig, config)
	if err != nil {
		e.Close()
		return nil, err
	}
	return c, e.group().CloseWhenIdle()
}

// Dial connects to host:port and waits for the handshake. The context bounds
// only that.
func (e *Endpoint) Dial(ctx context.Context, addr string, tlsConfig *tls.Config, config *Config) (*Conn, error) {
	c, err := e.dial(ctx, addr, tlsConfig, config)
	if err != nil {
		return nil, fmt.Errorf("dial %s: %w", addr, err)
	}
	return c, nil
}

func (e *Endpoint) dial(ctx context.Context, addr string, tlsConfig *tls.Config, config *Config) (*Conn, error) {
	host, remote, err := resolve(ctx, addr, config)
	if err != nil {
		return nil, err
	}
	l := e.group().NextLoop()
	l.Lock()
	defer l.Unlock()
	c := newConn(l)
	if c.event, err = (*Loop)(l).dial(remote, host, tlsConfig, config, (*connHandler)(c)); err != nil {
		return nil, err
	}
	if err := c.await(ctx, func() bool { return c.established }); err != nil {
		c.event.Close(0, "")
		return nil, err
	}
	return c, nil
}

// resolve picks the host's IPv4 address, unless the first path is from an IPv6 one.
func resolve(ctx context.Context, addr string, config *Config) (host string, remote netip.AddrPort, err error) {
	if remote, err = netip.ParseAddrPort(addr); err == nil {
		return remote.Addr().WithZone("").String(), remote, nil
	}
	host, service, err := net.SplitHostPort(addr)
	if err != nil {
		return "", remote, err
	}
	port, err := net.DefaultResolver.LookupPort(ctx, "udp", service)
	if err != nil {
		return "", remote, err
	}
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return "", remote, err
	}
	want6 := config != nil && len(config.Paths) > 0 && config.Paths[0].Local.Unmap().Is6()
	i := max(slices.IndexFunc(ips, func(ip netip.Addr) bool { return ip.Unmap().Is6() == want6 }), 0)
	return host, netip.AddrPortFrom(ips[i].Unmap(), uint16(port)), nil
}
