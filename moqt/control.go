package moqt

import (
	"net/url"
	"strings"
	"time"

	"github.com/plait-quic/plait/moqt/internal/wire"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
)

const implementation = "plait"

// control is the pair of control streams or, where requests share one, its two halves.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-session-initialization
type control struct {
	transport.NopStreamHandler
	session *Session
	out, in *transport.EventStream
	framer  framer
	unsent  []wire.Message // until out is open
	timer   alarm          // for the peer's SETUP
	drain   alarm          // for its leaving after GOAWAY

	written int64 // to out
	// backlog is at least what control and request streams hold unacknowledged.
	backlog                 int
	goingAway, peerGoesAway bool
}

// start begins the session once its draft is agreed.
func (s *Session) start(draft wire.Draft) {
	if s.draft = draft; draft == 0 {
		s.Close(SessionNoCommonVersion, "")
	}
	if s.closing {
		return
	}
	s.requests.sharing.granted = s.grant()
	setup := &wire.Setup{
		Implementation: implementation, Others: s.extensions.offer(s), FromClient: s.client,
		MaxRequestID: s.grant(), MaxRanges: maxRanges, MaxUpdates: maxEarlyUpdates,
	}
	if s.client && !s.link.carriesURL() {
		setup.Path = wire.Some(s.path)
		setup.Authority = wire.Optional[string]{Value: s.authority, Set: s.authority != ""}
	}
	if len(s.config.Token) > 0 {
		setup.Tokens = []wire.Token{{Action: wire.UseValue, Value: s.config.Token}}
	}
	s.control.unsent = append([]wire.Message{setup}, s.control.unsent...)
	s.control.timer.set(s.loop, setupTimeout, func() { s.Close(SessionControlTimeout, "no SETUP came") })
	s.openStreams()
}

// open reports whether this end's control stream is open, and opens it if it can.
func (c *control) open() bool {
	s := c.session
	if c.out != nil || s.draft == 0 {
		return c.out != nil
	}
	stream, shared := c.in, s.draft.SharesStream()
	if s.client || !shared {
		var err error
		if stream, err = s.link.openStream(shared, c); err != nil {
			return false
		}
	} else if !s.ready { // the server answers on the client's stream
		return false
	}
	if c.out = stream; shared {
		c.in = stream
	}
	stream.SetClass(scheduler.Control)
	for _, m := range c.unsent {
		c.send(m)
	}
	c.unsent = nil
	return true
}

// awaitsStream reports whether a bidirectional stream may be the control stream.
func (c *control) awaitsStream() bool {
	return c.in == nil && !c.session.client && c.session.draft.SharesStream()
}

func (c *control) send(m wire.Message) {
	if c.out == nil {
		c.unsent = append(c.unsent, m)
	} else if b, err := c.session.draft.AppendMessage(nil, m); err != nil {
		c.session.Close(SessionInternalError, err.Error())
	} else {
		c.write(c.out, b)
	}
}

// write sends a framed message on the control stream or on a request's.
func (c *control) write(stream *transport.EventStream, b []byte) {
	s := c.session
	if s.closing {
		return
	}
	if stream == c.out {
		c.written += int64(len(b))
	}
	_, _ = stream.Write(b) // the stream's handler hears of a refusal
	if c.backlog += len(b); c.backlog <= maxControlBacklog {
		return
	}
	c.backlog = c.out.Buffered()
	for _, r := range s.requests.all {
		if r.stream != nil {
			c.backlog += r.stream.Buffered()
		}
	}
	if c.backlog > maxControlBacklog*3/4 {
		s.Close(SessionControlTimeout, "control messages go unread")
	}
}

// adopt takes over the stream that has turned out to be the peer's control stream.
func (c *control) adopt(stream *transport.EventStream, f framer) {
	if c.in != nil {
		c.session.fail(wire.Violation("a second control stream"))
		return
	}
	c.in, c.framer = stream, f
	stream.SetHandler(c)
	c.OnReadable(stream)
}

func (c *control) OnReadable(stream *transport.EventStream) {
	for s := c.session; !s.closing; {
		m, err := c.framer.message(stream, s.draft.ParseControl)
		switch {
		case m != nil:
			err = c.receive(m)
		case err != nil:
		case stream.ReadErr() != nil:
			err = wire.Violation("the control stream was closed")
		default:
			return
		}
		if err != nil {
			s.fail(err)
		}
	}
}

func (c *control) OnWritable(stream *transport.EventStream) {
	if stream == c.out && stream.WriteErr() != nil {
		c.session.fail(wire.Violation("the control stream was stopped"))
	}
}

func (c *control) OnDrained(*transport.EventStream) { c.session.settleShared() }

func (c *control) receive(m wire.Message) error {
	if _, isSetup := m.(*wire.Setup); !isSetup && !c.session.ready {
		return wire.Violation("the control stream does not begin with SETUP")
	}
	switch m := m.(type) {
	case *wire.Setup:
		return c.receiveSetup(m)
	case *wire.GoAway:
		return c.receiveGoAway(m)
	case *wire.Extension:
		return c.session.extensions.receive(m)
	}
	return c.session.receiveShared(m)
}

// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-setup
func (c *control) receiveSetup(m *wire.Setup) error {
	s := c.session
	switch {
	case s.ready:
		return wire.Violation("a second SETUP")
	case s.client && m.FromClient:
		return wire.Violation("a server sent CLIENT_SETUP")
	case s.client && m.Path.Set:
		return &SessionError{Code: SessionInvalidPath, Reason: "a server sent PATH"}
	case s.client && m.Authority.Set:
		return &SessionError{Code: SessionInvalidAuthority, Reason: "a server sent AUTHORITY"}
	case s.link.carriesURL() && m.Path.Set:
		return &SessionError{Code: SessionInvalidPath, Reason: "PATH over WebTransport"}
	case s.link.carriesURL() && m.Authority.Set:
		return &SessionError{Code: SessionInvalidAuthority, Reason: "AUTHORITY over WebTransport"}
	case !validPath(m.Path.Value):
		return &SessionError{Code: SessionMalformedPath}
	case m.Authority.Set && !validAuthority(m.Authority.Value):
		return &SessionError{Code: SessionMalformedAuthority}
	}
	for _, token := range m.Tokens {
		// There is no cache of aliases, so a registration counts as a value.
		if token.Action != wire.UseValue && token.Action != wire.RegisterAlias {
			return wire.Violation("SETUP refers to a token's alias")
		}
		s.tokens = append(s.tokens, token.Value)
	}
	if m.Path.Set {
		s.path = m.Path.Value
	}
	s.ready, s.requests.sharing.credit = true, m.MaxRequestID
	s.requests.sharing.unlimited = m.IgnoresRequestLimits()
	s.peer.maxRanges, s.peer.maxUpdates = m.MaxRanges, m.MaxUpdates
	c.timer.stop()
	s.extensions.negotiate(m.Others)
	s.openStreams()
	if !s.closing {
		call(s.handler.OnReady, s)
	}
	s.requests.readEarly()
	return nil
}

func validPath(path string) bool {
	_, err := url.ParseRequestURI("/" + path)
	return err == nil && (path == "" || path[0] == '/' || path[0] == '?')
}

func validAuthority(authority string) bool {
	u, err := url.Parse("moqt://" + authority)
	return err == nil && u.Host != "" && !strings.ContainsAny(authority, "/?#")
}

// GoAway asks the peer to leave, and refuses its requests from now on. A server
// may name where to go. Unless timeout is zero the session closes after it.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-goaway
func (s *Session) GoAway(uri string, timeout time.Duration) {
	c := &s.control
	if c.goingAway || s.closing {
		return
	}
	c.goingAway = true
	if s.client || len(uri) > wire.MaxURISize {
		uri = ""
	}
	c.send(&wire.GoAway{URI: uri, Timeout: timeout, Unprocessed: wire.Some(2*s.requests.peerIDs.end + s.peerParity())})
	if timeout > 0 {
		c.drain.set(s.loop, timeout, func() { s.Close(SessionGoAwayTimeout, "") })
	}
}

func (c *control) receiveGoAway(m *wire.GoAway) error {
	s := c.session
	if m.Unprocessed.Set && m.Unprocessed.Value%2 == s.peerParity() {
		return &SessionError{Code: SessionInvalidRequestID, Reason: "GOAWAY names a request of its sender"}
	}
	if err := s.checkGoAway(m, &c.peerGoesAway); err != nil {
		return err
	}
	if s.handler.OnGoAway != nil {
		s.handler.OnGoAway(m.URI, m.Timeout)
	}
	return nil
}

// checkGoAway applies the rules that hold on any stream.
func (s *Session) checkGoAway(m *wire.GoAway, seen *bool) error {
	switch {
	case *seen:
		return wire.Violation("a second GOAWAY")
	case !s.client && m.URI != "":
		return wire.Violation("a client's GOAWAY has a URI")
	}
	*seen = true
	return nil
}
