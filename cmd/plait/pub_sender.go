package main

import (
	"crypto/tls"
	"net/netip"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/media"
	"github.com/plait-quic/plait/transport"
)

// A sender is the job of pub.
type sender struct {
	source  *media.Source
	config  media.PublisherConfig
	session *moqt.Config

	loop          *transport.Loop
	publisher     *media.Publisher
	subscriptions map[*moqt.Session]int
}

func (s *sender) start(loop *transport.Loop, done func(error)) {
	s.loop, s.config.OnDone, s.subscriptions = loop, done, map[*moqt.Session]int{}
	s.publisher = media.NewPublisher(loop, s.source, s.config)
}

func (s *sender) connect(addr netip.AddrPort, url moqt.URL, tlsConfig *tls.Config, h moqt.Handler) (*moqt.Session, error) {
	h.Tracks, h.OnSubscribe = s.publisher.Track, s.accept
	return moqt.Connect(s.loop, addr, url, tlsConfig, s.session, h)
}

// accept counts a session's subscriptions, since viewers may remain at a relay that is shutting down.
func (s *sender) accept(p *moqt.Publication) {
	track := s.publisher.Track(p.Name())
	if track == nil {
		p.Reject(&moqt.RequestError{Code: moqt.CodeDoesNotExist})
		return
	}
	s.subscriptions[p.Session()]++
	p.SetOnEnd(func(error) {
		if s.subscriptions[p.Session()]--; s.subscriptions[p.Session()] == 0 {
			delete(s.subscriptions, p.Session())
		}
	})
	p.Accept(track)
}

func (s *sender) ready(session *moqt.Session)     { s.publisher.Announce(session) }
func (s *sender) busy(session *moqt.Session) bool { return s.subscriptions[session] > 0 }
func (s *sender) closed(*moqt.Session)            {}
func (s *sender) stop()                           { s.publisher.Stop() }
