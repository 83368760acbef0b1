package moqt

import (
	"errors"
	"slices"

	"github.com/plait-quic/plait/moqt/internal/wire"
)

// sharing is what a session needs where requests share the control stream: each
// end grants the other request IDs, as QUIC grants streams elsewhere.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-16.html#name-max_request_id-2
type sharing struct {
	// We may use the IDs below credit, and the peer those below granted.
	credit, granted uint64
	// unlimited says that the peer neither grants IDs nor understands a grant.
	unlimited bool
	// blocked says that the peer knows that credit is used up.
	blocked bool
	// next is the least ID that the peer may still use on the control stream.
	next uint64
	// unacknowledged are the requests whose last message is on its way.
	unacknowledged []*sharedStream
}

// minRequestWindow keeps a session with few open requests from paying a round
// trip for every few updates.
const minRequestWindow = 128

// grant returns the limit that leaves the peer a window of IDs. Counting open
// requests is left to admission, which can say why it refuses one.
func (s *Session) grant() uint64 {
	window := uint64(max(s.config.MaxRequests, minRequestWindow))
	return 2*(s.requests.peerIDs.count+window) + s.peerParity()
}

// spendGrant accounts for an ID of the peer's.
func (s *Session) spendGrant(id uint64) error {
	x := &s.requests.sharing
	if x.unlimited {
		return nil
	}
	if id >= x.granted {
		return &SessionError{Code: SessionTooManyRequests}
	}
	if limit := s.grant(); limit >= x.granted+minRequestWindow/2 {
		x.granted = limit
		s.control.send(&wire.MaxRequestID{Limit: limit})
	}
	return nil
}

// hasRequestID reports whether we may use another, and tells the peer if not.
func (s *Session) hasRequestID() bool {
	x := &s.requests.sharing
	if !s.draft.SharesStream() || x.unlimited || s.nextRequestID() < x.credit {
		return true
	}
	if !x.blocked {
		x.blocked = true
		s.control.send(&wire.MaxRequestID{Limit: x.credit, Blocked: true})
	}
	return false
}

// receiveShared takes a message of the control stream that concerns requests.
func (s *Session) receiveShared(m wire.Message) error {
	x := &s.requests.sharing
	switch m := m.(type) {
	case *wire.MaxRequestID:
		if m.Blocked {
			return nil
		}
		if m.Limit <= x.credit {
			return wire.Violation("MAX_REQUEST_ID does not rise")
		}
		x.credit, x.blocked = m.Limit, false
		s.openStreams()
		return nil
	case wire.Request:
		if err := x.checkSequence(m.Head().ID); err != nil {
			return err
		}
		r := &request{session: s}
		r.carrier = &sharedStream{request: r}
		s.requests.all = append(s.requests.all, r)
		return s.begin(r, m)
	case *wire.Addressed:
		return s.receiveAddressed(m.To, m.Message)
	}
	return errUnexpected
}

// checkSequence allows gaps, since a SUBSCRIBE_NAMESPACE takes its ID elsewhere.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-16.html#name-request-id
func (x *sharing) checkSequence(id uint64) error {
	if id < x.next {
		return &SessionError{Code: SessionInvalidRequestID}
	}
	x.next = id + 1
	return nil
}

func (s *Session) receiveAddressed(to uint64, m wire.Message) error {
	update, isUpdate := m.(*wire.RequestUpdate)
	if isUpdate {
		if err := s.requests.sharing.checkSequence(update.ID); err != nil {
			return err
		}
	}
	if i := slices.IndexFunc(s.requests.all, func(r *request) bool { return r.is(to) && !r.ended }); i >= 0 {
		if cancel, ok := m.(*wire.Cancel); ok {
			return s.requests.all[i].canceled(cancel)
		}
		return s.requests.all[i].dispatch(m)
	}
	if ok, is := m.(*wire.RequestOK); is {
		for _, sub := range roles(s, func(sub *Subscription) bool { return sub.latestUpdate == wire.Some(to) }) {
			sub.reportUpdate(ok)
		}
	}
	// What crossed the end of its request is no fault. Nor does the refusal of an
	// update need an action: the peer goes on to end the request.
	switch theirs := to%2 == s.peerParity(); {
	case theirs && to/2 >= s.requests.peerIDs.end, !theirs && to >= s.nextRequestID():
		if isUpdate {
			return wire.Violation("REQUEST_UPDATE names no request")
		}
		return &SessionError{Code: SessionInvalidRequestID, Reason: "a message names no request"}
	case isUpdate:
		_, err := s.admit(update.ID, &update.Params)
		s.refuseUpdate(update.ID)
		return err
	}
	return nil
}

func (s *Session) refuseUpdate(id uint64) {
	s.control.send(&wire.Addressed{To: id, Message: &wire.RequestError{Code: uint64(CodeDoesNotExist), Reason: "the request has ended"}})
}

// cancelKind returns how one end or the other cancels the request, or zero.
func (r *request) cancelKind(byUs bool) wire.CancelKind {
	var ours, theirs wire.CancelKind
	switch r.role.(type) {
	case *Subscription:
		ours = wire.Unsubscribe
	case *Publication:
		theirs = wire.Unsubscribe
	case *Fetch:
		ours = wire.CancelFetch
	case *FetchRequest:
		theirs = wire.CancelFetch
	case *Announcement:
		if ours, theirs = wire.RevokeNamespace, wire.WithdrawNamespace; r.local {
			ours, theirs = theirs, ours
		}
	}
	if byUs {
		return ours
	}
	return theirs
}

func (r *request) canceled(m *wire.Cancel) error {
	if m.Kind != r.cancelKind(false) {
		return errUnexpected
	}
	if r.shut = true; m.Kind == wire.RevokeNamespace {
		r.abort(ResetCanceled, &RequestError{Code: RequestCode(m.Code), Reason: m.Reason})
	} else {
		r.abort(ResetCanceled, &ResetError{ResetCanceled})
	}
	return nil
}

// A sharedStream carries a request on the control stream, where messages say
// what a FIN or a reset says elsewhere.
type sharedStream struct {
	*request
	// last is how much of the control stream holds the request's messages.
	last int64
}

func (c *sharedStream) close() {
	s := c.session
	if c.ended {
		c.forget()
		return
	}
	c.last = s.control.written
	s.requests.sharing.unacknowledged = append(s.requests.sharing.unacknowledged, c)
	c.timer.set(s.loop, lingerTimeout, c.linger)
}

// linger is for a control stream that is too busy ever to be drained.
func (c *sharedStream) linger() {
	if c.session.settleShared(); !c.released {
		c.timer.set(c.session.loop, lingerTimeout, c.linger)
	}
}

// settleShared ends the requests whose last message is acknowledged.
func (s *Session) settleShared() {
	x := &s.requests.sharing
	for len(x.unacknowledged) > 0 && x.unacknowledged[0].last <= s.control.written-int64(s.control.out.Buffered()) {
		c := x.unacknowledged[0]
		x.unacknowledged = slices.Delete(x.unacknowledged, 0, 1)
		c.end(nil)
		c.forget()
	}
}

func (c *sharedStream) cut(code ResetCode, err error) {
	refusal, ok := errors.AsType[*RequestError](err)
	if !ok {
		refusal = &RequestError{Code: CodeInternalError, Reason: describe(resetNames, code, "")}
	}
	p, publishing := c.role.(*Publication)
	sub, subscribing := c.role.(*Subscription)
	switch kind := c.cancelKind(true); {
	case !c.local && !c.answered:
		_ = c.send(c.refusal(refusal)) // which always fits
	case publishing:
		_ = c.send(&wire.PublishDone{Status: uint64(code.doneStatus()), Streams: p.opened})
	case kind != 0 && (!subscribing || sub.done == nil):
		_ = c.send(&wire.Cancel{Kind: kind, Code: uint64(refusal.Code), Reason: refusal.Reason})
	}
	c.forget()
}

func (c *sharedStream) forget() {
	for _, id := range c.owed {
		c.session.refuseUpdate(id)
	}
	c.owed = nil
	c.release()
}

// doneStatus returns what PUBLISH_DONE says in place of a reset.
func (code ResetCode) doneStatus() DoneStatus {
	switch code {
	case ResetGoingAway, ResetTooFarBehind, ResetExcessiveLoad, ResetMalformedTrack:
		return DoneStatus(code) // the draft aligns these
	case ResetExpiredToken:
		return DoneUnauthorized
	}
	return DoneInternalError
}
