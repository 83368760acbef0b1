package loop

import (
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/plait-quic/plait/crypto"
	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport/internal/dgram"
	"github.com/plait-quic/plait/transport/internal/engine"
	"github.com/plait-quic/plait/transport/internal/ring"
)

const (
	// A write that follows another within corkTime waits that long for more,
	// unless corkSize bytes are waiting. A lone write leaves at once.
	corkTime = 100 * time.Microsecond
	corkSize = 240 << 10
	// maxWakeups is how many waiters are woken after the lock is released.
	maxWakeups = 8
	// After sendTurn connections have sent, the sockets are read again. If there was
	// a crowd, more than one batch of datagrams can speak for, they are read until
	// they are empty, for up to drainShare times as long: a flood must not stop sending.
	sendTurn, crowd = 256, 64
	drainShare      = 8
	maxDrain        = 100 * time.Millisecond
)

// A Loop owns connections, and is the lock that guards them.
type Loop struct {
	mu      sync.Mutex
	group   *Group
	index   int
	driver  Driver
	full    backpressure // or nil
	now     time.Time
	closed  bool
	shared  engine.Shared
	table   table
	header  packet.Header // of the datagram being routed
	timers  timerHeap
	mailbox mailbox
	stats   Stats

	// Connections are active until their events have been dispatched, and then
	// ready until they have sent. The congested wait for a socket.
	active, ready, congested ring.Queue[*Conn]

	batch     *dgram.Batch
	senders   []*Conn // with datagrams in the batch
	onRefused func(*dgram.Message, error)
	replies   replyBudget

	corkedUntil time.Time
	// Until drainUntil, datagrams that keep coming are read before anything is sent.
	drainUntil time.Time
	wakeups    [maxWakeups]*sync.Cond
	waking     int
}

func newLoop(g *Group, index int, driver Driver, random *rand.Rand, tokens *crypto.Tokens) *Loop {
	l := &Loop{
		group: g, index: index, driver: driver, table: newTable(), batch: dgram.NewBatch(),
		shared: engine.Shared{Rand: random, Tokens: tokens},
	}
	l.full, _ = driver.(backpressure)
	l.onRefused = l.refused
	return l
}

// Group returns the loop's group.
func (l *Loop) Group() *Group { return l.group }

// Now returns the time at which the loop was entered.
func (l *Loop) Now() time.Time { return l.now }

// Lock enters the loop.
func (l *Loop) Lock() {
	l.mu.Lock()
	l.now = l.driver.Now()
}

// Unlock does the work that has piled up, and leaves the loop.
func (l *Loop) Unlock() {
	l.Settle()
	l.leave(l.timers.next())
}

// UnlockAfterWrite is Unlock for a writer that has backlog bytes unsent, and
// may be about to add more. It gathers rapid small writes into batches.
func (l *Loop) UnlockAfterWrite(backlog int) {
	if backlog < corkSize && l.now.Before(l.corkedUntil) && !l.closed {
		if next := l.timers.next(); !next.IsZero() && next.Before(l.corkedUntil) {
			l.leave(next)
		} else {
			l.leave(l.corkedUntil)
		}
		return
	}
	l.Settle()
	l.corkedUntil = l.driver.Now().Add(corkTime)
	l.leave(l.timers.next())
}

// Uncork lets the next write leave at once, as it may be the answer to something read.
func (l *Loop) Uncork() { l.corkedUntil = time.Time{} }

// Signal wakes cond's waiters once the loop has been left, so that they do not
// wake only to wait for it.
func (l *Loop) Signal(cond *sync.Cond) {
	switch {
	case l.waking > 0 && l.wakeups[l.waking-1] == cond:
	case l.waking == maxWakeups:
		cond.Broadcast()
	default:
		l.wakeups[l.waking] = cond
		l.waking++
	}
}

func (l *Loop) leave(wake time.Time) {
	if !l.closed {
		l.driver.Wake(wake)
	}
	wakeups, n := l.wakeups, l.waking
	clear(l.wakeups[:n])
	l.waking = 0
	l.mu.Unlock()
	for _, cond := range wakeups[:n] {
		cond.Broadcast()
	}
}

// Run is the driver's way in. It handles the datagrams, which it decrypts in
// place, then the mailbox and the timers, and sends what results.
func (l *Loop) Run(received []dgram.Message) {
	l.Lock()
	defer l.unlockAfterRun(len(received) > 0)
	for i := range received {
		l.receive(&received[i])
	}
	l.readMail()
	for l.congested.Len() > 0 {
		c := l.congested.Pop()
		c.congested = false
		c.Touch()
	}
	l.timers.fire(l.now)
}

// unlockAfterRun has sending and the sockets take turns. A crowd's answers would
// overflow them during one long round, and with them whatever else arrives. Under
// overload connections wait longer for their turn instead, and fill their packets better.
func (l *Loop) unlockAfterRun(received bool) {
	if received && l.now.Before(l.drainUntil) {
		l.dispatch()
	} else if l.settle(sendTurn) >= crowd {
		end := l.driver.Now()
		l.drainUntil = end.Add(min(drainShare*end.Sub(l.now), maxDrain))
	}
	if l.active.Len()+l.ready.Len() > 0 {
		l.leave(l.now)
	} else {
		l.leave(l.timers.next())
	}
}

// Settle does the work that has piled up. It dispatches before it sends, so that
// what the handlers write, to any connection, shares the batch.
func (l *Loop) Settle() { l.settle(math.MaxInt) }

// settle lets at most limit connections send, and returns how many did.
func (l *Loop) settle(limit int) (served int) {
	for l.active.Len()+l.ready.Len() > 0 && served < limit {
		l.dispatch()
		for ; l.ready.Len() > 0 && served < limit; served++ {
			l.ready.Pop().send()
		}
		l.flush()
	}
	l.flush()
	return served
}

func (l *Loop) dispatch() {
	for l.active.Len() > 0 {
		l.active.Pop().attend()
	}
}

func (l *Loop) flush() {
	if msgs := l.batch.Messages(); len(msgs) > 0 && !l.closed {
		l.driver.Send(msgs, l.onRefused)
	}
	l.batch.Reset()
	clear(l.senders)
	l.senders = l.senders[:0]
}

// refused tells the connections that sent in this batch of a refusal. Each
// knows whether the route is its own.
func (l *Loop) refused(m *dgram.Message, err error) {
	for _, c := range l.senders {
		if c.Engine.OnSendError(l.now, &m.Route, m.Segment, err) {
			c.Touch()
		}
	}
}

func (l *Loop) shutDown() {
	l.Lock()
	defer l.Unlock()
	for _, c := range l.table.all() {
		c.Engine.Close(l.now, 0, "")
		c.Touch()
	}
	l.Settle()
	l.closed = true
}
