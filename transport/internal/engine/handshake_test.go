package engine_test

import (
	"crypto/tls"
	"slices"
	"testing"
	"time"

	"github.com/plait-quic/plait/crypto"
	"github.com/plait-quic/plait/packet"
)

// https://www.rfc-editor.org/rfc/rfc9000#section-12.4
func TestFramesOutOfPlaceInTheHandshake(t *testing.T) {
	bothRoles(t, func(t *testing.T, r role) {
		for _, kind := range []packet.Type{packet.Initial, packet.Handshake} {
			for _, f := range (frames{
				&packet.Stream{}, &packet.HandshakeDone{}, &packet.PathChallenge{}, &packet.Datagram{}, &packet.ImmediateAck{},
				&packet.ConnectionClose{Application: true}, &packet.Ack{Multipath: true, Ranges: []packet.Range{{}}},
				ackOf(0, 0, 9), // of what was never sent
			}) {
				p := newPeer(t, r)
				p.start()
				p.in(packet.Initial).speak()
				p.in(kind).send(f)
				p.wantClose(packet.ProtocolViolation)
			}
		}
	})
}

// resume returns the peer of a second connection, which has begun with 0-RTT.
func resume(t *testing.T, r role, change option) *peer {
	first := connect(t, r, func(p *peer) {
		cache := tls.NewLRUClientSessionCache(1)
		p.cfg.EarlyData, p.cfg.TLS.ClientSessionCache, p.tlsConfig.ClientSessionCache = true, cache, cache
	})
	first.speak() // a server's session ticket
	p := newPeer(t, r, func(p *peer) { p.cfg, p.tlsConfig = first.cfg, first.tlsConfig }, change)
	p.start()
	equal(p, "established early", p.app.established, true)
	return p
}

// https://www.rfc-editor.org/rfc/rfc9000#section-12.5
func TestFramesOutOfPlaceInEarlyData(t *testing.T) {
	for _, f := range (frames{ackOf(0, 0, 0), &packet.Crypto{}, &packet.PathResponse{}, &packet.RetireConnectionID{}, newID(1, 0, 0)}) {
		p := resume(t, server, nil)
		p.in(packet.ZeroRTT).send(&packet.Stream{Data: zeros(1)})
		equal(p, "streams opened early", len(p.app.streams), 1)
		p.in(packet.ZeroRTT).send(f)
		p.wantClose(packet.ProtocolViolation)
	}
}

// https://www.rfc-editor.org/rfc/rfc9000#section-7.3
func TestTransportParameterErrors(t *testing.T) {
	other := new(peerID(0, 9))
	bothRoles(t, func(t *testing.T, r role) {
		for name, change := range map[string]func(*packet.Params){
			"no source ID":         func(p *packet.Params) { p.InitialSourceID = nil },
			"wrong source ID":      func(p *packet.Params) { p.InitialSourceID = other },
			"wrong original ID":    func(p *packet.Params) { p.OriginalDestID = other },
			"Retry that never was": func(p *packet.Params) { p.RetrySourceID = other },
			"small payload size":   func(p *packet.Params) { p.MaxUDPPayloadSize = 1199 },
			"too many streams":     func(p *packet.Params) { p.MaxStreamsUni = 1<<60 + 1 },
			"path ID of 2^32":      func(p *packet.Params) { p.MaxPathID = new(uint64(1 << 32)) },
		} {
			t.Run(name, func(t *testing.T) {
				p := newPeer(t, r, func(p *peer) { change(&p.params) })
				p.start()
				p.in(packet.Initial).speak()
				p.in(packet.Handshake).speak()
				p.wantClose(packet.TransportParameterError)
				equal(p, "established", p.app.established, false)
			})
		}
	})
}

// https://www.rfc-editor.org/rfc/rfc9368#section-4
func TestVersionInParametersDiffers(t *testing.T) {
	bothRoles(t, func(t *testing.T, r role) {
		p := newPeer(t, r, func(p *peer) { p.params.Versions = []packet.Version{packet.Version2, packet.Version2} })
		p.start()
		p.exchangeFinished()
		p.wantClose(packet.VersionNegotiationError)
	})
}

func TestNoCommonProtocol(t *testing.T) {
	p := newPeer(t, server, func(p *peer) { p.tlsConfig.NextProtos = []string{"other"} })
	p.start()
	equal(p, "packet type", p.wantClose(noApplicationProtocol).kind, packet.Initial)
}

// https://www.rfc-editor.org/rfc/rfc9001#section-4.1.3
func TestHandshakeDataAtAnEndedLevel(t *testing.T) {
	bothRoles(t, func(t *testing.T, r role) {
		p := newPeer(t, r)
		p.start()
		initial := p.in(packet.Initial)
		initial.speak()
		initial.send(&packet.Crypto{Offset: initial.space().sent, Data: zeros(1)})
		p.wantClose(packet.ProtocolViolation)
	})
}

// https://www.rfc-editor.org/rfc/rfc9000#section-7.4.1
func TestServerAcceptsEarlyDataButLowersALimit(t *testing.T) {
	for _, lower := range []option{
		func(p *peer) { p.params.MaxData-- },
		func(p *peer) { p.params.MaxStreamsUni-- },
		func(p *peer) { p.params.ActiveConnIDLimit-- },
		func(p *peer) { p.params.MaxDatagramFrameSize-- },
		func(p *peer) { p.params.ResetStreamAt = false },
	} {
		p := resume(t, client, lower)
		p.exchangeFinished()
		p.wantClose(packet.ProtocolViolation)
	}
}

// Data waits for the client's address to be validated, and no timer spins meanwhile.
func TestEarlyAnswerRestsAtTheAmplificationLimit(t *testing.T) {
	p := resume(t, server, nil)
	p.open(zeros(100 << 10))
	p.wait(time.Second / 2)
	next[*packet.Stream](p)
	p.unread = nil
	p.exchangeFinished()
	await[*packet.Stream](p)
}

// https://www.rfc-editor.org/rfc/rfc9000#section-7.3
func TestRetryMustBeConfirmedByTheHandshake(t *testing.T) {
	retryID := peerID(0, 7)
	for name, claimed := range map[string]*packet.ConnID{"confirmed": &retryID, "denied": nil, "another": new(peerID(0, 8))} {
		t.Run(name, func(t *testing.T) {
			p := newPeer(t, client, func(p *peer) { p.params.RetrySourceID = claimed })
			p.start()
			dest := p.ids[[2]uint64{}]
			retry := packet.Header{Type: packet.Retry, Version: packet.Version1, Dest: dest.Bytes(), Source: retryID.Bytes(), Token: zeros(1)}
			p.read[packet.Initial] = nil // the next Initial has other keys
			p.deliver(crypto.SealRetry(retry.Append(nil, 0, 0), packet.Version1, p.params.OriginalDestID.Bytes()))
			if p.exchangeFinished(); claimed == &retryID {
				equal(p, "established", p.app.established, true)
			} else {
				p.wantClose(packet.TransportParameterError)
			}
		})
	}
}

// https://www.rfc-editor.org/rfc/rfc9000#section-19.15
// https://datatracker.ietf.org/doc/html/draft-ietf-quic-multipath-21#section-2.1
func TestPeerWithoutAConnectionID(t *testing.T) {
	anonymous := func(p *peer) { p.source = packet.ConnID{} }
	bothRoles(t, func(t *testing.T, r role) {
		p := connect(t, r, anonymous, singlePath)
		p.send(newID(0, 1, 0))
		p.wantClose(packet.ProtocolViolation)

		p = newPeer(t, r, anonymous) // and with multipath
		p.start()
		p.exchangeFinished()
		p.wantClose(packet.ProtocolViolation)
	})
}

// https://www.rfc-editor.org/rfc/rfc9000#section-7.2
func TestPeerCannotChangeItsIDInTheHandshake(t *testing.T) {
	bothRoles(t, func(t *testing.T, r role) {
		p := newPeer(t, r)
		p.start()
		p.in(packet.Initial).speak()
		p.source = peerID(0, 9)
		p.in(packet.Handshake).send(raw("\x21"))
		p.source = peerID(0, 0)
		p.finishHandshake()
	})
}

// https://www.rfc-editor.org/rfc/rfc9001#section-4.9
func TestDiscardedKeysOpenNothing(t *testing.T) {
	bothRoles(t, func(t *testing.T, r role) {
		p := connect(t, r)
		p.in(packet.Initial).send(&packet.ConnectionClose{})
		p.in(packet.Handshake).send(&packet.ConnectionClose{})
		p.wantOpen()
	})
}

// https://www.rfc-editor.org/rfc/rfc9001#section-5.7
func TestServerReadsNoDataBeforeTheClientsFinished(t *testing.T) {
	p := newPeer(t, server)
	p.start()
	p.send(&packet.Datagram{})
	equal(p, "datagrams before", p.app.datagrams, 0)
	p.finishHandshake()
	equal(p, "datagrams after", p.app.datagrams, 1)
}

// https://www.rfc-editor.org/rfc/rfc9002#section-6.2.4
func TestTimeoutRepeatsLittleOfALargeFlight(t *testing.T) {
	p := newPeer(t, server, func(p *peer) {
		cert := &p.cfg.TLS.Certificates[0]
		cert.Certificate = slices.Repeat(cert.Certificate, 100)
	})
	p.start()
	p.in(packet.Handshake).send(&packet.Ping{}) // lifts the amplification limit
	p.wait(time.Second * 9 / 10)
	if info := p.info(0); info.InFlight+packet.MinDatagramSize <= info.Window {
		t.Fatalf("%d bytes do not fill a window of %d", info.InFlight, info.Window)
	}
	p.unread = nil
	before := p.traffic(p.route).from
	await[*packet.Crypto](p)
	p.wait(rtt)
	if n := p.traffic(p.route).from - before; n > 2*packet.MinDatagramSize {
		t.Errorf("%d bytes follow a timeout", n)
	}
}
