package netsim

import (
	"hash/fnv"
	"math/rand/v2"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"
)

// maxEventsPerInstant is far more than finite work needs. Past it something
// keeps asking to run now, and the simulation would never end.
const maxEventsPerInstant = 2_000_000

// A Network is a set of hosts and links with a virtual clock, which moves only
// inside [Network.RunFor] and [Network.RunUntil]. It and all that belongs to it
// are used from one goroutine at a time.
type Network struct {
	seed  uint64
	start time.Time
	now   time.Duration // since start, as is every time inside the package

	timers  timerHeap
	armings uint64 // orders the timers of one instant
	stalled int    // events since the clock last moved

	interfaces map[netip.Addr]*hostInterface
	addresses  uint32
	links      int
	endpoints  int
	packets    packetPool

	// Any goroutine may interrupt a driver.
	anyInterrupted atomic.Bool
	interruptMu    sync.Mutex
	interrupted    []*driver
}

// Epoch returns the time at which [New] starts the clock: the top of a minute.
func Epoch() time.Time { return time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC) }

// New returns an empty network whose clock reads [Epoch].
func New(seed uint64) *Network { return NewAt(seed, Epoch(), 0) }

// NewAt returns an empty network whose links count their traces, outages and
// changes from start. The clock begins lead earlier, which gives connections
// time to be set up.
func NewAt(seed uint64, start time.Time, lead time.Duration) *Network {
	return &Network{seed: seed, start: start, now: -lead, interfaces: map[netip.Addr]*hostInterface{}}
}

// Now returns the virtual time.
func (n *Network) Now() time.Time { return n.start.Add(n.now) }

// Elapsed returns the virtual time since the start.
func (n *Network) Elapsed() time.Duration { return n.now }

// RunFor lets d of virtual time pass.
func (n *Network) RunFor(d time.Duration) {
	end := n.now + max(d, 0)
	for n.step(end) {
		continue
	}
	n.setClock(end)
}

// RunUntil runs until done reports true, which it is asked after every event,
// or until limit has passed. It returns done's last answer.
func (n *Network) RunUntil(done func() bool, limit time.Duration) bool {
	end := n.now + max(limit, 0)
	for !done() {
		if !n.step(end) {
			n.setClock(end)
			return done()
		}
	}
	return true
}

// step runs the next event, unless there is none by end.
func (n *Network) step(end time.Duration) bool {
	if n.anyInterrupted.Load() {
		n.wakeInterrupted()
	}
	if len(n.timers) == 0 || n.timers[0].at > end {
		return false
	}
	t := n.timers[0]
	n.timers.remove(t)
	n.setClock(t.at)
	if n.stalled++; n.stalled > maxEventsPerInstant {
		panic("netsim: time stands still at " + n.now.String() + ": a timer keeps firing, or endless data crosses a link without delay")
	}
	t.fire()
	return true
}

func (n *Network) setClock(now time.Duration) {
	if now > n.now {
		n.now, n.stalled = now, 0
	}
}

func (n *Network) interrupt(d *driver) {
	n.interruptMu.Lock()
	defer n.interruptMu.Unlock()
	n.interrupted = append(n.interrupted, d)
	n.anyInterrupted.Store(true)
}

func (n *Network) wakeInterrupted() {
	n.interruptMu.Lock()
	defer n.interruptMu.Unlock()
	for _, d := range n.interrupted {
		d.runSoon()
	}
	n.interrupted = n.interrupted[:0]
	n.anyInterrupted.Store(false)
}

// stream returns the random numbers for one purpose. Streams are independent,
// so that traffic, which draws for loss and jitter, cannot move an outage.
func (n *Network) stream(purpose string) *rand.Rand {
	h := fnv.New64a()
	h.Write([]byte(purpose))
	// The first draws of generators with neighbouring seeds are alike.
	mixer := rand.NewPCG(n.seed, h.Sum64())
	mixer.Uint64()
	return rand.New(rand.NewPCG(mixer.Uint64(), mixer.Uint64()))
}
