package netsim

import (
	"cmp"
	"math"
	"math/rand/v2"
	"time"

	"github.com/plait-quic/plait/congestion"
)

// A pipe is one direction of a link: a queue, a transmitter and a wire.
type pipe struct {
	link   *Link
	dir    Direction
	filter func(*Datagram) bool
	stats  LinkStats

	rate       congestion.Rate
	trace      traceCursor
	mtu, limit int

	queue        packetQueue // its head is being transmitted
	transmitter  Timer
	wire, detour lane

	loss           lossProcess
	jitter, damage *rand.Rand
}

func (pp *pipe) init(l *Link, dir Direction) {
	n, name := l.network, l.config.Name+"/"+dir.String()
	pp.link, pp.dir = l, dir
	pp.transmitter = Timer{network: n, fire: pp.transmitted}
	pp.wire.init(pp)
	pp.detour.init(pp)
	pp.loss.rand = n.stream(name + "/loss")
	pp.jitter = n.stream(name + "/jitter")
	pp.damage = n.stream(name + "/damage")
	pp.configure()
}

// configure derives the pipe's state from the link's configuration.
func (pp *pipe) configure() {
	c := &pp.link.config
	rate, trace := c.capacity(pp.dir)
	if pp.rate = rate; trace != pp.trace.trace {
		pp.trace = traceCursor{trace: trace, chance: math.MinInt64}
	}
	pp.mtu, pp.limit = cmp.Or(c.MTU, defaultMTU), math.MaxInt
	var spell time.Duration
	if rate > 0 {
		pp.limit = max(2*pp.mtu, rate.Bytes(cmp.Or(c.Queue, defaultQueue)))
		spell = time.Duration(c.Burst * float64(rate.Time(pp.mtu)))
	}
	pp.loss.configure(pp.link.network.now, c.Loss, spell)
}

func (pp *pipe) enter(p *packet) {
	pp.stats.Sent++
	pp.stats.SentBytes += int64(p.Size())
	switch {
	case pp.filter != nil && !pp.filter(&p.Datagram):
		pp.drop(p, &pp.stats.Filtered)
	case p.Size() > pp.mtu:
		pp.drop(p, &pp.stats.Oversized)
	case p.Size() > pp.limit-pp.stats.Queued:
		pp.drop(p, &pp.stats.Overflowed)
	default:
		p.at = pp.link.network.now
		pp.stats.Queued += p.Size()
		if pp.queue.push(p); pp.queue.head == p {
			pp.transmit()
		}
	}
}

func (pp *pipe) drop(p *packet, count *int64) {
	*count++
	pp.link.network.packets.release(p)
}

// transmit starts on the head of the queue.
func (pp *pipe) transmit() {
	done, size := pp.link.network.now, pp.queue.head.Size()
	if pp.trace.trace != nil {
		done = pp.trace.take(done, size)
	} else if pp.rate > 0 {
		done += pp.rate.Time(size)
	}
	pp.transmitter.set(done)
}

// transmitted puts the head of the queue on the wire.
func (pp *pipe) transmitted() {
	now := pp.link.network.now
	dropping, heldUntil := pp.link.outages.at(now)
	if heldUntil > now {
		pp.transmitter.set(heldUntil)
		return
	}
	p := pp.queue.pop()
	pp.stats.Queued -= p.Size()
	if dropping || pp.loss.drops(now) {
		pp.drop(p, &pp.stats.Lost)
	} else {
		pp.launch(p, now)
	}
	if pp.queue.head != nil {
		pp.transmit()
	}
}

func (pp *pipe) launch(p *packet, now time.Duration) {
	c := &pp.link.config
	if c.Bleach {
		p.ECN = NotECT
	}
	if c.MarkAfter > 0 && p.ECN != NotECT && now-p.at >= c.MarkAfter {
		p.ECN = CE
		pp.stats.Marked++
	}
	if pp.happens(c.Corrupt) && len(p.Data) > 0 {
		p.Data[pp.damage.IntN(len(p.Data))] ^= 1 << pp.damage.IntN(8)
	}
	arrival := now + pp.delay(now)
	if pp.happens(c.Duplicate) {
		twin := pp.link.network.packets.clone(&p.Datagram)
		twin.destination = p.destination
		pp.wire.push(twin, arrival)
	}
	if pp.happens(c.Reorder) {
		pp.detour.push(p, arrival+cmp.Or(c.ReorderDelay, max(c.RTT/4, time.Millisecond)))
	} else {
		pp.wire.push(p, arrival)
	}
}

func (pp *pipe) happens(probability float64) bool {
	return probability > 0 && pp.damage.Float64() < probability
}

func (pp *pipe) delay(now time.Duration) time.Duration {
	c := &pp.link.config
	delay := c.RTT / 2
	if c.DelayTrace != nil {
		delay = c.DelayTrace.at(now)
	}
	if c.Jitter > 0 {
		delay += time.Duration(pp.jitter.Int64N(int64(c.Jitter))) - c.Jitter/2
	}
	return max(delay, 0)
}

// A lane carries packets to the far end in order: one that is due waits for
// those ahead of it.
type lane struct {
	pipe    *pipe
	packets packetQueue
	timer   Timer
}

func (ln *lane) init(pp *pipe) {
	ln.pipe = pp
	ln.timer = Timer{network: pp.link.network, fire: ln.arrive}
}

func (ln *lane) push(p *packet, arrival time.Duration) {
	p.at = arrival
	if ln.packets.push(p); ln.packets.head == p {
		ln.timer.set(arrival)
	}
}

func (ln *lane) arrive() {
	pp := ln.pipe
	for ln.packets.head != nil {
		if at := ln.packets.head.at; at > pp.link.network.now {
			ln.timer.set(at)
			return
		}
		p := ln.packets.pop()
		pp.stats.Delivered++
		pp.stats.DeliveredBytes += int64(p.Size())
		pp.link.leave(pp.dir, p)
	}
}
