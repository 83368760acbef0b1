package stage

import (
	"net/netip"
	"time"

	"github.com/plait-quic/plait/congestion"
	"github.com/plait-quic/plait/congestion/cubic"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
)

// keepAlive lets a connection outlive a flow that pauses.
const keepAlive = 10 * time.Second

// A server knows its clients' paths by their addresses, as an operator would.
// All its clients are added before it serves.
type server struct {
	endpoint *transport.Endpoint
	addr     netip.AddrPort
	paths    []*serverPath
}

type serverPath struct {
	route
	client     *client
	index      int // among the trial's paths
	controller congestion.Factory
}

// A client is one connection: of a trial, or of one of its rivals.
type client struct {
	trial    *trial
	endpoint *transport.Endpoint
	paths    []transport.PathConfig
	// flows are what the connection carries.
	flows     []*flowLog
	scheduler scheduler.Factory
}

func (s *server) loop() *transport.Loop { return s.endpoint.Loops()[0] }
func (c *client) loop() *transport.Loop { return c.endpoint.Loops()[0] }

// find returns nil for an address that is no trial's, such as the publisher's.
func (s *server) find(remote netip.AddrPort) *serverPath {
	for _, p := range s.paths {
		if p.carries(remote) {
			return p
		}
	}
	return nil
}

func (s *server) controller(path *congestion.Path) congestion.Controller {
	if p := s.find(path.Remote); p != nil {
		return p.controller(path)
	}
	return cubic.New(path)
}

func (s *server) labels(_, remote netip.AddrPort) scheduler.Labels {
	if p := s.find(remote); p != nil {
		return p.client.trial.Paths[p.index].Labels
	}
	return nil
}
