package engine

import (
	"slices"
	"time"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/internal/dgram"
	"github.com/plait-quic/plait/transport/internal/paths"
	"github.com/plait-quic/plait/transport/internal/recovery"
)

// minAckRoom holds an ACK frame with a few ranges.
const minAckRoom = 96

// Send adds to out all that can be sent now. If it returns true, out is full and
// it is to be called again.
func (c *Conn) Send(now time.Time, out *dgram.Batch) (more bool) {
	b := &c.shared.builder
	b.start(c, now, out)
	c.maintainKeys(now)
	if c.end.err != nil {
		if c.end.owed {
			c.sendClose(b)
		}
		b.finish()
		return b.stalled
	}
	healthy := c.beginRound(now)
	if c.handshake != nil {
		c.sendHandshake(b)
	}
	if c.keys.CanWrite() {
		for _, p := range c.paths.Live {
			c.sendProbes(b, p, healthy)
			c.sendMTUProbe(b, p)
		}
	}
	if c.keys.CanWrite() || c.client && c.handshake.early != nil {
		c.sendData(b)
	}
	if c.keys.CanWrite() {
		c.sendUpkeep(b)
	}
	if b.finish(); !b.stalled {
		c.endRound(now)
	}
	return b.stalled
}

// https://www.rfc-editor.org/rfc/rfc9001#section-6.6
func (c *Conn) maintainKeys(now time.Time) {
	if !c.updateKeys && !c.keys.Worn() {
		return
	}
	if c.handshake == nil && c.keys.Update(now, c.paths.PTO()) {
		c.updateKeys = false
	} else if c.keys.Spent() {
		c.fail(now, packet.AEADLimitReached.Because("the peer does not let the keys be updated"))
	}
}

// beginRound works out which paths may send how much, and reports whether those
// are healthy.
func (c *Conn) beginRound(now time.Time) (healthy bool) {
	healthy = c.paths.Survey(now)
	for _, p := range c.paths.Live {
		p.Room = 0
	}
	c.streams.ReviewReserve(now, healthy)
	if c.classed = c.queue.Classed(); c.classed {
		c.beginClasses(now, healthy)
	}
	(*controlSource)(c).Refresh()
	if c.queue.Len() == 0 && len(c.paths.Live) == 1 {
		return healthy
	}
	for _, p := range c.paths.Eligible {
		if !c.obstructed(p) {
			p.Room = p.Sender.Room(now)
		}
	}
	if c.datagrams.Len() > 0 {
		c.sizeDatagrams()
	}
	c.queue.Open(c.streams.Credited())
	return healthy
}

// obstructed reports whether p's socket or amplification limit holds it back,
// which no timer will change.
func (c *Conn) obstructed(p *paths.Path) bool {
	return p.Active.Credit() < p.Sender.MTU.Size() || c.host.Congested(p.Active.Route.Socket)
}

// endRound tells each path what kept it from sending more.
func (c *Conn) endRound(now time.Time) {
	if c.nextRound = c.streams.WatchReserve(now); c.classed {
		c.nextRound = paths.Earliest(c.nextRound, c.endClasses(now))
	}
	sendable := c.queue.Len() > 0 && c.queue.Sendable(c.streams.Credited())
	backlog := c.streams.Backlog() + c.datagrams.Backlog()
	for _, p := range c.paths.Live {
		limit := recovery.ByApplication
		switch waiting := sendable || p.Copies.Len() > 0; {
		case waiting && p.Room <= 0 && slices.Contains(c.paths.Eligible, p):
			if limit = recovery.ByWindow; c.obstructed(p) {
				limit = recovery.BySocket
			}
		case !waiting && backlog > 0:
			limit = recovery.ByFlowControl
		}
		c.nextRound = paths.Earliest(c.nextRound, p.Sender.Rest(now, limit))
	}
}

// sendProbes writes what a path owes whatever its window says: challenges,
// responses and the packets that follow a timeout.
func (c *Conn) sendProbes(b *builder, p *paths.Path, healthy bool) {
	for _, l := range p.Links {
		for l.OwesProbe(b.now) {
			// https://www.rfc-editor.org/rfc/rfc9000#section-8.2.1-5
			padded := l.Credit() >= packet.MinDatagramSize
			if !b.openAlone(p, l, packet.OneRTT, min(l.Credit(), packet.MinDatagramSize)) {
				return
			}
			l.WriteProbe(b.now, &b.pkt, padded, c.shared.Rand)
			b.padded = padded
			b.finish()
		}
	}
	for range p.Sender.Probes(recovery.Application) {
		// Small enough to get through, should size be the trouble.
		if !b.openAlone(p, p.Active, packet.OneRTT, packet.MinDatagramSize) {
			return
		}
		b.ping()
		b.pkt.Urgent = true
		b.addAck(&p.Acks, p.ID, 0)
		if !healthy && slices.Contains(c.paths.Eligible, p) {
			c.fillProbe(b, p)
		}
		b.finish()
		b.class = 0
	}
}

// sendUpkeep writes the pings and acknowledgments that are due.
func (c *Conn) sendUpkeep(b *builder) {
	for _, p := range c.paths.Live {
		if b.path != p && c.paths.OwesPing(b.now, p) && c.openData(b, p, 0) {
			b.ping()
			b.pkt.Urgent = true
		}
		c.sendAck(b, p)
	}
	for _, p := range c.paths.Closing {
		c.sendAck(b, p)
	}
}

// sendMTUProbe comes before data, which would otherwise never leave it the window.
func (c *Conn) sendMTUProbe(b *builder, p *paths.Path) {
	size := p.Sender.MTU.Probe(b.now)
	if size == 0 || c.handshake != nil || !p.Healthy() {
		return
	}
	if p.Sender.InFlight()+size > p.Sender.Window() {
		return
	}
	if b.openAlone(p, p.Active, packet.OneRTT, size) {
		b.ping()
		if c.acks.supported {
			b.pkt.Buf = (&packet.ImmediateAck{}).Append(b.pkt.Buf)
		}
		b.padded, b.mtuProbe = true, true
		b.finish()
		p.Sender.MTU.OnProbeSent(size)
		p.Room = min(p.Room, p.Sender.Room(b.now))
	}
}

func (c *Conn) sendAck(b *builder, p *paths.Path) {
	if !p.Acks.Due(b.now) {
		return
	}
	carrier := c.ackCarrier(p)
	if router, ok := c.scheduler.(scheduler.AckRouter); ok {
		carrier = c.routeAck(router, b, p, carrier)
	}
	if carrier == nil || !b.holds(carrier, minAckRoom) && !b.open(carrier, packet.OneRTT) {
		return
	}
	b.addAck(&p.Acks, p.ID, 1)
	if carrier.Sender.WantsAck() && carrier.Sender.HasWindow() && !b.pkt.Eliciting {
		b.ping()
	}
}

// ackCarrier returns the path for acknowledgments of p: p itself if it can send,
// else another, or nil.
func (c *Conn) ackCarrier(p *paths.Path) *paths.Path {
	if !p.Closed() && p.Active.Credit() >= p.Sender.MTU.Size() && (p.Active.Validated() || !c.client) {
		return p
	}
	for _, other := range c.paths.Eligible {
		if other.Active.Validated() && other.Active.Dest != nil {
			return other
		}
	}
	return nil
}

// openData begins a packet for the application's frames, and lets p's pending
// acknowledgment ride along if that leaves keep bytes.
func (c *Conn) openData(b *builder, p *paths.Path, keep int) bool {
	if !c.keys.CanWrite() {
		return b.open(p, packet.ZeroRTT)
	}
	if b.path != p {
		c.paths.Wake(b.now, p)
	}
	if !b.open(p, packet.OneRTT) {
		return false
	}
	if p.Acks.Waiting() {
		b.addAck(&p.Acks, p.ID, keep)
	}
	c.acks.patience.hurry(b, p, keep)
	return true
}
