package engine_test

import (
	"net/netip"
	"testing"
	"time"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport/internal/dgram"
)

// Without any ID a path could not even say that it needs one.
func TestPathKeepsItsLastID(t *testing.T) {
	wantData := func(p *peer, route dgram.Route) {
		p.t.Helper()
		for range 10 {
			p.settle()
			p.wait(time.Second)
		}
		p.open(zeros(1))
		equal(p, "route of the data", next[*packet.Stream](p).route, route)
	}
	t.Run("falling back", func(t *testing.T) {
		p := connect(t, server)
		p.from(1).send(&packet.Ping{}, newID(0, 1, 0))
		p.from(1).send(newID(0, 2, 2))
		p.wait(10 * time.Second)
		wantData(p, p.route)
	})
	t.Run("migrating", func(t *testing.T) {
		p := connect(t, client)
		p.send(newID(0, 1, 0))
		p.must(p.conn.MigratePath(p.now, 0, p.routeOf(1)))
		challenge := next[*packet.PathChallenge](p)
		p.send(newID(0, 2, 2))
		p.link = p.from(1)
		p.answer(challenge)
		wantData(p, p.route)
	})
	t.Run("probing", func(t *testing.T) {
		p := connect(t, client)
		p.send(newID(0, 1, 0))
		p.must(p.conn.MigratePath(p.now, 0, p.routeOf(1)))
		p.send(newID(0, 1, 1))
		wantData(p, p.route)
	})
}

// A token for a forged address would lift the amplification limit toward its owner.
// https://www.rfc-editor.org/rfc/rfc9000#section-8.1.4
func TestTokenNamesOnlyTheProvenAddress(t *testing.T) {
	p := newPeer(t, server)
	p.start()
	p.exchangeFinished()
	second := p.on(1)
	second.send(newID(1, 0, 0), &packet.Padding{Len: 1160})
	second.answer(next[*packet.PathChallenge](p))
	second.ack()
	p.unread = nil
	p.from(2).send(&packet.Ping{})
	token := await[*packet.NewToken](p)
	equal(p, "path of the token", token.path, 1)
	_, err := p.shared.Tokens.Check(p.now, &packet.Header{Version: packet.Version1, Token: token.frame.Token}, p.route.Remote)
	p.must(err)
}

// https://www.rfc-editor.org/rfc/rfc9000#section-9.6.2
func TestServerValidatesItsPreferredAddressBeforeMoving(t *testing.T) {
	preferred := netip.MustParseAddrPort("198.51.100.2:443")
	p := connect(t, server, func(p *peer) { p.cfg.PreferredAddresses = []netip.AddrPort{preferred} })
	moved := p.to(2)
	moved.route.Local = preferred
	moved.send(newID(0, 1, 0), &packet.ImmediateAck{}, &packet.Padding{Len: 1100})
	equal(p, "route of the acknowledgment", next[*packet.Ack](p).route, p.route)
	p.open(zeros(1))
	equal(p, "route of the data", next[*packet.Stream](p).route, p.route)

	challenge := next[*packet.PathChallenge](p)
	equal(p, "route of the challenge", challenge.route, moved.route)
	moved.answer(challenge)
	p.open(zeros(1))
	equal(p, "route of the data once validated", await[*packet.Stream](p).route, moved.route)
}

// https://www.rfc-editor.org/rfc/rfc9000#section-9.3.2
func TestSpoofedMigrationIsUndone(t *testing.T) {
	p := connect(t, server)
	p.from(1).send(&packet.Ping{})
	equal(p, "address", p.info(0).Remote, p.routeOf(1).Remote)
	p.send(&packet.PathResponse{}) // a guess
	p.open(zeros(1))
	equal(p, "route of the data", await[*packet.Stream](p).route, p.route)
}

// https://www.rfc-editor.org/rfc/rfc9000#section-9.3
func TestOnlyTheNewestFullPacketMovesAPath(t *testing.T) {
	p := connect(t, server)
	p.send(newID(0, 1, 0))
	late := p.seal(&packet.Ping{})
	p.send(&packet.Ping{})
	p.from(1).deliver(late)
	p.from(2).send(&packet.PathChallenge{Data: [8]byte{1}}, &packet.Padding{Len: 1160})
	response := p.want(&packet.PathResponse{Data: [8]byte{1}})
	equal(p, "route of the response", response.route, p.routeOf(2))
	equal(p, "size of the response", response.size, packet.MinDatagramSize)
	equal(p, "address", p.info(0).Remote, p.route.Remote)
}

// https://www.rfc-editor.org/rfc/rfc9000#section-9
func TestClientIgnoresUnknownServerAddresses(t *testing.T) {
	p := connect(t, client)
	p.route.Remote = p.routeOf(1).Local
	p.send(raw("\x21"))
	p.wantOpen()
	none[packet.Frame](p)
}
