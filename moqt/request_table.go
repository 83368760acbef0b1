package moqt

import (
	"slices"
	"time"

	"github.com/plait-quic/plait/moqt/internal/wire"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
)

// A requestTable holds a session's requests until their streams are gone.
type requestTable struct {
	all, unopened []*request
	issued        uint64 // our request IDs
	peerIDs       idSet
	peerOpen      int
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
func (s *Session) nextRequestID() uint64 {
	s.requests.issued++
	return 2*(s.requests.issued-1) + 1 - s.peerParity()
}

func (s *Session) newRequest(name FullName, onEnd func(error)) *request {
	return &request{session: s, local: true, name: name, onEnd: onEnd}
}

var errTooManyRequests = &RequestError{Code: CodeExcessiveLoad, Reason: "too many requests", Retry: time.Second}

// issue sends a request of ours, whose answer may take wait longer than usual.
func (r *request) issue(role role, m wire.Request, wait time.Duration) {
	s := r.session
	r.role = role
	switch err := wire.CheckName(r.name.Namespace, r.name.Name); {
	case err != nil:
		r.abort(ResetInternalError, err)
	case s.closing:
		r.abort(ResetSessionClosed, ErrClosed)
	case len(s.requests.all) >= maxRequests:
		r.abort(ResetExcessiveLoad, errTooManyRequests)
	}
	if r.ended {
		return
	}
	r.id = s.nextRequestID()
	m.Head().ID = r.id
	r.send(m)
	r.timer.set(s.loop, answerTimeout+min(wait, wire.Milliseconds(1<<63)), r.timedOut)
	s.requests.all = append(s.requests.all, r)
	s.requests.unopened = append(s.requests.unopened, r)
	s.openStreams()
}

func (r *request) timedOut() {
	r.abort(ResetCanceled, &RequestError{Code: CodeTimeout, Reason: "the peer does not answer"})
}

// open gives streams to the requests that wait, in order.
func (t *requestTable) open() {
	blocked := false
	t.unopened = slices.DeleteFunc(t.unopened, func(r *request) bool {
		if blocked || r.after != nil && !r.after.settled {
			return false
		}
		blocked = !r.open()
		return !blocked
	})
}

func (t *requestTable) remove(r *request) {
	t.all, t.unopened = without(t.all, r), without(t.unopened, r)
}

// readEarly reads the requests that overtook SETUP.
func (t *requestTable) readEarly() {
	for _, r := range slices.Clone(t.all) {
		if !r.local {
			r.read()
		}
	}
}

func (s *Session) acceptRequest(stream *transport.EventStream) {
	r := &request{session: s, stream: stream}
	s.requests.all = append(s.requests.all, r)
	stream.SetClass(scheduler.Control)
	stream.SetHandler((*requestEvents)(r))
	r.read()
}

// admit checks what requests and updates share, and returns the tokens.
func (s *Session) admit(id uint64, params *wire.Params) (tokens [][]byte, err error) {
	if id%2 != s.peerParity() || !s.requests.peerIDs.add(id/2) {
		return nil, &SessionError{Code: SessionInvalidRequestID}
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

// begin takes the first message of the peer's request stream.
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
	switch {
	case s.control.goingAway:
		r.refuse(CodeGoingAway, "")
	case s.requests.peerOpen > s.config.MaxRequests:
		r.Reject(errTooManyRequests)
	case len(head.Namespace) > 0 && (head.Namespace[0] == "." || head.Namespace[0] == ".session"):
		// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-reserved-namespaces
		r.refuse(CodeDoesNotExist, "the namespace is reserved")
	default:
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
		offer(r, &Announcement{request: r}, s.handler.OnPublishNamespace)
	case *wire.SubscribeNamespace:
		s.receivePrefix(&PrefixRequest{request: r}, s.handler.OnSubscribeNamespace)
	case *wire.SubscribeTracks:
		s.receivePrefix(&PrefixRequest{request: r, tracks: true, paused: !m.Params.Forward.Or(true)}, s.handler.OnSubscribeTracks)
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
	s.end = max(s.end, n+1)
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
