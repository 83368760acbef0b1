package relay

import (
	"slices"

	"github.com/plait-quic/plait/moqt"
)

// A peer is a session, which may both publish and subscribe. Other loops may
// hold a peer, but only to post to its shard and to read upstream and the
// session's draft.
type peer struct {
	shard   *shard
	session *moqt.Session
	// upstream says that this relay dialed it, and downstream that it is a relay
	// which takes routes from this one.
	upstream, downstream bool
	// busy counts this relay's subscriptions and fetches in the session.
	busy int
}

func (s *shard) accept(session *moqt.Session) moqt.Handler {
	r, remote := s.relay, session.Conn().RemoteAddr()
	leave := r.door.enter(remote.Addr())
	if leave == nil {
		s.counters.sessionsRefused.Add(1)
		session.Close(moqt.SessionInternalError, "the relay has too many sessions")
		return moqt.Handler{}
	}
	s.counters.sessionsAccepted.Add(1)
	s.counters.sessions.Add(1)
	p := &peer{shard: s, session: session}
	s.peers = append(s.peers, p)
	if s.goAway != nil {
		s.goAway(session)
	}
	return moqt.Handler{
		OnSubscribe:          forTrack(p, Subscribe, p.subscribe),
		OnFetch:              forTrack(p, Subscribe, p.fetch),
		OnTrackStatus:        forTrack(p, Subscribe, p.trackStatus),
		OnPublish:            forTrack(p, Publish, p.publish),
		OnPublishNamespace:   p.announce,
		OnSubscribeNamespace: func(request *moqt.PrefixRequest) { p.watch(request, false) },
		OnSubscribeTracks:    func(request *moqt.PrefixRequest) { p.watch(request, true) },
		OnClose: func(err error) {
			s.peers = without(s.peers, p)
			s.counters.sessions.Add(-1)
			if leave(); err != nil {
				r.log.Info("session failed", "remote", remote, "error", err)
			}
		},
	}
}

// peer returns the peer of a session that has just been accepted, or nil if it was refused.
func (s *shard) peer(session *moqt.Session) *peer {
	for _, p := range slices.Backward(s.peers) {
		if p.session == session {
			return p
		}
	}
	return nil
}

type trackRequest interface {
	request
	Name() moqt.FullName
}

// forTrack returns a handler that serves only what is authorized.
func forTrack[R trackRequest](p *peer, right Right, serve func(R, *permit)) func(R) {
	return func(r R) {
		if pm := p.admit(r, right, r.Name().Namespace, false); pm != nil {
			serve(r, pm)
		}
	}
}

func (p *peer) subscribe(pub *moqt.Publication, pm *permit) {
	p.shard.edge(pub.Name()).subscribe(pub, pm)
}

// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-publisher-interactions
func (p *peer) announce(request *moqt.Announcement) {
	ns := request.Namespace()
	pm := p.admit(request, Publish, ns, false)
	if pm == nil {
		return
	}
	announced := &route{name: moqt.FullName{Namespace: ns}, listed: true, peer: p, permit: pm}
	p.shard.relay.replace(nil, announced)
	p.shard.counters.namespaces.Add(1)
	pm.onEnd(func(error) {
		p.shard.counters.namespaces.Add(-1)
		p.shard.relay.replace(announced, nil)
	})
	request.Accept()
}

var errNoPublisher = &moqt.RequestError{Code: moqt.CodeDoesNotExist, Reason: "nobody publishes the track"}

// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-track_status
func (p *peer) trackStatus(request *moqt.StatusRequest, pm *permit) {
	name := request.Name()
	key := name.Key()
	home := p.shard.relay.home(key)
	answer := func(info moqt.TrackInfo, err error) {
		p.shard.loop.Post(func() {
			if err != nil {
				request.Reject(refusal(err))
			} else {
				request.Accept(info)
			}
		})
	}
	// The upstream request ends with this one, or canceling would be a way to pile them up.
	var up *peer      // belongs to home
	var cancel func() // belongs to up's loop
	pm.onEnd(func(error) {
		home.loop.Post(func() {
			if up != nil {
				up.shard.loop.Post(func() { cancel() })
			}
		})
	})
	home.loop.Post(func() {
		if h := home.hubs[key]; h != nil && h.live {
			answer(h.info, nil)
		} else if up = home.provider(name); up != nil {
			up.shard.loop.Post(func() { cancel = up.session.TrackStatus(name, answer).Cancel })
		} else {
			answer(moqt.TrackInfo{}, errNoPublisher)
		}
	})
}
