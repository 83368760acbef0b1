package relay

import (
	"errors"
	"slices"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/internal/wire"
)

// MoQT has no way to tell that a namespace has come round in a circle. Between
// two Plait relays, which know each other by a setup option, SUBSCRIBE_NAMESPACE
// is therefore answered with ROUTE messages on the control stream:
//
//	Flags (8), Field Count (vi64), Fields (..), Track Name (..), Hop Count (vi64), Relay IDs (vi64) ...
//
// A ROUTE replaces the last of its name, and without hops withdraws it.
const (
	routingOption, routingVersion = 0x504c, 1
	routeMessage                  = 0x504c

	flagListed, flagTrack = 1, 2

	// maxHops is the longest path that is taken.
	maxHops = 16
)

// offerRoutes returns the extension of a session that this relay has accepted.
func (s *shard) offerRoutes(session *moqt.Session) moqt.Extension {
	return moqt.Extension{Option: routingOption, Value: routingVersion, OnStart: func(version uint64) {
		if p := s.peer(session); p != nil && version == routingVersion {
			p.downstream = true
			// The session carries many publishers' tracks, and none may outrank the others.
			session.TakeTurns()
		}
	}}
}

// sendRoute tells a downstream relay how things now stand for a route's name.
func (p *peer) sendRoute(about *route, now view) {
	r := route{name: about.name, track: about.track, listed: now.listed}
	if now.route != nil && len(now.route.path) < maxHops {
		r.path = slices.Concat([]uint64{p.shard.relay.id}, now.route.path)
	}
	_ = p.session.SendControl(routeMessage, appendRoute(nil, &r)) // it fails only once the session is closed
}

func appendRoute(b []byte, r *route) []byte {
	var flags byte
	if r.listed {
		flags |= flagListed
	}
	if r.track {
		flags |= flagTrack
	}
	b = moqt.AppendVarint(append(b, flags), uint64(len(r.name.Namespace)))
	for _, field := range r.name.Namespace {
		b = moqt.AppendString(b, field)
	}
	b = moqt.AppendVarint(moqt.AppendString(b, r.name.Name), uint64(len(r.path)))
	for _, id := range r.path {
		b = moqt.AppendVarint(b, id)
	}
	return b
}

var errBadRoute = errors.New("a ROUTE has unknown flags, too many hops, or a track name without its flag")

func parseRoute(body []byte) (*route, error) {
	d := moqt.NewDecoder(body)
	flags := d.Uint8()
	r := &route{listed: flags&flagListed != 0, track: flags&flagTrack != 0}
	for n := d.Varint(); n > 0 && d.Err() == nil; n-- {
		r.name.Namespace = append(r.name.Namespace, string(d.Bytes()))
	}
	r.name.Name = string(d.Bytes())
	hops := d.Varint()
	if flags > flagListed|flagTrack || hops > maxHops || !r.track && r.name.Name != "" {
		return nil, errBadRoute
	}
	for range hops {
		r.path = append(r.path, d.Varint())
	}
	if err := d.Finish(); err != nil {
		return nil, err
	}
	return r, wire.CheckName(r.name.Namespace, r.name.Name)
}
