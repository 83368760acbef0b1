package webtransport

import (
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/webtransport/internal/h3"
)

// plumbing marks the handlers of streams that are HTTP/3's, and not the application's.
type plumbing struct{ transport.NopStreamHandler }

func (plumbing) isPlumbing() {}

// control is the streams that last as long as the connection: the two control
// streams, and the peer's for QPACK. Without a table this end needs none for that.
// https://www.rfc-editor.org/rfc/rfc9204#section-4.2
type control struct {
	plumbing
	session *EventSession
	out     *transport.EventStream
	in      [h3.StreamDecoder + 1]*transport.EventStream // by type
	peer    h3.Control
	decoder h3.Decoder

	drainTold bool
}

var errCriticalStream = h3.ClosedCriticalStream.Because("a control or QPACK stream was closed")

func (c *control) start() {
	s := c.session
	c.peer.Client = s.conn.IsClient()
	var err error
	if c.out, err = s.conn.OpenUniStream(c); err != nil {
		s.fail(h3.StreamCreationError.Because("no control stream is allowed"))
		return
	}
	send(c.out, h3.AppendControl(nil, c.peer.Client))
}

// adopt takes over one of the peer's streams.
func (c *control) adopt(kind uint64, stream *transport.EventStream) {
	if c.in[kind] != nil {
		c.session.fail(h3.StreamCreationError.Because("a second control or QPACK stream"))
		return
	}
	c.in[kind] = stream
	stream.SetHandler(c)
	c.OnReadable(stream)
}

func (c *control) OnReadable(stream *transport.EventStream) {
	s, feed := c.session, h3.FeedEncoder
	switch stream {
	case c.in[h3.StreamControl]:
		feed = c.peer.Feed
	case c.in[h3.StreamDecoder]:
		feed = c.decoder.Feed
	}
	before := c.peer.Settings
	for p := stream.Peek(); len(p) > 0; p = stream.Peek() {
		n, err := feed(p)
		if err != nil {
			s.fail(err)
			return
		}
		stream.Discard(n)
	}
	if s.conn.Err() != nil {
		return // that ends every stream
	}
	if stream.ReadErr() != nil {
		s.fail(errCriticalStream)
		return
	}
	if c.peer.GoingAway {
		s.peerGoesAway()
	}
	if c.peer.Settings != before {
		s.ask()
		s.answerWaiting()
	}
}

func (c *control) OnWritable(stream *transport.EventStream) {
	if stream == c.out && stream.WriteErr() != nil {
		c.session.fail(errCriticalStream)
	}
}

// OnDrained ends a connection without a session once the peer has its GOAWAY.
func (c *control) OnDrained(*transport.EventStream) {
	if s := c.session; s.err != nil && s.tunnel == nil {
		s.hangUp()
	}
}

// draining tells the application, once, that the peer wants the session to end.
func (s *EventSession) draining() {
	if s.live() && !s.control.drainTold && s.config.OnDrain != nil {
		s.control.drainTold = true
		s.config.OnDrain(s)
	}
}
