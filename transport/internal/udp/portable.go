package udp

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/plait-quic/plait/transport/internal/dgram"
)

// readAhead is how many datagrams a socket's reader may have waiting for the loop.
const readAhead = 32

// portable drives one loop over any PacketConns. A goroutine for each reads
// ahead, and the driver's own passes on what has gathered as one batch. It
// waits only on channels and Go's timers, so it also runs in testing/synctest.
type portable struct {
	*pool
	counters
	warn       *warnings
	arrivals   chan arrival
	interrupts chan struct{}
	timer      *time.Timer
	closed     chan struct{}
	goroutines sync.WaitGroup

	mu     sync.Mutex
	conns  []*conn
	lastID dgram.SocketID
}

// An arrival is a datagram in a buffer that goes back to its reader.
type arrival struct {
	message dgram.Message
	free    chan<- []byte
}

func openPortable(cfg Config) ([]Driver, []netip.AddrPort, error) {
	sources, err := listenSources(cfg.Addrs)
	if err != nil {
		return nil, nil, err
	}
	given := make([]*conn, len(cfg.PacketConns))
	for i, pc := range cfg.PacketConns {
		if given[i], err = newConn(pc); err != nil {
			return nil, nil, err
		}
		given[i].given = true
	}
	d := &portable{
		pool:       newPool(),
		warn:       &warnings{logger: cfg.Logger},
		arrivals:   make(chan arrival, readAhead),
		interrupts: make(chan struct{}, 1),
		closed:     make(chan struct{}),
	}
	d.timer = time.AfterFunc(time.Hour, d.Interrupt)
	d.timer.Stop()
	var bound []netip.AddrPort
	for _, src := range sources {
		c, err := openConn(src, d.warn)
		if err != nil {
			d.Close()
			return nil, nil, err
		}
		if c.local.Addr().IsUnspecified() {
			c.learnDestinations(d.warn)
		}
		d.add(c)
		bound = append(bound, c.local)
	}
	for _, c := range given {
		d.add(c)
		bound = append(bound, c.local)
	}
	return []Driver{d}, bound, nil
}

func (d *portable) add(c *conn) {
	d.lastID++
	c.id = d.lastID
	d.conns = append(d.conns, c)
	d.goroutines.Go(func() { d.read(c) })
}

func (d *portable) find(match func(*conn) bool) *conn {
	if i := slices.IndexFunc(d.conns, match); i >= 0 {
		return d.conns[i]
	}
	return nil
}

func (d *portable) read(c *conn) {
	free := make(chan []byte, readAhead)
	for range readAhead {
		free <- nil
	}
	for {
		var buf []byte
		select {
		case buf = <-free:
		case <-c.closed:
			return
		}
		if buf == nil {
			buf = make([]byte, dgram.MaxSize+1) // the extra byte reveals truncation
		}
		m, ok := d.next(c, buf[:cap(buf)])
		if !ok {
			return
		}
		select {
		case d.arrivals <- arrival{m, free}:
		case <-c.closed:
			return
		}
	}
}

// next returns c's next usable datagram, or false once there will be none.
func (d *portable) next(c *conn, buf []byte) (dgram.Message, bool) {
	// Some systems report an ICMP message as one failed read, so only a run of
	// failures is a reason to pause.
	const tolerated, pause = 16, 10 * time.Millisecond
	for failures := 0; ; {
		n, route, err := c.read(buf)
		if err == nil && 0 < n && n <= dgram.MaxSize && route.Remote.IsValid() {
			d.counters.add(dgram.Stats{ReceiveCalls: 1, DatagramsReceived: 1, BytesReceived: int64(n)})
			return dgram.Message{Route: route, Segment: n, Data: buf[:n]}, true
		}
		d.counters.add(dgram.Stats{ReceiveCalls: 1})
		switch {
		case isClosed(c.closed):
			return dgram.Message{}, false
		case err == nil, errors.Is(err, errMessageSize):
			failures = 0
		case errors.Is(err, net.ErrClosed), errors.Is(err, io.EOF), errors.Is(err, io.ErrClosedPipe):
			d.warn.once("a socket was closed while in use", "local", c.local)
			return dgram.Message{}, false
		default:
			if failures++; failures > tolerated {
				d.warn.once("reading a socket keeps failing", "local", c.local, "err", err)
				time.Sleep(pause)
			}
		}
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (d *portable) Start(run func([]dgram.Message)) {
	d.goroutines.Go(func() {
		batch := make([]dgram.Message, 0, readAhead)
		held := make([]arrival, 0, readAhead)
		for {
			select {
			case <-d.closed:
				return
			case <-d.interrupts:
				run(nil)
			case first := <-d.arrivals:
				held, batch = append(held[:0], first), batch[:0]
				for len(held) < readAhead && len(d.arrivals) > 0 {
					held = append(held, <-d.arrivals)
				}
				for _, a := range held {
					batch = append(batch, a.message)
				}
				run(batch)
				for _, a := range held {
					a.free <- a.message.Data
				}
			}
		}
	})
}

func (d *portable) Now() time.Time { return time.Now() }

func (d *portable) Bind(local netip.Addr, iface string, remote netip.AddrPort) (dgram.Route, error) {
	remote = unmap(remote)
	src, err := pathSource(local, iface, remote.Addr())
	if err != nil {
		return dgram.Route{}, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	c, err := d.connFrom(src)
	if err != nil {
		return dgram.Route{}, err
	}
	c.routes++
	return dgram.Route{Socket: c.id, Local: c.local, Remote: remote}, nil
}

func (d *portable) connFrom(src source) (*conn, error) {
	if isClosed(d.closed) {
		return nil, net.ErrClosed
	}
	if c := d.find(func(c *conn) bool { return c.source == src || c.given && c.serves(src) }); c != nil {
		return c, nil
	}
	if d.find(func(c *conn) bool { return c.given }) != nil {
		if addr := src.addr.Addr(); !addr.IsUnspecified() {
			return nil, fmt.Errorf("no PacketConn has the address %s", addr)
		}
		return nil, fmt.Errorf("no PacketConn has an %s address", family(src.addr.Addr()))
	}
	c, err := openConn(src, d.warn)
	if err != nil {
		return nil, err
	}
	c.source = src
	d.add(c)
	return c, nil
}

func (d *portable) Release(route dgram.Route) {
	d.mu.Lock()
	defer d.mu.Unlock()
	i := slices.IndexFunc(d.conns, func(c *conn) bool { return c.id == route.Socket })
	if i < 0 {
		return
	}
	c := d.conns[i]
	if c.routes--; c.routes == 0 && !c.given {
		d.conns = slices.Delete(d.conns, i, i+1)
		_ = c.close() // nobody uses it any more
	}
}

func (d *portable) Send(msgs []dgram.Message, fail func(*dgram.Message, error)) {
	var stats dgram.Stats
	for i := range msgs {
		m := &msgs[i]
		d.mu.Lock()
		c := d.find(func(c *conn) bool { return c.id == m.Route.Socket })
		d.mu.Unlock()
		if c == nil {
			stats.SendErrors++
			fail(m, errNoSocket)
			continue
		}
		for rest := *m; len(rest.Data) > 0; {
			size := min(rest.Segment, len(rest.Data))
			stats.SendCalls++
			switch err := c.write(rest.Data[:size], &rest.Route); {
			case err == nil:
				stats.DatagramsSent++
				stats.BytesSent += int64(size)
			case errors.Is(err, errNoBuffers):
				stats.SendDrops++
			default:
				stats.SendErrors++
				refused := refusedPart(&rest, err)
				size = len(refused.Data)
				fail(&refused, refusal(err))
			}
			rest.Data = rest.Data[size:]
		}
	}
	d.counters.add(stats)
}

// Congested is never true, because Send waits for room.
func (d *portable) Congested(dgram.SocketID) bool { return false }

func (d *portable) Wake(at time.Time) {
	if at.IsZero() {
		d.timer.Stop()
	} else {
		d.timer.Reset(time.Until(at))
	}
}

func (d *portable) Interrupt() {
	select {
	case d.interrupts <- struct{}{}:
	default:
	}
}

func (d *portable) Close() error {
	var err error
	d.mu.Lock()
	if !isClosed(d.closed) {
		close(d.closed)
	}
	for _, c := range d.conns {
		if e := c.close(); !errors.Is(e, net.ErrClosed) {
			err = errors.Join(err, e)
		}
	}
	d.conns = nil
	d.mu.Unlock()
	d.goroutines.Wait()
	d.drain()
	d.timer.Stop()
	return err
}
