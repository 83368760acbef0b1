package interop

import (
	"context"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport/netsim"
)

// The runner's usual link has 10 Mbit/s, 15 ms each way and a queue of 25 packets.
const (
	oneWay    = 15 * time.Millisecond
	linkRate  = 10 * netsim.Mbit
	linkQueue = 30 * time.Millisecond
)

type pair struct{ client, server stack }

func (p pair) String() string { return p.client.name + "_to_" + p.server.name }

var (
	withQuicGo = []pair{{plait, quicGo}, {quicGo, plait}}
	withXNet   = []pair{{plait, xNet}, {xNet, plait}}
	twoPlaits  = []pair{{plait, plait}}
	usualPairs = slices.Concat(withQuicGo, twoPlaits)
	allPairs   = slices.Concat(usualPairs, withXNet)
)

// A fixture is what every case starts from: two ends that trust each other.
type fixture struct {
	*testing.T
	ctx                          context.Context // ends a case that has stalled
	clientOptions, serverOptions options
	capture                      capture
}

func newFixture(t *testing.T, limit time.Duration, protocols ...string) *fixture {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	f := &fixture{T: t, ctx: ctx}
	f.clientOptions.tls, f.serverOptions.tls = netsim.TLSConfigs(protocols...)
	f.clientOptions.tls.KeyLogWriter, f.serverOptions.tls.KeyLogWriter = &f.capture, &f.capture
	t.Cleanup(func() {
		if cancel(); t.Failed() {
			t.Log(f.capture.decode())
		}
	})
	return f
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// await polls until done, which is how real time is waited for.
func (f *fixture) await(what string, done func() bool) {
	f.Helper()
	for !done() {
		if f.ctx.Err() != nil {
			f.Fatal("waited in vain for", what)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// inBackground starts work, and returns a function that waits for it to succeed.
func (f *fixture) inBackground(work func() error) (wait func()) {
	result := make(chan error, 1)
	go func() { result <- work() }()
	return func() {
		f.Helper()
		f.check(<-result)
	}
}

// A world is two stacks and a link in virtual time. A case edits the options and
// the sockets, and then connects.
type world struct {
	*fixture
	pair
	network                      *netsim.RealTime
	link                         *netsim.Link
	clientSockets, serverSockets []net.PacketConn

	clientEnd, serverEnd endpoint
	accept               func(context.Context) (conn, error)
}

func eachPair(t *testing.T, pairs []pair, test func(*world)) {
	for _, p := range pairs {
		t.Run(p.String(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(newWorld(t, p)) })
		})
	}
}

func newWorld(t *testing.T, p pair) *world {
	const runnersLongestLimit = 300 * time.Second
	w := &world{fixture: newFixture(t, runnersLongestLimit, filesALPN), pair: p, network: netsim.NewRealTime(1, time.Now())}
	w.link = w.network.NewLink(netsim.LinkConfig{Rate: linkRate, RTT: 2 * oneWay, Queue: linkQueue})
	w.clientSockets = []net.PacketConn{w.network.ListenPacket(w.link)}
	w.serverSockets = []net.PacketConn{sharedSocket{w.network.ListenPacket(nil)}}
	w.setHarm(nil)
	t.Cleanup(func() {
		w.network.Close()
		time.Sleep(time.Minute) // the clock stops with the test, and closed connections linger
	})
	return w
}

func (w *world) setHarm(h harm) { w.network.Do(func() { w.capture.watch(w.link, h) }) }

func (w *world) editLink(edit func(*netsim.LinkConfig)) {
	w.network.Do(func() { w.link.Update(edit) })
}

func (w *world) open(s stack, sockets []net.PacketConn, o options) endpoint {
	w.Helper()
	e, err := s.open(sockets, o)
	w.check(err)
	w.Cleanup(func() { e.Close() })
	return e
}

func (w *world) startServer() {
	w.Helper()
	w.serverEnd = w.open(w.server, w.serverSockets, w.serverOptions)
	var err error
	w.accept, err = w.serverEnd.listen()
	w.check(err)
}

func (w *world) tryDial() (conn, error) {
	w.Helper()
	if w.serverEnd == nil {
		w.startServer()
	}
	if w.clientEnd == nil {
		w.clientEnd = w.open(w.client, w.clientSockets, w.clientOptions)
	}
	return w.clientEnd.dial(w.ctx, w.serverSockets[0].LocalAddr())
}

// connect returns both ends of a new connection. Nobody serves it.
func (w *world) connect() (client, server conn) {
	w.Helper()
	client, err := w.tryDial()
	w.check(err)
	server, err = w.accept(w.ctx)
	w.check(err)
	return client, server
}

// transfer makes a connection for the files, and closes it once they are in.
func (w *world) transfer(files []file) (client, server conn) {
	w.Helper()
	return w.transferWhile(files, func(_, _ conn) {})
}

func (w *world) transferWhile(files []file, meanwhile func(client, server conn)) (client, server conn) {
	w.Helper()
	client, err := w.tryDial()
	w.check(err)
	wait := w.inBackground(func() error { return download(w.ctx, client, files) })
	server, err = w.accept(w.ctx)
	w.check(err)
	go serveStreams(w.ctx, server, sendFile)
	meanwhile(client, server)
	wait()
	w.check(client.Close())
	time.Sleep(2 * oneWay)
	return client, server
}

// trace decodes the capture, which must hold so many handshakes, all in version 1.
func (w *world) trace(handshakes int) trace {
	w.Helper()
	return w.traceIn(packet.Version1, handshakes)
}

func (w *world) traceIn(version packet.Version, handshakes int) trace {
	w.Helper()
	t := w.capture.decode()
	if got := len(t.connections()); got != handshakes {
		w.Fatalf("%d handshakes, want %d", got, handshakes)
	}
	for _, dir := range []netsim.Direction{fromClient, fromServer} {
		if got := t.sent(dir, packet.Handshake).versions(); !slices.Equal(got, []packet.Version{version}) {
			w.Errorf("Handshake packets going %v have versions %#x, want %#x", dir, got, version)
		}
	}
	return t
}

// ends returns Plait's end of a connection with another stack, the other end,
// and the direction in which Plait sends.
func ends(client, server conn) (ours plaitConn, theirs conn, dir netsim.Direction) {
	if c, ok := client.(plaitConn); ok {
		return c, server, fromClient
	}
	return server.(plaitConn), client, fromServer
}

// A sharedSocket outlives the endpoint that closes it.
type sharedSocket struct{ net.PacketConn }

func (s sharedSocket) Close() error { return s.SetReadDeadline(time.Now()) }

// restartServer replaces the server with one that knows no connections. The
// client hears nothing of it.
func (w *world) restartServer() {
	w.Helper()
	w.editLink(func(c *netsim.LinkConfig) { c.Loss = 1 })
	w.check(w.serverEnd.Close())
	time.Sleep(2 * oneWay)
	w.editLink(func(c *netsim.LinkConfig) { c.Loss = 0 })
	w.check(w.serverSockets[0].SetReadDeadline(time.Time{}))
	w.startServer()
}
