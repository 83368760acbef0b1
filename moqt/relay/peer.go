package relay

import "github.com/plait-quic/plait/moqt"

// A peer is a session, which may both publish and subscribe. Other loops may
// hold a peer, but only to post to its shard.
type peer struct {
	shard   *shard
	session *moqt.Session
}

func (s *shard) accept(session *moqt.Session) moqt.Handler {
	r := s.relay
	if r.sessions.Add(1) > r.maxSessions {
		r.sessions.Add(-1)
		session.Close(moqt.SessionInternalError, "the relay has too many sessions")
		return moqt.Handler{}
	}
	p := &peer{s, session}
	s.peers = append(s.peers, p)
	if s.goAway != nil {
		s.goAway(session)
	}
	remote := session.Conn().RemoteAddr()
	return moqt.Handler{
		OnSubscribe:          func(pub *moqt.Publication) { s.edge(pub.Name()).subscribe(pub) },
		OnFetch:              p.fetch,
		OnTrackStatus:        p.trackStatus,
		OnPublish:            p.publish,
		OnPublishNamespace:   p.announce,
		OnSubscribeNamespace: p.watchNamespaces,
		OnSubscribeTracks:    p.watchTracks,
		OnClose: func(err error) {
			s.peers = without(s.peers, p)
			r.sessions.Add(-1)
			if err != nil {
				r.log.Info("session failed", "remote", remote, "error", err)
			}
		},
	}
}

var errNoPublisher = &moqt.RequestError{Code: moqt.CodeDoesNotExist, Reason: "nobody publishes the track"}

// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-track_status
func (p *peer) trackStatus(request *moqt.StatusRequest) {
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
	request.SetOnEnd(func(error) {
		home.loop.Post(func() {
			if up != nil {
				up.shard.loop.Post(func() { cancel() })
			}
		})
	})
	home.loop.Post(func() {
		if h := home.hubs[key]; h != nil && h.live {
			answer(h.info, nil)
		} else if publishers := home.publishersOf(name.Namespace); len(publishers) > 0 {
			up = publishers[len(publishers)-1]
			up.shard.loop.Post(func() { cancel = up.session.TrackStatus(name, answer) })
		} else {
			answer(moqt.TrackInfo{}, errNoPublisher)
		}
	})
}
