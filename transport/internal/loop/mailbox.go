package loop

import (
	"bytes"
	"sync"

	"github.com/plait-quic/plait/transport/internal/dgram"
)

// maxStrayBytes bounds the datagrams that wait for a loop after arriving at another.
const maxStrayBytes = 4 << 20

// A mailbox takes what other goroutines have for a loop.
type mailbox struct {
	mu         sync.Mutex
	tasks      []func()
	strays     []dgram.Message
	strayBytes int

	// The loop swaps these in, so that steady traffic reuses two slices of each.
	spareTasks  []func()
	spareStrays []dgram.Message
}

func (m *mailbox) empty() bool { return len(m.tasks) == 0 && len(m.strays) == 0 }

// Post has task run on the loop soon, after those posted before it. It may be
// called from anywhere.
func (l *Loop) Post(task func()) {
	m := &l.mailbox
	m.mu.Lock()
	first := m.empty()
	m.tasks = append(m.tasks, task)
	m.mu.Unlock()
	if first {
		l.driver.Interrupt()
	}
}

// forward passes the loop a copy of a datagram.
func (l *Loop) forward(from *dgram.Message, data []byte) {
	m := &l.mailbox
	m.mu.Lock()
	first := m.empty()
	if m.strayBytes+len(data) <= maxStrayBytes {
		m.strays = append(m.strays, dgram.Message{Route: from.Route, ECN: from.ECN, Segment: len(data), Data: bytes.Clone(data)})
		m.strayBytes += max(len(data), minStrayCost)
	}
	m.mu.Unlock()
	if first {
		l.driver.Interrupt()
	}
}

// minStrayCost is what even a tiny datagram takes to keep.
const minStrayCost = 256

func (l *Loop) readMail() {
	m := &l.mailbox
	m.mu.Lock()
	tasks, strays := m.tasks, m.strays
	m.tasks, m.strays, m.strayBytes = m.spareTasks, m.spareStrays, 0
	m.mu.Unlock()
	for i := range strays {
		l.receive(&strays[i])
	}
	for _, task := range tasks {
		task()
	}
	clear(tasks)
	clear(strays)
	m.spareTasks, m.spareStrays = tasks[:0], strays[:0]
}
