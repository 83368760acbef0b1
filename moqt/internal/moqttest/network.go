package moqttest

import (
	"crypto/tls"
	"net/netip"
	"testing"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

// Link is an ordinary access link.
var Link = netsim.LinkConfig{Rate: 50 * netsim.Mbit, RTT: 20 * time.Millisecond}

// A Network has a server's endpoint on its core.
type Network struct {
	*netsim.Network
	T                    testing.TB
	Server               *transport.Endpoint
	ServerTLS, ClientTLS *tls.Config
	Addr                 netip.AddrPort
}

// NewNetwork returns a network whose server has so many loops.
func NewNetwork(t testing.TB, seed uint64, loops int) *Network {
	n := &Network{Network: netsim.New(seed), T: t}
	n.Server = n.NewHost().NewEndpoint(netsim.EndpointConfig{Ports: []uint16{443}, Loops: loops})
	n.Addr = n.Server.Addrs()[0]
	n.ClientTLS, n.ServerTLS = netsim.TLSConfigs("moqt-18")
	// The hybrid key exchange would take most of the tests' time.
	n.ClientTLS.CurvePreferences = []tls.CurveID{tls.X25519}
	return n
}

// Await runs the network until done is true, and fails the test if that takes a minute.
func (n *Network) Await(what string, done func() bool) {
	n.T.Helper()
	if !n.RunUntil(done, time.Minute) {
		n.T.Fatalf("a minute passed without %s", what)
	}
}

// NewClientLoop returns the loop of a new endpoint behind a new link.
func (n *Network) NewClientLoop(config netsim.LinkConfig) (*transport.Loop, *netsim.Link) {
	link := n.NewLink(config)
	return n.NewHost(link).NewEndpoint(netsim.EndpointConfig{}).Loops()[0], link
}

// A Peer is a session with the tracks that it publishes.
type Peer struct {
	*moqt.Session
	Link   *netsim.Link
	Ready  bool
	Closed Outcome
	tracks map[string]*moqt.Track
}

// Handler completes h so that the peer follows its session and serves its tracks.
func (p *Peer) Handler(h moqt.Handler) moqt.Handler {
	p.tracks = map[string]*moqt.Track{}
	h.OnReady = func(*moqt.Session) { p.Ready = true }
	h.OnClose = p.Closed.Set
	h.Tracks = func(name moqt.FullName) *moqt.Track { return p.tracks[name.Key()] }
	return h
}

// Connect starts a client's session, and does not wait for it.
func (n *Network) Connect(link netsim.LinkConfig, config *moqt.Config, h moqt.Handler) *Peer {
	n.T.Helper()
	p := &Peer{}
	if config == nil || config.Drafts == nil {
		config = Speaking(moqt.Draft(*Draft), config)
	}
	loop, l := n.NewClientLoop(link)
	var err error
	loop.Do(func() {
		p.Session, err = moqt.Connect(loop, n.Addr, moqt.URL{Host: "relay.test", Port: 443, Path: "/room?x=1"}, n.ClientTLS, config, p.Handler(h))
	})
	if p.Link = l; err != nil {
		n.T.Fatal(err)
	}
	return p
}

// Do runs f on the peer's loop.
func (p *Peer) Do(f func()) { p.Loop().Do(f) }

// An Outcome is the argument of a callback that comes once.
type Outcome struct {
	Done bool
	Err  error
}

// Set is the callback.
func (o *Outcome) Set(err error) {
	if o.Done {
		panic("moqttest: a callback that comes once came twice")
	}
	o.Done, o.Err = true, err
}

// Came reports whether the callback has.
func (o *Outcome) Came() bool { return o.Done }
