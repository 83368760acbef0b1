package cctest

import (
	"cmp"
	"math/rand/v2"
	"time"

	"github.com/plait-quic/plait/congestion"
)

// Mbit is a megabit per second.
const Mbit congestion.Rate = 1e6 / 8

// A Link is a bottleneck with a drop-tail queue, and the way back for its ACKs.
type Link struct {
	// Rate counts packets as controllers do, without UDP and IP headers.
	Rate congestion.Rate
	RTT  time.Duration
	// Queue is the longest that a packet waits, but two packets always fit.
	Queue time.Duration
	// Jitter is the width over which each direction's delay varies. It does not reorder.
	Jitter time.Duration
	// Loss is the share of packets lost at random, in each direction.
	Loss float64
	// Reorder is the share of packets that arrive a quarter of RTT late.
	Reorder float64
	// MarkAbove, if set, marks packets that wait longer with ECN-CE.
	MarkAbove time.Duration
	// MSS is the size of a full packet. The default is 1400.
	MSS int
	// AckEvery is the number of packets that the receiver awaits, for at most
	// 25 ms, before it sends an ACK. The default is 2.
	AckEvery int
	// Aggregation, if set, releases ACKs in batches this far apart.
	Aggregation time.Duration

	Outages []Outage
	Changes []Change
}

// An Outage drops what enters the link, in both directions.
type Outage struct {
	At, Length time.Duration
	// Hold keeps the packets until the outage ends instead.
	Hold bool
}

// A Change gives the link, from a time on, each of its values that is not zero.
type Change struct {
	At   time.Duration
	Rate congestion.Rate
	RTT  time.Duration
	MSS  int
}

// A network is a Link at work.
type network struct {
	Link
	clock *clock
	rand  *rand.Rand

	busyUntil         time.Duration
	lastData, lastAck time.Duration // the latest arrivals, which jitter cannot overtake
}

// A passage is how a packet crossed the bottleneck.
type passage struct {
	arrival, queued time.Duration
	marked          bool
}

func newNetwork(link Link, clock *clock, random *rand.Rand) *network {
	link.MSS, link.AckEvery = cmp.Or(link.MSS, 1400), cmp.Or(link.AckEvery, 2)
	n := &network{Link: link, clock: clock, rand: random}
	for _, c := range link.Changes {
		clock.at(c.At, func() {
			n.Rate, n.RTT, n.MSS = cmp.Or(c.Rate, n.Rate), cmp.Or(c.RTT, n.RTT), cmp.Or(c.MSS, n.MSS)
		})
	}
	return n
}

// forward carries a packet to the receiver, or reports that it is lost.
func (n *network) forward(size int) (p passage, ok bool) {
	entry, ok := n.enter()
	p.queued = max(n.busyUntil-entry, 0)
	if !ok || p.queued > max(n.Queue, n.Rate.Time(2*n.MSS)) {
		return p, false
	}
	n.busyUntil = entry + p.queued + n.Rate.Time(size)
	n.lastData = max(n.lastData, n.busyUntil+n.delay())
	p.arrival, p.marked = n.lastData, n.MarkAbove > 0 && p.queued > n.MarkAbove
	if n.rand.Float64() < n.Reorder {
		p.arrival += n.RTT / 4
	}
	return p, true
}

// back carries an ACK to the sender, or reports that it is lost.
func (n *network) back() (arrival time.Duration, ok bool) {
	entry, ok := n.enter()
	if !ok {
		return 0, false
	}
	arrival = entry + n.delay()
	if n.Aggregation > 0 {
		arrival = arrival.Truncate(n.Aggregation) + n.Aggregation
	}
	n.lastAck = max(n.lastAck, arrival)
	return n.lastAck, true
}

// enter returns when a packet sent now gets onto the link, if it does.
func (n *network) enter() (at time.Duration, ok bool) {
	at = n.clock.now
	for _, o := range n.Outages {
		if o.At <= at && at < o.At+o.Length {
			if !o.Hold {
				return at, false
			}
			at = o.At + o.Length
		}
	}
	return at, n.rand.Float64() >= n.Loss
}

func (n *network) delay() time.Duration {
	return max(n.RTT/2+time.Duration((n.rand.Float64()-0.5)*float64(n.Jitter)), 0)
}
