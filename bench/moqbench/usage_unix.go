//go:build unix

package moqbench

import (
	"syscall"
	"time"
)

func ownUsage() usage {
	var u syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &u) // zero is unknown
	return usage{cpu: time.Duration(u.Utime.Nano() + u.Stime.Nano())}
}
