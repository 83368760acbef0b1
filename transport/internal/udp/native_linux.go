package udp

import (
	"net/netip"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/plait-quic/plait/transport/internal/dgram"
)

// timeSlice is how long a busy loop keeps its processor. The goroutines that
// it has woken may be waiting for that very one.
const timeSlice = 500 * time.Microsecond

// native drives one loop on Linux.
type native struct {
	*pool
	*alarm
	counters
	host     *host
	lastID   *atomic.Uint32 // shared, so that no two loops use one ID for different sockets
	poller   *poller
	receiver *receiver

	sockets   atomic.Pointer[socketTable] // replaced under mu
	congested atomic.Int32                // how many sockets have a backlog
	retiring  atomic.Bool                 // whether retired has any
	closed    atomic.Bool
	goroutine sync.WaitGroup
	closeOnce sync.Once

	// mu orders the loop's calls with the draining of backlogs and with Close.
	// Receiving does not take it.
	mu      sync.Mutex
	sender  *sender
	queue   []dgram.Message
	retired []*socket // for the goroutine to close, as it may be reading them
}

func openNative(cfg Config) ([]Driver, []netip.AddrPort, error) {
	sources, err := listenSources(cfg.Addrs)
	if err != nil {
		return nil, nil, err
	}
	h := &host{gso: !cfg.DisableGSO, gro: !cfg.DisableGRO, warn: &warnings{logger: cfg.Logger}}
	workers, lastID := newPool(), new(atomic.Uint32)
	var (
		drivers []Driver
		bound   []netip.AddrPort
	)
	abort := func(err error) ([]Driver, []netip.AddrPort, error) {
		for _, d := range drivers {
			d.Close()
		}
		return nil, nil, err
	}
	for range cfg.Loops {
		d, err := newNative(h, workers, lastID)
		if err != nil {
			return abort(err)
		}
		drivers = append(drivers, d)
	}
	for _, src := range sources {
		group, err := h.listen(src, cfg.Loops)
		if err != nil {
			return abort(err)
		}
		id := dgram.SocketID(lastID.Add(1))
		for i, s := range group {
			if err := drivers[i].(*native).add(s, id); err != nil {
				closeAll(group[i+1:])
				return abort(err)
			}
		}
		bound = append(bound, group[0].local)
	}
	return drivers, bound, nil
}

func newNative(h *host, workers *pool, lastID *atomic.Uint32) (*native, error) {
	p, err := newPoller()
	if err != nil {
		return nil, err
	}
	a, err := newAlarm(p)
	if err != nil {
		p.close()
		return nil, err
	}
	d := &native{pool: workers, alarm: a, host: h, lastID: lastID, poller: p, receiver: newReceiver(h.gro), sender: newSender(h.warn)}
	d.sockets.Store(new(socketTable))
	return d, nil
}

func (d *native) Now() time.Time { return time.Now() }

func (d *native) Start(run func([]dgram.Message)) {
	d.goroutine.Go(func() { d.poller.serve(func() bool { return d.work(run) }) })
}

// work runs the loop until there is nothing to do, and returns whether the
// driver is closed.
func (d *native) work(run func([]dgram.Message)) bool {
	now := time.Now()
	for yielded := now; ; {
		due := d.due(now)
		// Close interrupts after it sets the flag, so either this sees the flag
		// or sleep sees the interrupt.
		if d.closed.Load() {
			return true
		}
		if d.retiring.Load() {
			d.closeRetired()
		}
		drained, more := d.poll()
		var stats dgram.Stats
		batch := d.receiver.receive(&stats)
		d.counters.add(stats)
		if batch != nil || due || drained {
			run(batch)
		}
		now = time.Now()
		if !more && len(d.receiver.ready) == 0 && d.sleep(now) {
			return false
		}
		if now.Sub(yielded) > timeSlice {
			runtime.Gosched()
			now = time.Now()
			yielded = now
		}
	}
}

// poll finds the readable sockets and sends the backlogs of the writable ones.
// It returns whether a backlog has drained, and whether events are left.
func (d *native) poll() (drained, more bool) {
	if only := d.sockets.Load().only; only != nil && d.congested.Load() == 0 {
		d.receiver.expect(only) // reading it costs no more than asking
		return false, false
	}
	events, more := d.poller.collect()
	sockets := d.sockets.Load() // at least as new as the events
	for _, event := range events {
		s := sockets.byID[dgram.SocketID(event.Fd)]
		if s == nil {
			continue // the alarm, or a released socket
		}
		if event.Events&^unix.EPOLLOUT != 0 {
			d.receiver.expect(s)
		}
		if event.Events&unix.EPOLLOUT != 0 {
			d.mu.Lock()
			drained = d.flush(s) || drained
			d.mu.Unlock()
		}
	}
	return drained, more
}

func (d *native) Send(msgs []dgram.Message, fail func(*dgram.Message, error)) {
	d.mu.Lock()
	// One system call takes all of a socket's messages, wherever in msgs they are.
	var done [16]dgram.SocketID
	sent := done[:0]
	for i := range msgs {
		if id := msgs[i].Route.Socket; !slices.Contains(sent, id) {
			sent = append(sent, id)
			d.sendOn(id, msgs[i:])
		}
	}
	failures := d.collectResults()
	d.mu.Unlock()
	for i := range failures {
		fail(&failures[i].message, failures[i].err)
	}
}

// sendOn sends those of msgs that are for one socket.
func (d *native) sendOn(id dgram.SocketID, msgs []dgram.Message) {
	d.queue = d.queue[:0]
	for i := range msgs {
		if m := &msgs[i]; m.Route.Socket == id && len(m.Data) > 0 {
			d.queue = append(d.queue, *m)
		}
	}
	s, rest := d.sockets.Load().byID[id], d.queue
	if s == nil {
		for _, m := range rest {
			d.sender.refuse(m, errNoSocket)
		}
		return
	}
	if !s.backlog.waiting() {
		if rest = d.sender.write(s, rest); len(rest) == 0 {
			return
		}
		d.sender.stats.SendBlocked++
		d.congested.Add(1)
		d.watch(s, unix.EPOLLIN|unix.EPOLLOUT)
	}
	d.sender.stats.SendDrops += int64(s.backlog.add(rest))
}

// flush sends what it can of a backlog, and returns whether that drained it.
func (d *native) flush(s *socket) bool {
	if !s.backlog.waiting() {
		return false
	}
	s.backlog.keep(d.sender.write(s, s.backlog.messages))
	d.collectResults() // to the engine a refusal this late is a loss, and its next Send hears the cause
	if s.backlog.waiting() {
		return false
	}
	d.congested.Add(-1)
	d.watch(s, unix.EPOLLIN)
	return true
}

func (d *native) watch(s *socket, events uint32) {
	_ = d.poller.control(unix.EPOLL_CTL_MOD, s.fd, s.id, events) // cannot fail for a registered descriptor
}

func (d *native) collectResults() []failure {
	w := d.sender
	failures := w.failures
	d.counters.add(w.stats)
	w.stats, w.failures = dgram.Stats{}, nil
	return failures
}

func (d *native) Congested(id dgram.SocketID) bool {
	if d.congested.Load() == 0 {
		return false
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	s := d.sockets.Load().byID[id]
	return s != nil && s.backlog.waiting()
}

func (d *native) Close() error {
	d.closeOnce.Do(func() {
		d.closed.Store(true)
		d.Interrupt()
		d.goroutine.Wait()
		d.drain()
		d.mu.Lock()
		for _, s := range d.sockets.Load().byID {
			d.retire(s)
		}
		d.mu.Unlock()
		d.closeRetired()
		d.dismantle()
		d.poller.close()
	})
	return nil
}
