package moqt

import "github.com/plait-quic/plait/moqt/internal/wire"

// https://www.ietf.org/archive/id/draft-ietf-moq-transport-19.html#name-request_update
func (r *request) receiveUpdate(m *wire.RequestUpdate) error {
	s := r.session
	tokens, err := s.admit(m.ID, &m.Params)
	if err != nil || r.ended {
		return err
	}
	scope := r.role.updateScope()
	if scope == 0 {
		return wire.Violation("REQUEST_UPDATE comes from the wrong end, or for TRACK_STATUS")
	}
	if err := m.Params.Check(scope); err != nil {
		return err
	}
	r.owed = append(r.owed, m.ID)
	refusal := checkRanges(r.ranges, m.Params.Ranges)
	switch {
	case len(r.owed) > maxEarlyUpdates && s.draft.LimitsUpdates():
		return &SessionError{Code: SessionTooManyUpdates}
	case len(r.owed) > maxEarlyUpdates:
		refusal = &RequestError{Code: CodeExcessiveLoad, Reason: "too many updates"}
	case refusal == nil && r.onUpdate != nil:
		refusal = r.onUpdate(tokens, m.Params.Prefix.Or(r.name.Namespace))
	}
	if refusal != nil {
		r.failUpdate(refusal)
	} else if !r.ended {
		r.ranges = r.ranges.Updated(m.Params.Ranges)
		r.role.updated(&m.Params)
	}
	return nil
}

// acknowledge answers the updates so far, unless the request's own answer is
// still to come first.
func (r *request) acknowledge(params wire.Params) {
	if !r.pending() {
		r.answerUpdates(&wire.RequestOK{Params: params})
	}
}

func (r *request) answerUpdates(answer wire.Message) {
	s := r.session
	for _, id := range r.owed {
		if s.draft.SharesStream() { // even if the request has a stream, which takes one answer
			s.control.send(&wire.Addressed{To: id, Message: answer})
		} else {
			_ = r.send(answer) // which always fits
		}
	}
	r.owed = r.owed[:0]
}

// failUpdate refuses an update, which ends the request.
func (r *request) failUpdate(e *RequestError) {
	if r.pending() {
		r.reject(e)
		return
	}
	r.answerUpdates(r.refusal(e))
	switch role := r.role.(type) {
	case *Publication:
		role.stop(ResetCanceled, DoneUpdateFailed, e)
	case *Announcement, *Subscription:
		if r.stream == nil { // so there is no FIN to say it with
			r.abort(ResetCanceled, e)
		}
	}
	r.end(e)
	r.finish()
}

// sendUpdate sends an update as soon as the peer allows one. Those that have to
// wait are merged.
func (r *request) sendUpdate(params *wire.Params) {
	if r.update == nil {
		r.update = &wire.Params{}
	}
	r.update.Merge(params)
	r.session.requests.enqueue(r)
}

// flushUpdate reports whether the update no longer waits.
func (r *request) flushUpdate() bool {
	s := r.session
	if r.update != nil && !r.shut {
		// Where requests share a stream, a peer that has refused one and forgotten
		// it closes the session on hearing of it again.
		// https://www.ietf.org/archive/id/draft-ietf-moq-transport-19.html#name-max_request_updates
		if s.draft.SharesStream() && !r.answered || s.peer.maxUpdates > 0 && r.updates >= s.peer.maxUpdates || !s.hasRequestID() {
			return false
		}
		s.fitRanges(r.update)
		r.latestUpdate = wire.Some(s.takeRequestID())
		_ = r.send(&wire.RequestUpdate{ID: r.latestUpdate.Value, Params: *r.update}) // which always fits
		r.updates++
	}
	r.update = nil
	return true
}

func (r *request) updateAccepted(m *wire.RequestOK) error {
	r.updateAnswered()
	err := r.session.draft.CheckOK(m, wire.UpdateOK)
	if err == nil {
		r.reportUpdate(m)
	}
	return err
}

func (r *request) reportUpdate(m *wire.RequestOK) {
	if sub, ok := r.role.(*Subscription); ok && !r.ended {
		call(sub.handler.OnUpdated, trackInfo(&m.Params, sub.info.Properties))
	}
}

func (r *request) updateAnswered() {
	r.updates--
	r.session.openStreams()
}
