//go:build linux

package main

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// queueTime is each direction's drop-tail queue, as time at the link's rate.
	queueTime = 50 * time.Millisecond
	// tick is how often packets move. Waking for each would take the processor
	// from the stacks that are being measured.
	tick = 200 * time.Microsecond
	// A tick that takes this long shows in the delays.
	stall = 2 * time.Millisecond
	mtu   = 1500
)

// A link has a rate in each direction, in IP bytes a second, and a round-trip time.
type link struct {
	rate float64
	rtt  time.Duration
}

// A lane is one direction of a link, between two TUN devices.
type lane struct {
	link
	from, to int

	idleAt  time.Duration // when the transmitter has sent all that is queued
	packets []delayed
	spare   [][]byte
	carried int
}

type delayed struct {
	data    []byte
	arrival time.Duration
}

// admit returns when a packet arrives that is offered now, unless the queue is full.
func (l *lane) admit(now time.Duration, size int) (arrival time.Duration, ok bool) {
	sent := max(l.idleAt, now) + time.Duration(float64(size)/l.rate*float64(time.Second))
	if sent-now > queueTime {
		return 0, false
	}
	l.idleAt = sent
	l.carried += size
	return sent + l.rtt/2, true
}

// collect takes all that has been sent to the lane.
func (l *lane) collect(now time.Duration) error {
	for {
		if len(l.spare) == 0 {
			l.spare = append(l.spare, make([]byte, mtu))
		}
		last := len(l.spare) - 1
		n, err := unix.Read(l.from, l.spare[last])
		if errors.Is(err, unix.EAGAIN) {
			return nil
		} else if err != nil {
			return os.NewSyscallError("read", err)
		}
		if arrival, ok := l.admit(now, n); ok {
			l.packets, l.spare = append(l.packets, delayed{l.spare[last][:n], arrival}), l.spare[:last]
		}
	}
}

// deliver passes on all that is due.
func (l *lane) deliver(now time.Duration) error {
	for ; len(l.packets) > 0 && l.packets[0].arrival <= now; l.packets = l.packets[1:] {
		data := l.packets[0].data
		if _, err := unix.Write(l.to, data); err != nil {
			return os.NewSyscallError("write", err)
		}
		l.spare = append(l.spare, data[:mtu])
	}
	return nil
}

// emulate runs the lanes until ctx is done, and returns for how long they stood
// still because the machine did not run them.
func emulate(ctx context.Context, lanes []*lane) (stalled time.Duration, err error) {
	for ctx.Err() == nil {
		now := clock()
		for _, l := range lanes {
			if err := errors.Join(l.collect(now), l.deliver(now)); err != nil {
				return stalled, err
			}
		}
		sleepUntil(now + tick)
		if took := clock() - now; took > stall {
			stalled += took
		}
	}
	return stalled, nil
}

// clock reads a time that all processes share.
func clock() time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &t) // every kernel has this clock
	return time.Duration(t.Nano())
}

// sleepUntil is precise where Go's timers are a millisecond late.
func sleepUntil(at time.Duration) {
	t := unix.NsecToTimespec(int64(at))
	for clock() < at {
		_ = unix.ClockNanosleep(unix.CLOCK_MONOTONIC, unix.TIMER_ABSTIME, &t, nil) // a signal ends it early
	}
}
