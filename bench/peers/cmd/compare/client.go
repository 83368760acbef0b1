//go:build linux

package main

import (
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/plait-quic/plait/bench/perf"
)

const (
	datagramSize = 1200
	// warmUp bytes each way let a connection find its packet size before the clock starts.
	warmUp = 4 << 20
	// dialers is how many handshakes are under way at once.
	dialers = 8
)

// A client is the application that every Go stack runs at the dialling end.
type client struct {
	*job
	stack stack
}

// prepareClient sets up a run, and returns the part to be measured.
func prepareClient(j *job) (func() (usage, error), error) {
	if j.Stack == limitName {
		return prepareLimitClient(j)
	}
	c := client{j, must(newStack(j))}
	before := liveMemory()
	idlers := c.dialIdle()
	var work func() usage
	switch j.Task {
	case bulk:
		work = c.bulk(c.warmConn())
	case datagrams:
		work = c.datagrams(c.warmConn())
	case roundTrips:
		work = c.roundTrips(must(c.dial(echoALPN)))
	case handshakes:
		work = c.handshakes
	case idle:
		work = func() usage { return usage{Count: float64(len(idlers)), Memory: liveMemory() - before} }
	}
	return func() (usage, error) { return work(), allOpen(idlers, j.Idle) }, nil
}

func (c client) dial(protocol string) (conn, error) {
	return c.stack.dial(c.Server, c.clientTLS(protocol))
}

func inParallel(n int, work func(i int)) {
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { work(i) })
	}
	wg.Wait()
}

func (c client) dialIdle() []conn {
	if c.Idle == 0 {
		return nil
	}
	conns, conf := make([]conn, c.Idle), c.clientTLS(idleALPN)
	inParallel(dialers, func(first int) {
		for i := first; i < len(conns); i += dialers {
			conns[i] = must(c.stack.dial(c.Server, conf))
		}
	})
	time.Sleep(settle)
	return conns
}

func (c client) warmConn() conn {
	conn := must(c.dial(perf.ALPN))
	check(perf.Request(must(conn.openStream()), warmUp, warmUp))
	return conn
}

// repeat calls step for the run's duration, and returns how often. A timer
// keeps reading the clock out of the cost of a step.
func (c client) repeat(step func()) (count int64) {
	var over atomic.Bool
	time.AfterFunc(c.Duration, func() { over.Store(true) })
	for ; count == 0 || !over.Load(); count++ {
		step()
	}
	return count
}

func (c client) bulk(conn conn) func() usage {
	return func() usage {
		packetsBefore, before := conn.received()
		each := max(1, c.Size/int64(c.Streams))
		inParallel(c.Streams, func(int) { check(perf.Request(must(conn.openStream()), each, 0)) })
		packets, paths := conn.received()
		u := usage{Count: float64(each) * float64(c.Streams), Packets: float64(packets - packetsBefore)}
		if c.TwoPaths {
			if len(paths) != 2 {
				check(fmt.Errorf("%d paths", len(paths)))
			}
			for i, bytes := range before {
				paths[i] -= bytes
			}
			u.LesserPath = float64(slices.Min(paths)) / float64(paths[0]+paths[1])
		}
		return u
	}
}

func (c client) datagrams(conn conn) func() usage {
	return func() usage {
		payload := make([]byte, datagramSize)
		sent := c.repeat(func() { check(conn.sendDatagram(payload)) })
		// The answer to a request shows that the server has caught up.
		check(perf.Request(must(conn.openStream()), 0, 0))
		return usage{Count: float64(sent)}
	}
}

func (c client) roundTrips(conn conn) func() usage {
	stream, buf := must(conn.openStream()), make([]byte, 1)
	roundTrip := func() {
		must(stream.Write(buf))
		must(io.ReadFull(stream, buf))
	}
	for range 100 {
		roundTrip()
	}
	return func() usage { return usage{Count: float64(c.repeat(roundTrip))} }
}

// handshakes counts connections that the server has accepted and closed.
func (c client) handshakes() usage {
	var total atomic.Int64
	conf := c.clientTLS(handshakeALPN)
	inParallel(dialers, func(int) {
		total.Add(c.repeat(func() {
			conn, err := c.stack.dial(c.Server, conf)
			if err == nil {
				err = conn.wait()
			}
			if !c.stack.isGoodbye(err) {
				check(fmt.Errorf("handshake: %w", err))
			}
		}))
	})
	return usage{Count: float64(total.Load())}
}
