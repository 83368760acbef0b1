package netsim

import (
	"log/slog"
	"net/netip"
	"strconv"

	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/internal/dgram"
	"github.com/plait-quic/plait/transport/internal/loop"
)

// An EndpointConfig describes a simulated endpoint. The zero value is a client.
type EndpointConfig struct {
	// Ports are listened on at all the host's addresses. The endpoint's Addrs
	// has, port by port, the IPv4 addresses and then the IPv6 ones.
	Ports []uint16
	// Loops is the number of event loops, by default one. Datagrams are spread
	// over them by their addresses, as SO_REUSEPORT does.
	Loops int

	// These are as in [transport.EndpointConfig].
	MaxHandshakes int
	RequireRetry  bool
	Secret        [32]byte
	Logger        *slog.Logger
}

// NewEndpoint starts an endpoint on the host. It panics if a port is taken.
func (h *Host) NewEndpoint(config EndpointConfig) *transport.Endpoint {
	n := h.network
	drivers := make([]*driver, max(config.Loops, 1))
	asDrivers := make([]loop.Driver, len(drivers))
	for i := range drivers {
		drivers[i] = newDriver(h, config.Ports)
		asDrivers[i] = drivers[i]
	}
	var addrs []netip.AddrPort
	for i, port := range config.Ports {
		h.open(port, func(p *packet) {
			drivers[flowHash(p)%uint(len(drivers))].receive(dgram.SocketID(i+1), p)
		})
		for _, ifc := range h.interfaces {
			addrs = append(addrs, netip.AddrPortFrom(ifc.v4, port))
		}
		for _, ifc := range h.interfaces {
			addrs = append(addrs, netip.AddrPortFrom(ifc.v6, port))
		}
	}
	n.endpoints++
	seed := n.stream("endpoint" + strconv.Itoa(n.endpoints)).Uint64()
	group := loop.NewGroup(loop.Config{
		Seed: max(seed, 1), Secret: config.Secret, Logger: config.Logger, Addrs: addrs,
		MaxHandshakes: config.MaxHandshakes, RequireRetry: config.RequireRetry,
	}, asDrivers)
	for i, l := range group.Loops() {
		drivers[i].loop = l
	}
	return (*transport.Endpoint)(group)
}

func flowHash(p *packet) uint {
	const golden = 0x9e3779b97f4a7c15
	from := p.From.Addr().As16()
	return uint((uint64(from[15])<<16 | uint64(p.From.Port())) * golden >> 40)
}
