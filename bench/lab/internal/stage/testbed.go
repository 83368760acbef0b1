package stage

import (
	"cmp"
	"net/netip"
	"time"

	"github.com/plait-quic/plait/congestion"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

// A testbed is where a run takes place.
type testbed interface {
	// start is the time that the plan counts from.
	start() time.Time
	elapsed() time.Duration
	// advance returns once the given time has elapsed.
	advance(to time.Duration)
	newLink(netsim.LinkConfig) *netsim.Link
	// withLinks calls f at a moment when it may use the links.
	withLinks(f func())
	newServer() (*server, error)
	// newClient returns an endpoint with a route to the server over each link,
	// or with no links an ideal one.
	newClient(to *server, links []*netsim.Link) (*transport.Endpoint, []route, error)
	// firstHop returns the controller for an ideal route, or nil for the default.
	firstHop() congestion.Factory
	close() error
}

// A route is a client's way to a server over one link.
type route struct {
	config transport.PathConfig
	// carries reports whether the server sees the route as this remote address.
	carries func(netip.AddrPort) bool
}

// endpoints are closed newest first, and so clients before their servers.
type endpoints []*transport.Endpoint

func (all endpoints) close() (err error) {
	for i := range all {
		err = cmp.Or(err, all[len(all)-1-i].Close())
	}
	return err
}

// simulation is the testbed of virtual time.
type simulation struct {
	network   *netsim.Network
	endpoints endpoints
	servers   uint16
}

func newSimulation(plan *Plan) *simulation {
	// This is time for a handshake that loses its first flights.
	const lead = 5 * time.Second
	return &simulation{network: netsim.NewAt(plan.Seed, netsim.Epoch().Add(plan.Clock), lead)}
}

func (s *simulation) start() time.Time                         { return s.network.Now().Add(-s.elapsed()) }
func (s *simulation) elapsed() time.Duration                   { return s.network.Elapsed() }
func (s *simulation) advance(to time.Duration)                 { s.network.RunFor(to - s.elapsed()) }
func (s *simulation) newLink(c netsim.LinkConfig) *netsim.Link { return s.network.NewLink(c) }
func (s *simulation) withLinks(f func())                       { f() }
func (s *simulation) close() error                             { return s.endpoints.close() }

func (s *simulation) newServer() (*server, error) {
	s.servers++
	host, port := s.network.NewHost(), 4442+s.servers
	endpoint := host.NewEndpoint(netsim.EndpointConfig{Ports: []uint16{port}})
	s.endpoints = append(s.endpoints, endpoint)
	return &server{endpoint: endpoint, addr: netip.AddrPortFrom(host.Addr(0), port)}, nil
}

func (s *simulation) newClient(to *server, links []*netsim.Link) (*transport.Endpoint, []route, error) {
	host := s.network.NewHost(links...)
	routes := make([]route, len(links))
	for i := range routes {
		routes[i] = route{
			config:  transport.PathConfig{Local: host.Addr(i), Remote: to.addr},
			carries: func(remote netip.AddrPort) bool { return remote.Addr() == host.Addr(i) },
		}
	}
	endpoint := host.NewEndpoint(netsim.EndpointConfig{})
	s.endpoints = append(s.endpoints, endpoint)
	return endpoint, routes, nil
}

func (s *simulation) firstHop() congestion.Factory {
	return func(*congestion.Path) congestion.Controller { return unlimited{} }
}

// unlimited is the controller of a hop that must cost no time.
type unlimited struct{}

func (unlimited) OnSent(time.Time, int)       {}
func (unlimited) OnAck(*congestion.Ack)       {}
func (unlimited) OnLoss(*congestion.Loss)     {}
func (unlimited) Window() int                 { return 16 << 20 }
func (unlimited) SendQuantum() int            { return 16 << 20 }
func (unlimited) PacingRate() congestion.Rate { return 1e12 }

// emulation is the testbed of loopback sockets, with a forwarder for each route.
type emulation struct {
	links     *netsim.RealTime
	startTime time.Time
	endpoints endpoints
}

func newEmulation(plan *Plan) *emulation {
	start := time.Now().Add(time.Second)
	return &emulation{links: netsim.NewRealTime(plan.Seed, start), startTime: start}
}

func (e *emulation) start() time.Time                         { return e.startTime }
func (e *emulation) elapsed() time.Duration                   { return time.Since(e.startTime) }
func (e *emulation) advance(to time.Duration)                 { time.Sleep(to - e.elapsed()) }
func (e *emulation) newLink(c netsim.LinkConfig) *netsim.Link { return e.links.NewLink(c) }
func (e *emulation) withLinks(f func())                       { e.links.Do(f) }
func (e *emulation) firstHop() congestion.Factory             { return nil }
func (e *emulation) close() error                             { return cmp.Or(e.endpoints.close(), e.links.Close()) }

func (e *emulation) newEndpoint(addrs ...string) (*transport.Endpoint, error) {
	endpoint, err := transport.NewEndpoint(transport.EndpointConfig{Addrs: addrs, Loops: 1})
	if err == nil {
		e.endpoints = append(e.endpoints, endpoint)
	}
	return endpoint, err
}

func (e *emulation) newServer() (*server, error) {
	endpoint, err := e.newEndpoint("127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	return &server{endpoint: endpoint, addr: endpoint.Addrs()[0]}, nil
}

// The routes differ in their remote port, since not every system has a second
// loopback address.
func (e *emulation) newClient(to *server, links []*netsim.Link) (*transport.Endpoint, []route, error) {
	routes := make([]route, len(links))
	for i, link := range links {
		forwarder, err := e.links.Forward(link, to.addr)
		if err != nil {
			return nil, nil, err
		}
		routes[i] = route{config: transport.PathConfig{Local: to.addr.Addr(), Remote: forwarder.Addr()}, carries: forwarder.Carries}
	}
	endpoint, err := e.newEndpoint()
	return endpoint, routes, err
}
