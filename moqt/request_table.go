package moqt

import (
	"cmp"
	"slices"
	"time"

	"github.com/plait-quic/plait/moqt/internal/wire"
)

// A requestTable holds a session's requests until they are released.
type requestTable struct {
	all []*request
	// waiting have a request or an update to send, in order.
	waiting []*request
	// streamless says that the flush under way has run out of streams.
	streamless bool
	issued     uint64 // our request IDs
	peerIDs    idSet
	peerOpen   int
	sharing    sharing
}

// roles returns the requests in the role R that have not ended.
func roles[R role](s *Session, match func(R) bool) (found []R) {
	for _, r := range s.requests.all {
		if role, ok := r.role.(R); ok && !r.ended && match(role) {
			found = append(found, role)
		}
	}
	return found
}

func (n FullName) equal(other FullName) bool {
	return n.Name == other.Name && slices.Equal(n.Namespace, other.Namespace)
}

func (s *Session) peerParity() uint64 {
	if s.client {
		return 1
	}
	return 0
}

// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-request-id
func (s *Session) nextRequestID() uint64 { return 2*s.requests.issued + 1 - s.peerParity() }

func (s *Session) takeRequestID() uint64 {
	id := s.nextRequestID()
	s.requests.issued++
	return id
}

func (s *Session) newRequest(name FullName, onEnd func(error)) *request {
	return &request{session: s, local: true, name: name, onEnd: onEnd}
}

var errTooManyRequests = &RequestError{Code: CodeExcessiveLoad, Reason: "too many requests", Retry: time.Second}

var errReserved = &RequestError{Code: CodeDoesNotExist, Reason: "the namespace is reserved"}

// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-reserved-namespaces
func (ns Namespace) reserved() bool { return len(ns) > 0 && (ns[0] == "." || ns[0] == ".session") }

// issue sends a request of ours, whose answer may take wait longer than usual.
func (r *request) issue(role role, m wire.Request, wait time.Duration) {
	s := r.session
	r.role, r.first, r.ranges = role, m, m.Head().Params.Ranges
	switch err, invalid := wire.CheckName(r.name.Namespace, r.name.Name), checkRanges(nil, r.ranges); {
	case invalid != nil:
		r.abort(ResetInternalError, invalid)
	case err != nil:
		r.abort(ResetInternalError, err)
	case r.name.Namespace.reserved():
		r.abort(ResetInternalError, errReserved)
	case s.closing:
		r.abort(ResetSessionClosed, ErrClosed)
	case len(s.requests.all) >= maxRequests:
		r.abort(ResetExcessiveLoad, errTooManyRequests)
	}
	if r.ended {
		return
	}
	r.timer.set(s.loop, answerTimeout+min(wait, wire.Milliseconds(1<<63)), r.timedOut)
	s.requests.all = append(s.requests.all, r)
	s.requests.enqueue(r)
}

func (r *request) timedOut() {
	r.abort(ResetCanceled, &RequestError{Code: CodeTimeout, Reason: "the peer does not answer"})
}

func (t *requestTable) enqueue(r *request) {
	if !r.queued {
		r.queued = true
		t.waiting = append(t.waiting, r)
	}
	r.session.openStreams()
}

func (t *requestTable) dequeue(r *request) {
	if r.queued {
		r.queued, t.waiting = false, without(t.waiting, r)
	}
}

// flush spends the credit that there is on the requests that wait, in order.
func (t *requestTable) flush() {
	waiting := t.waiting
	t.waiting, t.streamless = nil, false
	for _, r := range waiting {
		if r.queued = !r.released && (!r.open() || !r.flushUpdate()); r.queued {
			t.waiting = append(t.waiting, r)
		}
	}
}

// open reports whether the request no longer waits to be sent.
func (r *request) open() bool {
	s, m := r.session, r.first
	if m == nil {
		return true
	}
	if r.after != nil && !r.after.settled || s.requests.streamless && s.draft.OwnStream(m) || !s.hasRequestID() {
		return false
	}
	s.fitRanges(&m.Head().Params)
	m.Head().ID = s.nextRequestID()
	b, err := s.draft.AppendMessage(nil, m)
	if err != nil {
		r.abort(ResetInternalError, err)
		return true
	}
	if s.draft.OwnStream(m) {
		stream, err := s.link.openStream(true, nil)
		if err != nil {
			s.requests.streamless = true
			return false
		}
		r.carryOn(stream)
	} else {
		r.carrier = &sharedStream{request: r}
	}
	r.id, r.first, r.after = s.takeRequestID(), nil, nil
	s.control.write(cmp.Or(r.stream, s.control.out), b)
	return true
}

func (t *requestTable) remove(r *request) {
	t.all = without(t.all, r)
	t.dequeue(r)
}

// readEarly reads the requests that overtook SETUP.
func (t *requestTable) readEarly() {
	for _, r := range slices.Clone(t.all) {
		if c, ok := r.carrier.(*ownStream); ok && !r.local {
			c.read()
		}
	}
}

// admit checks what requests and updates share, and returns the tokens.
func (s *Session) admit(id uint64, params *wire.Params) (tokens [][]byte, err error) {
	if id%2 != s.peerParity() || !s.requests.peerIDs.add(id/2) {
		return nil, &SessionError{Code: SessionInvalidRequestID}
	}
	if s.draft.SharesStream() {
		if err := s.spendGrant(id); err != nil {
			return nil, err
		}
	}
	// SETUP offers no room for aliases.
	// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-max_auth_token_cache_size
	for _, token := range params.Tokens {
		switch token.Action {
		case wire.UseValue:
			tokens = append(tokens, token.Value)
		case wire.RegisterAlias:
			return nil, &SessionError{Code: SessionTokenCacheOverflow}
		default:
			return nil, &SessionError{Code: SessionUnknownTokenAlias}
		}
	}
	return tokens, nil
}

// begin takes the first message of a request of the peer's.
func (s *Session) begin(r *request, m wire.Message) (err error) {
	first, ok := m.(wire.Request)
	if !ok {
		return wire.Violation("a request stream does not begin with a request")
	}
	head := first.Head()
	if r.tokens, err = s.admit(head.ID, &head.Params); err != nil {
		return err
	}
	r.id, r.name.Namespace, r.role = head.ID, head.Namespace, r
	s.requests.peerOpen++
	switch invalid := checkRanges(nil, head.Params.Ranges); {
	case s.control.goingAway:
		r.refuse(CodeGoingAway, "")
	case s.requests.peerOpen > s.config.MaxRequests:
		r.reject(errTooManyRequests)
	case r.name.Namespace.reserved():
		r.reject(errReserved)
	case invalid != nil:
		r.reject(invalid)
	default:
		r.ranges = r.ranges.Updated(head.Params.Ranges)
		err = s.route(r, first)
	}
	s.resolveJoins()
	return err
}

func (s *Session) route(r *request, m wire.Request) error {
	switch m := m.(type) {
	case *wire.Subscribe:
		s.receiveSubscribe(r, m)
	case *wire.Publish:
		return s.receivePublish(r, m)
	case *wire.Fetch:
		s.receiveFetch(r, m)
	case *wire.TrackStatus:
		s.receiveTrackStatus(r, m)
	case *wire.PublishNamespace:
		offer(r, &Announcement{answerable: answerable{r}}, s.handler.OnPublishNamespace)
	case *wire.SubscribeNamespace:
		s.receivePrefix(&PrefixRequest{answerable: answerable{r}, tracks: m.Tracks && s.handler.OnSubscribeNamespace == nil, both: m.Tracks, params: m.Params})
	case *wire.SubscribeTracks:
		s.receivePrefix(&PrefixRequest{answerable: answerable{r}, tracks: true, params: m.Params})
	}
	return nil
}

// offer hands the peer's request to the application.
func offer[R role](r *request, role R, handle func(R)) {
	if r.role = role; handle == nil {
		r.refuse(CodeNotSupported, "")
	} else {
		handle(role)
	}
}

// An idSet holds the numbers of the peer's requests, which arrive nearly in order.
type idSet struct {
	// All below floor are in the set, and none from end on.
	floor, end uint64
	count      uint64
	above      map[uint64]bool
}

// maxIDsAboveGap bounds the memory that a skipped ID costs. Beyond it the IDs
// after the gap are no longer checked for repeats.
const maxIDsAboveGap = 1024

func (s *idSet) has(n uint64) bool { return n < s.floor || s.above[n] }

func (s *idSet) add(n uint64) bool {
	if s.has(n) {
		return false
	}
	s.end, s.count = max(s.end, n+1), s.count+1
	if n == s.floor {
		for s.floor++; s.above[s.floor]; s.floor++ {
			delete(s.above, s.floor)
		}
	} else if len(s.above) < maxIDsAboveGap {
		if s.above == nil {
			s.above = map[uint64]bool{}
		}
		s.above[n] = true
	}
	return true
}
