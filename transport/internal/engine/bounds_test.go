package engine_test

import (
	"net/netip"
	"testing"
	"time"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport/internal/paths"
)

// wantFlat repeats step, and checks that the connection stops growing, or else
// ends with a transport error.
func (p *peer) wantFlat(step func(i uint64)) {
	p.t.Helper()
	const warmUp, steps, slack = 1200, 4000, 8 << 10
	var before int
	for i := uint64(0); i < steps && p.conn.Err() == nil; i++ {
		if p.unread = nil; i == warmUp {
			before = p.footprint()
		}
		step(i)
	}
	if after := p.footprint(); p.conn.Err() == nil && after > before+slack {
		p.t.Fatalf("the connection grew from %d to %d bytes", before, after)
	}
}

// shutWindow fills the congestion window, so that frames queue up behind it.
func (p *peer) shutWindow() {
	p.open(zeros(100 << 10))
	p.wait(rtt)
}

// No flood is acknowledged, and all are within the protocol.
func TestFloodsLeaveMemoryFlat(t *testing.T) {
	for name, flood := range map[string]func(p *peer, i uint64){
		"challenges": func(p *peer, i uint64) {
			p.send(&packet.PathChallenge{Data: [8]byte{byte(i), byte(i >> 8)}}, &packet.PathChallenge{})
		},
		"challenges from ever new addresses": func(p *peer, i uint64) { p.from(1 + int(i)).send(&packet.PathChallenge{}) },
		"migrations to ever new addresses":   func(p *peer, i uint64) { p.from(1+int(i)).send(&packet.Ping{}, &packet.Padding{Len: 40}) },
		"responses":                          func(p *peer, i uint64) { p.send(&packet.PathResponse{Data: [8]byte{byte(i)}}) },
		"gaps in packet numbers":             func(p *peer, i uint64) { p.numbered(100 + 2*i).send(&packet.Ping{}) },
		"falling packet numbers":             func(p *peer, i uint64) { p.numbered(10000 - 2*i).send(&packet.Ping{}) },
		"demands for acknowledgments":        func(p *peer, _ uint64) { p.send(&packet.ImmediateAck{}) },
		"datagrams":                          func(p *peer, _ uint64) { p.send(&packet.Datagram{Data: zeros(100)}) },
		"path statuses":                      func(p *peer, i uint64) { p.send(&packet.PathStatus{Sequence: i, Backup: i%2 == 0}) },
		"path limits":                        func(p *peer, i uint64) { p.send(&packet.MaxPathID{Max: maxPaths + i<<16}) },
		"overlapping data": func(p *peer, i uint64) {
			p.send(&packet.Stream{ID: p.peerStream(0), Offset: 1 + i%500, Data: zeros(400)})
		},
		"blocked frames": func(p *peer, i uint64) {
			p.send(&packet.DataBlocked{Max: i}, &packet.StreamsBlocked{Max: i}, &packet.StreamDataBlocked{ID: p.peerStream(0), Max: i})
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := connect(t, server)
			p.shutWindow()
			p.wantFlat(func(i uint64) { flood(p, i) })
			p.wantOpen()
		})
	}
}

// Probes go out whatever the window says, and each is remembered.
func TestWithheldAcksLeaveMemoryFlat(t *testing.T) {
	t.Run("pings", func(t *testing.T) {
		p := connect(t, server)
		p.shutWindow()
		p.wantFlat(func(uint64) {
			p.wait(100 * time.Millisecond)
			p.send(&packet.Ping{})
		})
	})
	t.Run("hopping between validated ports", func(t *testing.T) {
		p := connect(t, server)
		other := p.link
		other.route.Remote = netip.AddrPortFrom(p.route.Remote.Addr(), 1)
		other.send(&packet.PathChallenge{}, &packet.Padding{Len: 1160})
		other.answer(next[*packet.PathChallenge](p))
		p.wantFlat(func(uint64) {
			other.send(&packet.Ping{})
			p.send(&packet.Ping{})
		})
	})
}

func TestFewResponsesAreKept(t *testing.T) {
	bothRoles(t, func(t *testing.T, r role) {
		p := connect(t, r)
		var flood frames
		for i := range byte(100) {
			flood = append(flood, &packet.PathChallenge{Data: [8]byte{i}})
		}
		p.send(flood...)
		p.want(&packet.PathResponse{Data: [8]byte{99}})
		if n := len(all[*packet.PathResponse](p)); n > 8 {
			t.Errorf("%d responses were kept", n)
		}
	})
}

// closesWithin repeats step until the connection ends with code, which must be
// after at least so many steps, and at most so many.
func (p *peer) closesWithin(least, most uint64, code packet.ErrorCode, step func(i uint64)) {
	p.t.Helper()
	for i := uint64(0); i < most && p.conn.Err() == nil; i++ {
		if step(i); i < least {
			p.wantOpen()
		}
	}
	p.wantClose(code)
}

// https://www.rfc-editor.org/rfc/rfc9000#section-5.1.2
func TestPendingRetirementsAreCapped(t *testing.T) {
	bothRoles(t, func(t *testing.T, r role) {
		for path := range uint64(2) {
			p := connect(t, r)
			p.shutWindow()
			p.closesWithin(8, 64, packet.ConnectionIDLimitError, func(i uint64) { p.send(newID(path, i+1, i+1)) })
		}
		// IDs that arrive already retired must be answered too.
		p := connect(t, r)
		p.shutWindow()
		p.send(newID(0, 1000, 1000))
		p.closesWithin(4, 64, packet.ConnectionIDLimitError, func(i uint64) { p.send(newID(0, i+1, 0)) })
	})
}

func TestAcknowledgedRetirementsNeverRunOut(t *testing.T) {
	// With a stride of two, every other frame is lost, and is obsolete before it can be repeated.
	for stride := uint64(1); stride <= 2; stride++ {
		p := connect(t, client)
		for sequence := stride; sequence < 200; sequence += stride {
			p.send(newID(0, sequence, sequence))
			e := p.want(&packet.RetireConnectionID{Multipath: true, Sequence: sequence - stride})
			equal(p, "destination", e.dest, peerID(0, sequence))
			p.settle()
		}
		equal(p, "reset tokens watched", len(p.host.watched), 1)
	}
}

func TestRetiredIDsAreReplacedWithinBounds(t *testing.T) {
	p := connect(t, server)
	ids := len(p.host.ids)
	p.wantFlat(func(i uint64) {
		p.send(p.ackOf(0), &packet.RetireConnectionID{Sequence: i + 1})
		await[*packet.NewConnectionID](p)
	})
	p.wantOpen()
	equal(p, "connection IDs", len(p.host.ids), ids)
}

func TestGapsInStreamsAreCapped(t *testing.T) {
	for _, streams := range []uint64{1, maxStreams} {
		p := connect(t, server, wideWindows)
		p.closesWithin(500, 2000, packet.InternalError, func(i uint64) {
			p.send(&packet.Stream{ID: p.peerStream(i % streams), Offset: 1 + 2*i, Data: zeros(1)})
		})
	}
}

func TestFilledGapsAreForgiven(t *testing.T) {
	p := connect(t, server, wideWindows)
	p.wantFlat(func(i uint64) {
		p.send(&packet.Stream{Offset: 2*i + 1, Data: zeros(1)}, &packet.Stream{Offset: 2 * i, Data: zeros(1)})
		p.app.streams[0].Discard(2)
	})
	p.wantOpen()
}

func TestSparseDataCostsNoMoreThanTheWindow(t *testing.T) {
	p := connect(t, server, wideWindows)
	for offset := uint64(1); offset < 1<<20; offset += 4 << 10 {
		p.send(&packet.Stream{Offset: offset, Data: zeros(1)})
	}
	p.wantOpen()
	if size := p.footprint(); size > 1<<20+64<<10 || size < 256 {
		t.Errorf("a window of 1 MiB takes %d bytes", size)
	}
}

func TestGapsInHandshakeDataAreCapped(t *testing.T) {
	bothRoles(t, func(t *testing.T, r role) {
		p := newPeer(t, r)
		p.start()
		p.in(packet.Initial).speak()
		p.closesWithin(64, 1000, packet.CryptoBufferExceeded, func(i uint64) {
			p.in(packet.Handshake).send(&packet.Crypto{Offset: 1 + 2*i, Data: zeros(1)})
		})
	})
}

func TestPacketsThatWaitForKeysAreCapped(t *testing.T) {
	bothRoles(t, func(t *testing.T, r role) {
		p := newPeer(t, r)
		p.start()
		dest := p.ids[[2]uint64{}]
		noise := append(packet.AppendShortHeader(nil, dest.Bytes(), false, 0, 1), zeros(1000)...)
		p.wantFlat(func(uint64) { p.deliver(noise) })
		p.finishHandshake()
	})
}

func TestShortLivedStreamsLeaveMemoryFlat(t *testing.T) {
	p := connect(t, server)
	p.wantFlat(func(i uint64) {
		id := p.peerStream(i) + uni
		p.send(p.ackOf(0), &packet.Stream{ID: id, Offset: 1, Data: zeros(1)}, &packet.ResetStream{ID: id, FinalSize: 9})
		_ = p.app.streams[id].ReadErr() // hearing it ends the stream
		p.wait(time.Millisecond)
	})
	p.wantOpen()
	equal(p, "streams", p.conn.Stats(p.now).Streams, 0)
}

func TestPathsAreLimitedLiveNotForLife(t *testing.T) {
	bothRoles(t, func(t *testing.T, r role) {
		p := connect(t, r)
		p.send(&packet.MaxPathID{Max: 1000})
		var before, ids int
		for id := uint64(1); id <= 60; id++ {
			p.addPath(id)
			p.send(&packet.PathAbandon{Path: id})
			p.want(&packet.PathAbandon{Path: id})
			p.settle()
			equal(p, "path limit", await[*packet.MaxPathID](p).frame.Max, maxPaths-1+id)
			if p.settle(); id == 30 {
				before, ids = p.footprint(), len(p.host.ids)
			}
		}
		if after := p.footprint(); after > before+8<<10 || len(p.host.ids) != ids {
			t.Errorf("grew from %d bytes and %d IDs to %d and %d", before, ids, after, len(p.host.ids))
		}
	})
}

func TestClientOpensNoMorePathsThanAllowed(t *testing.T) {
	p := connect(t, client)
	for id := uint64(1); id < maxPaths; id++ {
		p.addPath(id)
	}
	_, err := p.conn.OpenPath(p.now, paths.Spec{Route: p.routeOf(maxPaths)})
	equal(p, "error", err, paths.ErrLimit)
}
