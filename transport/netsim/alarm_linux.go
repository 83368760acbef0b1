package netsim

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// A timerFD wakes the runtime's poller as a socket does, within microseconds.
type timerFD struct {
	fd   int
	file *os.File
}

// newPreciseAlarm returns nil if the system has none to give.
func newPreciseAlarm(ring func()) alarm {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil
	}
	a := timerFD{fd, os.NewFile(uintptr(fd), "timerfd")}
	go func() {
		var expirations [8]byte
		for {
			if _, err := a.file.Read(expirations[:]); err != nil {
				return
			}
			ring()
		}
	}()
	return a
}

func (a timerFD) set(after time.Duration) {
	// Zero would disarm the timer. The call fails only for a bad descriptor or time.
	_ = unix.TimerfdSettime(a.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(max(int64(after), 1))}, nil)
}

func (a timerFD) close() { a.file.Close() }
