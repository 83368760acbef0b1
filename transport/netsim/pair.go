package netsim

import (
	"crypto/tls"
	"errors"
	"net/netip"

	"github.com/plait-quic/plait/transport"
)

// A Pair is a network with a client that has one or more links, and a server on
// the core.
type Pair struct {
	*Network
	Links                  []*Link
	ClientHost, ServerHost *Host
	Client, Server         *transport.Endpoint
	// Addr is where the server listens.
	Addr                 netip.AddrPort
	ClientTLS, ServerTLS *tls.Config
}

// NewPair returns a pair whose client has the given links, or one ideal link.
func NewPair(seed uint64, links ...LinkConfig) *Pair {
	const port = 443
	if len(links) == 0 {
		links = []LinkConfig{{}}
	}
	p := &Pair{Network: New(seed)}
	for _, config := range links {
		p.Links = append(p.Links, p.NewLink(config))
	}
	p.ServerHost, p.ClientHost = p.NewHost(), p.NewHost(p.Links...)
	p.Server = p.ServerHost.NewEndpoint(EndpointConfig{Ports: []uint16{port}})
	p.Client = p.ClientHost.NewEndpoint(EndpointConfig{})
	p.Addr = netip.AddrPortFrom(p.ServerHost.Addr(0), port)
	p.ClientTLS, p.ServerTLS = TLSConfigs()
	return p
}

// Paths returns a new slice with a path for each link.
func (p *Pair) Paths() []transport.PathConfig {
	paths := make([]transport.PathConfig, len(p.Links))
	for i := range paths {
		paths[i].Local = p.ClientHost.Addr(i)
	}
	return paths
}

// Serve has the server accept connections, as [transport.Endpoint.Serve] does.
func (p *Pair) Serve(config *transport.Config, accept func(*transport.EventConn) transport.Handler) error {
	return p.Server.Serve(p.ServerTLS, config, accept)
}

// Dial starts a connection from the client, over all its links unless config
// names paths. The handshake proceeds as the network runs.
func (p *Pair) Dial(config *transport.Config, handler transport.Handler) (conn *transport.EventConn, err error) {
	var c transport.Config
	if config != nil {
		c = *config
	}
	if c.Paths == nil {
		c.Paths = p.Paths()
	}
	l := p.Client.Loops()[0]
	l.Do(func() { conn, err = l.Dial(p.Addr, p.ClientTLS, &c, handler) })
	return conn, err
}

// Close closes both endpoints.
func (p *Pair) Close() error { return errors.Join(p.Client.Close(), p.Server.Close()) }
