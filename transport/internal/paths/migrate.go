package paths

import (
	"slices"
	"time"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/internal/cid"
	"github.com/plait-quic/plait/transport/internal/dgram"
	"github.com/plait-quic/plait/transport/internal/recovery"
)

// maxLinks is the active link, the last good one and a newcomer.
const maxLinks = 3

// LinkOf returns the path's link on a route, or nil.
func (p *Path) LinkOf(route *dgram.Route) *Link {
	if p.Active.carries(route) {
		return p.Active
	}
	for _, l := range p.Links {
		if l.carries(route) {
			return l
		}
	}
	return nil
}

func (l *Link) carries(route *dgram.Route) bool {
	return l.Route.Remote == route.Remote && l.Route.Socket == route.Socket &&
		(!l.limited || l.Route.Local == route.Local)
}

// Accept starts the path with an unused ID on which an authentic packet has
// come. It returns nil at a client, since servers open no paths.
func (s *Set) Accept(now time.Time, id scheduler.PathID, route *dgram.Route) *Path {
	if s.env.Client {
		return nil
	}
	p := s.start(now, s.slotOf(uint64(id)), Spec{Route: *route}, recovery.Application)
	s.validate(now, p.Active)
	s.Supply()
	return p
}

// Arrive notes an authentic 1-RTT packet sent to via, and returns its link. It
// returns nil if the packet is to be dropped.
// https://www.rfc-editor.org/rfc/rfc9000#section-9
func (s *Set) Arrive(now time.Time, p *Path, route *dgram.Route, via cid.Local, size int) *Link {
	l := p.LinkOf(route)
	if l == nil {
		if s.env.Client || p.Closed() {
			return nil
		}
		l = s.addLink(now, p, &Link{Route: *route, limited: true, Dest: s.rebound(p, route, via)})
		s.address(p)
	}
	l.via = via
	if s.Peer.Confirmed { // until then whole datagrams are counted
		l.OnReceived(size)
	}
	p.onHeard(now)
	return l
}

// rebound returns the connection ID that a new link may share with the one that a
// NAT has moved, or nil. That reveals nothing when the peer has kept its own.
// https://www.rfc-editor.org/rfc/rfc9000#section-9.5-4
func (s *Set) rebound(p *Path, route *dgram.Route, via cid.Local) *cid.Remote {
	if s.anonymous() {
		return p.Active.Dest
	}
	for _, l := range p.Links {
		if l.via == via && l.Route.Local == route.Local {
			return l.Dest
		}
	}
	return nil
}

func (s *Set) addLink(now time.Time, p *Path, l *Link) *Link {
	if len(p.Links) == maxLinks {
		keep := p.fallback()
		s.dropLink(p, p.Links[slices.IndexFunc(p.Links, func(l *Link) bool { return l != p.Active && l != keep })])
	}
	p.Links = append(p.Links, l)
	s.validate(now, l)
	return l
}

func (s *Set) dropLink(p *Path, l *Link) {
	p.Links = slices.DeleteFunc(p.Links, func(other *Link) bool { return other == l })
	s.retire(p, l)
}

// fallback returns the newest validated link beside the active one, or nil.
func (p *Path) fallback() *Link {
	for _, l := range slices.Backward(p.Links) {
		if l.validated && l != p.Active {
			return l
		}
	}
	return nil
}

// Steer follows a client to the link of its newest packet that is more than a probe.
// https://www.rfc-editor.org/rfc/rfc9000#section-9.3
func (s *Set) Steer(now time.Time, p *Path, l *Link, number uint64) {
	if number < p.steering {
		return
	}
	if p.steering = number + 1; l == p.Active || s.env.Client || p.Closed() {
		return
	}
	if !l.validated && l.Route.Local != p.Active.Route.Local {
		// https://www.rfc-editor.org/rfc/rfc9000#section-9.6.2
		l.adopt = true
		return
	}
	// Challenging the old link too brings the path back, if the packet was
	// merely copied and raced from elsewhere.
	// https://www.rfc-editor.org/rfc/rfc9000#section-9.3.3
	s.validate(now, p.Active)
	s.activate(now, p, l)
}

func (p *Path) moveTo(l *Link) {
	if l.Dest == nil {
		// The path has moved faster than the peer issues IDs, and cannot ask for
		// more without one. Being linkable is better than being cut off.
		l.Dest = p.Active.Dest
	}
	p.Active = l
}

func (s *Set) activate(now time.Time, p *Path, l *Link) {
	p.moveTo(l)
	if !l.validated {
		return
	}
	l.retryAt, l.expiry = time.Time{}, time.Time{}
	if p.tuned.Remote.Addr() != l.Route.Remote.Addr() || p.tuned.Local.Addr() != l.Route.Local.Addr() {
		s.retune(now, p)
	}
	p.opened = true
	p.Sender.Prompt(recovery.Application)
}

// Migrate moves a path to another route once that has been validated.
// https://www.rfc-editor.org/rfc/rfc9000#section-9.2
func (s *Set) Migrate(now time.Time, p *Path, route dgram.Route) error {
	if err := s.mayReach(route); err != nil || p.Active.carries(&route) {
		return err
	}
	dest := p.Active.Dest
	if !s.anonymous() {
		dest = p.slot.held.Take(s.env.Registry)
	}
	if dest == nil {
		return ErrNoConnID
	}
	if stale := p.LinkOf(&route); stale != nil {
		s.dropLink(p, stale)
	}
	s.addLink(now, p, &Link{Route: route, Dest: dest, adopt: true})
	return nil
}

// Prefer moves path 0 to the server's preferred address, if that has one of the
// family in use. The handshake must be confirmed.
// https://www.rfc-editor.org/rfc/rfc9000#section-9.6
func (s *Set) Prefer(now time.Time, a *packet.PreferredAddress) error {
	p := s.Live[0]
	if err := s.onNewID(p.slot, &packet.NewConnectionID{Sequence: 1, ID: a.ID, Token: a.Token}); err != nil {
		return err
	}
	route := p.Active.Route
	if route.Remote.Addr().Is4() {
		route.Remote = a.IPv4
	} else {
		route.Remote = a.IPv6
	}
	if route.Remote.IsValid() {
		_ = s.Migrate(now, p, route) // staying is always an option
	}
	return nil
}

// OnResponse validates the link that a challenge with data was sent on,
// wherever the response arrived.
// https://www.rfc-editor.org/rfc/rfc9000#section-8.2.3
func (s *Set) OnResponse(now time.Time, data [8]byte) {
	for _, p := range s.Live {
		for _, l := range p.Links {
			if i := slices.IndexFunc(l.challenges, func(c challenge) bool { return c.data == data }); i >= 0 {
				s.onValidated(now, p, l, l.challenges[i])
				return
			}
		}
	}
}

func (s *Set) onValidated(now time.Time, p *Path, l *Link, c challenge) {
	first := !l.validated
	l.validated, l.challenges, l.retryAt = true, nil, time.Time{}
	if l.adopt && l != p.Active {
		l.adopt, p.Active.expiry = false, now.Add(3*max(s.PTO(), initialPTO))
		p.moveTo(l)
	}
	if l == p.Active {
		l.expiry = time.Time{}
		if first {
			s.activate(now, p, l)
			p.Sender.Seed(now, now.Sub(c.sentAt))
		}
	}
	if !c.padded {
		// That proved the address, but not that the link carries 1200 bytes.
		s.validate(now, l)
	}
}

// expireLinks ends the validations that have run out of time, and forgets the
// links that the path has left.
func (s *Set) expireLinks(now time.Time, p *Path) {
	if due(p.Active.expiry, now) {
		failed, back := p.Active, p.fallback()
		if back == nil {
			s.giveUp(now, p)
			return
		}
		s.activate(now, p, back)
		s.dropLink(p, failed)
	}
	keep := p.fallback()
	for i := len(p.Links) - 1; i >= 0; i-- {
		switch l := p.Links[i]; {
		case l == p.Active || !due(l.expiry, now):
		case l == keep && !p.Active.expiry.IsZero():
			l.retryAt, l.expiry = time.Time{}, p.Active.expiry
		default:
			s.dropLink(p, l)
		}
	}
}
