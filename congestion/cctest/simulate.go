package cctest

import (
	"math/rand/v2"
	"slices"
	"sort"
	"time"

	"github.com/plait-quic/plait/congestion"
)

// A Flow is one sender, with its receiver.
type Flow struct {
	Controller congestion.Factory
	// Start and Stop bound the time in which the application has data. A zero
	// Stop is the end of the simulation.
	Start, Stop time.Duration
	// Source makes the messages. Without one there is always data to send.
	Source Source
}

// A Source returns when message i is due, counted from the flow's start, and
// its size in bytes. Times must increase with i.
type Source func(i int) (due time.Duration, size int)

// Video is a [Source] of layered 1080p video at 50 frames a second: a keyframe
// of 230 KB on each second, and frames of 8 to 15 KB between.
func Video(i int) (due time.Duration, size int) {
	due = time.Duration(i) * 20 * time.Millisecond
	if i%50 == 0 {
		return due, 230_000
	}
	return due, [...]int{15_000, 8_000, 10_000, 8_000}[i%50%4]
}

// Simulate runs flows through link for a time, and returns a trace of each. The
// same arguments give the same traces. The controllers' clock starts on a whole
// minute. Simulate panics if link has no rate or a source stands still.
func Simulate(link Link, duration time.Duration, seed uint64, flows ...Flow) []Trace {
	return simulate(link, duration, seed, flows, func(*sender) {})
}

// simulate calls inspect whenever a sender is about to consult its controller.
func simulate(link Link, duration time.Duration, seed uint64, flows []Flow, inspect func(*sender)) []Trace {
	if !(link.Rate > 0) {
		panic("cctest: the link's rate must be positive")
	}
	clock := new(clock)
	net := newNetwork(link, clock, rand.New(rand.NewPCG(seed, 0)))
	senders := make([]*sender, len(flows))
	for i, flow := range flows {
		senders[i] = newSender(flow, net, rand.New(rand.NewPCG(seed, uint64(i)+1)))
		senders[i].inspect = inspect
	}
	clock.runUntil(duration)
	traces := make([]Trace, len(flows))
	for i, s := range senders {
		traces[i] = Trace{Points: s.points, Messages: s.app.messages, span: duration}
	}
	return traces
}

// epoch is the wall-clock time at which every simulation starts.
var epoch = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// A clock runs events in the order of their times, and of their scheduling.
type clock struct {
	now    time.Duration
	events []event
}

type event struct {
	at  time.Duration
	run func()
}

func (c *clock) wall() time.Time { return epoch.Add(c.now) }

func (c *clock) at(t time.Duration, run func()) {
	t = max(t, c.now)
	i := sort.Search(len(c.events), func(i int) bool { return c.events[i].at > t })
	c.events = slices.Insert(c.events, i, event{t, run})
}

func (c *clock) runUntil(end time.Duration) {
	for len(c.events) > 0 && c.events[0].at < end {
		e := c.events[0]
		c.events, c.now = c.events[1:], e.at
		e.run()
	}
}
