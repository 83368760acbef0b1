package engine_test

import (
	"testing"
	"time"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport/internal/paths"
)

// The harness checks the amplification limit of every datagram. These tests
// press against it, and see that it lifts.

// https://www.rfc-editor.org/rfc/rfc9000#section-8.1
func TestAmplificationLimitOfTheHandshake(t *testing.T) {
	p := newPeer(t, server)
	p.start()
	p.wait(5 * time.Second)
	traffic := p.traffic(p.route)
	if traffic.from <= 2*traffic.to {
		t.Errorf("only %d bytes answer %d", traffic.from, traffic.to)
	}
	p.unread = nil
	p.from(1).in(packet.Initial).send(&packet.Ping{}) // earns the first address nothing
	p.wait(time.Second)
	none[packet.Frame](p)
	p.in(packet.Initial).send(&packet.Ping{})
	p.wait(0)
	next[*packet.Crypto](p)
}

// https://www.rfc-editor.org/rfc/rfc9000#section-9.3.1
func TestAmplificationLimitPerPath(t *testing.T) {
	for name, arrive := range map[string]func(*peer) link{
		"migration": func(p *peer) link { return p.from(1) },
		"new path": func(p *peer) link {
			p.send(newID(1, 0, 0), &packet.PathStatus{Backup: true})
			return p.on(1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := connect(t, server)
			l := arrive(p)
			l.send(&packet.Ping{}, &packet.PathChallenge{})
			challengeOn := func() (last sent[*packet.PathChallenge]) {
				for _, c := range all[*packet.PathChallenge](p) {
					if c.route == l.route {
						last = c
					}
				}
				return last
			}
			p.open(zeros(1 << 20))
			p.wait(2 * rtt)

			// A small challenge proves the address, and a second one the size.
			small := challengeOn()
			if small.size == 0 || small.size >= packet.MinDatagramSize {
				t.Fatalf("the first challenge has %d bytes", small.size)
			}
			l.answer(small)
			full := challengeOn()
			equal(p, "size of the second challenge", full.size, packet.MinDatagramSize)
			l.answer(full)
			l.send(l.ackOf(0), p.ackOf(0))
			p.wait(rtt)
			if sent := p.traffic(l.route).from; sent < 5*packet.MinDatagramSize {
				t.Errorf("only %d bytes follow validation", sent)
			}
		})
	}
}

func TestClosingKeepsToTheAmplificationLimit(t *testing.T) {
	p := connect(t, server)
	p.from(1).send(&packet.Ping{})
	p.from(1).send(raw("\x21"))
	// The peer must still be told, at either address.
	p.wantClose(packet.FrameEncodingError)
}

// https://www.rfc-editor.org/rfc/rfc9000#section-14.1
func TestServerIgnoresSmallInitialDatagrams(t *testing.T) {
	p := newPeer(t, server)
	p.start()
	p.role = client // whose peer does not pad
	small := p.in(packet.Initial).seal(raw("\x21"))
	p.role = server
	equal(p, "taken", p.deliver(small), false)
	p.finishHandshake()
}

// https://datatracker.ietf.org/doc/html/draft-ietf-quic-multipath-21#section-3.4
func TestAbandonedPath(t *testing.T) {
	bothRoles(t, func(t *testing.T, r role) {
		p := connect(t, r)
		second := p.addPath(1)
		p.send(&packet.PathStatus{Backup: true})
		p.open([]byte("hello"))
		first := next[*packet.Stream](p)
		equal(p, "path of the data", first.path, 1)

		p.send(&packet.PathAbandon{Path: 1})
		equal(p, "path of the answer", p.want(&packet.PathAbandon{Path: 1}).path, 0)
		equal(p, "path of the data now", p.want(first.frame).path, 0)
		equal(p, "state", p.info(1).State, paths.Closed)

		p.settle()
		second.send(&packet.Datagram{})
		equal(p, "datagrams that were on their way", p.app.datagrams, 1)
		if ack := next[*packet.Ack](p); ack.frame.Path != 1 || ack.path != 0 {
			t.Errorf("path %d carries an acknowledgment of path %d", ack.path, ack.frame.Path)
		}

		for range 2 { // before and after the path is forgotten
			p.send(ackOf(1, 0, 1000), newID(1, 9, 0), &packet.PathStatus{Path: 1}, &packet.PathAbandon{Path: 1},
				&packet.RetireConnectionID{Multipath: true, Path: 1, Sequence: 99})
			none[*packet.PathAbandon](p)
			p.wait(time.Second / 2)
		}
		equal(p, "taken once forgotten", second.deliver(second.seal(&packet.Ping{})), false)
		p.wantOpen()
	})
}

// https://datatracker.ietf.org/doc/html/draft-ietf-quic-multipath-21#section-4.3
func TestStalePathStatusIsIgnored(t *testing.T) {
	p := connect(t, server)
	p.send(&packet.PathStatus{Sequence: 5, Backup: true}, &packet.PathStatus{Sequence: 5}, &packet.PathStatus{Sequence: 4})
	equal(p, "backup", p.info(0).Backup, true)
	p.send(&packet.PathStatus{Sequence: 6})
	equal(p, "backup", p.info(0).Backup, false)
}

// https://datatracker.ietf.org/doc/html/draft-ietf-quic-multipath-21#section-3.2.1
func TestIDsAreIssuedForThePathsThatBothAllow(t *testing.T) {
	p := connect(t, server, func(p *peer) { p.params.MaxPathID = new(uint64(1)) })
	has := func(path uint64) bool { return p.ids[[2]uint64{path, 0}].Len() > 0 }
	equal(p, "paths 1 and 2 have IDs", [2]bool{has(1), has(2)}, [2]bool{true, false})
	p.send(&packet.MaxPathID{Max: 100})
	equal(p, "the last path and the next have IDs", [2]bool{has(maxPaths - 1), has(maxPaths)}, [2]bool{true, false})
}

// https://datatracker.ietf.org/doc/html/draft-ietf-quic-multipath-21#section-2.5
func TestKeyUpdateOnTwoPaths(t *testing.T) {
	bothRoles(t, func(t *testing.T, r role) {
		p := connect(t, r)
		second := p.addPath(1)
		late := second.seal(&packet.Datagram{})
		p.updateKeys()
		p.send(&packet.ImmediateAck{})
		equal(p, "updates that the answer completes", p.keys.Updates(), 1)
		second.deliver(late)
		second.send(&packet.Datagram{})
		equal(p, "datagrams", p.app.datagrams, 2)

		p.conn.UpdateKeys()
		p.send(&packet.ImmediateAck{})
		equal(p, "updates before the last is acknowledged", p.keys.Updates(), 1)
		p.settle()
		p.wait(time.Second / 2)
		second.send(&packet.ImmediateAck{})
		equal(p, "updates", p.keys.Updates(), 2)
	})
}

// https://www.rfc-editor.org/rfc/rfc9001#section-6.4
func TestNewKeysOnAnOlderPacket(t *testing.T) {
	p := connect(t, server)
	p.numbered(100).send(&packet.Ping{})
	p.updateKeys()
	p.numbered(99).send(&packet.Ping{})
	p.wantClose(packet.KeyUpdateError)
}

func TestKeepAliveCountsAcksFromAnotherPath(t *testing.T) {
	p := connect(t, client, func(p *peer) { p.cfg.Paths.KeepAlive = time.Second })
	second, start, pings := p.addPath(1), p.now, 0
	for p.now.Sub(start) < 5*time.Second {
		if await[*packet.Ping](p).path == 1 {
			pings++
		}
		p.wait(rtt)
		p.send(p.ackOf(0), second.ackOf(0))
	}
	if pings < 4 || pings > 6 {
		t.Errorf("%d keep-alives in five seconds", pings)
	}
}

// The peer may still use the path, and a stateless reset would end the connection.
func TestPathIsKeptUntilThePeerHearsOfItsEnd(t *testing.T) {
	p := connect(t, server)
	second := p.addPath(1)
	p.must(p.conn.AbandonPath(p.now, 1))
	p.wait(20 * time.Second)
	equal(p, "taken", second.deliver(second.seal(&packet.Ping{})), true)
	p.settle()
	await[*packet.MaxPathID](p) // though the peer never abandons it in turn
	equal(p, "taken once forgotten", second.deliver(second.seal(&packet.Ping{})), false)
}

func TestPathGivenUpWhileBlockedLeavesItsIDUsable(t *testing.T) {
	p := connect(t, client, func(p *peer) { p.params.MaxPathID = new(uint64(0)) })
	p.send(newID(1, 0, 0))
	open := func() {
		id, err := p.conn.OpenPath(p.now, paths.Spec{Route: p.routeOf(1)})
		p.must(err)
		equal(p, "path", id, 1)
	}
	open()
	p.must(p.conn.AbandonPath(p.now, 1))
	none[*packet.PathAbandon](p)
	none[*packet.PathChallenge](p)
	p.send(&packet.MaxPathID{Max: 1})
	p.settle()
	open()
	equal(p, "destination", next[*packet.PathChallenge](p).dest, peerID(1, 0))
}
