package moqt

import (
	"errors"
	"slices"
	"time"

	"github.com/plait-quic/plait/moqt/internal/wire"
	"github.com/plait-quic/plait/transport"
)

// A Handler hears of a session's events and of the peer's requests. A request
// may be answered at once or later. One without a func is refused.
type Handler struct {
	// OnReady says that both SETUPs are exchanged and the extensions started.
	OnReady func(*Session)
	OnPath  func(transport.PathInfo)
	// OnGoAway says that the peer will close the session within the timeout,
	// unless that is zero, and where to go instead, unless that is empty.
	OnGoAway func(uri string, timeout time.Duration)
	// OnClose comes once, after every request has ended. The error is nil if
	// either end closed with [SessionNoError].
	OnClose func(error)

	// Tracks returns the track of that name, or nil. It is all that a publisher
	// needs: it stands in for whichever of the next three is nil.
	Tracks        func(FullName) *Track
	OnSubscribe   func(*Publication)
	OnFetch       func(*FetchRequest)
	OnTrackStatus func(*StatusRequest)

	OnPublish            func(*Subscription)
	OnPublishNamespace   func(*Announcement)
	OnSubscribeNamespace func(*PrefixRequest)
	OnSubscribeTracks    func(*PrefixRequest)
}

// A Session is one end of a MoQT session. Either end may publish and subscribe.
type Session struct {
	link    link
	loop    *transport.Loop
	config  *Config
	handler Handler
	draft   wire.Draft // zero until the connection is established

	client          bool
	path, authority string
	tokens          [][]byte
	// peer has the limits of the peer's SETUP.
	peer struct{ maxRanges, maxUpdates uint64 }
	// ready follows the peer's SETUP. After closing nothing more is read or sent.
	ready, closing, peerLeft bool

	control    control
	extensions extensions
	requests   requestTable
	in         inbound
	out        outbound

	deferred []func()
}

func newSession(l link, loop *transport.Loop, config *Config) *Session {
	s := &Session{link: l, loop: loop, config: config}
	s.control.session, s.in.session, s.out.session = s, s, s
	return s
}

// Loop returns the loop that the session lives on.
func (s *Session) Loop() *transport.Loop { return s.loop }

// Conn returns the connection, for its paths and statistics. Its streams and
// datagrams belong to the session.
func (s *Session) Conn() *transport.EventConn { return s.link.conn() }

// Draft returns the version that the handshake agreed on, or zero before that.
func (s *Session) Draft() Draft { return Draft(s.draft) }

// IsClient reports whether this end dialed.
func (s *Session) IsClient() bool { return s.client }

// Path returns the path and query of the client's URL. A server knows it once
// the session is ready.
func (s *Session) Path() string { return s.path }

// Tokens returns the authorization tokens of the peer's SETUP.
func (s *Session) Tokens() [][]byte { return s.tokens }

// Close ends the session at once, and drops what is not yet delivered.
func (s *Session) Close(code SessionCode, reason string) {
	if !s.closing {
		s.closing = true
		s.link.close(code, reason)
	}
}

// fail closes the session for a fault of the peer's.
func (s *Session) fail(err error) {
	if e, ok := errors.AsType[*SessionError](err); ok {
		s.Close(e.Code, e.Reason)
	} else if e, ok := errors.AsType[*wire.Error](err); ok {
		s.Close(SessionCode(e.Code), e.Reason)
	} else {
		s.Close(SessionProtocolViolation, err.Error())
	}
}

func (s *Session) closed(err error) {
	s.closing = true
	if e, ok := errors.AsType[*SessionError](err); ok && e.Code == SessionNoError {
		s.peerLeft, err = e.Remote, nil
	}
	cause := err
	if cause == nil {
		cause = ErrClosed
	}
	for _, r := range slices.Clone(s.requests.all) {
		if sub, ok := r.role.(*Subscription); ok && s.peerLeft {
			sub.publisherLeft()
		}
		r.end(cause)
		r.release()
	}
	s.control.timer.stop()
	s.control.drain.stop()
	s.in.timer.stop()
	// The loop may be stopping, and then it would never get round to these.
	s.runDeferred()
	s.extensions.close()
	call(s.handler.OnClose, err)
}

// later runs f once the current callback has returned. Handlers are called
// this way wherever an exported method may be what led to the call.
func (s *Session) later(f func()) {
	if s.deferred = append(s.deferred, f); len(s.deferred) == 1 {
		s.loop.Post(s.runDeferred)
	}
}

func (s *Session) runDeferred() {
	for len(s.deferred) > 0 {
		batch := s.deferred
		s.deferred = nil
		for _, f := range batch {
			f()
		}
	}
}

func (s *Session) acceptStream(stream *transport.EventStream) {
	if stream.Bidirectional() {
		s.acceptRequest(stream)
	} else {
		s.in.accept(stream)
	}
}

// openStreams spends the stream credit that there is.
func (s *Session) openStreams() {
	if s.closing || !s.control.open() || !s.ready {
		return
	}
	s.requests.flush()
	s.out.open()
}

func (s *Session) pathChanged(path transport.PathInfo) {
	for i := range s.extensions.active {
		call(s.extensions.active[i].OnPath, path)
	}
	call(s.handler.OnPath, path)
}

func (s *Session) encodeReset(code ResetCode) uint64 {
	return s.link.encodeReset(ResetCode(s.draft.EncodeReset(uint64(code))))
}

// streamError translates the transport's report of a reset.
func (s *Session) streamError(err error) error {
	if e, ok := errors.AsType[*transport.StreamError](err); ok {
		return &ResetError{ResetCode(s.draft.DecodeReset(uint64(s.link.decodeReset(e.Code))))}
	}
	return err
}

func call[T any](f func(T), arg T) {
	if f != nil {
		f(arg)
	}
}

// without removes an element, and keeps the order so that runs repeat.
func without[T comparable](list []T, element T) []T {
	if i := slices.Index(list, element); i >= 0 {
		return slices.Delete(list, i, i+1)
	}
	return list
}
