package transport_test

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

var (
	seeds     = flag.Uint64("seeds", 60, "how many seeds the random interaction test runs")
	firstSeed = flag.Uint64("first-seed", 0, "the seed that it starts from")
)

// rareSeeds hold rare situations: a client that moves faster than it issues
// connection IDs, and one that leaves a path before the server has another.
var rareSeeds = []uint64{515, 599, 1057, 1836, 2902, 5757, 7133, 8027, 9201}

// TestRandomInteraction mixes everything that applications and networks do, then
// lets the network calm down. Every stream must have ended as its writer meant,
// and nothing may be left behind.
func TestRandomInteraction(t *testing.T) {
	all := slices.Clone(rareSeeds)
	for i := range *seeds {
		all = append(all, *firstSeed+i)
	}
	for _, seed := range all {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			c := newChaos(t, seed)
			for range 120 {
				c.step()
			}
			c.calm()
			c.check()
		})
	}
}

func TestASeedRepeats(t *testing.T) {
	run := func() string {
		c := newChaos(t, 8)
		for range 120 {
			c.step()
		}
		return fmt.Sprint(c.client.stats(), c.server.stats())
	}
	if first, second := run(), run(); first != second {
		t.Errorf("two runs differ:\n%s\n%s", first, second)
	}
}

type chaos struct {
	*world
	*rand.Rand
	// classes draws apart from the rest, so that a seed without them keeps its situation.
	classes *rand.Rand
	flows   []*plan
	// owed are the messages whose receipts each end waits for.
	owed map[*end][]scheduler.MessageID
}

// A plan is a flow, and what has been done to it.
type plan struct {
	*flow
	reset, stopped bool
	reliable       int
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func newChaos(t *testing.T, seed uint64) *chaos {
	r := rand.New(rand.NewPCG(seed, 0))
	links := make([]netsim.LinkConfig, 1+r.IntN(3))
	for i := range links {
		links[i] = link(pick(r, 2, 10, 50.0), pick(r, 2*ms, 20*ms, 100*ms))
		links[i].Jitter, links[i].ReorderDelay = pick(r, 0, ms), pick(r, ms, 30*ms)
		links[i].Loss, links[i].Reorder = pick(r, 0, 0.01, 0.1), pick(r, 0, 0.1)
		links[i].Duplicate, links[i].Corrupt = pick(r, 0, 0.05), pick(r, 0, 0.02)
		links[i].MTU, links[i].MarkAfter = pick(r, 1500, 1300), pick(r, 0, 5*ms)
	}
	c := &chaos{world: newWorld(t, seed, links...), Rand: r, owed: map[*end][]scheduler.MessageID{}}
	if seed%2 == 0 && !slices.Contains(rareSeeds, seed) {
		c.classes = rand.New(rand.NewPCG(seed, 1))
	}
	for _, config := range []*transport.Config{&c.clientConfig, &c.serverConfig} {
		*config = transport.Config{
			Scheduler:    check(scheduler.Lookup(pick(r, scheduler.Names()...)))(t),
			StreamWindow: pick(r, 0, 3*kB, 50*kB), ConnWindow: pick(r, 0, 5*kB, 100*kB), SendBuffer: pick(r, 0, 20*kB),
			MaxUniStreams: pick(r, 0, 3), MaxPaths: pick(r, 0, 3), DisableMultipath: r.IntN(8) == 0,
			HandshakeTimeout: time.Minute, IdleTimeout: time.Minute, KeepAlive: 10 * time.Second, AckPatience: pick(r, 0, 200*ms),
		}
	}
	c.dial().until("established", time.Minute, func() bool { return c.client.established && c.server.established })
	return c
}

// class returns none, any or one that does not exist, and most often Critical.
func (c *chaos) class() scheduler.Class {
	if c.classes == nil {
		return 0
	}
	return pick(c.classes, 0, scheduler.Critical, scheduler.Class(c.classes.IntN(8)))
}

func (c *chaos) step() {
	e, l := pick(c.Rand, c.client, c.server), pick(c.Rand, c.Links...)
	switch n := c.IntN(100); {
	case n < 15:
		c.openFlow(e)
	case n < 60 && len(c.flows) > 0:
		c.touchFlow(pick(c.Rand, c.flows...))
	case n < 66:
		if id, err := e.datagram(c.IntN(1400), scheduler.Directive{Class: c.class(), Report: true}); err == nil {
			c.owed[e] = append(c.owed[e], id)
		}
	case n < 78:
		c.touchPath(e)
	case n < 82:
		e.do((*transport.EventConn).UpdateKeys)
	case n < 85:
		pick(c.Rand, l.Rebind, l.RebindAddress)()
	case n < 90:
		l.SetLoss(pick(c.Rand, 0, 0, 0.2, 1))
	case n < 93:
		l.SetUnplugged(c.IntN(3) == 0)
	case n < 95:
		l.Update(func(config *netsim.LinkConfig) { config.MTU = pick(c.Rand, 1500, 1280) })
	}
	c.RunFor(pick(c.Rand, 0, ms, 10*ms, 50*ms, 300*ms))
}

func (c *chaos) openFlow(e *end) {
	f := &flow{from: e, open: true}
	e.do(func(conn *transport.EventConn) {
		var err error
		if f.stream, err = conn.OpenUniStream(f); err == nil {
			f.stream.SetOrder(scheduler.Order{Major: c.Uint64N(2), Track: c.Uint64N(2)})
			f.stream.SetClass(c.class())
			c.flows = append(c.flows, &plan{flow: f})
		}
	})
}

func (c *chaos) touchFlow(p *plan) {
	size, n := pick(c.Rand, 1, 1000, 20*kB, 150*kB), c.IntN(20)
	if k := p.sink(); n == 0 && k.stream != nil {
		p.stopped = true
		k.end.do(func(*transport.EventConn) { k.stream.StopSending(1) })
		return
	}
	p.from.do(func(*transport.EventConn) {
		switch {
		case n == 1 && !p.reset:
			p.reset, p.reliable = true, pick(c.Rand, 0, c.IntN(p.written+1))
			c.must(p.stream.ResetAt(2, int64(p.reliable)))
		case !p.open || p.reset:
		case n < 4:
			p.open = false
			p.OnWritable(p.stream)
		case n < 12 || p.written < p.size:
			p.size += size
			p.stream.SetClass(c.class())
			p.OnWritable(p.stream)
		default:
			owed := c.owed[p.from]
			d := scheduler.Directive{Class: c.class(), Priority: uint8(c.IntN(3)), Balancing: scheduler.Balancing(c.IntN(2))}
			if len(owed) > 0 {
				d.Affinity = pick(c.Rand, 0, pick(c.Rand, owed...))
			}
			c.owed[p.from] = append(owed, p.message(size, d))
		}
	})
}

// touchPath ignores refusals: limits and last paths are part of the game.
func (c *chaos) touchPath(e *end) {
	e.do(func(conn *transport.EventConn) {
		live := conn.AppendPaths(nil)
		if len(live) == 0 {
			return
		}
		id, config := pick(c.Rand, live...).ID, pick(c.Rand, c.Paths()...)
		switch n := c.IntN(4); {
		case n == 0:
			_, _ = conn.OpenPath(config)
		case n == 1:
			_ = conn.MigratePath(id, config)
		case n == 2:
			_ = conn.SetPathBackup(id, c.IntN(2) == 0)
		case e == c.client:
			// Were both ends to abandon paths, they could between them close all.
			_ = conn.AbandonPath(id)
		}
	})
}

func (c *chaos) calm() {
	for _, l := range c.Links {
		l.SetUnplugged(false)
		l.SetLoss(0.01)
	}
	for _, p := range c.flows {
		p.open = false
		p.from.do(func(*transport.EventConn) { p.OnWritable(p.stream) })
	}
	c.until("settled", 10*time.Minute, func() bool {
		return c.client.err != nil || c.server.err != nil || !slices.ContainsFunc(c.flows, func(p *plan) bool { return !p.done })
	})
	c.RunFor(20 * time.Second)
}

func (c *chaos) check() {
	for _, e := range []*end{c.client, c.server} {
		if e.err != nil {
			c.t.Fatalf("the connection ended: client %v, server %v", c.client.err, c.server.err)
		}
		if n := e.stats().Streams; n != 0 {
			c.t.Errorf("%d streams are left", n)
		}
		for _, id := range c.owed[e] {
			if _, ok := e.receipts[id]; !ok {
				c.t.Errorf("message %d has no receipt", id)
			}
		}
	}
	for _, p := range c.flows {
		k := p.sink()
		_, wasReset := errors.AsType[*transport.StreamError](k.err)
		whole := errors.Is(k.err, io.EOF) && k.received == p.size
		cut := p.reset && wasReset && k.received >= p.reliable
		if !whole && !p.stopped && !cut {
			c.t.Errorf("stream %d: %d of %d bytes, then %v", p.stream.ID(), k.received, p.size, k.err)
		}
	}
	c.client.do(func(conn *transport.EventConn) { conn.Close(0, "") })
	c.RunFor(3 * time.Minute)
	if client, server := c.Client.Stats(), c.Server.Stats(); client.Connections+server.Connections+server.Handshakes != 0 {
		c.t.Errorf("left behind: %+v and %+v", client, server)
	}
}
