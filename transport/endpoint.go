package transport

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"

	"github.com/plait-quic/plait/transport/internal/engine"
	"github.com/plait-quic/plait/transport/internal/loop"
	"github.com/plait-quic/plait/transport/internal/udp"
)

// EndpointConfig configures an [Endpoint]. The zero value suits a client.
type EndpointConfig struct {
	// Addrs are the UDP addresses to listen on. An empty host is every address of
	// both families. A connection's paths may arrive at any of them.
	Addrs []string
	// PacketConns are used instead of sockets of the endpoint's own, on one loop
	// and without batching. The endpoint closes them.
	PacketConns []net.PacketConn
	// Loops is the number of event loops: one per processor with Addrs, else one.
	Loops int
	// DisableGSO and DisableGRO turn segmentation offload off.
	DisableGSO, DisableGRO bool

	// MaxHandshakes bounds those in progress on each loop: 1024. From a quarter
	// of that, or always with RequireRetry, a client must first prove its address.
	MaxHandshakes int
	RequireRetry  bool
	// Secret protects address tokens and stateless resets. An endpoint that is
	// restarted with the same one can end its old connections at once. Endpoints
	// must not share it unless they share their connections. Zero is a random one.
	Secret [32]byte

	// Logger is told what this host lacks. Nil discards that.
	Logger *slog.Logger
}

// An Endpoint is a set of sockets and the event loops that serve them. It can
// dial and accept any number of connections.
type Endpoint loop.Group

// NewEndpoint opens the sockets and starts the loops.
func NewEndpoint(config EndpointConfig) (*Endpoint, error) {
	if config.Loops < 0 || config.Loops > loop.MaxLoops || config.MaxHandshakes < 0 {
		return nil, fmt.Errorf("an endpoint has up to %d Loops, and no negative MaxHandshakes", loop.MaxLoops)
	}
	sockets, addrs, err := udp.Open(udp.Config{
		Addrs: config.Addrs, PacketConns: config.PacketConns, Loops: config.Loops,
		DisableGSO: config.DisableGSO, DisableGRO: config.DisableGRO, Logger: config.Logger,
	})
	if err != nil {
		return nil, err
	}
	drivers := make([]loop.Driver, len(sockets))
	for i, d := range sockets {
		drivers[i] = d
	}
	group := loop.NewGroup(loop.Config{
		Secret: config.Secret, Logger: config.Logger, Addrs: addrs,
		MaxHandshakes: config.MaxHandshakes, RequireRetry: config.RequireRetry,
	}, drivers)
	for i, l := range group.Loops() {
		sockets[i].Start(l.Run)
	}
	return (*Endpoint)(group), nil
}

func (e *Endpoint) group() *loop.Group { return (*loop.Group)(e) }

// Addrs returns the addresses that the endpoint listens on.
func (e *Endpoint) Addrs() []netip.AddrPort { return slices.Clone(e.group().Addrs()) }

// Loops returns the event loops.
func (e *Endpoint) Loops() []*Loop {
	var loops []*Loop
	for _, l := range e.group().Loops() {
		loops = append(loops, (*Loop)(l))
	}
	return loops
}

// Serve accepts connections in the event face, and returns at once. When one is
// established, accept is called on its loop and returns its handler, or nil to
// refuse it.
func (e *Endpoint) Serve(tlsConfig *tls.Config, config *Config, accept func(*EventConn) Handler) error {
	return e.serve(tlsConfig, config, accept, nil)
}

func (e *Endpoint) serve(tlsConfig *tls.Config, config *Config, accept func(*EventConn) Handler, stopped func()) error {
	if tlsConfig != nil {
		// This makes the session ticket keys, so that every clone shares them.
		_, _ = tlsConfig.DecryptTicket(nil, tls.ConnectionState{})
	}
	cfg, err := config.resolve(tlsConfig, e.group().Logger())
	if err != nil {
		return err
	}
	if len(tlsConfig.Certificates) == 0 && tlsConfig.GetCertificate == nil && tlsConfig.GetConfigForClient == nil {
		return errors.New("a server needs a certificate in its tls.Config")
	}
	return e.group().Serve(&loop.Server{Config: cfg, Stopped: stopped, Accept: func(conn *loop.Conn) engine.Observer {
		c := &EventConn{conn: conn}
		if c.handler = accept(c); c.handler == nil {
			return nil
		}
		return (*connObserver)(c)
	}})
}

// StopServing refuses further connections, and leaves the others alone.
func (e *Endpoint) StopServing() { e.group().StopServing() }

// Stats returns the endpoint's counters. It must not be called on a loop.
func (e *Endpoint) Stats() EndpointStats { return newEndpointStats(e.group().Stats()) }

// Close closes every connection with code 0, and then the sockets. It must not
// be called on a loop.
func (e *Endpoint) Close() error { return e.group().Close() }
