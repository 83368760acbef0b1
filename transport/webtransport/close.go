package webtransport

import (
	"cmp"
	"errors"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/webtransport/internal/h3"
)

// A session ends in three steps. At the end, the application hears no more of it.
// Its streams are released once the peer knows of that, so that the peer's
// application learns the cause before the effects. The connection is hung up when
// both ends have closed the request's stream, or after closeTimeout.
// https://datatracker.ietf.org/doc/html/draft-ietf-webtrans-http3#name-session-termination

// Close ends the session, and tells the peer why in up to 1024 bytes. Whatever has
// not been acknowledged may never arrive. OnClosed follows in about a round trip.
// Before the session is open there is no place for the code.
func (s *EventSession) Close(code uint32, reason string) {
	switch cause := (&SessionError{Code: code, Reason: reason}); {
	case s.Err() != nil:
	case s.opened:
		s.end(cause)
		send(s.tunnel.stream, h3.AppendCapsule(nil, h3.CapsuleClose, h3.CloseBody(code, reason)))
		s.tunnel.stream.CloseWrite()
	case s.conn.IsClient():
		s.err = cause
		s.conn.Close(uint64(h3.NoError), reason)
	default:
		s.err = cause
		s.conn.Close(uint64(h3.RequestRejected), reason)
	}
}

// streams returns the application's.
func (s *EventSession) streams() (streams []*transport.EventStream) {
	for _, stream := range s.conn.Streams() {
		if _, ours := stream.Handler().(interface{ isPlumbing() }); !ours {
			streams = append(streams, stream)
		}
	}
	return streams
}

// peerClosed takes the peer's capsule, or else the end of its stream. The capsule
// outweighs any cause here: the peer sends one only if it closes first, and some
// reset their streams before that, which may be why this end has closed too.
func (s *EventSession) peerClosed(capsule *SessionError) {
	if s.end(&SessionError{Remote: true}); capsule != nil {
		s.err = capsule
	}
	s.tunnel.stream.CloseWrite()
	s.release()
}

func (s *EventSession) end(cause error) {
	if s.err != nil {
		return
	}
	s.err = cause
	s.timer.Reset(s.conn.Loop().Now().Add(closeTimeout))
	for _, stream := range s.streams() {
		stream.SetHandler(nil)
	}
}

func (s *EventSession) release() {
	if s.released {
		return
	}
	s.released, s.early = true, early{}
	for _, stream := range s.streams() {
		reject(stream, h3.SessionGone)
	}
	if !s.conn.IsClient() { // https://www.rfc-editor.org/rfc/rfc9114#section-5.2
		send(s.control.out, h3.AppendRecord(nil, h3.FrameGoAway, packet.AppendVarint(nil, s.server.nextRequest)))
	}
}

func (s *EventSession) hangUp() { s.conn.Close(uint64(h3.NoError), "") }

func (s *EventSession) timeout() {
	switch {
	case s.err != nil:
		s.hangUp()
	case s.conn.IsClient():
		s.giveUp(h3.NoError, ErrNoSession)
	default:
		s.end(cmp.Or(s.server.refusal, ErrNoSession))
		s.release()
	}
}

// giveUp closes the connection of a client that will get no session.
func (s *EventSession) giveUp(code h3.Code, cause error) {
	s.err = cmp.Or(s.err, cause)
	s.conn.Close(uint64(code), "")
}

// fail closes the connection for a fault of the peer's.
func (s *EventSession) fail(err *h3.Error) { s.conn.Close(uint64(err.Code), err.Reason) }

// closedHere reports whether this end has closed the connection. What a peer sent
// before it did so is still read.
func (s *EventSession) closedHere() bool {
	e, ok := errors.AsType[*transport.ApplicationError](s.conn.Err())
	return ok && !e.Remote
}

// cause returns why the session has ended, given why the connection has.
func (s *EventSession) cause(err error) error {
	clean := cleanEnd(err)
	switch {
	case s.err != nil:
		return s.err
	case clean == nil, !s.opened && s.conn.IsClient() && clean.Remote:
		return err
	case !s.opened && s.server.refusal != nil:
		return s.server.refusal
	}
	return clean
}

// cleanEnd returns what a connection's end means for its session, if nothing went
// wrong. An endpoint that closes uses code 0, and a browser that leaves a page QUIC's NO_ERROR.
func cleanEnd(err error) *SessionError {
	if e, ok := errors.AsType[*transport.ApplicationError](err); ok && (e.Code == uint64(h3.NoError) || e.Code == 0) {
		return &SessionError{Reason: e.Reason, Remote: e.Remote}
	}
	if e, ok := errors.AsType[*transport.TransportError](err); ok && e.Code == packet.NoError && e.Remote {
		return &SessionError{Remote: true}
	}
	return nil
}
