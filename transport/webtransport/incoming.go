package webtransport

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/webtransport/internal/h3"
)

// A newcomer is a stream of the peer's whose first bytes have yet to say what it is.
type newcomer struct {
	plumbing
	session *EventSession
	head    h3.Head
}

// greet takes a new stream. One that brings its whole header costs no allocation.
func (s *EventSession) greet(stream *transport.EventStream) {
	if stream.Bidirectional() {
		s.server.nextRequest = stream.ID() + 4
	}
	var head h3.Head
	if !s.identify(stream, &head) {
		stream.SetHandler(&newcomer{session: s, head: head})
	}
}

func (n *newcomer) OnReadable(stream *transport.EventStream) {
	if n.session.identify(stream, &n.head) {
		announce(stream, n)
	}
}

// announce tells a stream's new handler, if it has one, what it has missed.
func announce(stream *transport.EventStream, old transport.StreamHandler) {
	if stream.Handler() != old && stream.Bidirectional() && stream.WriteErr() != nil {
		stream.Handler().OnWritable(stream)
	}
	if stream.Handler() != old {
		stream.Handler().OnReadable(stream)
	}
}

// identify reads on in a stream's header, and reports whether that settled whose the stream is.
func (s *EventSession) identify(stream *transport.EventStream, head *h3.Head) bool {
	for !identified(stream, head) {
		switch p := stream.Peek(); {
		case len(p) == 0:
			return s.endedNameless(stream, head)
		case head.Type.Done():
			stream.Discard(head.Size.Feed(p))
		default:
			stream.Discard(head.Type.Feed(p))
		}
	}
	stream.SetHandler(nil)
	bidirectional, client := stream.Bidirectional(), s.conn.IsClient()
	switch kind := head.Type.Value; {
	case bidirectional && kind == h3.FrameSession, !bidirectional && kind == h3.StreamSession:
		s.receiveStream(head.Size.Value, stream)
	case bidirectional && client: // https://www.rfc-editor.org/rfc/rfc9114#section-6.1
		s.fail(h3.StreamCreationError.Because("a server opened a request stream"))
	case bidirectional:
		s.receiveRequest(stream, *head)
	case kind == h3.StreamPush && client: // https://www.rfc-editor.org/rfc/rfc9114#section-4.6
		s.fail(errPush)
	case kind == h3.StreamPush:
		s.fail(h3.StreamCreationError.Because("a client opened a push stream"))
	case kind <= h3.StreamDecoder:
		s.control.adopt(kind, stream)
	default: // https://www.rfc-editor.org/rfc/rfc9114#section-6.2
		stream.StopSending(uint64(h3.StreamCreationError))
	}
	return true
}

var errPush = h3.IDError.Because("a push was never allowed")

func identified(stream *transport.EventStream, head *h3.Head) bool {
	return head.Done() || head.Type.Done() && !stream.Bidirectional() && head.Type.Value != h3.StreamSession
}

// endedNameless reports whether a stream has ended within its header, and disposes of it if so.
func (s *EventSession) endedNameless(stream *transport.EventStream, head *h3.Head) bool {
	switch err := stream.ReadErr(); {
	case err == nil:
		return false
	case errors.Is(err, io.EOF) && stream.Bidirectional() && head.Type.Begun():
		s.fail(errTruncated)
	case s.conn.IsClient():
		reject(stream, h3.RequestCanceled)
	default:
		reject(stream, h3.RequestIncomplete)
	}
	stream.SetHandler(nil)
	return true
}

func reject(stream *transport.EventStream, code h3.Code) {
	stream.Reset(uint64(code))
	stream.StopSending(uint64(code))
}

// early is what has overtaken the opening of its session. The streams are simply
// not read, so flow control bounds their bytes.
// https://datatracker.ietf.org/doc/html/draft-ietf-webtrans-http3#name-buffering-incoming-streams-
type early struct {
	streams   []earlyStream
	datagrams []earlyDatagram
}

type earlyStream struct {
	session uint64
	stream  *transport.EventStream
}

type earlyDatagram struct {
	session uint64
	payload []byte
}

func (s *EventSession) receiveStream(session uint64, stream *transport.EventStream) {
	ours := s.tunnel != nil && session == s.id()
	switch {
	case session%4 != 0: // https://datatracker.ietf.org/doc/html/draft-ietf-webtrans-http3#name-webtransport-features
		s.fail(h3.IDError.Because("a stream names no request as its session"))
	case ours && s.released:
		reject(stream, h3.SessionGone)
	case ours && s.err != nil: // it is released with the others
	case ours && s.opened:
		s.handler.OnStream(stream)
	case !ours && s.tunnel != nil, s.err != nil, len(s.early.streams) == maxEarlyStreams:
		reject(stream, h3.BufferedStreamRejected)
	default:
		s.early.streams = append(s.early.streams, earlyStream{session, stream})
	}
}

// https://www.rfc-editor.org/rfc/rfc9297#section-2.1
func (s *EventSession) receiveDatagram(session uint64, payload []byte) {
	switch {
	case s.err != nil:
	case s.opened && session == s.id():
		s.handler.OnDatagram(s.conn, payload)
	case !s.opened && len(s.early.datagrams) < maxEarlyDatagrams:
		s.early.datagrams = append(s.early.datagrams, earlyDatagram{session, bytes.Clone(payload)})
	}
}

func (s *EventSession) releaseEarly() {
	held := s.early
	s.early = early{}
	for _, e := range held.streams {
		s.receiveStream(e.session, e.stream)
		announce(e.stream, transport.NopStreamHandler{})
	}
	for _, e := range held.datagrams {
		s.receiveDatagram(e.session, e.payload)
	}
}

// dropEarly rejects what waits for a request that has opened no session.
func (s *EventSession) dropEarly(request uint64) {
	s.early.datagrams = slices.DeleteFunc(s.early.datagrams, func(e earlyDatagram) bool { return e.session == request })
	s.early.streams = slices.DeleteFunc(s.early.streams, func(e earlyStream) bool {
		if e.session == request {
			reject(e.stream, h3.BufferedStreamRejected)
		}
		return e.session == request
	})
}
