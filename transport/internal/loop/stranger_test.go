package loop_test

import (
	"bytes"
	"errors"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/plait-quic/plait/crypto"
	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport/internal/engine"
)

func fromStranger(data []byte) datagram { return datagram{stranger, serverAddr, data} }

// long returns a packet of size bytes that is sealed as a client's Initial is.
func long(h packet.Header, size int, payload []byte) []byte {
	const numberLen = 4
	b := h.Append(nil, 0, numberLen)
	offset := len(b) - numberLen
	b = append(b, payload...)
	b = slices.Grow(append(b, make([]byte, max(size-len(b)-crypto.Overhead, 0))...), crypto.Overhead)
	packet.SetLength(b, offset, len(b)+crypto.Overhead)
	key, _ := crypto.InitialKeys(h.Version, h.Dest)
	return key.Seal(b, offset, 0, 0)
}

func header(kind packet.Type, version packet.Version) packet.Header {
	return packet.Header{Type: kind, Version: version, Dest: []byte("to whom?"), Source: []byte("from me")}
}

func short(size int) []byte { return bytes.Repeat([]byte{0x40}, size) }

const unknownVersion = 0x0a0a0a0a

func TestHalfOpenHandshakesAreBounded(t *testing.T) {
	w := newWorld(t, false)
	bystander := w.connect()
	w.clientConfig.Versions = []packet.Version{packet.Version2} // for which no client has a token

	// Addresses that may be forged get only a share of the room.
	for range maxHandshakes / 4 {
		_, hello := w.dial()
		w.server.receive(hello...)
	}
	for range 20 {
		_, hello := w.dial()
		w.only(packet.Retry, w.server.receive(hello...))
	}
	w.wantState(1+maxHandshakes/4, maxHandshakes/4)

	// Those that answer the Retry get the rest, and then a refusal.
	stall := func() (*app, []datagram) {
		a, hello := w.dial()
		return a, w.server.receive(w.clients.receive(w.server.receive(hello...)...)...)
	}
	for range maxHandshakes - maxHandshakes/4 {
		stall()
	}
	late, refusal := stall()
	w.clients.receive(refusal...)
	w.wantRefused(late, packet.ConnectionRefused)
	w.wantState(1+maxHandshakes, maxHandshakes)
	w.wantWorking(bystander)

	w.wait(handshakeTimeout)
	w.wantState(1, 0)
	retries := w.server.Stats().Retries
	if w.connect(); w.server.Stats().Retries != retries {
		t.Error("a Retry once the load is gone")
	}
}

func TestRepeatedHelloMakesOneConnection(t *testing.T) {
	w := newWorld(t, false)
	_, hello := w.dial()
	w.server.receive(slices.Repeat(hello, 5)...)
	w.wantState(1, 1)
}

func TestTokenSparesTheNextRetry(t *testing.T) {
	w := newWorld(t, true)
	w.connect()
	w.connect()
	if retries := w.server.Stats().Retries; retries != 1 {
		t.Errorf("%d Retries for two connections", retries)
	}
}

// https://www.rfc-editor.org/rfc/rfc9000#section-8.1.2
func TestExpiredRetryToken(t *testing.T) {
	w := newWorld(t, true)
	a, hello := w.dial()
	again := w.clients.receive(w.server.receive(hello...)...)
	w.wait(time.Minute)
	w.clients.receive(w.server.receive(again...)...)
	w.wantRefused(a, packet.InvalidToken)
	w.wantState(0, 0)
}

// https://www.rfc-editor.org/rfc/rfc9000#section-17.2.5.2
func TestClientFollowsOneAuthenticRetry(t *testing.T) {
	w := newWorld(t, true)
	a, hello := w.dial()
	first, second, damaged := w.server.receive(hello...), w.server.receive(hello...), w.server.receive(hello...)
	damaged[0].data[30] ^= 1
	again := w.clients.receive(damaged[0], first[0], second[0])
	if !bytes.Equal(w.only(packet.Initial, again).Token, w.only(packet.Retry, first).Token) {
		t.Error("the client followed another Retry than the first")
	}
	if w.converse(again); !a.established {
		t.Errorf("the handshake failed: %v", a.closed)
	}
}

// https://www.rfc-editor.org/rfc/rfc9000#section-6.2
func TestClientAndVersionNegotiation(t *testing.T) {
	for name, c := range map[string]struct {
		offer packet.Version
		late  bool
		want  error
	}{
		"no common version":    {unknownVersion, false, engine.ErrNoVersion},
		"the version in use":   {packet.Version1, false, nil},
		"after a valid packet": {unknownVersion, true, nil},
		"a downgrade":          {packet.Version2, false, packet.VersionNegotiationError.Because("")},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, false)
			a, hello := w.dial()
			h := w.only(packet.Initial, hello)
			forged := datagram{serverAddr, hello[0].from, packet.AppendVersionNegotiation(nil, &h, []packet.Version{c.offer})}
			if c.late {
				w.clients.receive(w.server.receive(hello...)...)
			}
			w.converse(w.clients.receive(forged))
			got, _ := errors.AsType[*packet.Error](a.closed)
			if want, ok := errors.AsType[*packet.Error](c.want); ok && (got == nil || got.Code != want.Code) || !ok && !errors.Is(a.closed, c.want) {
				t.Errorf("the client ends with %v, want %v", a.closed, c.want)
			}
		})
	}
}

// https://www.rfc-editor.org/rfc/rfc9000#section-5.2.2
func TestGarbageGetsNeitherStateNorAnswer(t *testing.T) {
	initial, shortID := header(packet.Initial, packet.Version1), header(packet.Initial, packet.Version1)
	shortID.Dest = shortID.Dest[:7]
	damaged := long(initial, 1200, nil)
	damaged[600] ^= 1
	w := newWorld(t, false)
	for name, d := range map[string]datagram{
		"empty":                     fromStranger(nil),
		"zeros":                     fromStranger(make([]byte, 1200)),
		"small Initial":             fromStranger(long(initial, 1199, nil)),
		"damaged Initial":           fromStranger(damaged),
		"truncated Initial":         fromStranger(long(initial, 1300, nil)[:1200]),
		"Initial to a short ID":     fromStranger(long(shortID, 1200, nil)),
		"0-RTT":                     fromStranger(long(header(packet.ZeroRTT, packet.Version1), 1200, nil)),
		"Handshake":                 fromStranger(long(header(packet.Handshake, packet.Version1), 1200, nil)),
		"Retry":                     fromStranger(long(header(packet.Retry, packet.Version1), 1200, nil)),
		"Version Negotiation":       fromStranger(packet.AppendVersionNegotiation(nil, &initial, make([]packet.Version, 300))),
		"small, of another version": fromStranger(long(header(packet.Initial, unknownVersion), 1199, nil)),
		"from port zero":            {netip.AddrPortFrom(stranger.Addr(), 0), serverAddr, long(initial, 1200, nil)},
	} {
		if answers := w.server.receive(d); len(answers) > 0 || w.server.Stats().Connections > 0 {
			t.Fatalf("%s: %d answers, %+v", name, len(answers), w.server.Stats())
		}
	}
	if answers := w.clients.receive(fromStranger(long(initial, 1200, nil))); len(answers) > 0 {
		t.Error("an endpoint that does not listen answers an Initial")
	}
	w.server.receive(fromStranger(long(initial, 1200, nil)))
	w.wantState(1, 1)
}

func TestStatelessReplies(t *testing.T) {
	const limit = 2000 // a second
	for name, c := range map[string]struct {
		data    []byte
		answer  packet.Type
		prepare func(*world)
		limited bool
	}{
		"Version Negotiation": {long(header(packet.Initial, unknownVersion), 1200, nil), packet.VersionNegotiation, func(*world) {}, true},
		"stateless reset":     {short(1200), packet.OneRTT, func(*world) {}, true},
		"refusal":             {long(header(packet.Initial, packet.Version1), 1200, nil), packet.Initial, func(w *world) { w.server.StopServing() }, true},
		// To hold back Retries would let a flood lock honest clients out.
		"Retry": {long(header(packet.Initial, packet.Version1), 1200, nil), packet.Retry, func(*world) {}, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, true)
			c.prepare(w)
			d := datagram{stranger, netip.AddrPortFrom(serverAddr.Addr().Next(), serverAddr.Port()), c.data}
			flood := w.server.receive(slices.Repeat([]datagram{d}, limit+10)...)
			if (len(flood) == limit) != c.limited {
				t.Errorf("%d answers in an instant", len(flood))
			}
			w.wait(time.Second)
			answers := w.server.receive(d)
			w.only(c.answer, answers)
			if a := answers[0]; a.from != d.to || a.to != d.from || len(a.data) > 128 {
				t.Errorf("%d bytes from %v to %v", len(a.data), a.from, a.to)
			}
			w.wantState(0, 0)
		})
	}
}

// https://www.rfc-editor.org/rfc/rfc9000#section-10.3.3
func TestStatelessResetsShrink(t *testing.T) {
	w := newWorld(t, false)
	for size := range 100 {
		answers := w.server.receive(fromStranger(short(size)))
		if size <= 21 && len(answers) == 0 {
			continue
		}
		w.only(packet.OneRTT, answers)
		if n := len(answers[0].data); n < 21 || n >= size || size <= 43 && n != size-1 {
			t.Errorf("%d bytes answer %d", n, size)
		}
	}
	w.converse([]datagram{fromStranger(short(1200))})
}

func TestRestartedServerResetsItsClients(t *testing.T) {
	w := newWorld(t, false)
	a := w.connect()
	w.startServer(false)
	reset := w.server.receive(w.post(a)...)
	forged := datagram{reset[0].from, reset[0].to, slices.Clone(reset[0].data)}
	forged.data[len(forged.data)-1] ^= 1
	if w.clients.receive(forged); a.closed != nil {
		t.Fatalf("a wrong token ends the connection: %v", a.closed)
	}
	if answers := w.clients.receive(reset...); len(answers) > 0 || !errors.Is(a.closed, engine.ErrStatelessReset) {
		t.Errorf("the client sends %d datagrams, and ends with %v", len(answers), a.closed)
	}
}

// A reset for an ID in use would hand its token to anyone.
// https://www.rfc-editor.org/rfc/rfc9000#section-21.11
func TestNoResetForALiveID(t *testing.T) {
	w := newWorld(t, false)
	a := w.connect()
	forged := slices.Concat(w.post(a)[0].data[:9], short(100))
	if answers := w.server.receive(fromStranger(forged)); len(answers) > 0 {
		t.Errorf("%d answers", len(answers))
	}
	w.wantWorking(a)
}
