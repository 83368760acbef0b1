package moqt

import (
	"errors"
	"io"
	"time"

	"github.com/plait-quic/plait/moqt/internal/wire"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
)

// An ownStream carries one request on a bidirectional stream.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-19.html#name-graceful-request-stream-clo
type ownStream struct {
	*request
	framer   framer
	readDone bool
}

func (s *Session) acceptRequest(stream *transport.EventStream) {
	r := &request{session: s}
	s.requests.all = append(s.requests.all, r)
	r.carryOn(stream).read()
}

func (r *request) carryOn(stream *transport.EventStream) *ownStream {
	c := &ownStream{request: r}
	r.carrier, r.stream = c, stream
	stream.SetClass(scheduler.Control)
	stream.SetHandler(c)
	return c
}

// close gives the peer a moment to close its own half.
func (c *ownStream) close() {
	c.stream.CloseWrite()
	c.timer.set(c.session.loop, lingerTimeout, c.linger)
}

func (c *ownStream) linger() {
	if c.stream.Buffered() > 0 {
		c.timer.set(c.session.loop, lingerTimeout, c.linger)
		return
	}
	c.end(nil)
	c.stopReading(ResetCanceled)
}

func (c *ownStream) cut(code ResetCode, _ error) {
	c.stream.Reset(c.session.encodeReset(code))
	c.stopReading(code)
}

func (c *ownStream) stopReading(code ResetCode) {
	if !c.readDone {
		c.readDone = true
		c.stream.StopSending(c.session.encodeReset(code))
	}
	// Some peers never answer STOP_SENDING with a reset. A few retransmissions'
	// time must do for them.
	var rtt time.Duration
	for _, path := range c.session.Conn().AppendPaths(nil) {
		rtt = max(rtt, path.RTT)
	}
	c.timer.set(c.session.loop, min(settleTimeout, minSettleTimeout+8*rtt), func() {
		c.settled = true
		c.session.openStreams()
	})
}

func (c *ownStream) read() {
	s := c.session
	if !s.ready && !s.closing && s.control.awaitsStream() {
		c.lookForSetup()
		return
	}
	for s.ready && !s.closing && !c.readDone {
		m, err := c.framer.message(c.stream, s.draft.ParseMessage)
		if m == nil && err == nil {
			c.readEnd()
			return
		}
		if err == nil {
			err = c.receive(m)
		}
		if err != nil {
			s.fail(err)
		}
	}
}

// lookForSetup hands the stream over if it is the one that requests share.
func (c *ownStream) lookForSetup() {
	var isControl bool
	_, _ = c.framer.next(c.stream, func(b []byte) (_ int, err error) { // it can only be short
		isControl, err = c.session.draft.OpensControl(b)
		return 0, err
	})
	if isControl {
		c.release()
		c.session.control.adopt(c.stream, c.framer)
	}
}

func (c *ownStream) receive(m wire.Message) error {
	if c.role == nil {
		return c.session.begin(c.request, m)
	}
	if a, ok := m.(*wire.Addressed); ok {
		if m = a.Message; a.To != c.id {
			return errUnexpected
		}
	}
	return c.dispatch(m)
}

func (c *ownStream) readEnd() {
	err := c.stream.ReadErr()
	if err == nil {
		return
	}
	c.readDone = true
	switch finished := errors.Is(err, io.EOF); {
	case finished && !c.framer.idle():
		c.session.fail(wire.Violation("a request stream ends inside a message"))
	case c.ended:
	case c.role == nil:
		c.abort(ResetCanceled, err)
	case !finished:
		c.role.peerCanceled(c.session.streamError(err))
	case c.local && !c.answered:
		c.abort(ResetCanceled, &RequestError{Reason: "the peer closed the request without an answer"})
	default:
		c.role.peerFinished()
	}
}

func (c *ownStream) OnReadable(*transport.EventStream) { c.read() }

func (*ownStream) OnDrained(*transport.EventStream) {}

func (c *ownStream) OnWritable(stream *transport.EventStream) {
	err := stream.WriteErr()
	if _, stopped := errors.AsType[*transport.StreamError](err); !stopped {
		return
	}
	c.read() // a refusal says more than the STOP_SENDING that came with it
	// STOP_SENDING cancels what this end is giving. Where it is taking, the peer
	// has only lost interest in updates.
	_, publishing := c.role.(*Publication)
	_, subscribing := c.role.(*Subscription)
	if publishing || !c.local && !subscribing {
		c.abort(ResetCanceled, c.session.streamError(err))
	}
}

func (c *ownStream) OnDone(*transport.EventStream) {
	if c.shut {
		c.end(nil)
	}
	c.readDone = true
	if c.ended {
		c.release()
		c.session.openStreams()
	} else {
		// Data may outlast the stream, and the request with it.
		c.carrier, c.stream, c.shut = nil, nil, true
	}
}
