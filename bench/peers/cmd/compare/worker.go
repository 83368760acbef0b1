//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"runtime"
	"runtime/pprof"
	"syscall"
	"time"
)

// workerEnv makes this program one end of a run. A worker reads a job from
// standard input and reports when it is ready. After that, each value that it
// reads is a cue for one step and one report.
const workerEnv = "PLAIT_COMPARE_WORKER"

// A job is the order for one end of a run.
type job struct {
	shape
	Stack     string
	Server    netip.AddrPort // none for the server itself
	Size      int64
	Duration  time.Duration
	Idle      int
	Cert, Key []byte
	Profile   string
}

type report struct {
	Addr  netip.AddrPort
	Usage usage
	Error string
}

func runIfWorker() {
	if os.Getenv(workerEnv) == "" {
		return
	}
	var j job
	orders := json.NewDecoder(os.Stdin)
	check(orders.Decode(&j))
	cues := make(chan struct{}, 2)
	go func() {
		for orders.Decode(new(*job)) == nil {
			cues <- struct{}{}
		}
		os.Exit(1) // the runner is gone
	}()
	if j.Server.IsValid() {
		work := must(prepareClient(&j))
		tell(report{})
		<-cues
		tell(report{Usage: measure(&j, work)})
	} else {
		addr, finish, err := startServer(&j)
		check(err)
		tell(report{Addr: addr})
		<-cues
		u := measure(&j, func() (usage, error) { tell(report{}); <-cues; return usage{}, nil })
		check(finish(&u))
		tell(report{Usage: u})
	}
	select {} // connections stay open until the other end has reported too
}

func tell(r report) {
	if json.NewEncoder(os.Stdout).Encode(r) != nil {
		os.Exit(1)
	}
}

// check ends a worker that has failed.
func check(err error) {
	if err != nil {
		tell(report{Error: err.Error()})
		os.Exit(1)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

// measure adds the time that work takes to its result.
func measure(j *job, work func() (usage, error)) usage {
	runtime.GC() // of the preparations
	if j.Profile != "" {
		file := must(os.Create(j.Profile))
		check(pprof.StartCPUProfile(file))
		defer func() {
			pprof.StopCPUProfile()
			check(file.Close())
		}()
	}
	cpu, began := cpuTime(), time.Now()
	u := must(work())
	u.CPU, u.Elapsed = cpuTime()-cpu, time.Since(began)
	return u
}

func cpuTime() time.Duration {
	var r syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &r); err != nil {
		check(fmt.Errorf("getrusage: %w", err))
	}
	return time.Duration(r.Utime.Nano() + r.Stime.Nano())
}

// liveMemory returns the bytes of reachable objects and of stacks.
func liveMemory() float64 {
	runtime.GC()
	runtime.GC() // empties the pools
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc + m.StackInuse)
}
