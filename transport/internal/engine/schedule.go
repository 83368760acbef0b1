package engine

import (
	"slices"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/internal/outbox"
	"github.com/plait-quic/plait/transport/internal/paths"
	"github.com/plait-quic/plait/transport/internal/sendq"
)

const (
	// turnSize is the most that a source sends before its equals get their turn,
	// and its path is chosen again. It is one full segmentation batch.
	turnSize = 62 << 10
	// maxCopies bounds the duplicates that wait for one path. The oldest give way.
	maxCopies = 4096
)

// sendData fills the paths' room from the send queue.
func (c *Conn) sendData(b *builder) {
	c.sendCopies(b)
	if c.classed {
		c.sendByClass(b)
	} else {
		c.sendByRank(b)
	}
	c.sendCopies(b)
}

// sendByRank sends the best rank first.
func (c *Conn) sendByRank(b *builder) {
	for !b.stalled && c.anyRoom(b) {
		e, ok := c.describeNext(b)
		if e == nil {
			break
		}
		if !ok {
			continue
		}
		if p, choice, bound := c.assign(b, e); !c.fits(b, p, c.shared.head.MinRoom) {
			c.queue.Park(e, &p.Lane, bound)
		} else if c.letThrough(e, p) {
			c.takeTurn(b, e, p, choice, false)
		}
	}
}

// describeNext returns the next entry or nil, and whether it has bytes that can go.
// Those are then in the shared head.
func (c *Conn) describeNext(b *builder) (e *sendq.Entry, ok bool) {
	(*controlSource)(c).Refresh()
	switch e = c.queue.Next(); {
	case e == nil:
	case !e.Source.Describe(b.now, &c.shared.head):
		e.Source.Refresh()
	case c.shared.head.Starved:
		c.queue.Park(e, &c.queue.Starved, 0)
	default:
		return e, true
	}
	return e, false
}

// assign finds the path of e's next bytes, and how many are now bound to it.
func (c *Conn) assign(b *builder, e *sendq.Entry) (p *paths.Path, choice scheduler.Choice, bound int) {
	h := &c.shared.head
	if p, choice = c.place(b, e, h); choice.Bind && h.Kind == scheduler.NewData && h.Message != 0 {
		e.Source.Bind(p.ID)
		bound = h.Size
	}
	return p, choice, bound
}

// letThrough reports whether the interleaving budget lets e take p.
func (c *Conn) letThrough(e *sendq.Entry, p *paths.Path) bool {
	return c.shared.head.Message == 0 || c.queue.Admit(e, &c.shared.head, &p.Lane, c.round(p))
}

func (c *Conn) round(p *paths.Path) sendq.Round {
	const frameHeader = 8
	packets := p.Sender.Window() / p.Sender.MTU.Size()
	return sendq.Round{Sure: p.Sender.ConservativeWindow(), Full: packets * (c.payloadRoom(p) - frameHeader)}
}

// minUsefulRoom is the least room that keeps a round going for an open packet's sake.
const minUsefulRoom = 32

func (c *Conn) anyRoom(b *builder) bool {
	for _, p := range c.paths.Eligible {
		if c.fits(b, p, minUsefulRoom) {
			return true
		}
	}
	return false
}

// fits reports whether p can take a frame that needs room, in the open packet or a new one.
func (c *Conn) fits(b *builder, p *paths.Path, room int) bool {
	return b.room(p) > 0 || b.holds(p, room)
}

// reserve leaves a packet open on p that has room, or reports that it cannot.
func (c *Conn) reserve(b *builder, p *paths.Path, room int) bool {
	if b.holds(p, room) {
		return true
	}
	if b.room(p) > 0 && c.openData(b, p, room) {
		if b.pkt.Room() >= room {
			return true
		}
		// It shares a datagram with the handshake, and needs one of its own.
		if b.finish(); c.openData(b, p, room) {
			return true
		}
	}
	p.Room = 0
	return false
}

// takeTurn writes e's next frames on p, until they need a new decision, and returns
// their size. With repeat they are to be duplicated later.
func (c *Conn) takeTurn(b *builder, e *sendq.Entry, p *paths.Path, choice scheduler.Choice, repeat bool) (sent int) {
	h, budget := &c.shared.head, turnSize
	if choice.Bytes > 0 {
		budget = min(budget, choice.Bytes)
	}
	for outcome := sendq.Full; outcome == sendq.Full && sent < budget && c.reserve(b, p, h.MinRoom); {
		room := b.pkt.Room()
		outcome = e.Source.Write(b.now, &b.pkt, p.ID)
		sent += max(room-b.pkt.Room(), 1)
		if choice.Copies != 0 && h.Kind != scheduler.ControlFrames && h.Kind != scheduler.Datagram {
			c.queueCopies(p, b.pkt.Refs[len(b.pkt.Refs)-1], choice.Copies)
		}
		if repeat {
			p.Share.Repeats.Add(b.now, b.pkt.Refs[len(b.pkt.Refs)-1])
		}
	}
	if h.Kind != scheduler.ControlFrames {
		c.paths.OnData(b.now, true)
	}
	e.Source.Refresh()
	c.queue.Yield(e)
	return sent
}

// fillProbe gives a probe the most urgent data, if that fits.
func (c *Conn) fillProbe(b *builder, p *paths.Path) {
	h := &c.shared.head
	for e := c.queue.Next(); e != nil; e = c.queue.Next() {
		ok := e.Source.Describe(b.now, h) && !h.Starved && b.pkt.Room() >= h.MinRoom && c.classifyProbe(b, e)
		if ok {
			e.Source.Write(b.now, &b.pkt, p.ID)
		}
		if e.Source.Refresh(); !ok {
			return
		}
	}
}

// place asks the scheduler where e's next bytes go.
func (c *Conn) place(b *builder, e *sendq.Entry, h *sendq.Head) (*paths.Path, scheduler.Choice) {
	eligible := c.paths.Eligible
	if len(eligible) == 1 {
		return eligible[0], scheduler.Choice{}
	}
	views, item := c.view(b, e), &c.shared.item
	*item = scheduler.Item{
		Now: b.now, Kind: h.Kind, Directive: h.Directive, Size: h.Size, Following: h.Following,
		Backlog: c.streams.Backlog() + c.datagrams.Backlog(), Saturated: h.Saturated, SendWindow: h.SendWindow,
		Bound: c.indexOf(h.Bound), Failed: c.indexOf(h.Failed), Affinity: scheduler.None,
	}
	if h.Directive != nil {
		item.Affinity = c.indexOf(c.queue.History.Path(h.Directive.Affinity))
	}
	choice := c.scheduler.Pick(views, item)
	carries := func(i int) bool { return c.payloadRoom(eligible[i]) >= h.MinRoom }
	if choice.Path < 0 || choice.Path >= len(eligible) || !carries(choice.Path) {
		choice = scheduler.Choice{Path: scheduler.None}
		for i, p := range eligible {
			if carries(i) && (choice.Path < 0 || p.Sender.RTT().Smoothed() < eligible[choice.Path].Sender.RTT().Smoothed()) {
				choice.Path = i
			}
		}
	}
	return eligible[choice.Path], choice
}

// view shows the eligible paths to the scheduler, as e finds them.
func (c *Conn) view(b *builder, e *sendq.Entry) []scheduler.Path {
	views := c.shared.views[:0]
	for _, p := range c.paths.Eligible {
		s, rtt := &p.Sender, p.Sender.RTT()
		v := scheduler.Path{
			ID: p.ID, Labels: p.Labels, RTT: rtt.Smoothed(), RTTVariation: rtt.Variation(), MinRTT: rtt.Min(),
			Window: s.Window(), InFlight: s.InFlight(), MSS: s.MTU.Size(), Rate: float64(s.Rate()), Loss: s.Loss,
			Room: max(b.room(p), 0), Queued: p.Lane.Queued(e, b.class), Timeouts: s.Timeouts(),
			SmoothedInFlight: s.SmoothedInFlight, SinceAck: b.now.Sub(s.AckedAt()),
		}
		if b.holds(p, minUsefulRoom) {
			v.Room += b.pkt.Room()
		} else if b.path == p {
			v.InFlight += p.Room - b.room(p)
		}
		if p.Share != nil && p.Share.Round.Lent > 0 && v.Room > 0 {
			// The window that the class sees has room, whatever lower ones have in flight.
			v.InFlight = min(v.InFlight, max(v.Window-max(v.Room, v.MSS), 0))
		}
		views = append(views, v)
	}
	c.shared.views = views
	return views
}

func (c *Conn) indexOf(path sendq.OptionalPath) int {
	return slices.IndexFunc(c.paths.Eligible, func(p *paths.Path) bool { return sendq.On(p.ID) == path })
}

// routeAck lets the scheduler overrule the usual carrier of p's acknowledgment.
func (c *Conn) routeAck(router scheduler.AckRouter, b *builder, p, usual *paths.Path) *paths.Path {
	if arrival := slices.Index(c.paths.Eligible, p); arrival >= 0 && len(c.paths.Eligible) > 1 {
		if i := router.RouteAck(c.view(b, nil), arrival); i >= 0 && i < len(c.paths.Eligible) {
			return c.paths.Eligible[i]
		}
	}
	return usual
}

func (c *Conn) queueCopies(original *paths.Path, ref outbox.Ref, onto uint64) {
	for i, p := range c.paths.Eligible {
		if onto&(1<<i) != 0 && p != original {
			if p.Copies.Len() == maxCopies {
				p.Copies.Drop()
			}
			p.Copies.Push(ref)
		}
	}
}

// sendCopies writes the duplicates that are still of use.
func (c *Conn) sendCopies(b *builder) {
	for _, p := range c.paths.Eligible {
		for p.Copies.Len() > 0 {
			ref := p.Copies.At(0)
			if c.streams.Needs(ref) && !c.reserve(b, p, minUsefulRoom) {
				break
			}
			if !c.streams.WriteCopy(&b.pkt, ref) {
				p.Copies.Drop()
			}
		}
	}
}
