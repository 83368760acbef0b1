package engine

import (
	"cmp"
	"math"
	"time"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/internal/paths"
	"github.com/plait-quic/plait/transport/internal/sendq"
	"github.com/plait-quic/plait/transport/internal/share"
)

// This file is the send round of a connection that uses classes. Others never come here.

// maxRepeated is the size of the largest critical message that is duplicated.
const maxRepeated = packet.MinDatagramSize

// beginClasses starts a round on each path's share.
func (c *Conn) beginClasses(now time.Time, healthy bool) {
	for _, p := range c.paths.Live {
		if p.Share == nil {
			p.Share = share.New(&p.Sender)
		}
		p.Share.Begin(now)
	}
	// While any path is healthy, the survey has moved the data there.
	if !healthy && c.handshake == nil {
		for _, p := range c.paths.Eligible {
			p.Share.Renew(now)
		}
	}
}

// endClasses returns when the classes next need a round, or the zero time.
func (c *Conn) endClasses(now time.Time) (at time.Time) {
	for _, p := range c.paths.Eligible {
		if renewAt := p.Share.RenewAt(); renewAt.After(now) {
			at = paths.Earliest(at, renewAt)
		}
	}
	for _, p := range c.paths.Live {
		at = paths.Earliest(at, p.Share.Repeats.NextAt(now))
	}
	return at
}

// sendByClass is sendByRank with each class seeing the room that the paths' shares
// give it, and waiting where their shapers hold it.
func (c *Conn) sendByClass(b *builder) {
	c.sendRepeats(b)
	for !b.stalled {
		if e, ok := c.describeNext(b); ok {
			b.switchTo(packetClass(e))
			c.lend(func(s *share.Share) int { return s.Room(b.now, b.class) })
			c.offerInClass(b, e)
			c.collect()
		} else if e == nil && !c.excuse() {
			break
		}
	}
	b.switchTo(0)
}

// packetClass returns what e's packets count as. Control shares the critical
// class's reservation, or it could not keep ahead of it.
func packetClass(e *sendq.Entry) scheduler.Class { return max(e.Class(), scheduler.Critical) }

// lend raises each path's room to what its share allows, until collect.
func (c *Conn) lend(room func(*share.Share) int) {
	for _, p := range c.paths.Eligible {
		if allowed := room(p.Share); allowed > max(p.Room, 0) && !c.obstructed(p) {
			p.Share.Round.Lent, p.Room = allowed-p.Room, allowed
		}
	}
}

func (c *Conn) collect() {
	for _, p := range c.paths.Eligible {
		p.Room -= p.Share.Round.Lent
		p.Share.Round.Lent = 0
	}
}

// offerInClass gives e a turn, or has it wait.
func (c *Conn) offerInClass(b *builder, e *sendq.Entry) {
	h, class := &c.shared.head, e.Class()
	if !c.anyRoom(b) {
		c.queue.Close(class)
		for _, p := range c.paths.Eligible {
			p.Share.Round.Refused |= sendq.Only(class)
		}
		return
	}
	p, choice, bound := c.assign(b, e)
	s, contested := p.Share, c.queue.Waiting()&sendq.Below(class) != 0
	excused := s.Round.Excused.Has(class)
	switch {
	case !c.fits(b, p, h.MinRoom):
		s.Round.Refused |= sendq.Only(class)
		c.queue.Park(e, &p.Lane, bound)
	case contested && s.Shaper.Held(class) && !excused && !s.Silent():
		s.Round.Deferred |= sendq.Only(class)
		c.queue.Park(e, &p.Lane, bound)
	case c.letThrough(e, p):
		if turn := s.Shaper.Turn(class); choice.Bytes <= 0 || choice.Bytes > turn {
			choice.Bytes = turn
		}
		sent := c.takeTurn(b, e, p, choice, class == scheduler.Critical && c.repeats(b.now, p))
		// A class that lacks only credit is still owed its turn when that comes.
		contested = contested && (!excused || c.queue.Starved.Offers(sendq.Below(class)))
		c.charge(p, class, sent, contested)
	}
}

// charge tells p's shaper of a turn, and reconsiders the classes that this releases.
func (c *Conn) charge(p *paths.Path, class scheduler.Class, sent int, contested bool) {
	s := p.Share
	if s.Silent() {
		return // what goes into an outage is nobody's share
	}
	s.Shaper.Sent(class, sent, contested)
	for higher := scheduler.Critical; higher <= class; higher++ {
		if !s.Shaper.Held(higher) {
			s.Round.Excused &^= sendq.Only(higher)
			if s.Round.Deferred.Has(higher) {
				s.Round.Deferred &^= sendq.Only(higher)
				p.Lane.Reopen(higher)
			}
		}
	}
}

// excuse lets one held class go on where nothing below it wants the room, and
// reports whether there was one.
func (c *Conn) excuse() bool {
	for _, p := range c.paths.Eligible {
		if r := &p.Share.Round; r.Deferred != 0 {
			if class := r.Deferred.Lowest(); r.Refused&sendq.Below(class) == 0 {
				r.Deferred &^= sendq.Only(class)
				r.Excused |= sendq.Only(class)
				p.Lane.Reopen(class)
				return true
			}
		}
	}
	return false
}

// repeats reports whether the critical bytes that are about to take p are to be
// duplicated. Datagrams never are, as a receiver cannot tell their copies apart.
func (c *Conn) repeats(now time.Time, p *paths.Path) bool {
	h := &c.shared.head
	return !c.cfg.DisableDuplication && h.Kind != scheduler.Datagram && max(h.Size, h.Total) <= maxRepeated &&
		p.Share.Repeats.Lossy(now) && !p.Share.Silent()
}

// sendRepeats writes the duplicates that are due, and still of use.
func (c *Conn) sendRepeats(b *builder) {
	for _, origin := range c.paths.Live {
		repeats := &origin.Share.Repeats
		for r := repeats.Due(b.now); r != nil; r = repeats.Due(b.now) {
			if !c.streams.Needs(&r.Ref) {
				repeats.Drop()
				continue
			}
			if !c.sendRepeat(b, origin, r) {
				break
			}
			repeats.Sent(b.now)
		}
	}
}

// sendRepeat offers the scheduler the first duplicate as bytes that are stuck on
// their path, and the second as lost ones. It reports whether there was room.
func (c *Conn) sendRepeat(b *builder, origin *paths.Path, r *share.Repeat) bool {
	b.switchTo(scheduler.Critical)
	c.lend(func(s *share.Share) int { return s.RepeatRoom(b.now) })
	defer c.collect()
	if !c.anyRoom(b) {
		return false
	}
	h := &c.shared.head
	*h = sendq.Head{
		Kind: scheduler.Reinjection, Size: int(r.Ref.Len), SendWindow: math.MaxInt32,
		MinRoom: minUsefulRoom, Failed: sendq.On(origin.ID),
	}
	if r.Last {
		h.Kind = scheduler.Retransmission
	}
	p, _ := c.place(b, nil, h)
	if p.Share.RepeatRoom(b.now) <= 0 {
		return false
	}
	for ref, more := r.Ref, true; more; more = c.streams.WriteCopy(&b.pkt, &ref) {
		if !c.reserve(b, p, h.MinRoom) {
			return false
		}
	}
	c.duplicates++
	p.Share.Shaper.Sent(scheduler.Critical, h.Size, c.queue.Waiting()&sendq.Below(scheduler.Critical) != 0)
	return true
}

// classifyProbe reports whether e's bytes may join the open probe, which takes the
// class of its first.
func (c *Conn) classifyProbe(b *builder, e *sendq.Entry) bool {
	if !c.classed {
		return true
	}
	b.class = cmp.Or(b.class, packetClass(e))
	return b.class == packetClass(e)
}
