package daemon

import (
	"crypto/tls"
	"errors"
	"log/slog"
	"net/netip"
	"sync/atomic"

	"github.com/plait-quic/plait/cmd/plait/internal/credentials"
	"github.com/plait-quic/plait/congestion"
	"github.com/plait-quic/plait/momq"
	"github.com/plait-quic/plait/momq/leo"
	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/relay"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
)

// A service is all that runs on the endpoint's loops, on sockets or in netsim.
type service struct {
	endpoint *transport.Endpoint
	relay    *relay.Relay
	steering *momq.Server
	access   *access    // nil if anyone may do anything
	meter    *pathMeter // nil if nothing serves metrics
	paths    atomic.Pointer[pathPolicy]
}

// serve starts a relay on the endpoint. Its connections are configured as base, and then by c.
func serve(endpoint *transport.Endpoint, tlsConfig *tls.Config, base transport.Config, c *Config, log *slog.Logger) (s *service, err error) {
	s = &service{endpoint: endpoint}
	s.paths.Store(c.paths)
	limits := &c.file.Limits
	steering := &momq.ServerConfig{
		Annotators:  []momq.AnnotatorFactory{leo.Marker(c.schedule)},
		Rules:       c.rules,
		FixedLabels: c.file.FixedLabels,
		Limits: momq.Limits{
			Rules: limits.Rules, Matches: limits.RuleMatches, Actions: limits.RuleActions,
			Key: int(limits.RuleKey), Value: int(limits.RuleValue), Rate: limits.RuleRate, Burst: limits.RuleBurst,
		},
	}
	config := &relay.Config{
		Logger: log, CacheSize: int(limits.Cache), Linger: limits.Linger.Std(),
		MaxSessions: limits.Sessions, MaxSessionsPerAddress: limits.SessionsPerAddress,
	}
	if limits.Has("linger") && config.Linger == 0 {
		config.Linger = -1
	}
	if len(c.keys) > 0 {
		s.access = newAccess(c.keys)
		config.Authorize, steering.Authorize = s.access.request, s.access.rule
	}
	if s.steering, err = momq.NewServer(steering); err != nil {
		return nil, err
	}

	base.Scheduler, base.MaxPaths = c.scheduler, limits.Paths
	base.Labels = func(local, remote netip.AddrPort) scheduler.Labels { return s.paths.Load().labels(local, remote) }
	base.Controller = func(p *congestion.Path) congestion.Controller {
		return s.paths.Load().classify(p.Local, p.Remote).controller(p)
	}
	for _, u := range c.upstreams {
		transportConfig := base
		// A publisher sets the number of an upstream's tracks, so the limit of requests stays the default.
		u.Session = &moqt.Config{Transport: &transportConfig, Token: u.Session.Token, MaxObjectSize: int(limits.ObjectSize)}
		if u.TLS, err = credentials.LogKeys(u.TLS); err != nil {
			return nil, err
		}
		config.Upstreams = append(config.Upstreams, u)
	}
	base.IdleTimeout, base.AckPatience = limits.IdleTimeout.Std(), c.file.AckPatience.Std()
	config.Session = &moqt.Config{
		Transport: &base, Extensions: []func(*moqt.Session) moqt.Extension{s.steering.Extension},
		MaxObjectSize: int(limits.ObjectSize), MaxBacklog: int(limits.Backlog), MaxRequests: limits.Requests,
		Origins: c.origins,
	}
	if len(c.sites()) > 0 {
		s.meter = newPathMeter(endpoint.Loops(), &s.paths)
		config.Session.Extensions = append(config.Session.Extensions, s.meter.extension)
	}
	if s.relay, err = relay.New(endpoint, tlsConfig, config); err != nil {
		return nil, err
	}
	return s, nil
}

// apply takes up the keys, rules, labels and controllers of c, or nothing.
func (s *service) apply(c *Config) error {
	if (s.access != nil) != (len(c.keys) > 0) {
		return c.fault("token_keys", errors.New("adding the first key or removing the last needs a restart"))
	}
	if err := s.steering.SetRules(c.rules); err != nil {
		return err
	}
	if s.access != nil {
		s.access.gate.SetKeys(c.keys...)
	}
	s.paths.Store(c.paths)
	s.steering.SetLabels(c.paths.labels)
	return nil
}
