package moqt

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/plait-quic/plait/moqt/internal/wire"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/webtransport"
)

// A link carries a session. It hides what differs between native QUIC and
// WebTransport: how streams and datagrams begin, and how codes travel. Past
// their first bytes the streams are plain QUIC streams in both.
type link interface {
	conn() *transport.EventConn
	// carriesURL reports whether the link tells the server the URL, so that SETUP must not.
	carriesURL() bool
	openStream(bidirectional bool, h transport.StreamHandler) (*transport.EventStream, error)
	sendDatagram(p []byte, order scheduler.Order, d scheduler.Directive) (scheduler.MessageID, error)
	encodeReset(ResetCode) uint64
	decodeReset(uint64) ResetCode
	close(code SessionCode, reason string)
}

// Connect starts a session with the server at addr, which u names. Call it on
// the loop. Requests may be made at once. If the server cannot be reached,
// h.OnClose says why.
func Connect(loop *transport.Loop, addr netip.AddrPort, u URL, tlsConfig *tls.Config, config *Config, h Handler) (*Session, error) {
	config = config.withDefaults()
	tlsConfig, err := config.withALPN(tlsConfig)
	if err != nil {
		return nil, err
	}
	if tlsConfig.ServerName == "" {
		tlsConfig.ServerName = u.Host
	}
	s := newSession(nil, loop, config)
	s.client, s.handler, s.path = true, h, u.Path
	if u.Host != "" {
		s.authority = u.authority()
	}
	if events := (linkEvents{session: s}); u.WebTransport {
		l := &webLink{linkEvents: events}
		s.link = l
		l.web, err = webtransport.Connect(loop, addr, u.String(), tlsConfig, &webtransport.Config{Transport: config.Transport, Protocols: tlsConfig.NextProtos}, l)
	} else {
		l := &quicLink{linkEvents: events}
		s.link = l
		l.c, err = loop.Dial(addr, tlsConfig, config.Transport, l)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Serve accepts sessions on the endpoint until it closes, over native QUIC and
// over WebTransport. Each connection calls accept on its own loop as soon as its
// handshake is done, so one that never becomes a session is counted too.
func Serve(endpoint *transport.Endpoint, tlsConfig *tls.Config, config *Config, accept func(*Session) Handler) error {
	config = config.withDefaults()
	tlsConfig, err := config.withALPN(tlsConfig)
	if err != nil {
		return err
	}
	web := &webtransport.Config{Protocols: tlsConfig.NextProtos, Origins: config.Origins}
	tlsConfig.NextProtos = append(slices.Clip(tlsConfig.NextProtos), webtransport.ALPN)
	return endpoint.Serve(tlsConfig, config.Transport, func(c *transport.EventConn) (h transport.Handler) {
		s := newSession(nil, c.Loop(), config)
		if events := (linkEvents{session: s}); c.TLS().NegotiatedProtocol == webtransport.ALPN {
			l := &webLink{linkEvents: events}
			s.link = l
			l.web, h = webtransport.Upgrade(c, web, l)
		} else {
			l := &quicLink{events, c}
			s.link, h = l, l
		}
		s.handler = accept(s)
		return h
	})
}

func (c *Config) withALPN(config *tls.Config) (*tls.Config, error) {
	if config = config.Clone(); config == nil {
		config = &tls.Config{MinVersion: tls.VersionTLS13}
	}
	config.NextProtos = nil
	for _, d := range c.Drafts {
		if !slices.Contains(Drafts(), d) {
			return nil, fmt.Errorf("moqt: draft %d is not among %d", d, Drafts())
		}
		config.NextProtos = append(config.NextProtos, d.String())
	}
	return config, nil
}

// linkEvents passes on the events that are the same on any link.
type linkEvents struct {
	transport.NopHandler
	session *Session
}

func (l linkEvents) OnStream(s *transport.EventStream)           { l.session.acceptStream(s) }
func (l linkEvents) OnStreamCredit(*transport.EventConn)         { l.session.openStreams() }
func (l linkEvents) OnDatagram(_ *transport.EventConn, p []byte) { l.session.receiveDatagram(p) }

func (l linkEvents) OnReceipt(_ *transport.EventConn, r transport.Receipt) { l.session.receipt(r) }
func (l linkEvents) OnPath(_ *transport.EventConn, p transport.PathInfo)   { l.session.pathChanged(p) }

// A quicLink gives a session a connection of its own.
type quicLink struct {
	linkEvents
	c *transport.EventConn
}

func (l *quicLink) conn() *transport.EventConn { return l.c }
func (*quicLink) carriesURL() bool             { return false }

func (l *quicLink) openStream(bidirectional bool, h transport.StreamHandler) (*transport.EventStream, error) {
	if bidirectional {
		return l.c.OpenStream(h)
	}
	return l.c.OpenUniStream(h)
}

func (l *quicLink) sendDatagram(p []byte, order scheduler.Order, d scheduler.Directive) (scheduler.MessageID, error) {
	return l.c.SendDatagram(p, order, d)
}

// QUIC's codes have 62 bits, and MoQT's 64.
const maxQUICCode = 1<<62 - 1

func (*quicLink) encodeReset(code ResetCode) uint64 { return min(uint64(code), maxQUICCode) }
func (*quicLink) decodeReset(code uint64) ResetCode { return ResetCode(code) }

func (l *quicLink) close(code SessionCode, reason string) {
	l.c.Close(min(uint64(code), maxQUICCode), reason)
}

func (l *quicLink) OnEstablished(c *transport.EventConn) {
	l.session.start(wire.ByALPN(c.TLS().NegotiatedProtocol))
}

func (l *quicLink) OnClosed(_ *transport.EventConn, err error) {
	if e, ok := errors.AsType[*transport.ApplicationError](err); ok {
		err = &SessionError{SessionCode(e.Code), e.Reason, e.Remote}
	}
	l.session.closed(err)
}
