package udp

import (
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// An alarm decides when a loop runs without a datagram. It sleeps on a timerfd,
// because Go's timers are up to a millisecond late, which is too coarse to pace.
//
// Setting a timerfd is dear, and most deadlines move before they are reached.
// So it is set only for a goroutine that sleeps, and only to an earlier time;
// one that wakes too soon sets it again. The clock says what is due, and the
// timerfd is never read.
type alarm struct {
	poller *poller
	fd     int

	mu       sync.Mutex
	deadline time.Time // the loop's
	armed    time.Time // the timerfd's
	rung     bool
	asleep   bool
}

func newAlarm(p *poller) (*alarm, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK)
	if err != nil {
		return nil, os.NewSyscallError("timerfd_create", err)
	}
	if err := p.control(unix.EPOLL_CTL_ADD, fd, 0, unix.EPOLLIN); err != nil {
		unix.Close(fd)
		return nil, err
	}
	return &alarm{poller: p, fd: fd}, nil
}

// Wake sets the deadline.
func (a *alarm) Wake(at time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.deadline = at
	if a.asleep && a.late() && !a.arm(time.Now()) {
		a.rouse()
	}
}

// Interrupt makes the loop due now.
func (a *alarm) Interrupt() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.rung = true
	if a.asleep {
		a.rouse()
	}
}

func (a *alarm) rouse() {
	a.asleep = false
	a.poller.rouse()
}

// late reports whether the timerfd would miss the deadline.
func (a *alarm) late() bool {
	return !a.deadline.IsZero() && (a.armed.IsZero() || a.deadline.Before(a.armed))
}

// arm returns false if the deadline has passed.
func (a *alarm) arm(now time.Time) bool {
	wait := min(a.deadline.Sub(now), time.Hour) // fits a 32-bit timespec
	if wait <= 0 {
		return false
	}
	a.armed = now.Add(wait)
	_ = unix.TimerfdSettime(a.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(wait))}, nil) // the arguments are valid
	return true
}

// due tells the goroutine, which is now awake, whether it owes the loop a run.
func (a *alarm) due(now time.Time) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	due := a.rung
	if !a.deadline.IsZero() && !a.deadline.After(now) {
		a.deadline, due = time.Time{}, true
	}
	a.rung, a.asleep = false, false
	return due
}

// sleep reports whether the goroutine may sleep, and if so sees to its waking.
// The time must be later than the goroutine's last look at the poller.
func (a *alarm) sleep(now time.Time) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.armed.After(now) {
		a.armed = time.Time{}
	}
	a.asleep = !a.rung && (!a.late() || a.arm(now))
	return a.asleep
}

// dismantle is called once the goroutine has ended.
func (a *alarm) dismantle() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.asleep = false
	unix.Close(a.fd)
}
