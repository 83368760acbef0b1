package moqt

import (
	"errors"
	"math"

	"github.com/plait-quic/plait/moqt/internal/wire"
)

// A Publication is the publisher's end of a subscription: the peer's SUBSCRIBE,
// or our PUBLISH. It ends with nil once the end of its track is delivered.
type Publication struct {
	sender
	track    *Track
	serial   uint64 // among the track's publications
	onAccept func()
	// asked is the subscriber's parameters so far, from its SUBSCRIBE or
	// SUBSCRIBE_TRACKS on.
	asked wire.Params

	forward  bool
	start    Location
	endGroup uint64
	// joining is the largest object when forwarding began, where a joining fetch ends.
	joining wire.Optional[wire.Location]
	// resumed counts the times that forwarding began again.
	resumed   int
	datagrams datagrams

	// ending is the PUBLISH_DONE to send once the streams are acknowledged.
	ending *wire.PublishDone
}

func (s *Session) publication(name FullName) *Publication {
	if found := roles(s, func(p *Publication) bool { return !p.shut && p.name.equal(name) }); found != nil {
		return found[0]
	}
	return nil
}

func (s *Session) receiveSubscribe(r *request, m *wire.Subscribe) {
	r.name.Name = m.Name
	if !s.draft.AllowsDuplicates() && s.publication(r.name) != nil {
		r.refuse(CodeDuplicateSubscription, "")
		return
	}
	p := &Publication{asked: m.Params}
	p.init(r, p, &m.Params)
	offer(r, p, orTracks(s.handler.OnSubscribe, r, (*Publication).Accept))
}

// Publish offers the peer a track of the session's loop, and starts to send it at once.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-publish
func (s *Session) Publish(t *Track, h RequestHandler) *Publication {
	return s.publish(t, h, wire.Params{}, nil)
}

func (s *Session) publish(t *Track, h RequestHandler, defaults wire.Params, ranges wire.RangeFilters) *Publication {
	defaults.Forward = wire.Some(defaults.Forward.Or(true))
	p := &Publication{onAccept: h.OnAccept, asked: defaults}
	p.init(s.newRequest(t.name, h.OnEnd), p, &defaults)
	params := wire.Params{Largest: t.info.largest(), Forward: defaults.Forward, Order: defaults.Order}
	p.issue(p, &wire.Publish{
		RequestHead: wire.RequestHead{Namespace: t.name.Namespace, Params: params},
		Name:        t.name.Name, Alias: p.number, Properties: t.info.Properties,
	}, 0)
	if p.ranges = ranges; !p.ended {
		p.attach(t, &defaults)
	}
	return p
}

// Name returns the track's name.
func (p *Publication) Name() FullName { return p.name }

// Options returns what the subscriber has asked for so far, except a Select,
// which the track applies. A Join comes as a fetch of its own.
func (p *Publication) Options() SubscribeOptions {
	a := &p.asked
	return SubscribeOptions{
		Wait: a.Rendezvous.Value, Filter: Filter{a.Filter.Value}, Priority: a.Priority.Value, Order: GroupOrder(a.Order.Value),
		Paused: !a.Forward.Or(true), ObjectTimeout: a.ObjectTimeout.Value, SubgroupTimeout: a.SubgroupTimeout.Value,
		NewGroup: a.NewGroup.Set,
	}
}

// Accept answers the peer's SUBSCRIBE with a track of the session's loop.
func (p *Publication) Accept(t *Track) {
	if t.loop != p.session.loop {
		p.Reject(errOtherLoop)
	}
	if !p.pending() {
		return
	}
	if f := p.asked.Filter.Value; f.Kind == wire.AbsoluteRange && t.info.HasLargest && f.EndGroup < t.info.Largest.Group {
		p.refuse(CodeInvalidRange, "the range has been published already")
		return
	}
	if !p.accept(&wire.SubscribeOK{Alias: p.number, Params: wire.Params{Largest: t.info.largest()}, Properties: t.info.Properties}) {
		return
	}
	p.asked.Forward = wire.Some(p.asked.Forward.Or(true))
	p.attach(t, &p.asked)
	p.session.later(p.session.resolveJoins)
}

func (p *Publication) attach(t *Track, params *wire.Params) {
	p.track, p.endGroup, p.joining = t, math.MaxUint64, t.info.largest()
	order, _ := t.info.Properties.Uint(PropertyGroupOrder)
	p.descending = order == wire.Descending
	p.apply(params)
	t.add(p)
}

// apply acts on parameters that asked has taken in.
func (p *Publication) apply(params *wire.Params) {
	t := p.track
	if params.Order.Set {
		p.descending = params.Order.Value == wire.Descending
	}
	if params.Priority.Set {
		p.priority = params.Priority.Value
		p.reorder()
	}
	if params.Filter.Set {
		p.start, p.endGroup = Filter{params.Filter.Value}.bounds(&t.info)
	}
	p.objectTimeout = sooner(p.asked.ObjectTimeout.Value, t.info.Properties.duration(PropertyObjectTimeout))
	p.subgroupTimeout = sooner(p.asked.SubgroupTimeout.Value, t.info.Properties.duration(PropertySubgroupTimeout))
	if p.session.draft.HasOneTimeout() {
		p.subgroupTimeout = sooner(p.subgroupTimeout, p.objectTimeout)
	}
	if params.Forward.Value && !p.forward {
		if p.resumed++; p.session.draft.JoinsAnySubscription() {
			p.joining = t.info.largest()
		}
	}
	p.forward = params.Forward.Or(p.forward)
	if params.NewGroup.Set {
		t.requestGroup(params.NewGroup.Value)
	}
}

func (p *Publication) accepted(m wire.Message) error {
	if err := p.session.draft.CheckOK(m, wire.PublishOK); err != nil {
		return err
	}
	// PUBLISH_OK names no largest object, so the subscriber goes by the one in
	// the PUBLISH, and the filter and a joining fetch must too.
	params, joining := m.(*wire.RequestOK).Params, p.joining
	if invalid := checkRanges(p.ranges, params.Ranges); invalid != nil {
		p.stop(ResetCanceled, DoneUpdateFailed, invalid) // an answer cannot be refused
		return nil
	}
	p.ranges, params.Forward = p.ranges.Updated(params.Ranges), wire.Some(params.Forward.Or(true))
	wasForwarding := p.forward
	p.asked.Merge(&params)
	p.apply(&params)
	p.joining = joining
	if params.Filter.Set && wasForwarding {
		p.start, _ = Filter{params.Filter.Value}.bounds(&TrackInfo{Largest: Location(joining.Value), HasLargest: joining.Set})
	}
	if p.onAccept != nil {
		p.onAccept()
	}
	p.streamChanged()
	return nil
}

func (*Publication) updateScope() wire.Scope { return wire.ScopeUpdateSubscription }

// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-updating-subscriptions
func (p *Publication) updated(params *wire.Params) {
	if p.asked.Merge(params); p.track != nil {
		p.apply(params)
		p.acknowledge(wire.Params{Largest: p.track.info.largest()})
	}
}

// timeoutsOf returns the timeouts of a subgroup whose first object overrides the
// track's, or nil.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-19.html#name-delivery-timeouts-and-data-
func (p *Publication) timeoutsOf(first Properties) *timeouts {
	if !p.session.draft.TimesSubgroups() {
		return nil
	}
	object, hasObject := first.Uint(PropertyObjectTimeout)
	subgroup, hasSubgroup := first.Uint(PropertySubgroupTimeout)
	if hasSubgroup {
		// The draft gives the same type to LOC's TIMESTAMP, which a TIMESCALE gives away.
		_, scaled := first.Uint(wire.PropertyTimescale)
		_, trackScaled := p.track.info.Properties.Uint(wire.PropertyTimescale)
		hasSubgroup = !scaled && !trackScaled
	}
	if !hasObject && !hasSubgroup {
		return nil
	}
	own := p.timeouts
	if hasObject {
		own.objectTimeout = sooner(p.asked.ObjectTimeout.Value, wire.Milliseconds(object))
	}
	if hasSubgroup {
		own.subgroupTimeout = sooner(p.asked.SubgroupTimeout.Value, wire.Milliseconds(subgroup))
	}
	return &own
}

// wants applies all but the range filters. Nobody gets what their draft cannot number.
func (p *Publication) wants(o *Object) bool {
	return p.forward && p.ending == nil && o.Group <= p.endGroup && o.Location().Compare(p.start) >= 0 && p.canNumber(o)
}

// conclude has PUBLISH_DONE follow the data. The draft lets it overtake, but
// then a subscriber cannot tell a slow stream from one that will never come.
func (p *Publication) conclude(status DoneStatus, reason string) {
	if p.ending == nil {
		p.ending = &wire.PublishDone{Status: uint64(status), Reason: reason}
		p.streamChanged()
	}
}

func (p *Publication) streamChanged() {
	p.track.progress()
	if p.ending != nil && len(p.streams) == 0 && !p.shut && p.answered && p.followsDatagrams() {
		p.sendDone()
	}
}

func (p *Publication) sendDone() {
	p.ending.Streams = p.opened
	_ = p.send(p.ending) // which always fits
	p.finish()
}

// stop ends the subscription without waiting for its streams.
func (p *Publication) stop(code ResetCode, status DoneStatus, err error) {
	if !p.ended {
		p.retire(code)
		p.ending = &wire.PublishDone{Status: uint64(status)}
		p.sendDone()
		p.end(err)
	}
}

func (p *Publication) fallBehind() {
	p.stop(ResetTooFarBehind, DoneTooFarBehind, &DoneError{Status: DoneTooFarBehind})
}

func (p *Publication) cleanUp(err error) {
	p.retire(ResetCanceled)
	p.datagrams.drop()
	if p.track == nil {
		p.session.later(p.session.resolveJoins)
		return
	}
	// A subscriber that leaves of its own accord has all that it wanted.
	reset, isReset := errors.AsType[*ResetError](err)
	if p.session.peerLeft || isReset && (reset.Code == ResetCanceled || p.shut) {
		err = nil
	}
	p.session.later(func() { p.track.remove(p, err) })
}
