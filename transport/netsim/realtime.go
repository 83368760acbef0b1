package netsim

import (
	"errors"
	"io"
	"sync"
	"time"
)

// RealTime runs links on the wall clock, or on that of a testing/synctest
// bubble. Its methods may be called from any goroutine; those of its links only
// inside [RealTime.Do].
//
// Each event is handled as of the time at which it was due, so a late wake-up
// delays some datagrams but never lowers a link's rate.
type RealTime struct {
	mu      sync.Mutex
	network *Network
	alarm   alarm
	alarmAt time.Duration // forever while it is not set
	precise bool
	closers []io.Closer
	closed  bool
}

// An alarm calls the function that it was made with once a time has passed.
type alarm interface {
	set(after time.Duration)
	close()
}

type timerAlarm struct{ timer *time.Timer }

func (a timerAlarm) set(after time.Duration) { a.timer.Reset(after) }
func (a timerAlarm) close()                  { a.timer.Stop() }

// NewRealTime returns a network whose links count their traces, outages and
// changes from start, which may lie a little ahead.
func NewRealTime(seed uint64, start time.Time) *RealTime {
	rt := &RealTime{network: NewAt(seed, start, time.Until(start)), alarmAt: forever}
	timer := time.AfterFunc(forever, rt.ring)
	timer.Stop()
	rt.alarm = timerAlarm{timer}
	return rt
}

// NewLink adds a link.
func (rt *RealTime) NewLink(config LinkConfig) (link *Link) {
	rt.Do(func() { link = rt.network.NewLink(config) })
	return link
}

// Do calls f while the links stand still.
func (rt *RealTime) Do(f func()) {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	rt.catchUp()
	f()
	rt.catchUp()
	if timers := rt.network.timers; !rt.closed && len(timers) > 0 && timers[0].at < rt.alarmAt {
		rt.alarmAt = timers[0].at
		rt.alarm.set(rt.alarmAt - time.Since(rt.network.start))
	}
}

func (rt *RealTime) catchUp() {
	if !rt.closed {
		rt.network.RunFor(time.Since(rt.network.start) - rt.network.now)
	}
}

func (rt *RealTime) ring() { rt.Do(func() { rt.alarmAt = forever }) }

// sharpen trades Go's timer, which an idle process serves up to a millisecond
// late, for the system's best. Only sockets ask: a synctest bubble needs Go's.
func (rt *RealTime) sharpen() {
	if rt.precise {
		return
	}
	rt.precise = true
	if precise := newPreciseAlarm(rt.ring); precise != nil {
		rt.alarm.close()
		rt.alarm, rt.alarmAt = precise, forever
	}
}

// Close stops the links, and closes every forwarder and connection on them.
func (rt *RealTime) Close() error {
	rt.mu.Lock()
	closers := rt.closers
	rt.closers, rt.closed = nil, true
	rt.alarm.close()
	rt.mu.Unlock()
	var err error
	for _, c := range closers {
		err = errors.Join(err, c.Close())
	}
	return err
}
