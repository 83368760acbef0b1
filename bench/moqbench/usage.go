package moqbench

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"time"
)

// A usage is a process's CPU time so far, and its resident bytes. Zero is unknown.
type usage struct {
	cpu    time.Duration
	memory int64
}

// processUsage reads Linux's account of a process.
// https://man7.org/linux/man-pages/man5/proc_pid_stat.5.html
func processUsage(pid int) (usage, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return usage{}, err
	}
	// The second field is the command's name, which may hold anything.
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	field := func(number int) (value int64) {
		if i := number - 3; i < len(fields) {
			value, _ = strconv.ParseInt(string(fields[i]), 10, 64) // zero is unknown
		}
		return value
	}
	const utime, stime, rss, tick = 14, 15, 24, 10 * time.Millisecond
	return usage{cpu: time.Duration(field(utime)+field(stime)) * tick, memory: field(rss) * int64(os.Getpagesize())}, nil
}

func relayUsage(pid int) usage {
	u, _ := processUsage(pid) // a relay that has died shows as failed subscribers
	return u
}

// A meter measures both processes while all tracks are sending DATA.
type meter struct {
	// read is nil in a simulation.
	read       func() (own, relay usage)
	since      time.Time
	own, relay usage

	generatorCPU float64
	relayUsage   *RelayUsage
}

func (m *meter) begin(now time.Time) {
	if m.read != nil {
		m.since = now
		m.own, m.relay = m.read()
	}
}

func (m *meter) end(now time.Time) {
	if m.since.IsZero() || !now.After(m.since) {
		return
	}
	own, relay := m.read()
	percent := func(cpu time.Duration) float64 { return round(100 * cpu.Seconds() / now.Sub(m.since).Seconds()) }
	m.generatorCPU = percent(own.cpu - m.own.cpu)
	if relay.memory > 0 {
		m.relayUsage = &RelayUsage{CPUPercent: percent(relay.cpu - m.relay.cpu), MemoryBytes: relay.memory}
	}
	m.since = time.Time{}
}
