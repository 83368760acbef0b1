package netsim

import (
	"time"

	"github.com/plait-quic/plait/congestion"
)

// Mbit is a megabit per second, as in Rate: 80 * netsim.Mbit.
const Mbit congestion.Rate = 1e6 / 8

const (
	defaultMTU   = 1500
	defaultQueue = 100 * time.Millisecond
)

// A LinkConfig describes a link. The zero value carries everything at once.
// Sizes and rates count IP bytes. Probabilities run from 0 to 1, and apply to
// each direction on its own.
//
// A datagram meets, in this order: the filter, the MTU, the queue, the
// transmitter, loss, and the delay.
type LinkConfig struct {
	// Name is the name of a host's interface on this link. It also selects the
	// link's random numbers, so links of one name and seed have the same
	// outages. The default is link0, link1 and so on.
	Name string
	// Via is a link that this one's far end is attached to in place of the
	// core: a bottleneck or delay that several links share.
	Via *Link

	// Rate is the capacity of each direction. Zero is unlimited.
	Rate congestion.Rate
	// RateTrace replaces Rate.
	RateTrace *RateTrace
	// UpRate and UpRateTrace replace both of those away from the host.
	UpRate      congestion.Rate
	UpRateTrace *RateTrace
	// Queue is the size of the drop-tail queue, as time at the mean rate. It
	// holds at least two full packets. The default is 100 ms.
	Queue time.Duration

	// RTT is the delay of both directions together.
	RTT time.Duration
	// DelayTrace replaces RTT.
	DelayTrace *DelayTrace
	// Jitter is the width over which a direction's delay varies uniformly about
	// its mean. It reorders nothing.
	Jitter time.Duration

	// Loss is the share of datagrams that vanish.
	Loss float64
	// Burst makes losses come in spells (Gilbert-Elliott, in time), which last
	// on average as long as this many full packets take. It needs a rate.
	Burst float64
	// Reorder is the share of datagrams that arrive ReorderDelay late, which is
	// by default a quarter of RTT and at least a millisecond.
	Reorder      float64
	ReorderDelay time.Duration
	// Duplicate is the share of datagrams that arrive twice.
	Duplicate float64
	// Corrupt is the share of datagrams that arrive with one bit flipped.
	Corrupt float64

	// MTU is the largest packet carried; larger ones vanish. The default is 1500.
	MTU int
	// LocalMTU, if set, is the MTU that the host knows of: sending a larger
	// packet fails, as with EMSGSIZE.
	LocalMTU int
	// Unplugged takes the host's interface down: sending fails, as with
	// ENETUNREACH, and nothing arrives.
	Unplugged bool

	// MarkAfter, if set, marks with CE the ECN-capable packets that have spent
	// this long in the queue.
	MarkAfter time.Duration
	// Bleach clears the ECN codepoint.
	Bleach bool

	Outages []Outage
	Changes []Change
}

// A Change alters a link at a set time.
type Change struct {
	// At counts from the network's start.
	At time.Duration
	// Edit, if set, is applied as by [Link.Update].
	Edit func(*LinkConfig)
	// Rebind calls [Link.Rebind].
	Rebind bool
}

// A Direction is one way across a link.
type Direction uint8

// The directions. Up leads away from the link's hosts, which are usually clients.
const (
	Up Direction = iota
	Down
)

// String returns "up" or "down".
func (d Direction) String() string {
	if d == Up {
		return "up"
	}
	return "down"
}

// capacity returns a direction's mean rate, and its trace if it has one.
func (c *LinkConfig) capacity(dir Direction) (congestion.Rate, *RateTrace) {
	rate, trace := c.Rate, c.RateTrace
	if dir == Up && (c.UpRate > 0 || c.UpRateTrace != nil) {
		rate, trace = c.UpRate, c.UpRateTrace
	}
	if trace != nil {
		rate = trace.Mean()
	}
	return rate, trace
}
