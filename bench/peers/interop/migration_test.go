package interop

import (
	"bytes"
	"net"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

// A route is the addresses of a datagram, whichever way it goes.
type route struct{ client, server netip.AddrPort }

func (p *seenPacket) route() route {
	if p.dir == fromClient {
		return route{p.from, p.to}
	}
	return route{p.to, p.from}
}

func (t trace) on(r route) trace { return t.where(func(p *seenPacket) bool { return p.route() == r }) }

// wantMoves checks that the server used so many new routes, that it began each with a
// challenge, that the client answered, and that data followed. It returns all routes.
func (w *world) wantMoves(t trace, moves int) []route {
	w.Helper()
	sent := t.sent(fromServer, packet.OneRTT)
	routes := distinct(sent, (*seenPacket).route)
	if len(routes) != moves+1 {
		w.Fatalf("the server used the routes %v, want %d", routes, moves+1)
	}
	responses := framesIn[*packet.PathResponse](t.sent(fromClient, packet.OneRTT)...)
	for _, r := range routes[1:] {
		packets := sent.on(r)
		if !has[*packet.PathChallenge](packets[0]) {
			w.Errorf("the server's first packet on %v has no challenge:%v", r, packets[:1])
		}
		if !slices.ContainsFunc(framesIn[*packet.PathChallenge](packets...), func(c *packet.PathChallenge) bool {
			return slices.ContainsFunc(responses, func(r *packet.PathResponse) bool { return r.Data == c.Data })
		}) {
			w.Errorf("no challenge on %v was answered", r)
		}
		if got := packets.streamBytes(); got < 100*kiB {
			w.Errorf("%v carried %d bytes", r, got)
		}
	}
	return routes
}

func rebinding(t *testing.T, rebind func(*netsim.Link), addresses int) {
	eachPair(t, usualPairs, func(w *world) {
		w.transferWhile(files(10*miB), func(_, _ conn) {
			for _, pause := range []time.Duration{time.Second, 5 * time.Second} {
				time.Sleep(pause)
				w.network.Do(func() { rebind(w.link) })
			}
		})
		trace := w.trace(1)
		w.wantMoves(trace, 2)
		if got := distinct(trace, func(p *seenPacket) netip.Addr { return p.route().client.Addr() }); len(got) != addresses {
			w.Errorf("the client appeared at %v", got)
		}
	})
}

func TestRebindPort(t *testing.T) { rebinding(t, (*netsim.Link).Rebind, 1) }
func TestRebindAddr(t *testing.T) { rebinding(t, (*netsim.Link).RebindAddress, 3) }

// wantMigration is wantMoves for a client that knows of its move, and so must
// not let the two routes be linked by a connection ID.
func (w *world) wantMigration(to route) {
	w.Helper()
	trace := w.trace(1)
	routes, sent := w.wantMoves(trace, 1), trace.sent(fromClient, packet.OneRTT)
	if routes[1] != to {
		w.Fatalf("the connection moved to %v, want %v", routes[1], to)
	}
	first := sent.on(to)[0]
	if slices.ContainsFunc(sent.on(routes[0]), func(p *seenPacket) bool { return bytes.Equal(p.Dest, first.Dest) }) {
		w.Errorf("the client used the connection ID %x on both routes", first.Dest)
	}
}

func addrOf(socket net.PacketConn) netip.AddrPort {
	return socket.LocalAddr().(*net.UDPAddr).AddrPort()
}

func TestConnectionMigration(t *testing.T) {
	eachPair(t, usualPairs, func(w *world) {
		w.clientSockets = append(w.clientSockets, w.network.ListenPacket(w.link))
		to := route{addrOf(w.clientSockets[1]), addrOf(w.serverSockets[0])}
		w.transferWhile(files(2*miB), func(client, _ conn) {
			time.Sleep(500 * time.Millisecond)
			switch c := client.(type) {
			case plaitConn:
				w.check(c.Path(0).Migrate(transport.PathConfig{Local: to.client.Addr()}))
			case quicGoConn:
				path, err := c.AddPath(w.clientEnd.(quicGoEndpoint).transports[1])
				w.check(err)
				w.check(path.Probe(w.ctx))
				w.check(path.Switch())
			}
		})
		w.wantMigration(to)
	})
}

// This is the runner's own form of migration. quic-go neither offers a preferred
// address nor moves to one, but it must put up with the offer.
func TestPreferredAddress(t *testing.T) {
	eachPair(t, []pair{{plait, plait}, {quicGo, plait}}, func(w *world) {
		w.serverSockets = append(w.serverSockets, w.network.ListenPacket(nil))
		to := route{addrOf(w.clientSockets[0]), addrOf(w.serverSockets[1])}
		w.serverOptions.plait = func(c *transport.Config) { c.PreferredAddresses = []netip.AddrPort{to.server} }
		if w.transfer(files(2 * miB)); w.client.name == plait.name {
			w.wantMigration(to)
		} else {
			w.wantMoves(w.trace(1), 0)
		}
	})
}
