package moqt

import (
	"errors"
	"io"
	"time"

	"github.com/plait-quic/plait/moqt/internal/wire"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
)

// A role is what one kind of request adds to the life that all share. A
// [request] has the default of each method. An error closes the session.
type role interface {
	// accepted takes the first answer to a request of ours, unless it is a refusal.
	accepted(wire.Message) error
	// updated takes a REQUEST_UPDATE, and acknowledges it.
	updated(*wire.Params) error
	// received takes any other message.
	received(wire.Message) error
	// peerFinished follows the peer's FIN, and peerCanceled its reset.
	peerFinished()
	peerCanceled(error)
	// cleanUp lets go of what the request holds, once it has ended.
	cleanUp(error)
}

// A request is a request of either end and the stream that carries it. It is
// all that knows of that stream: in a draft that shares one stream among all
// requests, the roles would stay as they are.
type request struct {
	session *Session
	role    role
	id      uint64
	local   bool
	name    FullName
	tokens  [][]byte
	onEnd   func(error)

	stream *transport.EventStream // nil while it waits for credit
	framer framer
	unsent []wire.Message
	// after is an earlier request that the peer must see the end of first.
	after *request
	timer alarm

	// Updates that we sent and that await their answers, and updates that we
	// owe answers to once the request itself has one.
	updates, owed int

	answered, sawGoAway bool
	// A request has ended when its outcome is decided, is shut when this end
	// sends no more, and is released when its stream is gone.
	ended, shut, released, readDone bool
	// settled says that the peer knows of the end, or has had time to.
	settled bool
}

// A RequestHandler hears how a request fares.
type RequestHandler struct {
	OnAccept func()
	// OnEnd comes once. A refusal is a [*RequestError].
	OnEnd func(error)
}

// Session returns the session of the request.
func (r *request) Session() *Session { return r.session }

// Tokens returns the authorization tokens that the peer sent with the request.
func (r *request) Tokens() [][]byte { return r.tokens }

// SetOnEnd has f called once when the request ends, whichever end ends it.
func (r *request) SetOnEnd(f func(error)) { r.onEnd = f }

// Cancel ends the request abruptly, with [ErrCanceled].
func (r *request) Cancel() { r.abort(ResetCanceled, ErrCanceled) }

// Reject refuses a request of the peer's that is still unanswered.
func (r *request) Reject(e *RequestError) {
	if r.pending() {
		r.answered = true
		r.sendError(e)
		r.end(e)
		r.finish()
	}
}

func (r *request) refuse(code RequestCode, reason string) {
	r.Reject(&RequestError{Code: code, Reason: reason})
}

func (r *request) sendError(e *RequestError) {
	m := &wire.RequestError{Code: uint64(e.Code), Reason: e.Reason}
	if e.Retry > 0 {
		m.Retry = e.Retry + time.Millisecond
	}
	m.Redirect.Namespace, m.Redirect.Name = e.RedirectName.Namespace, e.RedirectName.Name
	if !r.session.client {
		m.Redirect.URI = e.RedirectURI
	}
	r.send(m)
}

// pending reports whether the peer awaits our answer.
func (r *request) pending() bool { return !r.local && !r.answered && !r.ended }

// accept answers the peer's request, and then the updates that preceded the answer.
func (r *request) accept(answer wire.Message) {
	r.answered = true
	r.send(answer)
	for ; r.owed > 0; r.owed-- {
		r.send(&wire.RequestOK{})
	}
}

// acknowledge answers an update.
func (r *request) acknowledge(params wire.Params) {
	if !r.pending() {
		r.send(&wire.RequestOK{Params: params})
	} else if r.owed++; r.owed > maxEarlyUpdates {
		r.refuse(CodeExcessiveLoad, "too many updates")
	}
}

func (r *request) send(m wire.Message) {
	switch {
	case r.shut:
	case r.stream == nil:
		r.unsent = append(r.unsent, m)
	default:
		r.session.control.write(r.stream, m)
	}
}

// open reports whether the request has got its stream.
func (r *request) open() bool {
	stream, err := r.session.link.openStream(true, (*requestEvents)(r))
	if err != nil {
		return false
	}
	r.stream = stream
	stream.SetClass(scheduler.Control)
	for _, m := range r.unsent {
		r.session.control.write(stream, m)
	}
	r.unsent, r.after = nil, nil
	return true
}

// end decides the outcome and reports it. The stream is the caller's to close.
func (r *request) end(err error) {
	if r.ended {
		return
	}
	r.ended = true
	if !r.shut {
		r.timer.stop()
	}
	if r.role == nil {
		return
	}
	if !r.local {
		r.session.requests.peerOpen--
	}
	r.role.cleanUp(err)
	r.session.later(func() { call(r.onEnd, err) })
}

// finish closes our half of the stream, and gives the peer a moment to close its own.
func (r *request) finish() {
	if r.shut || r.released {
		return
	}
	r.shut = true
	if r.stream == nil {
		r.release()
		return
	}
	r.stream.CloseWrite()
	r.timer.set(r.session.loop, lingerTimeout, r.linger)
}

func (r *request) linger() {
	if r.stream.Buffered() > 0 {
		r.timer.set(r.session.loop, lingerTimeout, r.linger)
		return
	}
	r.end(nil)
	r.stopReading(ResetCanceled)
}

func (r *request) stopReading(code ResetCode) {
	if !r.readDone {
		r.readDone = true
		r.stream.StopSending(r.session.link.encodeReset(code))
	}
	// Some peers never answer STOP_SENDING with a reset.
	r.timer.set(r.session.loop, settleTimeout, func() {
		r.settled = true
		r.session.openStreams()
	})
}

// abort ends the request and both halves of its stream at once.
func (r *request) abort(code ResetCode, err error) {
	if r.ended {
		return
	}
	r.end(err)
	r.shut = true
	if r.stream == nil {
		r.release()
		return
	}
	r.stream.Reset(r.session.link.encodeReset(code))
	r.stopReading(code)
}

func (r *request) release() {
	if !r.released {
		r.released, r.settled, r.shut, r.readDone = true, true, true, true
		r.timer.stop()
		r.session.requests.remove(r)
	}
}

func (r *request) read() {
	s := r.session
	for s.ready && !s.closing && !r.readDone {
		m, err := r.framer.message(r.stream, s.draft.ParseMessage)
		if m == nil && err == nil {
			r.readEnd()
			return
		}
		if err == nil {
			err = r.dispatch(m)
		}
		if err != nil {
			s.fail(err)
		}
	}
}

func (r *request) readEnd() {
	err := r.stream.ReadErr()
	if err == nil {
		return
	}
	r.readDone = true
	switch finished := errors.Is(err, io.EOF); {
	case finished && !r.framer.idle():
		r.session.fail(wire.Violation("a request stream ends inside a message"))
	case r.ended:
	case r.role == nil:
		r.abort(ResetCanceled, err)
	case !finished:
		r.role.peerCanceled(r.session.streamError(err))
	case r.local && !r.answered:
		r.abort(ResetCanceled, &RequestError{Reason: "the peer closed the request without an answer"})
	default:
		r.role.peerFinished()
	}
}

func (r *request) dispatch(m wire.Message) error {
	if r.role == nil {
		return r.session.begin(r, m)
	}
	first := r.local && !r.answered
	switch m := m.(type) {
	case *wire.GoAway:
		return r.session.checkGoAway(m, &r.sawGoAway)
	case *wire.RequestUpdate:
		if _, err := r.session.admit(m.ID, &m.Params); err != nil || r.ended {
			return err
		}
		return r.role.updated(&m.Params)
	case *wire.RequestError:
		return r.refused(m, first)
	case *wire.RequestOK:
		if !first && r.updates > 0 {
			r.updates--
			return checkOK(m, wire.ScopeUpdateOK)
		}
	}
	switch {
	case r.ended:
		return nil
	case first:
		r.answered = true
		if !r.shut {
			r.timer.stop()
		}
		return r.role.accepted(m)
	}
	return r.role.received(m)
}

func (r *request) refused(m *wire.RequestError, first bool) error {
	switch {
	case !r.session.client && m.Redirect.URI != "":
		return wire.Violation("a client's redirect has a URI")
	case first:
		r.answered = true
		r.end(&RequestError{
			Code: RequestCode(m.Code), Reason: m.Reason, Retry: max(m.Retry-time.Millisecond, min(m.Retry, 1)),
			RedirectURI: m.Redirect.URI, RedirectName: FullName{m.Redirect.Namespace, m.Redirect.Name},
		})
		r.finish()
	case r.updates > 0:
		r.updates-- // the peer goes on to end the request
	default:
		return wire.Violation("REQUEST_ERROR answers nothing")
	}
	return nil
}

// checkOK returns an error unless m is a REQUEST_OK without properties and with
// parameters of the scope.
func checkOK(m wire.Message, scope wire.Scope) error {
	ok, is := m.(*wire.RequestOK)
	if !is || len(ok.Properties) > 0 {
		return errUnexpected
	}
	return ok.Params.Check(scope)
}

var errUnexpected = wire.Violation("a message does not belong on its request's stream")

func (*request) accepted(wire.Message) error { return errUnexpected }
func (*request) updated(*wire.Params) error  { return errUnexpected }
func (*request) received(wire.Message) error { return errUnexpected }
func (*request) cleanUp(error)               {}

// A FIN says only that no more messages follow.
func (*request) peerFinished() {}

func (r *request) peerCanceled(err error) { r.abort(ResetCanceled, err) }

// requestEvents keeps the transport's callbacks out of the types that embed a request.
type requestEvents request

func (e *requestEvents) OnReadable(*transport.EventStream) { (*request)(e).read() }

func (*requestEvents) OnDrained(*transport.EventStream) {}

func (e *requestEvents) OnWritable(stream *transport.EventStream) {
	r := (*request)(e)
	err := stream.WriteErr()
	if _, stopped := errors.AsType[*transport.StreamError](err); !stopped {
		return
	}
	r.read() // a refusal says more than the STOP_SENDING that came with it
	// STOP_SENDING cancels what this end is giving. Where it is taking, the peer
	// has only lost interest in updates.
	_, publishing := r.role.(*Publication)
	_, subscribing := r.role.(*Subscription)
	if publishing || !r.local && !subscribing {
		r.abort(ResetCanceled, r.session.streamError(err))
	}
}

func (e *requestEvents) OnDone(*transport.EventStream) {
	r := (*request)(e)
	if r.shut {
		r.end(nil)
	}
	if r.ended {
		r.release()
		r.session.openStreams()
	} else {
		// Data may outlast the stream, and the request with it.
		r.stream, r.readDone = nil, true
	}
}
