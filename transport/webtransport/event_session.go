package webtransport

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/webtransport/internal/h3"
)

// An EventSession is a session in the event face. Its methods must be called on
// its connection's loop. None blocks.
//
// Its handler hears OnEstablished when the session opens, and of the session's
// streams and datagrams only, past their headers. Open and send through the
// session, not through the connection, and pass the codes of streams through
// [EncodeCode] and [DecodeCode]. OnClosed comes once the connection has ended too.
type EventSession struct {
	conn    *transport.EventConn
	config  Config
	handler transport.Handler
	timer   *transport.Timer // for the opening, and then for the closing

	// request is a client's from the start, and a server's once it is accepted.
	request  *h3.Request
	protocol string
	// tunnel is the stream of that request, whose ID is the session's.
	tunnel *exchange
	opened bool
	// err says why the session has ended, or why it never will open.
	err error
	// released says that its streams have been reset since.
	released bool

	control control
	server  server
	early   early
	scratch []byte
}

// Connect starts a session with the server at addr, which an https URL names. Call
// it on the loop. The handler's OnEstablished or OnClosed follows.
func Connect(loop *transport.Loop, addr netip.AddrPort, rawURL string, tlsConfig *tls.Config, config *Config, h transport.Handler) (*EventSession, error) {
	u, err := parseURL(rawURL)
	if err != nil {
		return nil, err
	}
	s := newEventSession(loop, config, h)
	s.request = &h3.Request{Upgrade: h3.Token, Authority: u.Host, Path: u.RequestURI(), Origin: s.config.Origin, Protocols: s.config.Protocols}
	if _, err := h3.AppendRequest(nil, s.request); err != nil {
		return nil, fmt.Errorf("the URL, the origin or a protocol does not fit a request: %w", err)
	}
	tlsConfig = withALPN(tlsConfig)
	tlsConfig.ServerName = cmp.Or(tlsConfig.ServerName, u.Hostname())
	if s.conn, err = loop.Dial(addr, tlsConfig, s.config.transport(), (*connEvents)(s)); err != nil {
		return nil, err
	}
	return s, nil
}

// Upgrade serves HTTP/3 on a connection that has negotiated [ALPN]. Call it from
// the accept func of transport.Endpoint.Serve, and return the handler from there.
// Requests that ask for no session get a line of text.
func Upgrade(c *transport.EventConn, config *Config, h transport.Handler) (*EventSession, transport.Handler) {
	s := newEventSession(c.Loop(), config, h)
	s.conn = c
	return s, (*connEvents)(s)
}

func newEventSession(loop *transport.Loop, config *Config, h transport.Handler) *EventSession {
	s := &EventSession{config: *cmp.Or(config, &Config{}), handler: h}
	s.control.session, s.timer = s, loop.NewTimer(s.timeout)
	return s
}

// parseURL never repeats the URL in an error, since tokens travel in it.
func parseURL(rawURL string) (*url.URL, error) {
	u, err := url.Parse(rawURL)
	if err != nil || u.Scheme != "https" || u.Hostname() == "" || u.User != nil {
		return nil, errors.New("the URL is not of the form https://host[:port][/path]")
	}
	return u, nil
}

func withALPN(config *tls.Config) *tls.Config {
	if config = config.Clone(); config == nil {
		config = &tls.Config{MinVersion: tls.VersionTLS13}
	}
	config.NextProtos = []string{ALPN}
	return config
}

func (c *Config) transport() *transport.Config {
	t := *cmp.Or(c.Transport, &transport.Config{})
	t.EarlyData = false // a CONNECT is not safe to replay
	if t.MaxUniStreams != 0 {
		t.MaxUniStreams = max(t.MaxUniStreams, 3) // https://www.rfc-editor.org/rfc/rfc9114#section-6.2
	}
	return &t
}

// Conn returns the connection, for its paths and statistics.
func (s *EventSession) Conn() *transport.EventConn { return s.conn }

// Request returns what the client asked for. A server knows it once the session is open.
func (s *EventSession) Request() Request { return publicRequest(cmp.Or(s.request, &h3.Request{})) }

func publicRequest(r *h3.Request) Request {
	return Request{Authority: r.Authority, Path: r.Path, Origin: r.Origin}
}

// Protocol returns the one of [Config.Protocols] that was agreed on, if any.
func (s *EventSession) Protocol() string { return s.protocol }

// Err returns why the session has ended, or nil.
func (s *EventSession) Err() error { return cmp.Or(s.err, s.conn.Err()) }

func (s *EventSession) live() bool { return s.opened && s.Err() == nil }

// id returns the session's, once its request is sent or accepted.
func (s *EventSession) id() uint64 { return s.tunnel.stream.ID() }

// OpenStream opens a bidirectional stream, or returns transport.ErrStreamLimit.
// The handler may be nil.
func (s *EventSession) OpenStream(h transport.StreamHandler) (*transport.EventStream, error) {
	return s.openStream(h3.FrameSession, (*transport.EventConn).OpenStream, h)
}

// OpenUniStream is OpenStream for a stream that only this end writes.
func (s *EventSession) OpenUniStream(h transport.StreamHandler) (*transport.EventStream, error) {
	return s.openStream(h3.StreamSession, (*transport.EventConn).OpenUniStream, h)
}

type opener func(*transport.EventConn, transport.StreamHandler) (*transport.EventStream, error)

func (s *EventSession) openStream(kind uint64, open opener, h transport.StreamHandler) (*transport.EventStream, error) {
	if !s.live() {
		return nil, cmp.Or(s.Err(), ErrNotOpen)
	}
	stream, err := open(s.conn, h)
	if err != nil {
		return nil, err
	}
	s.scratch = h3.AppendHead(s.scratch[:0], kind, s.id())
	return stream, stream.WriteHeader(s.scratch)
}

// SendDatagram is that of transport.EventConn.
func (s *EventSession) SendDatagram(p []byte, order scheduler.Order, d scheduler.Directive) (scheduler.MessageID, error) {
	const maxUDPPayload = 1<<16 - 1
	if !s.live() {
		return 0, cmp.Or(s.Err(), ErrNotOpen)
	} else if len(p) > maxUDPPayload { // the scratch would stay that large
		return 0, transport.ErrDatagramTooLarge
	}
	s.scratch = append(packet.AppendVarint(s.scratch[:0], s.id()/4), p...)
	return s.conn.SendDatagram(s.scratch, order, d)
}

// MaxDatagramSize returns the size of the largest datagram that can be sent now.
func (s *EventSession) MaxDatagramSize() int {
	if !s.opened {
		return 0
	}
	return max(s.conn.MaxDatagramSize()-packet.VarintLen(s.id()/4), 0)
}

// Drain asks the peer to end the session soon. It stays usable.
// https://datatracker.ietf.org/doc/html/draft-ietf-webtrans-http3#name-interaction-with-the-http-3
func (s *EventSession) Drain() {
	if s.live() {
		send(s.tunnel.stream, h3.AppendCapsule(nil, h3.CapsuleDrain, nil))
	}
}

// open tells the handler of the session, and of all that came before it.
func (s *EventSession) open(protocol string) {
	s.opened, s.protocol = true, protocol
	s.timer.Stop()
	s.handler.OnEstablished(s.conn)
	for _, path := range s.conn.AppendPaths(nil) {
		(*connEvents)(s).OnPath(s.conn, path)
	}
	if s.releaseEarly(); s.control.peer.GoingAway {
		s.draining()
	}
}

// send writes HTTP/3's own bytes. The stream's handler hears of a refusal.
func send(stream *transport.EventStream, b []byte) {
	stream.SetClass(scheduler.Control)
	_, _ = stream.Write(b)
}

// connEvents passes on those of the connection's events that concern the session.
type connEvents EventSession

func (e *connEvents) OnEstablished(c *transport.EventConn) {
	if e.err == nil {
		e.timer.Reset(c.Loop().Now().Add(openTimeout))
		e.control.start()
	}
}

func (e *connEvents) OnStream(stream *transport.EventStream) { (*EventSession)(e).greet(stream) }

func (e *connEvents) OnStreamCredit(c *transport.EventConn) {
	if s := (*EventSession)(e); s.live() {
		s.handler.OnStreamCredit(c)
	} else {
		s.ask()
	}
}

func (e *connEvents) OnDatagram(_ *transport.EventConn, p []byte) {
	if id, payload, err := h3.ParseDatagram(p); err != nil {
		(*EventSession)(e).fail(err)
	} else {
		(*EventSession)(e).receiveDatagram(id, payload)
	}
}

func (e *connEvents) OnDatagramRoom(c *transport.EventConn) {
	if e.opened && e.err == nil {
		e.handler.OnDatagramRoom(c)
	}
}

func (e *connEvents) OnReceipt(c *transport.EventConn, r transport.Receipt) {
	if e.opened && e.err == nil {
		e.handler.OnReceipt(c, r)
	}
}

func (e *connEvents) OnPath(c *transport.EventConn, info transport.PathInfo) {
	if e.opened && e.err == nil {
		e.handler.OnPath(c, info)
	}
}

func (e *connEvents) OnClosed(c *transport.EventConn, err error) {
	s := (*EventSession)(e)
	s.timer.Stop()
	s.err, s.early, s.server.requests = s.cause(err), early{}, nil
	s.handler.OnClosed(c, s.err)
}

func without[T comparable](list []T, element T) []T {
	return slices.DeleteFunc(list, func(e T) bool { return e == element })
}
