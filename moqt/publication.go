package moqt

import (
	"errors"
	"math"
	"time"

	"github.com/plait-quic/plait/moqt/internal/wire"
	"github.com/plait-quic/plait/scheduler"
)

// A Publication is the publisher's end of a subscription: the peer's SUBSCRIBE,
// or our PUBLISH. It ends with nil once the end of its track is delivered.
type Publication struct {
	sender
	track    *Track
	serial   uint64 // among the track's publications
	onAccept func()
	// asked is the SUBSCRIBE's parameters, until there is a track to apply them to.
	asked wire.Params

	forward  bool
	start    Location
	endGroup uint64
	// joining is the largest object when forwarding began, where a joining fetch ends.
	joining wire.Optional[wire.Location]
	// resumed counts the times that forwarding began again.
	resumed int
	// lastDatagram is the order of the least urgent datagram.
	lastDatagram wire.Optional[scheduler.Order]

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
	if s.publication(r.name) != nil {
		r.refuse(CodeDuplicateSubscription, "")
		return
	}
	p := &Publication{asked: m.Params}
	p.init(r, p, &m.Params)
	offer(r, p, orTracks(s.handler.OnSubscribe, r, (*Publication).Accept))
}

// Publish offers the peer a track of the session's loop, and starts to send it at once.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-publish
func (s *Session) Publish(t *Track, h RequestHandler) *Publication { return s.publish(t, h, true) }

func (s *Session) publish(t *Track, h RequestHandler, forward bool) *Publication {
	p := &Publication{onAccept: h.OnAccept}
	p.init(s.newRequest(t.name, h.OnEnd), p, &wire.Params{})
	params := wire.Params{Largest: t.info.largest(), Forward: wire.Some(forward)}
	p.issue(p, &wire.Publish{
		RequestHead: wire.RequestHead{Namespace: t.name.Namespace, Params: params},
		Name:        t.name.Name, Alias: p.number, Properties: t.info.Properties,
	}, 0)
	if !p.ended {
		p.attach(t, &params)
	}
	return p
}

// Name returns the track's name.
func (p *Publication) Name() FullName { return p.name }

// Wait returns how long the subscriber will wait for the track to have a publisher.
func (p *Publication) Wait() time.Duration { return p.asked.Rendezvous.Value }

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
	p.accept(&wire.SubscribeOK{Alias: p.number, Params: wire.Params{Largest: t.info.largest()}, Properties: t.info.Properties})
	p.asked.Forward = wire.Some(p.asked.Forward.Or(true))
	p.attach(t, &p.asked)
	p.session.later(p.session.resolveJoins)
}

func (p *Publication) attach(t *Track, params *wire.Params) {
	p.track, p.endGroup = t, math.MaxUint64
	order, _ := t.info.Properties.Uint(PropertyGroupOrder)
	p.descending = order == wire.Descending
	p.objectTimeout = t.info.Properties.duration(PropertyObjectTimeout)
	p.subgroupTimeout = t.info.Properties.duration(PropertySubgroupTimeout)
	p.apply(params)
	t.add(p)
}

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
	if params.ObjectTimeout.Set {
		p.objectTimeout = sooner(params.ObjectTimeout.Value, t.info.Properties.duration(PropertyObjectTimeout))
	}
	if params.SubgroupTimeout.Set {
		p.subgroupTimeout = sooner(params.SubgroupTimeout.Value, t.info.Properties.duration(PropertySubgroupTimeout))
	}
	if params.Forward.Value && !p.forward {
		p.joining = t.info.largest()
		p.resumed++
	}
	p.forward = params.Forward.Or(p.forward)
	if params.NewGroup.Set {
		t.requestGroup(params.NewGroup.Value)
	}
}

func (p *Publication) accepted(m wire.Message) error {
	if err := checkOK(m, wire.ScopePublishOK); err != nil {
		return err
	}
	// PUBLISH_OK names no largest object, so the subscriber goes by the one in
	// the PUBLISH, and the filter and a joining fetch must too.
	params, joining := m.(*wire.RequestOK).Params, p.joining
	params.Forward = wire.Some(params.Forward.Or(true))
	wasForwarding := p.forward
	p.apply(&params)
	if params.Filter.Set && wasForwarding {
		p.start, _ = Filter{params.Filter.Value}.bounds(&TrackInfo{Largest: Location(joining.Value), HasLargest: joining.Set})
	}
	if p.onAccept != nil {
		p.onAccept()
	}
	p.streamChanged()
	return nil
}

// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-updating-subscriptions
func (p *Publication) updated(params *wire.Params) error {
	if err := params.Check(wire.ScopeUpdateSubscription); err != nil {
		return err
	}
	if p.track == nil {
		p.asked.Merge(params)
		p.acknowledge(wire.Params{})
		return nil
	}
	p.apply(params)
	p.acknowledge(wire.Params{Largest: p.track.info.largest()})
	return nil
}

func (p *Publication) wants(l Location) bool {
	return p.forward && p.ending == nil && l.Group <= p.endGroup && l.Compare(p.start) >= 0
}

func (p *Publication) sendDatagram(o *Object) {
	s := p.session
	if !s.ready { // only a PUBLISH gets here, and a datagram does not wait
		return
	}
	order := p.orderOf(o.Priority, 0) // those of equal priority leave as they came
	if order.Major >= p.lastDatagram.Value.Major {
		p.lastDatagram = wire.Some(order)
	}
	b := append(s.draft.AppendDatagram(s.out.scratch[:0], p.number, s.out.headerOf(o)), o.Payload...)
	s.out.scratch = b
	d := s.extensions.direct(&p.sender, o)
	if timeout := sooner(p.objectTimeout, p.subgroupTimeout); timeout > 0 && d.Deadline.IsZero() {
		d.Deadline = s.loop.Now().Add(timeout)
	}
	// One that is too large, or finds the queue full, is as good as lost.
	if id, err := s.link.sendDatagram(b, order, *d); err == nil {
		s.extensions.queued(id)
	}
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
	if p.ending == nil || len(p.streams) > 0 || p.shut || !p.answered {
		return
	}
	if p.lastDatagram.Set && p.stream != nil { // queue up behind the datagrams
		order := p.lastDatagram.Value
		order.Minor = math.MaxUint64
		p.stream.SetClass(scheduler.Normal)
		p.stream.SetOrder(order)
	}
	p.sendDone()
}

func (p *Publication) sendDone() {
	p.ending.Streams = p.opened
	p.send(p.ending)
	p.finish()
}

func (p *Publication) fallBehind() {
	p.retire(ResetTooFarBehind)
	p.ending = &wire.PublishDone{Status: uint64(DoneTooFarBehind)}
	p.sendDone()
	p.end(&DoneError{Status: DoneTooFarBehind})
}

func (p *Publication) cleanUp(err error) {
	p.retire(ResetCanceled)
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
