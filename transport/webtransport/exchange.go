package webtransport

import (
	"errors"
	"fmt"
	"io"

	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/webtransport/internal/h3"
)

// An exchange reads a request stream, at either end: the headers, and then the
// capsules if they have opened the session.
// https://www.rfc-editor.org/rfc/rfc9114#section-4.1
type exchange struct {
	plumbing
	session          *EventSession
	stream           *transport.EventStream
	frames, capsules h3.Splitter
	stage            stage
	request          *h3.Request // while it waits
}

type stage uint8

const (
	readingHeaders stage = iota
	awaitingSettings
	readingCapsules
	awaitingEnd // after the peer's WT_CLOSE_SESSION
	over
)

var (
	errTruncated  = h3.FrameError.Because("a stream ends within a frame")
	errAfterClose = h3.MessageError.OnStream("data follows WT_CLOSE_SESSION")
)

func (x *exchange) reading() bool {
	return x.stage != awaitingSettings && x.stage != over && !x.session.closedHere()
}

func (x *exchange) OnReadable(*transport.EventStream) {
	// The first round may have nothing to feed but the head that identified the stream.
	for more := true; more && x.reading(); more = len(x.stream.Peek()) > 0 {
		p := x.stream.Peek()
		if x.stage == awaitingEnd && len(p) > 0 {
			x.fail(errAfterClose)
			return
		}
		n, err := x.frames.Feed(p, x)
		if x.stream.Discard(n); err != nil {
			x.fail(err)
		}
	}
	if x.reading() && x.session.conn.Err() == nil {
		if err := x.stream.ReadErr(); err != nil {
			x.ended(err)
		}
	}
}

// ended takes the end of what the peer sends.
func (x *exchange) ended(err error) {
	s, clean := x.session, errors.Is(err, io.EOF)
	switch {
	case clean && !x.frames.Between(): // https://www.rfc-editor.org/rfc/rfc9114#section-7.1
		x.fail(errTruncated)
	case x != s.tunnel:
		x.fail(h3.RequestIncomplete.OnStream("a request ends before its headers"))
	case !clean:
		x.abort(h3.RequestCanceled, fmt.Errorf("the session's stream was reset: %w", err))
	case x.stage == readingHeaders:
		x.fail(h3.MessageError.OnStream("a response ends before its headers"))
	case !x.capsules.Between(): // https://www.rfc-editor.org/rfc/rfc9297#section-3.3
		x.fail(h3.MessageError.OnStream("a stream ends within a capsule"))
	default:
		x.stage = over
		s.peerClosed(nil)
	}
}

// OnWritable hears of a STOP_SENDING, which ends the session. It may have overtaken
// the capsule that says why, and before the session opens it is a refusal's.
func (x *exchange) OnWritable(stream *transport.EventStream) {
	err, stopped := errors.AsType[*transport.StreamError](stream.WriteErr())
	if s := x.session; stopped && err.Remote && x == s.tunnel && s.live() {
		s.end(fmt.Errorf("the session's stream was stopped: %w", err))
		s.release()
	}
}

func (x *exchange) OnDrained(*transport.EventStream) {
	if s := x.session; x == s.tunnel && s.err != nil {
		s.release()
	}
}

func (x *exchange) OnDone(*transport.EventStream) {
	if x == x.session.tunnel {
		x.session.hangUp()
	}
}

func (x *exchange) fail(err *h3.Error) {
	switch {
	case !err.Stream:
		x.stage = over // what came with a connection's end is still read
		x.session.fail(err)
	case err == h3.ErrTooLarge && x != x.session.tunnel: // https://www.rfc-editor.org/rfc/rfc9114#section-4.2.2
		x.respond(431, "the header section is too large")
	default:
		x.abort(err.Code, err)
	}
}

// abort resets the stream, and ends the session if it is that one's.
func (x *exchange) abort(code h3.Code, cause error) {
	x.finish()
	reject(x.stream, code)
	if s := x.session; x == s.tunnel {
		s.end(cause)
		s.release()
	}
}

func (x *exchange) finish() {
	x.stage, x.frames, x.capsules, x.request = over, h3.Splitter{}, h3.Splitter{}, nil
	if s := x.session; x != s.tunnel {
		s.server.requests = without(s.server.requests, x)
		s.dropEarly(x.stream.ID())
	}
}

// Begin takes the head of a frame. After CONNECT not even trailers may come.
// https://www.rfc-editor.org/rfc/rfc9114#section-4.4
func (x *exchange) Begin(kind, size uint64) (h3.Mode, *h3.Error) {
	switch {
	case kind == h3.FrameHeaders && x.stage == readingHeaders && size > h3.MaxFieldSection:
		return h3.Skip, h3.ErrTooLarge
	case kind == h3.FrameHeaders && x.stage == readingHeaders:
		return h3.Whole, nil
	case kind == h3.FrameData && x.stage == readingCapsules:
		return h3.Pieces, nil
	case kind == h3.FramePushPromise && x.session.conn.IsClient():
		return h3.Skip, errPush
	}
	return h3.Skip, h3.Misplaced(kind)
}

func (x *exchange) Body(kind uint64, p []byte) *h3.Error {
	switch {
	case kind == h3.FrameData:
		return x.readCapsules(p)
	case x.session.conn.IsClient():
		return x.receiveResponse(p)
	}
	request, err := h3.ParseRequest(p)
	if err == nil {
		x.answer(request)
	}
	return err
}

func (x *exchange) readCapsules(p []byte) *h3.Error {
	for len(p) > 0 {
		if x.stage == awaitingEnd {
			return errAfterClose
		}
		n, err := x.capsules.Feed(p, (*capsuleReader)(x))
		if err != nil {
			return err
		}
		p = p[n:]
	}
	return nil
}

type capsuleReader exchange

func (*capsuleReader) Begin(kind, size uint64) (h3.Mode, *h3.Error) {
	return h3.CapsuleMode(kind, size)
}

func (c *capsuleReader) Body(kind uint64, p []byte) *h3.Error {
	switch s := c.session; kind {
	case h3.CapsuleDatagram:
		s.receiveDatagram(s.id(), p)
	case h3.CapsuleDrain:
		s.draining()
	default:
		code, reason, err := h3.ParseClose(p)
		if err != nil {
			return err
		}
		c.stage = awaitingEnd
		s.peerClosed(&SessionError{code, reason, true})
	}
	return nil
}
