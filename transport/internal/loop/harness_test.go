package loop_test

import (
	"crypto/tls"
	"errors"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/plait-quic/plait/congestion/newreno"
	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/internal/dgram"
	"github.com/plait-quic/plait/transport/internal/engine"
	"github.com/plait-quic/plait/transport/internal/loop"
	"github.com/plait-quic/plait/transport/internal/paths"
	"github.com/plait-quic/plait/transport/internal/sendq"
	"github.com/plait-quic/plait/transport/internal/stream"
	"github.com/plait-quic/plait/transport/netsim"
)

const (
	maxHandshakes    = 8
	oneWay           = 10 * time.Millisecond
	handshakeTimeout = 10 * time.Second
)

var (
	serverAddr = netip.MustParseAddrPort("198.51.100.1:443")
	stranger   = netip.MustParseAddrPort("203.0.113.1:9")
)

// A datagram is one that the test holds, and may deliver.
type datagram struct {
	from, to netip.AddrPort
	data     []byte
}

// A world is a server and the loop of its clients. Datagrams move only when the test moves them.
type world struct {
	t               testing.TB
	now             time.Time
	server, clients *node
	clientConfig    *engine.Config
	accepted        []*app
}

// A node is a loop with its driver.
type node struct {
	*loop.Group
	world   *world
	wake    time.Time
	sockets dgram.SocketID
	out     []datagram
	// sendTime is what sending a message costs.
	sendTime time.Duration
}

func engineConfig(tlsConfig *tls.Config) *engine.Config {
	tlsConfig.CurvePreferences = []tls.CurveID{tls.X25519} // a hello of one datagram
	return &engine.Config{
		TLS: tlsConfig, Scheduler: scheduler.MinRTT, Versions: []packet.Version{packet.Version1, packet.Version2},
		Paths:            paths.Config{MaxPaths: 2, MaxPacketSize: packet.MinDatagramSize, Controller: newreno.New, AbandonAfter: time.Minute},
		HandshakeTimeout: handshakeTimeout, IdleTimeout: time.Hour,
	}
}

func newWorld(t testing.TB, requireRetry bool) *world {
	w := &world{t: t, now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)}
	clientTLS, _ := netsim.TLSConfigs()
	w.clients, w.clientConfig = w.newNode(loop.Config{Seed: 1}), engineConfig(clientTLS)
	w.startServer(requireRetry)
	return w
}

// startServer starts one that has the secret of any before it, and none of its state.
func (w *world) startServer(requireRetry bool) {
	_, serverTLS := netsim.TLSConfigs()
	w.server = w.newNode(loop.Config{
		Seed: 2, Secret: [32]byte{1}, Addrs: []netip.AddrPort{serverAddr}, MaxHandshakes: maxHandshakes, RequireRetry: requireRetry,
	})
	err := w.server.Serve(&loop.Server{Config: engineConfig(serverTLS), Accept: func(c *loop.Conn) engine.Observer {
		a := &app{conn: c}
		w.accepted = append(w.accepted, a)
		return a
	}})
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) newNode(cfg loop.Config) *node {
	n := &node{world: w}
	n.Group = loop.NewGroup(cfg, []loop.Driver{driver{n}})
	w.t.Cleanup(func() { n.Close() })
	return n
}

// take returns what the node has sent since the last call.
func (n *node) take() []datagram {
	out := n.out
	n.out = nil
	return out
}

// receive delivers datagrams, and returns the node's answers.
func (n *node) receive(datagrams ...datagram) []datagram {
	for _, d := range datagrams {
		route := dgram.Route{Socket: dgram.SocketID(d.to.Port()), Local: d.to, Remote: d.from}
		n.Loops()[0].Run([]dgram.Message{{Route: route, Segment: len(d.data), Data: slices.Clone(d.data)}})
	}
	return n.take()
}

// dial starts a client, and returns its hello undelivered.
func (w *world) dial() (*app, []datagram) {
	a, l := new(app), w.clients.Loops()[0]
	l.Lock()
	conn, err := l.Dial(serverAddr, w.clientConfig, nil, a)
	if l.Unlock(); err != nil {
		w.t.Fatal(err)
	}
	a.conn = conn
	return a, w.clients.take()
}

// converse delivers datagrams to the server, and answers back and forth until there are none.
func (w *world) converse(datagrams []datagram) {
	for turns := 0; len(datagrams) > 0; turns++ {
		if turns == 100 {
			w.t.Fatal("the two ends answer each other without end")
		}
		w.now = w.now.Add(oneWay)
		answers := w.server.receive(datagrams...)
		w.now = w.now.Add(oneWay)
		datagrams = w.clients.receive(answers...)
	}
}

// connect returns a client whose handshake is confirmed.
func (w *world) connect() *app {
	w.t.Helper()
	a, hello := w.dial()
	if w.converse(hello); !a.established || a.conn.Engine.Handshaking() {
		w.t.Fatalf("the handshake failed: %v", a.closed)
	}
	return a
}

// post has a client send a DATAGRAM frame, and returns its packet undelivered.
func (w *world) post(a *app) []datagram {
	w.t.Helper()
	a.conn.Loop().Lock()
	_, err := a.conn.Engine.SendDatagram(make([]byte, 50), scheduler.Order{}, &scheduler.Directive{})
	a.conn.Touch()
	if a.conn.Loop().Unlock(); err != nil {
		w.t.Fatal(err)
	}
	return w.clients.take()
}

// wantWorking checks that the first connection still carries data.
func (w *world) wantWorking(a *app) {
	w.t.Helper()
	before := w.accepted[0].datagrams
	if w.converse(w.post(a)); w.accepted[0].datagrams != before+1 {
		w.t.Fatalf("an established connection has suffered: %v, %v", a.closed, w.accepted[0].closed)
	}
}

// wait lets time pass for the server, and returns what that sends meanwhile.
func (w *world) wait(d time.Duration) []datagram {
	end := w.now.Add(d)
	for repeats := 0; !w.server.wake.IsZero() && !w.server.wake.After(end); w.server.Loops()[0].Run(nil) {
		if w.server.wake.After(w.now) {
			w.now, repeats = w.server.wake, 0
		} else if repeats++; repeats > 8 {
			w.t.Fatal("the loop spins")
		}
	}
	w.now = end
	return w.server.take()
}

func (w *world) wantState(connections, handshakes int64) {
	w.t.Helper()
	if s := w.server.Stats(); s.Connections != connections || s.Handshakes != handshakes {
		w.t.Fatalf("the server has %d connections, %d of them half open; want %d and %d", s.Connections, s.Handshakes, connections, handshakes)
	}
}

// only returns the header of the one datagram, which must be of a type.
func (w *world) only(kind packet.Type, datagrams []datagram) (h packet.Header) {
	w.t.Helper()
	if len(datagrams) != 1 || h.Parse(datagrams[0].data, 8) != nil || h.Type != kind {
		w.t.Fatalf("got %d datagrams, %+v; want one of type %d", len(datagrams), h, kind)
	}
	return h
}

func (w *world) wantRefused(a *app, code packet.ErrorCode) {
	w.t.Helper()
	if e, ok := errors.AsType[*packet.Error](a.closed); !ok || e.Code != code || !e.Remote {
		w.t.Fatalf("the client ends with %v, want %v", a.closed, code)
	}
}

// A driver is a node as its loop sees it. A socket's number is its port.
type driver struct{ node *node }

func (d driver) Bind(_ netip.Addr, _ string, remote netip.AddrPort) (dgram.Route, error) {
	d.node.sockets++
	local := netip.AddrPortFrom(netip.MustParseAddr("192.0.2.1"), uint16(d.node.sockets))
	return dgram.Route{Socket: d.node.sockets, Local: local, Remote: remote}, nil
}

func (d driver) Send(msgs []dgram.Message, _ func(*dgram.Message, error)) {
	for _, m := range msgs {
		d.node.world.now = d.node.world.now.Add(d.node.sendTime)
		for data := range m.Datagrams {
			d.node.out = append(d.node.out, datagram{m.Route.Local, m.Route.Remote, slices.Clone(data)})
		}
	}
}

func (d driver) Now() time.Time    { return d.node.world.now }
func (d driver) Wake(at time.Time) { d.node.wake = at }
func (driver) Release(dgram.Route) {}
func (driver) Interrupt()          {}
func (driver) Offload(func()) bool { return false }
func (driver) Stats() dgram.Stats  { return dgram.Stats{} }
func (driver) Close() error        { return nil }

// An app is an application that only takes notes.
type app struct {
	conn        *loop.Conn
	established bool
	datagrams   int
	closed      error
}

func (a *app) Established()              { a.established = true }
func (a *app) Datagram([]byte)           { a.datagrams++ }
func (a *app) Closed(err error)          { a.closed = err }
func (*app) StreamOpened(*stream.Stream) {}
func (*app) StreamCredit()               {}
func (*app) DatagramRoom()               {}
func (*app) Receipt(sendq.Receipt)       {}
func (*app) Path(paths.Info)             {}
