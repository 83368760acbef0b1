package moqt

import (
	"cmp"
	"errors"
	"time"

	"github.com/plait-quic/plait/moqt/internal/wire"
)

// A TrackHandler receives a track.
type TrackHandler struct {
	// OnAccept comes before any object.
	OnAccept func(TrackInfo)
	// OnObject receives whole objects: in order within a subgroup, and otherwise
	// as they arrive. The past that Join fetches comes here too, in its own order.
	OnObject func(Object)
	// OnSubgroupEnd follows the last object of a subgroup's stream. With an
	// error, the rest of the subgroup is not coming.
	OnSubgroupEnd func(Subgroup, error)
	// OnJoined says that the past has arrived, or why it will not.
	OnJoined func(error)
	// OnUpdated says that the publisher has accepted an update, and how far the
	// track had got by then. Updates in quick succession may share one call.
	OnUpdated func(TrackInfo)
	// OnSubgroup, if set, takes streams piece by piece, in place of OnObject and
	// OnSubgroupEnd. Datagrams still come to OnObject.
	OnSubgroup func(Subgroup) SubgroupSink
	// OnEnd comes once, last. It is nil if the track ended and all its streams
	// have. A refusal is a [*RequestError], and an early end a [*DoneError].
	OnEnd func(error)
}

// A SubgroupSink takes the pieces of a subgroup's objects, and then Close or
// Reset. A [*SubgroupWriter] is one. An error stops the stream, and Reset follows.
// The interface will not gain methods.
type SubgroupSink interface {
	Write(Object) error
	Close()
	Reset(ResetCode)
}

// A Subscription is the subscriber's end of one: our SUBSCRIBE, or the peer's PUBLISH.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-subscriptions
type Subscription struct {
	answerable
	handler TrackHandler
	options SubscribeOptions
	info    TrackInfo
	// asked is our SUBSCRIBE, which may be sent again until waitUntil.
	asked     *wire.Subscribe
	waitUntil time.Time

	alias           uint64
	hasAlias        bool
	defaultPriority uint8
	endOfTrack      wire.Optional[Location]
	// nextGroup follows the largest that is known, and is zero if none is.
	nextGroup uint64

	streams []*inStream
	seen    uint64 // streams so far
	join    *Fetch
	// joinedTo is where the fetched past ends.
	joinedTo wire.Optional[Location]

	done *wire.PublishDone
	// Whether a stream has ended, and a datagram has come, since the timer was set.
	progress, datagrams bool
}

// Subscribe asks for the objects that a track publishes from now on.
func (s *Session) Subscribe(name FullName, options SubscribeOptions, h TrackHandler) *Subscription {
	sub := &Subscription{answerable: answerable{s.newRequest(name, h.OnEnd)}, handler: h, options: options}
	m := &wire.Subscribe{RequestHead: wire.RequestHead{Namespace: name.Namespace, Params: options.params()}, Name: name.Name}
	m.Params.Rendezvous = nonzero(options.Wait)
	m.Params.NewGroup.Set = options.NewGroup
	// A SUBSCRIBE that overtook the end of the last one would be a duplicate.
	for _, r := range s.requests.all {
		if _, ok := r.role.(*Subscription); ok && r.ended && r.name.equal(name) && !s.draft.AllowsDuplicates() {
			sub.after = r
		}
	}
	sub.asked, sub.waitUntil = m, s.loop.Now().Add(options.Wait)
	sub.issue(sub, m, options.Wait)
	return sub
}

// askAgain stands in for a rendezvous, in a draft that has none. It reports
// whether it has dealt with the refusal.
func (sub *Subscription) askAgain(code RequestCode) bool {
	s := sub.session
	if code != CodeDoesNotExist || sub.options.Wait <= 0 || s.draft.HasRendezvous() {
		return false
	}
	sub.carrier, sub.first = nil, sub.asked
	s.requests.dequeue(sub.request) // an update may be waiting
	if left := sub.waitUntil.Sub(s.loop.Now()); left <= 0 {
		sub.abort(ResetCanceled, &RequestError{Code: CodeTimeout, Reason: "no publisher came"})
	} else {
		sub.timer.set(s.loop, min(left, pollInterval), func() {
			sub.timer.set(s.loop, answerTimeout, sub.timedOut)
			s.requests.enqueue(sub.request)
		})
	}
	return true
}

// Name returns the track's name.
func (sub *Subscription) Name() FullName { return sub.name }

func (sub *Subscription) accepted(m wire.Message) error {
	ok, is := m.(*wire.SubscribeOK)
	if !is {
		return errUnexpected
	}
	if err := sub.learn(ok.Alias, &ok.Params, ok.Properties); err != nil {
		return err
	}
	if refusal := unsupported(ok.Properties); refusal != nil {
		sub.abort(ResetCanceled, refusal)
	}
	sub.start()
	return nil
}

func (s *Session) receivePublish(r *request, m *wire.Publish) error {
	r.name.Name = m.Name
	sub := &Subscription{answerable: answerable{r}}
	for _, other := range roles(s, func(other *Subscription) bool {
		return !s.draft.AllowsDuplicates() && other.done == nil && other.name.equal(r.name)
	}) {
		if !other.local || other.answered {
			r.refuse(CodeDuplicateSubscription, "")
			return nil
		}
		other.abort(ResetCanceled, &RequestError{Code: CodeDuplicateSubscription, Reason: "the peer published the track itself"})
	}
	if err := sub.learn(m.Alias, &m.Params, m.Properties); err != nil {
		return err
	}
	if refusal := unsupported(m.Properties); refusal != nil {
		r.role = sub
		r.reject(refusal)
		return nil
	}
	offer(r, sub, s.handler.OnPublish)
	return nil
}

// learn takes what the publisher says of the track.
func (sub *Subscription) learn(alias uint64, params *wire.Params, properties Properties) error {
	if err := sub.session.in.checkAlias(alias, sub.name); err != nil {
		return err
	}
	sub.alias, sub.hasAlias, sub.info = alias, true, trackInfo(params, properties)
	if sub.info.HasLargest {
		sub.nextGroup = sub.info.Largest.Group + 1
	}
	sub.defaultPriority = defaultPriority
	if v, ok := properties.Uint(wire.PropertyPriority); ok {
		sub.defaultPriority = uint8(v)
	}
	return nil
}

// Accept accepts the peer's PUBLISH. From draft 19 on that is too late for Order.
func (sub *Subscription) Accept(options SubscribeOptions, h TrackHandler) {
	if !sub.pending() {
		return
	}
	sub.options, sub.handler, sub.onEnd, sub.ranges = options, h, h.OnEnd, options.Select.filters()
	if invalid := checkRanges(nil, sub.ranges); invalid != nil {
		sub.Reject(invalid)
		return
	}
	params := options.params()
	params.Forward = wire.Some(!options.Paused)
	sub.session.fitRanges(&params)
	if sub.accept(&wire.RequestOK{Params: params, AcceptsPublish: true}) {
		sub.session.later(sub.start)
	}
}

func (sub *Subscription) start() {
	if !sub.ended {
		call(sub.handler.OnAccept, sub.info)
	}
	switch {
	case sub.ended || sub.options.Join <= 0:
	case sub.session.draft.JoinsAnySubscription() || sub.local && sub.update == nil:
		sub.fetchPast(wire.RelativeJoining)
	default:
		sub.fetchPast(wire.Standalone)
	}
	if !sub.ended {
		sub.session.in.bind(sub)
		sub.drain()
	}
}

// fetchPast fetches up to where the subscription began. It asks only now, when
// it knows that there is a past.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-joining-fetches
func (sub *Subscription) fetchPast(kind wire.FetchKind) {
	if !sub.info.HasLargest {
		call(sub.handler.OnJoined, nil)
		return
	}
	end := sub.info.Largest
	sub.joinedTo = wire.Some(end)
	back := min(uint64(sub.options.Join-1), end.Group)
	options := FetchOptions{Start: Location{Group: end.Group - back}, End: end, Priority: sub.options.Priority, Select: sub.options.Select}
	m := options.message(sub.name)
	m.Kind, m.Joins, m.JoinStart = kind, sub.id, back
	sub.join = sub.session.fetch(sub.name, m, FetchHandler{OnObject: sub.handler.OnObject, OnEnd: func(err error) {
		if sub.join = nil; sub.ended {
			return
		}
		if e, ok := errors.AsType[*RequestError](err); ok && e.Code == CodeInvalidJoin && kind != wire.Standalone {
			sub.fetchPast(wire.Standalone) // the subscription has ended meanwhile
			return
		}
		call(sub.handler.OnJoined, err)
		sub.drain()
	}})
}

// Update changes the Priority, Paused, Select and the timeouts to what the
// options say, changes the Filter unless it is zero, and acts on NewGroup. If the publisher
// refuses, the subscription ends.
func (sub *Subscription) Update(options SubscribeOptions) {
	if sub.ended || sub.pending() {
		return
	}
	params := options.update(&sub.options)
	if invalid := checkRanges(nil, options.Select.filters()); invalid != nil {
		sub.abort(ResetInternalError, invalid)
		return
	}
	if options.NewGroup && sub.info.Properties.dynamicGroups() {
		params.NewGroup = wire.Some(sub.nextGroup)
	}
	options.Wait, options.Join, options.Filter = sub.options.Wait, sub.options.Join, cmp.Or(options.Filter, sub.options.Filter)
	sub.options, sub.ranges = options, options.Select.filters()
	if params.Filter.Value.Kind >= wire.AbsoluteStart {
		sub.joinedTo.Set = false
	}
	sub.sendUpdate(&params)
}

// The sender of a PUBLISH may update it, which can only renew its token.
func (sub *Subscription) updateScope() wire.Scope {
	if sub.local {
		return 0
	}
	return wire.ScopeUpdatePublish
}
