package relay

import (
	"math"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/internal/wire"
)

// A merger makes one subgroup of the copies that several publishers send.
// Whichever copy brings the next object first leads, so a publisher may fall
// silent between two objects and no subscriber notices.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-multiple-publishers
type merger struct {
	flows map[place]*flow
	// past has the last object forwarded of the latest subgroups to end, and the
	// latest datagrams. It is kept only while there are several sources.
	past  map[place]uint64
	order []place
}

// maxPast bounds how far one publisher may lag another before its objects repeat.
const maxPast = 1024

// A place is a subgroup, or the location of a datagram.
type place struct {
	group, id uint64
	datagram  bool
}

// A flow is a subgroup on its way from a hub to the edges, which read only its
// first field.
type flow struct {
	subgroup moqt.Subgroup
	lead     *inflow
	// last is the latest object forwarded, and partial says that more of it follows.
	last                     uint64
	started, partial, closed bool
}

// An inflow is one source's stream of a subgroup. Its exported methods run on the
// source's loop, and the fields after the first two belong to the hub's.
type inflow struct {
	source   *source
	subgroup moqt.Subgroup

	flow    *flow // the one that it last led
	last    uint64
	started bool
	feeding bool // the object in progress is being forwarded
}

func (in *inflow) Write(o moqt.Object) error {
	if src := in.source; src.home == src.peer.shard {
		in.write(&o)
	} else {
		piece := o
		src.tell(func() { in.write(&piece) })
	}
	return nil
}

func (in *inflow) Close() { in.source.tell(in.close) }

func (in *inflow) Reset(code moqt.ResetCode) {
	in.source.tell(func() {
		if in.leads() {
			in.source.hub.endFlow(in.flow, func(w *moqt.SubgroupWriter) { w.Reset(code) })
		}
	})
}

func (in *inflow) place() place { return place{group: in.subgroup.Group, id: in.subgroup.ID} }

func (in *inflow) leads() bool { return in.flow != nil && in.flow.lead == in && !in.flow.closed }

// level reports whether the stream is exactly as far as the flow.
func (in *inflow) level(f *flow) bool { return !f.partial && in.started && in.last == f.last }

func (in *inflow) write(o *moqt.Object) {
	h := in.source.hub
	if in.source.heard = h.shard.loop.Now(); o.Offset == 0 {
		in.feeding = in.leads() || !in.source.retiring && in.takeLead(o.ID)
		in.last, in.started = o.ID, true
	}
	if !in.feeding || h.closed {
		return
	}
	f := in.flow
	first := !f.started
	f.last, f.started, f.partial = o.ID, true, !o.Complete()
	h.record(o)
	for _, e := range h.edges {
		h.send(e, f, o, first)
	}
}

// takeLead reports whether the object with this ID is the next to forward.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-closing-subgroup-streams
func (in *inflow) takeLead(id uint64) bool {
	h := in.source.hub
	f := h.flows[in.place()]
	switch last, ended := h.past[in.place()]; {
	case ended && id <= last:
		return false
	case f == nil || f.lead.source == in.source: // a publisher may start a new stream after a reset
		f = &flow{subgroup: in.subgroup}
		f.subgroup.Resumed = f.subgroup.Resumed || in.started
		h.flows[in.place()] = f
	case !in.level(f) && (f.partial || id == 0 || id-1 != f.last):
		return false
	}
	in.flow, f.lead = f, in
	return true
}

func (in *inflow) close() {
	h, f := in.source.hub, in.flow
	if !in.leads() {
		if f = h.flows[in.place()]; f == nil || !in.level(f) {
			return
		}
	}
	if f.subgroup.EndOfGroup && f.last != wire.WholeGroup && !h.closed {
		h.endGroup(wire.Location{Group: f.subgroup.Group, Object: f.last + 1})
	}
	f.last = math.MaxUint64
	h.endFlow(f, (*moqt.SubgroupWriter).Close)
}

func (h *hub) endFlow(f *flow, end func(*moqt.SubgroupWriter)) {
	f.closed = true
	at := f.lead.place()
	if h.flows[at] == f {
		delete(h.flows, at)
	}
	switch {
	case !f.partial:
		h.remember(at, f.last)
	case f.last > 0:
		h.remember(at, f.last-1)
	}
	if f.partial {
		h.cache.Abandon(wire.Location{Group: at.group, Object: f.last})
		h.shard.account()
	}
	for _, e := range h.edges {
		h.shard.forward(e.shard, func() { e.endFlow(f, end) })
	}
	h.wake()
}

// repeats reports whether another source has brought the datagram already.
func (h *hub) repeats(o *moqt.Object) bool {
	at := place{o.Group, o.ID, true}
	_, seen := h.past[at]
	h.remember(at, 0)
	return seen
}

func (h *hub) remember(at place, last uint64) {
	if len(h.sources) < 2 {
		return
	}
	if h.past == nil {
		h.past = map[place]uint64{}
	}
	if _, known := h.past[at]; !known {
		h.order = append(h.order, at)
	}
	h.past[at] = last
	if len(h.order) > maxPast {
		delete(h.past, h.order[0])
		h.order = h.order[1:]
	}
}

// leads reports whether a subgroup is being forwarded from the source.
func (m *merger) leads(src *source) bool {
	for _, f := range m.flows {
		if f.lead.source == src {
			return true
		}
	}
	return false
}

// flowing reports whether more of a group may be on its way.
func (m *merger) flowing(group uint64) bool {
	for at := range m.flows {
		if at.group == group {
			return true
		}
	}
	return false
}
