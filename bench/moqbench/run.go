package moqbench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/plait-quic/plait/transport"
)

// The subscribers get their tracks' TTL to receive the last objects, within these bounds.
const minDrain, maxDrain = 2 * time.Second, 30 * time.Second

// A run leads the shards through the phases. Its methods run on the first loop,
// except for abort and interrupt.
type run struct {
	config Config
	addr   netip.AddrPort
	loop   *transport.Loop
	shards []*shard
	epoch  time.Time
	meter  *meter
	done   func(*Report, error)

	began    time.Time // to transmit
	deadline *transport.Timer
	timers   []*transport.Timer
	cutShort bool
	over     bool
}

// start begins a run whose config has been checked. It calls done once, on a loop.
func start(loops []*transport.Loop, addr netip.AddrPort, config Config, m *meter, done func(*Report, error)) *run {
	r := &run{config: config, addr: addr, loop: loops[0], meter: m, done: done}
	for _, loop := range loops {
		r.shards = append(r.shards, &shard{run: r, loop: loop, expected: map[*receiver]struct{}{}})
	}
	r.loop.Post(func() {
		r.epoch = r.loop.Now()
		r.cast()
		r.probe()
	})
	return r
}

// cast makes the clients, and deals them out to the loops.
func (r *run) cast() {
	tracks, dealt := r.config.Profile.Tracks, 0
	var largest int
	for i := range tracks {
		largest = max(largest, tracks[i].largestSize())
	}
	// Noise shows bytes that a relay has moved or mangled.
	filler := make([]byte, largest)
	_, _ = rand.NewChaCha8([32]byte{}).Read(filler) // it never fails

	newClient := func() *client {
		s := r.shards[dealt%len(r.shards)]
		s.clients = append(s.clients, &client{shard: s, number: dealt})
		dealt++
		return s.clients[len(s.clients)-1]
	}
	publishers := make([]*client, r.config.publishers())
	for n := range publishers {
		c := newClient()
		publishers[n], c.place = c, float64(n)/float64(len(publishers))
		for i := range tracks {
			name, _ := tracks[i].fullName(r.config.Instance + n) // it has been checked
			c.senders = append(c.senders, newSender(c, &feed{Track: &tracks[i], index: i, name: name, filler: filler}))
		}
	}
	listen := func(c, publisher *client) {
		for _, s := range publisher.senders {
			c.receivers = append(c.receivers, &receiver{feed: s.feed})
		}
	}
	for range r.config.Subscribers {
		listen(newClient(), publishers[0])
	}
	for meeting := range slices.Chunk(publishers, max(r.config.Size, 1)) {
		for _, c := range meeting {
			for _, other := range meeting {
				if other != c {
					listen(c, other)
				}
			}
		}
	}
}

// probe has the first publisher join alone. If it cannot, there is nothing to measure.
func (r *run) probe() {
	first := r.shards[0].clients[0]
	first.join(func() {
		switch {
		case first.failure == nil:
			r.phase((*shard).join, func() { r.phase((*shard).subscribe, r.transmit) })
		case first.ready:
			r.abort(fmt.Errorf("cannot publish: %w", first.failure))
		default:
			r.abort(&ConnectError{first.failure})
		}
	})
}

// phase has all the shards take a step, each on its loop, and then goes on.
func (r *run) phase(step func(s *shard, done func()), next func()) {
	left := len(r.shards)
	finished := func() {
		if left--; left == 0 && !r.over {
			next()
		}
	}
	for _, s := range r.shards {
		s.loop.Post(func() { step(s, func() { r.loop.Post(finished) }) })
	}
}

// visit calls f for one shard after another, each on its loop, and then goes on.
func (r *run) visit(shards []*shard, f func(*shard), next func()) {
	if len(shards) == 0 {
		r.loop.Post(next)
		return
	}
	shards[0].loop.Post(func() {
		f(shards[0])
		r.visit(shards[1:], f, next)
	})
}

func (r *run) after(d time.Duration, f func()) *transport.Timer {
	t := r.loop.NewTimer(f)
	t.Reset(r.loop.Now().Add(d))
	r.timers = append(r.timers, t)
	return t
}

func (r *run) transmit() {
	r.began = r.loop.Now()
	// All tracks are sending from allBegun to firstEnd, and none after lastEnd.
	var allBegun, lastEnd time.Duration
	firstEnd := 2 * maxTime
	for _, t := range r.config.Profile.Tracks {
		allBegun = max(allBegun, t.StartDelay)
		firstEnd, lastEnd = min(firstEnd, t.StartDelay+t.Duration), max(lastEnd, t.StartDelay+t.Duration+t.Interval)
	}
	if r.config.Meetings > 0 {
		allBegun, lastEnd = allBegun+stagger, lastEnd+stagger
	}
	if allBegun >= firstEnd {
		allBegun, firstEnd = 0, lastEnd
	}
	r.after(allBegun, func() { r.meter.begin(r.loop.Now()) })
	r.after(firstEnd, func() { r.meter.end(r.loop.Now()) })
	r.deadline = r.after(lastEnd+r.drain(), r.complete)
	if r.config.Progress != nil {
		var timer *transport.Timer
		timer = r.after(time.Second, func() {
			timer.Reset(r.loop.Now().Add(time.Second))
			r.reportProgress()
		})
	}
	r.phase((*shard).transmit, r.complete)
}

func (r *run) drain() time.Duration {
	longest := minDrain
	for _, t := range r.config.Profile.Tracks {
		longest = max(longest, t.TTL)
	}
	return min(longest, maxDrain)
}

func (r *run) reportProgress() {
	t := newTally(r)
	r.visit(r.shards, t.add, func() {
		if !r.over {
			r.config.Progress(t.report())
		}
	})
}

// interrupt has the publishers complete their tracks now.
func (r *run) interrupt() {
	r.loop.Post(func() {
		if r.began.IsZero() {
			r.end(context.Canceled)
		} else if !r.over {
			r.cutShort = true
			r.meter.end(r.loop.Now())
			r.deadline.Reset(r.loop.Now().Add(minDrain))
			r.visit(r.shards, func(s *shard) { s.eachSender((*sender).cutShort) }, func() {})
		}
	})
}

func (r *run) abort(err error) { r.loop.Post(func() { r.end(err) }) }

func (r *run) complete() { r.end(nil) }

// end takes every shard's figures before it closes any session, which would end
// the subscriptions of other shards.
func (r *run) end(err error) {
	if r.over {
		return
	}
	r.over = true
	r.meter.end(r.loop.Now())
	for _, timer := range r.timers {
		timer.Stop()
	}
	t := newTally(r)
	closeAll := func(s *shard) {
		for _, c := range s.clients {
			c.close()
		}
	}
	r.visit(r.shards, func(s *shard) { s.over = true; t.add(s) }, func() {
		r.visit(r.shards, closeAll, func() {
			if err != nil {
				r.done(nil, err)
			} else {
				r.done(t.report(), nil)
			}
		})
	})
}
