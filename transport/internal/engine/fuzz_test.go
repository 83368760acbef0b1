package engine_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/internal/cid"
	"github.com/plait-quic/plait/transport/internal/dgram"
	"github.com/plait-quic/plait/transport/internal/paths"
	"github.com/plait-quic/plait/transport/internal/stream"
)

// A script turns a fuzzer's bytes into moves of the peer, of the application and
// of time. Most are within the protocol, so that connections live long.
type script struct {
	*peer
	rest    []byte
	at      link // where the peer sends
	streams []*stream.Stream
	issued  [8]uint64 // the peer's next sequence number, by path
	// wild reports raw frames, by which a peer can cut itself off.
	wild bool
}

// n returns a number below limit.
func (s *script) n(limit int) uint64 {
	if len(s.rest) == 0 {
		return 0
	}
	b := s.rest[0]
	s.rest = s.rest[1:]
	return uint64(int(b) % limit)
}

func (s *script) flag() bool { return s.n(2) == 1 }

func pick[T any](s *script, among ...T) T { return among[s.n(len(among))] }

// pathID is usually that of a live path.
func (s *script) pathID() uint64 {
	if live := s.conn.AppendPaths(s.now, nil); s.n(4) > 0 && len(live) > 0 {
		return uint64(pick(s, live...).ID)
	}
	return s.n(maxPaths)
}

// streamID is that of a stream in both directions.
func (s *script) streamID() uint64 {
	if s.flag() && len(s.streams) > 0 {
		return uint64(pick(s, s.streams...).ID())
	}
	return s.peerStream(s.n(maxStreams))
}

func (s *script) frame() packet.Frame {
	const size = 320 // of the peer's streams
	switch s.n(16) {
	case 0, 1, 2:
		start := s.n(9) * size / 8
		end := min(start+s.n(256), size)
		return &packet.Stream{ID: s.streamID(), Offset: start, Data: zeros(int(end - start)), Fin: end == size}
	case 3:
		return &packet.ResetStream{ID: s.streamID(), FinalSize: size, ReliableSize: s.n(4) * 100}
	case 4:
		return pick[packet.Frame](s, &packet.StopSending{ID: s.streamID()}, &packet.Datagram{}, &packet.ImmediateAck{}, &packet.Ping{})
	case 5:
		return pick[packet.Frame](s, &packet.MaxData{Max: s.n(256) << 12}, &packet.MaxStreamData{ID: s.streamID(), Max: s.n(256) << 10})
	case 6:
		return &packet.AckFrequency{Sequence: s.n(256), Threshold: s.n(8), MaxDelay: 1000 << s.n(14), Reordering: s.n(8)}
	case 7, 8:
		path := s.pathID() % uint64(len(s.issued))
		sequence := s.issued[path]
		s.issued[path]++
		return newID(path, sequence, sequence-min(sequence, s.n(4)))
	case 9:
		path := s.pathID()
		if id := [2]uint64{path, s.n(8)}; s.ids[id].Len() > 0 && id != [2]uint64{s.at.path, s.at.sequence} {
			return &packet.RetireConnectionID{Multipath: true, Path: path, Sequence: id[1]}
		}
		return &packet.MaxPathID{Max: maxPaths + s.n(4)}
	case 10:
		return &packet.PathStatus{Path: s.pathID(), Sequence: s.n(256), Backup: s.flag()}
	case 11:
		return pick[packet.Frame](s, &packet.PathAbandon{Path: 1 + s.n(maxPaths-1)}, &packet.PathChallenge{}, &packet.Padding{Len: 1000})
	}
	f := s.on(s.pathID())
	ack := f.ackOf(f.space().expected() - min(f.space().expected(), 1<<s.n(8)))
	if ack, ok := ack.(*packet.Ack); ok {
		ack.Delay, ack.HasECN = 1<<s.n(62), s.flag()
		ack.ECN = packet.ECNCounts{ECT0: s.n(256), CE: s.n(4)}
	}
	return ack
}

// by returns a link on a path and a route, to an ID that still leads there.
func (s *script) by(path uint64, route dgram.Route) link {
	l := s.on(path)
	l.route = route
	for known := true; known; l.sequence++ {
		var id packet.ConnID
		if id, known = s.ids[[2]uint64{path, l.sequence}]; known && s.host.ids[cid.Parse(id.Bytes())] {
			break
		}
	}
	return l
}

func (s *script) answerChallenges() {
	for _, c := range all[*packet.PathChallenge](s.peer) {
		s.at = s.by(c.path, c.route)
		s.at.answer(c)
	}
}

func (s *script) confirm() {
	s.in(packet.Initial).speak()
	s.in(packet.Handshake).speak()
	if s.role == client {
		s.send(&packet.HandshakeDone{})
	}
}

// behave turns the peer into a good one. Whatever has happened, the connection
// must then deliver all that was written to it, unless it ends.
func (s *script) behave() {
	stuck := func(st *stream.Stream) bool { return st.Buffered() > 0 }
	if s.conn.Handshaking() || s.wild {
		return
	}
	for round := range 400 {
		if s.conn.Err() != nil || !slices.ContainsFunc(s.streams, stuck) {
			return
		}
		s.answerChallenges()
		for _, info := range s.conn.AppendPaths(s.now, nil) {
			route, _ := s.conn.Route(info.ID)
			l := s.by(uint64(info.ID), route)
			good := frames{l.ackOf(l.space().expected() - min(l.space().expected(), 64)), &packet.MaxData{Max: 1 << 40}, &packet.Padding{Len: 400}}
			if i := slices.IndexFunc(s.streams, stuck); i >= 0 {
				good = append(good, &packet.MaxStreamData{ID: uint64(s.streams[i].ID()), Max: 1 << 40})
			}
			// Nothing can be sent on a path whose connection IDs were all lost, so they are repeated.
			if id := uint64(info.ID); info.PacketsSent == 0 && id < uint64(len(s.issued)) {
				good = append(good, newID(id, max(s.issued[id], 1)-1, 0))
			}
			l.send(good...)
		}
		s.wait(time.Duration(1+round) * 5 * time.Millisecond)
	}
	s.t.Fatalf("a stream has stalled: %+v", s.conn.Stats(s.now))
}

func (s *script) peerMoves() {
	switch s.n(16) {
	case 0, 1:
		s.at = s.on(s.pathID())
	case 2:
		s.at = s.at.from(int(s.n(4))).to(s.n(4))
		s.at.ecn = dgram.ECN(s.n(4))
	case 3, 4, 5:
		s.answerChallenges()
	case 6:
		s.at.space().next += s.n(256)
		if s.n(4) == 0 {
			s.updateKeys()
		}
	case 7:
		if s.conn.Handshaking() && s.n(4) == 0 {
			s.confirm()
		} else if s.n(32) == 31 {
			n := min(int(s.n(64)), len(s.rest))
			s.at.send(raw(s.rest[:n]))
			s.rest, s.wild = s.rest[n:], true
		}
	default:
		s.at.send(s.frame(), s.frame())
	}
}

// The application's calls may well be refused.
func (s *script) appMoves() {
	id, directive := scheduler.PathID(s.pathID()), &scheduler.Directive{Priority: uint8(s.n(3)), Report: s.flag()}
	switch s.n(12) {
	case 0, 1:
		_, _ = s.conn.OpenPath(s.now, paths.Spec{Route: s.routeOf(int(s.n(4))), Backup: s.flag()})
	case 2:
		_ = s.conn.AbandonPath(s.now, id)
	case 3:
		_ = s.conn.MigratePath(s.now, id, s.routeOf(int(s.n(4))))
	case 4:
		_ = s.conn.SetPathBackup(id, s.flag())
	case 5:
		route := s.routeOf(int(s.n(4)))
		s.conn.OnSendError(s.now, &route, 1200+int(s.n(256)), pick(s, dgram.ErrTooLarge, dgram.ErrUnreachable))
	case 6:
		s.conn.UpdateKeys()
	case 7, 8:
		limit, _ := s.conn.MaxDatagramSize()
		_, _ = s.conn.SendDatagram(zeros(limit>>s.n(4)), scheduler.Order{}, directive)
	default:
		if opened, err := s.conn.OpenStream(true); err == nil {
			s.streams = append(s.streams, opened)
			s.use(opened, directive)
		}
	}
}

func (s *script) use(st *stream.Stream, directive *scheduler.Directive) {
	switch size := int(s.n(256)) << s.n(8); s.n(10) {
	case 0:
		st.CloseWrite()
	case 1:
		_ = st.Reset(1, uint64(size)*s.n(2))
	case 2:
		st.StopSending(1)
	case 3, 4:
		_, _ = st.Read(zeros(size))
	case 5, 6:
		st.SetOrder(scheduler.Order{Track: 1})
		st.StartMessage(size<<s.n(2), directive)
		fallthrough
	default:
		_ = st.Write(zeros(min(size, st.Room())))
	}
}

func (s *script) step() {
	switch s.n(8) {
	case 0:
		s.wait(time.Duration(s.n(256)) * pick(s, 10*time.Microsecond, time.Millisecond, 20*time.Millisecond))
	case 1:
		s.appMoves()
	case 2:
		id := s.streamID()
		if i := slices.IndexFunc(s.streams, func(st *stream.Stream) bool { return uint64(st.ID()) == id }); i >= 0 {
			s.use(s.streams[i], &scheduler.Directive{Report: s.flag()})
		} else if st := s.app.streams[id]; st != nil {
			s.use(st, &scheduler.Directive{})
		}
	default:
		s.peerMoves()
	}
	s.wait(0)
}

// FuzzConn checks that no authentic frames make a connection panic, spin, stall,
// grow or flood, or break the rules that the harness holds every datagram to.
func FuzzConn(f *testing.F) {
	random := rand.NewChaCha8([32]byte{})
	for setup := range uint8(128) {
		moves := zeros(800)
		_, _ = random.Read(moves)
		f.Add(setup, moves)
	}
	f.Fuzz(func(t *testing.T, setup uint8, moves []byte) {
		const maxMoves, maxFootprint, maxOutput = 4 << 10, 8 << 20, 32 << 20
		on := func(bit int) bool { return setup>>bit&1 == 1 }
		p := newPeer(t, []role{client, server}[setup&1], wideWindows, func(p *peer) {
			p.cfg.Streams.SendBuffer, p.cfg.Paths.MaxPacketSize = 32<<10, 1452
			if on(1) {
				p.params.MinAckDelay, p.cfg.Paths.KeepAlive = new(uint64(1000)), time.Second
			}
			if on(2) {
				p.params.MaxData, p.params.MaxStreamDataBidiRemote = 4<<10, 1<<10
			}
			if on(6) && p.role == client {
				p.params.PreferredAddress = &packet.PreferredAddress{IPv4: p.routeOf(9).Local, ID: peerID(0, 1), Token: newID(0, 1, 0).Token}
			}
			if on(3) {
				p.cfg.Scheduler = func() scheduler.Scheduler { return new(restless) }
			}
		})
		s := script{peer: p, rest: moves[:min(len(moves), maxMoves)], at: p.link, issued: [8]uint64{1}}
		if p.params.PreferredAddress != nil {
			s.issued[0]++
		}
		if p.start(); on(4) && on(5) {
			s.handshake()
		} else if p.finishHandshake(); on(4) {
			p.addPath(1)
			s.issued[1]++
		}
		for len(s.rest) > 0 && !p.conn.Done() && p.keys.CanWrite() {
			s.step()
			p.unread = slices.DeleteFunc(p.unread, func(f sent[packet.Frame]) bool { return !is[*packet.PathChallenge](f) })
		}
		s.behave()
		output := 0
		for _, traffic := range p.routes {
			output += traffic.from
		}
		if size := p.footprint(); size > maxFootprint || output > maxOutput {
			t.Fatalf("the connection holds %d bytes, and has sent %d", size, output)
		}
		// Silence ends it, however long the peer has made a round trip seem.
		p.wait(24 * time.Hour)
		p.wantGone()
	})
}

// handshake plays with the handshake's own packets, and may leave it unconfirmed.
func (s *script) handshake() {
	for range s.n(16) {
		l := s.in(pick(s, packet.Initial, packet.Handshake))
		switch s.n(8) {
		case 0:
			s.wait(time.Duration(s.n(256)) * 5 * time.Millisecond)
		case 1:
			l.send(&packet.Crypto{Offset: s.n(256), Data: zeros(int(s.n(2)))})
		case 2:
			l.send(l.ackOf(s.n(4)), &packet.Ping{})
		default:
			l.speak()
		}
	}
}

// restless is a scheduler that takes the paths in turn, and copies onto all.
type restless struct{ turns int }

func (r *restless) Pick(views []scheduler.Path, _ *scheduler.Item) scheduler.Choice {
	r.turns++
	return scheduler.Choice{Path: r.turns % len(views), Bind: r.turns%3 == 0, Copies: 1<<len(views) - 1}
}
