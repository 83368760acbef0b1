package engine_test

import (
	"crypto/tls"
	"slices"

	"github.com/plait-quic/plait/crypto"
	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport/internal/dgram"
	"github.com/plait-quic/plait/transport/internal/engine"
	"github.com/plait-quic/plait/transport/internal/paths"
	"github.com/plait-quic/plait/transport/internal/rangeset"
)

// A session is the peer's side of TLS, and its packet number spaces.
type session struct {
	tls         *crypto.Handshake
	read, write [packet.Retry]*crypto.Key
	keys        crypto.OneRTT
	spaces      map[spaceID]*space
	// ids are the connection's, by path and sequence number.
	ids map[[2]uint64]packet.ConnID
}

type spaceID struct {
	kind packet.Type
	path uint64
}

type space struct {
	next     uint64 // to send
	received rangeset.Set
	phase    crypto.Phase
	// The peer's TLS has said spoken, of which sent bytes have left, and has heard so many.
	spoken      []byte
	sent, heard uint64
}

func (s *space) expected() uint64 {
	if len(s.received) == 0 {
		return 0
	}
	return s.received[len(s.received)-1].End
}

func (s *session) spaceOf(kind packet.Type, path uint64) *space {
	id := spaceID{kind, path}
	if kind == packet.ZeroRTT {
		id.kind = packet.OneRTT
	}
	if s.spaces[id] == nil {
		s.spaces[id] = new(space)
	}
	return s.spaces[id]
}

// peerID returns one of the peer's connection IDs, which starts with its path.
func peerID(path, sequence uint64) packet.ConnID {
	return packet.NewConnID([]byte{byte(path), 'p', 'e', 'e', 'r', byte(sequence >> 16), byte(sequence >> 8), byte(sequence)})
}

// newID returns the frame that issues one.
func newID(path, sequence, retirePriorTo uint64) *packet.NewConnectionID {
	f := &packet.NewConnectionID{Multipath: path > 0, Path: path, Sequence: sequence, RetirePriorTo: retirePriorTo, ID: peerID(path, sequence)}
	copy(f.Token[:], f.ID.Bytes())
	return f
}

// raw is bytes in the place of a frame.
type raw string

func (r raw) Append(b []byte) []byte { return append(b, r...) }

// A link is how the peer's next packet is to be sent. Its methods that return
// one leave the original as it is.
type link struct {
	peer     *peer
	kind     packet.Type
	path     uint64
	sequence uint64 // of the connection ID that it goes to
	route    dgram.Route
	ecn      dgram.ECN
	// flip toggles bits of the first byte before it is protected.
	flip byte
}

func (l link) in(kind packet.Type) link { l.kind = kind; return l }
func (l link) to(sequence uint64) link  { l.sequence = sequence; return l }
func (l link) from(address int) link    { l.route = l.peer.routeOf(address); return l }
func (l link) on(path uint64) link      { l.path = path; return l.from(int(path)) }
func (l link) space() *space            { return l.peer.spaceOf(l.kind, l.path) }

// numbered makes number the next of the link's space.
func (l link) numbered(number uint64) link { l.space().next = number; return l }

// seal returns a packet with the frames. A client's Initial is padded.
func (l link) seal(frames ...packet.Frame) []byte {
	const numberLen = 4
	p, sp, dest := l.peer, l.space(), l.peer.ids[[2]uint64{l.path, l.sequence}]
	number := sp.next
	sp.next++
	b := packet.AppendShortHeader(nil, dest.Bytes(), p.keys.KeyPhase(), number, numberLen)
	if l.kind != packet.OneRTT {
		b = (&packet.Header{Type: l.kind, Version: packet.Version1, Dest: dest.Bytes(), Source: p.source.Bytes()}).Append(nil, number, numberLen)
	}
	offset := len(b) - numberLen
	for _, f := range frames {
		b = f.Append(b)
	}
	if l.kind == packet.Initial && p.role == server {
		b = (&packet.Padding{Len: max(packet.MinDatagramSize-crypto.Overhead-len(b), 0)}).Append(b)
	}
	b[0] ^= l.flip
	if b = slices.Grow(b, crypto.Overhead); l.kind == packet.OneRTT {
		return p.keys.Seal(b, offset, uint32(l.path), number, &sp.phase)
	}
	packet.SetLength(b, offset, len(b)+crypto.Overhead)
	return p.write[l.kind].Seal(b, offset, 0, number)
}

// deliver gives the connection a datagram, and reports whether it took any of it.
func (l link) deliver(datagram []byte) bool {
	p := l.peer
	p.t.Helper()
	datagram = slices.Clone(datagram)
	if p.conn == nil {
		var h packet.Header
		p.must(h.Parse(datagram, 0))
		p.conn = engine.Accept(p.now, &p.cfg, &p.shared, &p.host, engine.Opening{Route: l.route, Header: &h})
	}
	p.traffic(l.route).to += len(datagram)
	if l.kind == packet.Handshake {
		p.traffic(p.route).proven = true
	}
	valid := p.conn.Receive(p.now, &l.route, l.ecn, datagram)
	p.run()
	return valid
}

// send delivers a packet with the frames.
func (l link) send(frames ...packet.Frame) {
	l.peer.t.Helper()
	l.deliver(l.seal(frames...))
}

// ackOf returns a frame that acknowledges all of the link's packets from number first on.
func (l link) ackOf(first uint64) packet.Frame {
	f := &packet.Ack{Multipath: l.path > 0, Path: l.path}
	for _, r := range slices.Backward(l.space().received) {
		if r.End > first {
			f.Ranges = append(f.Ranges, packet.Range{Smallest: max(r.Start, first), Largest: r.End - 1})
		}
	}
	if len(f.Ranges) == 0 {
		return &packet.Padding{Len: 1}
	}
	return f
}

// ack acknowledges everything.
func (l link) ack() {
	l.peer.t.Helper()
	l.send(l.ackOf(0))
}

// speak sends what the peer's TLS has said at the link's level, if anything.
func (l link) speak() {
	l.peer.t.Helper()
	if sp := l.space(); sp.sent < uint64(len(sp.spoken)) {
		l.send(l.ackOf(0), l.speech())
	}
}

func (l link) speech() *packet.Crypto {
	sp := l.space()
	f := &packet.Crypto{Offset: sp.sent, Data: sp.spoken[sp.sent:]}
	sp.sent = uint64(len(sp.spoken))
	return f
}

// answer responds to a challenge, which proves the route that it came on.
func (l link) answer(challenge sent[*packet.PathChallenge]) {
	l.peer.t.Helper()
	l.peer.traffic(challenge.route).proven = true
	l.send(&packet.PathResponse{Data: challenge.frame.Data})
}

// start has the client's hello sent.
func (p *peer) start() {
	p.t.Helper()
	p.tls = crypto.NewHandshake(crypto.HandshakeConfig{
		TLS: p.tlsConfig, Client: p.role == server, Version: new(packet.Version1), EarlyData: p.cfg.EarlyData,
		Params: func([]byte) []byte { return p.params.Append(nil) },
	})
	if p.role == client {
		p.conn = engine.Dial(p.now, &p.cfg, &p.shared, &p.host, []paths.Spec{{Route: p.route}}, nil)
		p.run()
		return
	}
	dest := packet.NewConnID([]byte("original"))
	p.ids[[2]uint64{}] = dest
	p.write[packet.Initial], p.read[packet.Initial] = crypto.InitialKeys(packet.Version1, dest.Bytes())
	p.stepTLS(packet.Initial, nil)
	p.in(packet.Initial).speak()
}

// exchangeFinished takes a started handshake to where the server confirms it.
func (p *peer) exchangeFinished() {
	p.t.Helper()
	p.wait(rtt)
	p.in(packet.Initial).speak()
	p.in(packet.Handshake).speak()
	if p.role == client && p.conn.Err() == nil {
		p.wait(rtt)
		p.in(packet.Handshake).ack()
		p.send(&packet.HandshakeDone{})
	}
}

func (p *peer) finishHandshake() {
	p.t.Helper()
	p.exchangeFinished()
	if p.wantOpen(); p.conn.Handshaking() || !p.app.established {
		p.t.Fatal("the handshake is not confirmed")
	}
	p.settle()
}

// settle acknowledges path 0 after a round trip, and forgets what is unread.
func (p *peer) settle() {
	p.t.Helper()
	p.wait(rtt)
	p.ack()
	p.unread = nil
}

// addPath opens and validates a path, from the client's address of that number.
func (p *peer) addPath(id uint64) link {
	p.t.Helper()
	l := p.on(id)
	p.send(newID(id, 0, 0))
	if p.role == client {
		_, err := p.conn.OpenPath(p.now, paths.Spec{Route: l.route})
		p.must(err)
	}
	l.send(&packet.PathChallenge{}, &packet.Padding{Len: 1160})
	challenge := next[*packet.PathChallenge](p)
	p.wait(rtt)
	l.answer(challenge)
	p.wait(rtt)
	l.send(l.ackOf(0), p.ackOf(0))
	p.wait(rtt)
	l.send(l.ackOf(0), p.ackOf(0))
	if p.unread = nil; p.info(id).State != paths.Active {
		p.t.Fatalf("path %d is %v", id, p.info(id).State)
	}
	return l
}

// updateKeys starts a key update at the peer, whether or not that is allowed yet.
func (p *peer) updateKeys() {
	p.keys.OnAck(p.now, packet.MaxVarint, &p.space().phase)
	p.keys.Update(p.now, 0)
}

var tlsKinds = [...]packet.Type{
	tls.QUICEncryptionLevelInitial: packet.Initial, tls.QUICEncryptionLevelEarly: packet.ZeroRTT,
	tls.QUICEncryptionLevelHandshake: packet.Handshake, tls.QUICEncryptionLevelApplication: packet.OneRTT,
}

func (p *peer) stepTLS(kind packet.Type, data []byte) {
	p.t.Helper()
	progress := p.tls.Step(tls.QUICEncryptionLevel(slices.Index(tlsKinds[:], kind)), data)
	p.must(progress.Err)
	for _, e := range progress.Events {
		kind := tlsKinds[e.Level]
		if e.Kind == tls.QUICWriteData {
			sp := p.spaceOf(kind, 0)
			sp.spoken = append(sp.spoken, e.Data...)
		}
		if e.Kind != tls.QUICSetReadSecret && e.Kind != tls.QUICSetWriteSecret {
			continue
		}
		key, err := crypto.NewKey(packet.Version1, e.Suite, e.Data)
		p.must(err)
		switch reading := e.Kind == tls.QUICSetReadSecret; {
		case kind == packet.OneRTT && reading:
			p.keys.SetRead(key)
		case kind == packet.OneRTT:
			p.keys.SetWrite(key)
		case reading:
			p.read[kind] = key
		default:
			p.write[kind] = key
		}
	}
}
