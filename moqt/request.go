package moqt

import (
	"cmp"
	"time"

	"github.com/plait-quic/plait/moqt/internal/wire"
	"github.com/plait-quic/plait/transport"
)

// A role is what one kind of request adds to the life that all share. A
// [request] has the default of each method. An error closes the session.
type role interface {
	// accepted takes the first answer to a request of ours, unless it is a refusal.
	accepted(wire.Message) error
	// updateScope is what the peer's updates may say, or zero if it may send none.
	// updated takes one, and acknowledges it.
	updateScope() wire.Scope
	updated(*wire.Params)
	// received takes any other message.
	received(wire.Message) error
	// peerFinished follows the peer's FIN, and peerCanceled its reset.
	peerFinished()
	peerCanceled(error)
	// cleanUp lets go of what the request holds, once it has ended.
	cleanUp(error)
}

// A carrier takes a request's end to the peer: an [ownStream] or a [sharedStream].
// It releases the request once nothing more can come of it.
type carrier interface {
	// close follows the last message, and ends the request once that is delivered.
	close()
	// cut tells the peer of an abrupt end.
	cut(ResetCode, error)
}

// A request is the life that the requests of both ends share, in any draft.
type request struct {
	session  *Session
	role     role
	id       uint64
	local    bool
	name     FullName
	tokens   [][]byte
	ranges   wire.RangeFilters
	onEnd    func(error)
	onUpdate func([][]byte, Namespace) *RequestError

	carrier carrier                // nil while the request waits for credit
	stream  *transport.EventStream // if it has its own
	// first and update are ours, and wait to be sent. IDs are given only then.
	first  wire.Request
	update *wire.Params
	// after is an earlier request that the peer must see the end of first.
	after *request
	timer alarm

	// updates counts ours that await answers, and owed has the IDs of the peer's.
	updates uint64
	owed    []uint64
	// latestUpdate is the ID of ours, by which a shared stream addresses the answer.
	latestUpdate wire.Optional[uint64]

	// queued says that the request is among those that wait for credit.
	queued, answered, sawGoAway bool
	// A request has ended when its outcome is decided, is shut when this end
	// sends no more, and is released when its carrier is done with it.
	ended, shut, released bool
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

// Cancel ends the request abruptly, with [ErrCanceled].
func (r *request) Cancel() { r.abort(ResetCanceled, ErrCanceled) }

func (r *request) reject(e *RequestError) {
	if r.pending() {
		r.answered = true
		_ = r.send(r.refusal(e)) // which always fits
		r.end(e)
		r.finish()
	}
}

func (r *request) refuse(code RequestCode, reason string) {
	r.reject(&RequestError{Code: code, Reason: reason})
}

func (r *request) refusal(e *RequestError) *wire.RequestError {
	m := &wire.RequestError{Code: uint64(e.Code), Reason: e.Reason}
	if e.Retry > 0 {
		m.Retry = e.Retry + time.Millisecond
	}
	// A redirect may be another peer's, and must not cost this one its session.
	to := e.RedirectName
	if r.forNamespace() {
		to.Name = ""
	}
	if len(e.RedirectURI) <= wire.MaxURISize && wire.CheckName(to.Namespace, to.Name) == nil {
		m.Redirect.Namespace, m.Redirect.Name = to.Namespace, to.Name
		if !r.session.client {
			m.Redirect.URI = e.RedirectURI
		}
	} else if e.Code == CodeRedirect {
		m.Code = uint64(CodeInternalError)
	}
	return m
}

// is reports whether the request has been given the ID.
func (r *request) is(id uint64) bool { return r.id == id && r.role != nil && r.first == nil }

// pending reports whether the peer awaits our answer.
func (r *request) pending() bool { return !r.local && !r.answered && !r.ended }

// accept answers the peer's request, and then the updates that preceded the
// answer. It reports whether it has: the request may be over, or the answer too
// large to send.
func (r *request) accept(answer wire.Message) bool {
	if !r.pending() {
		return false
	}
	if err := r.send(answer); err != nil {
		r.refuse(CodeInternalError, err.Error())
		return false
	}
	r.answered = true
	r.acknowledge(wire.Params{})
	return true
}

// send fails only if the draft cannot frame the message.
func (r *request) send(m wire.Message) error {
	s := r.session
	if r.shut || r.carrier == nil {
		return nil
	}
	b, err := s.draft.AppendMessage(nil, &wire.Addressed{To: r.id, Message: m})
	if err == nil {
		s.control.write(cmp.Or(r.stream, s.control.out), b)
	}
	return err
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

// finish says that this end has sent its last message.
func (r *request) finish() {
	wasShut := r.shut
	if r.shut = true; r.carrier == nil {
		r.release()
	} else if !wasShut {
		r.carrier.close()
	}
}

// abort ends the request at once, and tells the peer.
func (r *request) abort(code ResetCode, err error) {
	if r.ended {
		return
	}
	if r.end(err); r.carrier == nil {
		r.release()
	} else {
		r.carrier.cut(code, err)
	}
	r.shut = true
}

func (r *request) release() {
	if !r.released {
		r.released, r.settled, r.shut = true, true, true
		r.timer.stop()
		r.session.requests.remove(r)
	}
}

func (r *request) dispatch(m wire.Message) error {
	first := r.local && !r.answered
	switch m := m.(type) {
	case *wire.GoAway:
		return r.session.checkGoAway(m, &r.sawGoAway)
	case *wire.RequestUpdate:
		return r.receiveUpdate(m)
	case *wire.RequestError:
		return r.refused(m, first)
	case *wire.RequestOK:
		if !first && r.updates > 0 {
			return r.updateAccepted(m)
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
		defer r.session.openStreams() // for an update that awaits the answer
		return r.role.accepted(m)
	}
	return r.role.received(m)
}

func (r *request) refused(m *wire.RequestError, first bool) error {
	sub, subscribing := r.role.(*Subscription)
	switch {
	case !r.session.client && m.Redirect.URI != "":
		return wire.Violation("a client's redirect has a URI")
	case m.Redirect.Name != "" && r.forNamespace():
		return wire.Violation("the redirect of a namespace names a track")
	case first && subscribing && sub.askAgain(RequestCode(m.Code)):
	case first:
		r.answered = true
		r.end(&RequestError{
			Code: r.session.refusalCode(m), Reason: m.Reason, Retry: max(m.Retry-time.Millisecond, min(m.Retry, 1)),
			RedirectURI: m.Redirect.URI, RedirectName: FullName{m.Redirect.Namespace, m.Redirect.Name},
		})
		r.finish()
	case r.updates > 0:
		r.updateAnswered() // the peer goes on to end the request
	default:
		return wire.Violation("REQUEST_ERROR answers nothing")
	}
	return nil
}

// refusalCode restores the GOING_AWAY that a draft without that code leaves its
// GOAWAY to say.
func (s *Session) refusalCode(m *wire.RequestError) RequestCode {
	if RequestCode(m.Code) == CodeInternalError && s.control.peerGoesAway && !s.draft.RefusesAsGoingAway() {
		return CodeGoingAway
	}
	return RequestCode(m.Code)
}

func (r *request) forNamespace() bool {
	switch r.role.(type) {
	case *Announcement, *PrefixSubscription, *PrefixRequest:
		return true
	}
	return false
}

var errUnexpected = wire.Violation("a message does not belong on its request's stream")

func (*request) accepted(wire.Message) error { return errUnexpected }
func (*request) updateScope() wire.Scope     { return 0 }
func (r *request) updated(*wire.Params)      { r.acknowledge(wire.Params{}) }
func (*request) received(wire.Message) error { return errUnexpected }
func (*request) cleanUp(error)               {}

// A FIN says only that no more messages follow.
func (*request) peerFinished() {}

func (r *request) peerCanceled(err error) { r.abort(ResetCanceled, err) }
