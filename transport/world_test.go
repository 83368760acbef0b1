package transport_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/plait-quic/plait/congestion"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

const (
	ms = time.Millisecond
	kB = 1000
	mB = 1000 * kB
)

func link(mbit float64, rtt time.Duration) netsim.LinkConfig {
	return netsim.LinkConfig{Rate: netsim.Mbit * congestion.Rate(mbit), RTT: rtt, Queue: 50 * ms}
}

// A world is a client and a server, joined by simulated links.
type world struct {
	*netsim.Pair
	t              testing.TB
	client, server *end
	// The configurations may be changed until connect.
	clientConfig, serverConfig transport.Config
	serving                    bool
}

func newWorld(t testing.TB, seed uint64, links ...netsim.LinkConfig) *world {
	w := &world{Pair: netsim.NewPair(seed, links...), t: t}
	t.Cleanup(func() { w.Close() })
	return w
}

// connected returns a world with a path on each link.
func connected(t testing.TB, links ...netsim.LinkConfig) *world {
	t.Helper()
	return newWorld(t, 1, links...).connect()
}

// dial starts a connection, which replaces the world's two ends.
func (w *world) dial() *world {
	w.t.Helper()
	w.client, w.server = newEnd(w), newEnd(w)
	if !w.serving {
		w.serving = true
		w.must(w.Serve(&w.serverConfig, func(c *transport.EventConn) transport.Handler {
			w.server.conn = c
			return w.server
		}))
	}
	conn, err := w.Dial(&w.clientConfig, w.client)
	w.must(err)
	w.client.conn = conn
	return w
}

// connect dials, and waits until both ends have all their paths.
func (w *world) connect() *world {
	w.t.Helper()
	w.dial()
	want := len(w.Links)
	if len(w.clientConfig.Paths) > 0 {
		want = len(w.clientConfig.Paths)
	}
	if w.clientConfig.DisableMultipath || w.serverConfig.DisableMultipath {
		want = 1
	}
	w.until("connected", 20*time.Second, func() bool {
		return w.client.count(transport.PathActive) == want && w.server.count(transport.PathActive) == want
	})
	return w
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// until runs the network until done, and returns how long that took.
func (w *world) until(what string, limit time.Duration, done func() bool) time.Duration {
	w.t.Helper()
	start := w.Elapsed()
	if !w.RunUntil(done, limit) {
		w.t.Fatalf("not %s after %v\nclient: %v %+v\nserver: %v %+v", what, limit,
			w.client.err, w.client.stats(), w.server.err, w.server.stats())
	}
	return w.Elapsed() - start
}

// deliver waits until the peer has all of a flow, and returns how long that took.
func (w *world) deliver(f *flow, limit time.Duration) time.Duration {
	w.t.Helper()
	return w.until("delivered", limit, f.delivered)
}

// An end is an application that sends flows, and checks those that it receives.
type end struct {
	transport.NopHandler
	w    *world
	conn *transport.EventConn

	established bool
	err         error
	paths       map[scheduler.PathID]transport.PathInfo
	events      []transport.PathInfo
	sinks       map[uint64]*sink
	datagrams   [][]byte
	receipts    map[scheduler.MessageID]transport.Receipt
	credits     int
	// quiet keeps no datagrams.
	quiet bool
}

func newEnd(w *world) *end {
	return &end{
		w: w, paths: map[scheduler.PathID]transport.PathInfo{}, sinks: map[uint64]*sink{},
		receipts: map[scheduler.MessageID]transport.Receipt{},
	}
}

func (e *end) OnEstablished(*transport.EventConn)         { e.established = true }
func (e *end) OnStreamCredit(*transport.EventConn)        { e.credits++ }
func (e *end) OnClosed(_ *transport.EventConn, err error) { e.err = err }

func (e *end) OnDatagram(_ *transport.EventConn, p []byte) {
	if !e.quiet {
		e.datagrams = append(e.datagrams, bytes.Clone(p))
	}
}

func (e *end) OnReceipt(_ *transport.EventConn, r transport.Receipt) {
	if _, twice := e.receipts[r.ID]; twice {
		e.w.t.Errorf("a second receipt for message %d", r.ID)
	}
	e.receipts[r.ID] = r
}

func (e *end) OnPath(_ *transport.EventConn, info transport.PathInfo) {
	e.paths[info.ID], e.events = info, append(e.events, info)
}

func (e *end) OnStream(s *transport.EventStream) {
	e.sinks[s.ID()] = &sink{end: e, stream: s}
	s.SetHandler(e.sinks[s.ID()])
	s.CloseWrite()
}

func (e *end) peer() *end {
	if e == e.w.client {
		return e.w.server
	}
	return e.w.client
}

func (e *end) do(f func(c *transport.EventConn)) { e.conn.Loop().Do(func() { f(e.conn) }) }

func (e *end) try(f func(c *transport.EventConn) error) (err error) {
	e.do(func(c *transport.EventConn) { err = f(c) })
	return err
}

func (e *end) count(state transport.PathState) (n int) {
	for _, info := range e.paths {
		if info.State == state {
			n++
		}
	}
	return n
}

func (e *end) stats() (stats transport.ConnStats) {
	if e.conn != nil {
		e.do(func(c *transport.EventConn) { stats = c.Stats() })
	}
	return stats
}

func (e *end) path(id scheduler.PathID) transport.PathInfo {
	e.w.t.Helper()
	for _, info := range e.stats().Paths {
		if info.ID == id {
			return info
		}
	}
	e.w.t.Fatalf("no path %d", id)
	return transport.PathInfo{}
}

// pattern is what every stream carries, each from its own place in it.
var pattern = func() []byte {
	b := make([]byte, 1<<20+7)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}()

// patternAt returns up to n bytes of a stream from an offset.
func patternAt(id uint64, offset, n int) []byte {
	rest := pattern[(int(id)*4099+offset)%len(pattern):]
	return rest[:min(n, len(rest))]
}

// A flow writes the pattern to a stream as fast as that invites.
type flow struct {
	transport.NopStreamHandler
	from          *end
	stream        *transport.EventStream
	written, size int
	// open keeps the stream from being closed at its size.
	open, done bool
}

const endless = 1 << 50

// send starts a flow of size bytes on a unidirectional stream.
func (e *end) send(size int) *flow {
	e.w.t.Helper()
	f := e.open()
	f.size, f.open = size, false
	e.do(func(*transport.EventConn) { f.OnWritable(f.stream) })
	return f
}

// open returns a flow for writing messages to.
func (e *end) open() *flow {
	e.w.t.Helper()
	f := &flow{from: e, open: true}
	e.w.must(e.try(func(c *transport.EventConn) (err error) {
		f.stream, err = c.OpenUniStream(f)
		return err
	}))
	return f
}

func (f *flow) OnWritable(s *transport.EventStream) {
	for f.written < f.size && s.WriteErr() == nil && s.Room() > 0 {
		f.write(min(s.Room(), f.size-f.written))
	}
	if f.written == f.size && !f.open {
		s.CloseWrite()
	}
}

func (f *flow) OnDone(*transport.EventStream) { f.done = true }

func (f *flow) write(size int) {
	for end := f.written + size; f.written < end; {
		p := patternAt(f.stream.ID(), f.written, end-f.written)
		_, _ = f.stream.Write(p) // the receiver notices what is missing
		f.written += len(p)
	}
}

// message writes a reported message. It must be called on the loop.
func (f *flow) message(size int, d scheduler.Directive) scheduler.MessageID {
	d.Report = true
	id := f.stream.StartMessage(size, d)
	f.size += size
	f.write(size)
	return id
}

// post is message from outside the loop.
func (f *flow) post(size int, d scheduler.Directive) (id scheduler.MessageID) {
	f.from.do(func(*transport.EventConn) { id = f.message(size, d) })
	return id
}

func (f *flow) sink() *sink {
	if s := f.from.peer().sinks[f.stream.ID()]; s != nil {
		return s
	}
	return &sink{}
}

func (f *flow) received() int { return f.sink().received }

func (f *flow) delivered() bool {
	return f.received() == f.size && (f.open || errors.Is(f.sink().err, io.EOF))
}

// A sink reads a stream, and checks it against the pattern.
type sink struct {
	transport.NopStreamHandler
	end      *end
	stream   *transport.EventStream
	received int
	err      error
}

func (k *sink) OnReadable(s *transport.EventStream) {
	for got := s.Peek(); len(got) > 0; got = s.Peek() {
		want := patternAt(s.ID(), k.received, len(got))
		if !bytes.Equal(got[:len(want)], want) {
			k.end.w.t.Errorf("stream %d is corrupt after %d bytes", s.ID(), k.received)
		}
		k.received += len(want)
		s.Discard(len(want))
	}
	k.err = s.ReadErr()
}

// goodput runs the network for d, and returns the flow's rate over it in Mbit/s.
func (w *world) goodput(f *flow, d time.Duration) float64 {
	before := f.received()
	w.RunFor(d)
	return float64(f.received()-before) * 8 / 1e6 / d.Seconds()
}
