package engine_test

import (
	"crypto/tls"
	"math/rand/v2"
	"net/netip"
	"testing"
	"time"

	"github.com/plait-quic/plait/congestion/newreno"
	"github.com/plait-quic/plait/crypto"
	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/internal/cid"
	"github.com/plait-quic/plait/transport/internal/dgram"
	"github.com/plait-quic/plait/transport/internal/engine"
	"github.com/plait-quic/plait/transport/internal/paths"
	"github.com/plait-quic/plait/transport/internal/sendq"
	"github.com/plait-quic/plait/transport/internal/stream"
	"github.com/plait-quic/plait/transport/netsim"
)

// The limits of the connection under test, and the round trip to its peer.
const (
	maxStreams   = 4
	streamWindow = 1000
	connWindow   = 1500
	maxPaths     = 4
	idleTimeout  = 30 * time.Second
	rtt          = 20 * time.Millisecond
)

// A role is that of the connection under test. The test plays the other.
type role string

const (
	client role = "client"
	server role = "server"
)

func bothRoles(t *testing.T, test func(*testing.T, role)) {
	for _, r := range []role{client, server} {
		t.Run(string(r), func(t *testing.T) { test(t, r) })
	}
}

// A peer is the test's end of a connection, with real TLS and real packets. It
// sends nothing by itself, and is also the driver of the end under test.
type peer struct {
	link // 1-RTT packets of path 0, on the route of the handshake

	t    testing.TB
	role role
	now  time.Time

	conn   *engine.Conn
	cfg    engine.Config
	shared engine.Shared
	host   host
	app    app

	tlsConfig *tls.Config
	params    packet.Params
	source    packet.ConnID
	session
	inbox
}

// An option changes either end's configuration before the handshake.
type option func(*peer)

func singlePath(p *peer) { p.params.MaxPathID = nil }

func wideWindows(p *peer) {
	const size = 1 << 20
	s := &p.cfg.Streams
	s.InitialWindow, s.Window, s.InitialConnWindow, s.ConnWindow = size, size, size, size
}

// newPeer returns a peer whose handshake has yet to start.
func newPeer(t testing.TB, r role, options ...option) *peer {
	const plenty = 1 << 24
	p := &peer{t: t, role: r, now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), params: packet.DefaultParams()}
	p.shared = engine.Shared{Rand: rand.New(rand.NewPCG(1, 2)), Tokens: crypto.NewTokens([32]byte{})}
	p.host = host{ids: map[cid.Local]bool{}, watched: map[packet.ResetToken]bool{}}
	p.app.streams = map[uint64]*stream.Stream{}
	p.cfg = engine.Config{
		Streams: stream.Config{
			MaxBidi: maxStreams, MaxUni: maxStreams, SendBuffer: plenty,
			InitialWindow: streamWindow, Window: streamWindow, InitialConnWindow: connWindow, ConnWindow: connWindow,
		},
		Paths:     paths.Config{MaxPaths: maxPaths, MaxPacketSize: packet.MinDatagramSize, Controller: newreno.New, AbandonAfter: idleTimeout},
		Scheduler: scheduler.Directed, Versions: []packet.Version{packet.Version1},
		HandshakeTimeout: 10 * time.Second, IdleTimeout: idleTimeout,
	}
	if p.cfg.TLS, p.tlsConfig = netsim.TLSConfigs(); r == server {
		p.cfg.TLS, p.tlsConfig = p.tlsConfig, p.cfg.TLS
	}
	p.cfg.TLS.CurvePreferences = []tls.CurveID{tls.X25519} // a hello of one packet
	p.tlsConfig.CurvePreferences = p.cfg.TLS.CurvePreferences

	limits := stream.Config{MaxBidi: 100, MaxUni: 100, InitialWindow: plenty, InitialConnWindow: plenty}
	limits.Advertise(&p.params)
	p.source = peerID(0, 0)
	p.params.InitialSourceID, p.params.MaxPathID = &p.source, new(uint64(maxPaths-1))
	p.params.ActiveConnIDLimit, p.params.MaxDatagramFrameSize = 4, 65535
	p.spaces, p.ids = map[spaceID]*space{}, map[[2]uint64]packet.ConnID{}
	p.link = link{peer: p, kind: packet.OneRTT, route: p.routeOf(0)}
	for _, o := range options {
		if o != nil {
			o(p)
		}
	}
	t.Cleanup(func() {
		if p.conn != nil {
			p.conn.Close(p.now, 0, "")
			p.tls.Close()
		}
	})
	return p
}

// connect returns the peer of a confirmed connection that has nothing in flight.
func connect(t testing.TB, r role, options ...option) *peer {
	t.Helper()
	p := newPeer(t, r, options...)
	p.start()
	p.finishHandshake()
	return p
}

// routeOf returns the route, as the connection sees it, from the client's n-th address.
func (p *peer) routeOf(n int) dgram.Route {
	c := netip.AddrPortFrom(netip.AddrFrom4([4]byte{192, 0, 2, byte(1 + n)}), uint16(5000+n))
	s := netip.MustParseAddrPort("198.51.100.1:443")
	if p.role == client {
		return dgram.Route{Socket: dgram.SocketID(1 + n), Local: c, Remote: s}
	}
	return dgram.Route{Socket: 1, Local: s, Remote: c}
}

// batch is shared, since it is large and no test runs beside another.
var batch = dgram.NewBatch()

// run drives the connection until it has nothing more to do at this instant.
func (p *peer) run() {
	p.t.Helper()
	for rounds, more := 0, true; more; rounds++ {
		if rounds == 1000 {
			p.t.Fatal("the connection never comes to rest")
		}
		for w := p.conn.TakeWork(); w != nil; w = p.conn.TakeWork() {
			w.Run()
			p.conn.FinishWork(p.now, w)
		}
		p.conn.Dispatch(p.now, &p.app)
		batch.Reset()
		more = p.conn.Send(p.now, batch) || p.conn.Pending()
		for _, m := range batch.Messages() {
			for data := range m.Datagrams {
				p.readDatagram(&m, data)
			}
		}
	}
}

// wait lets time pass, from one of the connection's deadlines to the next.
func (p *peer) wait(d time.Duration) {
	p.t.Helper()
	end := p.now.Add(d)
	p.run()
	for repeats := 0; ; p.run() {
		at := p.conn.Deadline()
		if at.IsZero() || at.After(end) {
			p.now = end
			return
		}
		if at.After(p.now) {
			p.now, repeats = at, 0
		} else if repeats++; repeats > 8 {
			p.t.Fatalf("the deadline stays %v in the past", p.now.Sub(at))
		}
		p.conn.Advance(p.now)
	}
}

// until lets time pass until done.
func (p *peer) until(done func() bool) {
	p.t.Helper()
	limit := p.now.Add(2 * idleTimeout)
	for p.run(); !done(); {
		at := p.conn.Deadline()
		if at.IsZero() || at.After(limit) {
			p.t.Fatalf("waited in vain; the connection's error is %v", p.conn.Err())
		}
		p.wait(max(at.Sub(p.now), 0))
	}
}

// must ends the test on an error from the application's side.
func (p *peer) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

// open has the application open a bidirectional stream and write to it.
func (p *peer) open(data []byte) (*stream.Stream, uint64) {
	p.t.Helper()
	s, err := p.conn.OpenStream(true)
	p.must(err)
	p.must(s.Write(data))
	p.run()
	return s, uint64(s.ID())
}

// ownStream and peerStream return the ID of the n-th bidirectional stream of the
// connection and of the peer. Adding uni makes it unidirectional.
func (p *peer) ownStream(n uint64) uint64 { return p.peerStream(n) ^ 1 }

func (p *peer) peerStream(n uint64) uint64 {
	if p.role == client {
		return n<<2 | 1
	}
	return n << 2
}

const uni = 2

// info returns the connection's view of a path.
func (p *peer) info(id uint64) paths.Info {
	p.t.Helper()
	for _, info := range p.conn.Stats(p.now).Paths {
		if uint64(info.ID) == id {
			return info
		}
	}
	p.t.Fatalf("there is no path %d", id)
	return paths.Info{}
}

// A host keeps the tables that a loop would.
type host struct {
	last    cid.Local
	ids     map[cid.Local]bool
	watched map[packet.ResetToken]bool
}

func (h *host) Issue() cid.Local {
	h.last++
	h.ids[h.last] = true
	return h.last
}

func (h *host) Forget(id cid.Local)                { delete(h.ids, id) }
func (*host) Token(id cid.Local) packet.ResetToken { return packet.ResetToken{byte(id)} }
func (h *host) Watch(token packet.ResetToken)      { h.watched[token] = true }
func (h *host) Unwatch(token packet.ResetToken)    { delete(h.watched, token) }
func (*host) Congested(dgram.SocketID) bool        { return false }
func (*host) OnToken(packet.Version, []byte)       {}

// An app is an application that only takes notes.
type app struct {
	established bool
	streams     map[uint64]*stream.Stream // that the peer opened
	datagrams   int
	receipts    []sendq.Receipt
	closed      error
}

func (a *app) Established()                  { a.established = true }
func (a *app) StreamOpened(s *stream.Stream) { a.streams[uint64(s.ID())] = s }
func (*app) StreamCredit()                   {}
func (a *app) Datagram([]byte)               { a.datagrams++ }
func (*app) DatagramRoom()                   {}
func (a *app) Receipt(r sendq.Receipt)       { a.receipts = append(a.receipts, r) }
func (*app) Path(paths.Info)                 {}
func (a *app) Closed(err error)              { a.closed = err }
