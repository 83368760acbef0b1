package moqt

// An answerable is a request of a kind that the peer can make. It has the
// methods that a server needs to decide on one, and to keep it in check.
type answerable struct{ *request }

// Tokens returns the authorization tokens that the peer sent with the request.
func (r answerable) Tokens() [][]byte { return r.tokens }

// SetOnEnd has f called once when the request ends, whichever end ends it. It
// takes the place of a handler's OnEnd.
func (r answerable) SetOnEnd(f func(error)) { r.onEnd = f }

// SetOnUpdate has check called for each update that the peer makes to the
// request, before it takes effect. It gets the update's own tokens, and the
// namespace or prefix that the request would then have. A refusal ends the request.
func (r answerable) SetOnUpdate(check func(tokens [][]byte, ns Namespace) *RequestError) {
	r.onUpdate = check
}

// Reject refuses a request of the peer's that is still unanswered.
func (r answerable) Reject(e *RequestError) { r.reject(e) }

// Revoke ends a request at once, in any state, because its authorization has
// lapsed. One that is still unanswered is refused.
func (r answerable) Revoke(e *RequestError) {
	if p, ok := r.role.(*Publication); ok && !r.pending() && r.carrier != nil {
		p.stop(ResetExpiredToken, DoneUnauthorized, e)
		return
	}
	r.reject(e)
	r.abort(ResetExpiredToken, e)
}
