package engine_test

import (
	"errors"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport/internal/engine"
)

// wantGone waits for the connection's end, and checks that it leaves nothing behind.
func (p *peer) wantGone() {
	p.t.Helper()
	p.until(p.conn.Done)
	equal(p, "connection IDs left", len(p.host.ids), 0)
	equal(p, "reset tokens left", len(p.host.watched), 0)
	equal(p, "application's error", p.app.closed, p.conn.Err())
}

// https://www.rfc-editor.org/rfc/rfc9000#section-10.2.1
func TestClosing(t *testing.T) {
	bothRoles(t, func(t *testing.T, r role) {
		p := connect(t, r)
		second := p.addPath(1)
		p.open(zeros(1))
		p.unread = nil
		start := p.now
		p.conn.Close(p.now, 7, "bye")
		goodbye := &packet.ConnectionClose{Application: true, Code: 7, Reason: []byte("bye")}
		equal(p, "first route", p.want(goodbye).route, p.route)
		equal(p, "second route", p.want(goodbye).route, second.route)

		for range 1000 {
			p.send(&packet.Datagram{})
		}
		if n := len(all[*packet.ConnectionClose](p)); n == 0 || n > 40 {
			t.Errorf("1000 late packets get %d answers", n)
		}
		p.wantGone()
		none[packet.Frame](p)
		equal(p, "datagrams delivered", p.app.datagrams, 0)
		if lasted := p.now.Sub(start); lasted < 3*(rtt+maxAckDelay) || lasted > time.Second {
			t.Errorf("closing lasted %v", lasted)
		}
	})
}

// https://www.rfc-editor.org/rfc/rfc9000#section-10.2.2
func TestDraining(t *testing.T) {
	for name, c := range map[string]struct {
		end  func(*peer)
		want string
	}{
		"application": {func(p *peer) {
			p.send(&packet.ConnectionClose{Application: true, Code: 7, Reason: []byte("a\nb")}, raw("\x21"))
		}, `peer closed the connection with code 7: "a\nb"`},
		"transport": {func(p *peer) {
			p.send(&packet.ConnectionClose{Code: uint64(packet.InternalError)})
		}, "peer closed the connection: INTERNAL_ERROR"},
		"stateless reset": {func(p *peer) { p.conn.OnStatelessReset(p.now) }, engine.ErrStatelessReset.Error()},
	} {
		t.Run(name, func(t *testing.T) {
			p := connect(t, client)
			s, _ := p.open(zeros(1))
			p.unread = nil
			c.end(p)
			p.send(&packet.ImmediateAck{})
			equal(p, "done at once", p.conn.Done(), false)
			p.wantGone()
			none[packet.Frame](p)
			equal(p, "error", p.app.closed.Error(), c.want)
			equal(p, "write", s.Write(zeros(1)), p.app.closed)
		})
	}
}

// https://www.rfc-editor.org/rfc/rfc9000#section-10.3.1
func TestStatelessResetSilencesAClosingConnection(t *testing.T) {
	p := connect(t, client)
	p.conn.Close(p.now, 0, "")
	next[*packet.ConnectionClose](p)
	// A loop offers a datagram to the connection before it looks for a token.
	p.conn.Receive(p.now, &p.route, 0, p.seal(&packet.Ping{}))
	p.conn.OnStatelessReset(p.now)
	p.wantGone()
	none[packet.Frame](p)
}

// https://www.rfc-editor.org/rfc/rfc9000#section-10.2.3
func TestApplicationsReasonStaysOutOfTheHandshake(t *testing.T) {
	bothRoles(t, func(t *testing.T, r role) {
		p := newPeer(t, r)
		p.start()
		p.conn.Close(p.now, 7, "secret")
		discreet := &packet.ConnectionClose{Code: uint64(packet.ApplicationError)}
		equal(p, "first packet", p.want(discreet).kind, packet.Initial)
		if r == server {
			equal(p, "second packet", p.want(discreet).kind, packet.Handshake)
		}
		p.wantGone()
	})
}

func TestLongReasonIsCutBetweenCharacters(t *testing.T) {
	p := connect(t, client)
	p.conn.Close(p.now, 0, strings.Repeat("€", 1000))
	if reason := next[*packet.ConnectionClose](p).frame.Reason; len(reason) == 0 || !utf8.Valid(reason) {
		t.Errorf("the reason is %q", reason)
	}
}

// https://www.rfc-editor.org/rfc/rfc9000#section-10.1
func TestIdleTimeoutIsTheShorterOfBoth(t *testing.T) {
	for theirs, want := range map[uint64]time.Duration{0: idleTimeout, 5000: 5 * time.Second, packet.MaxVarint: idleTimeout} {
		p := connect(t, server, func(p *peer) { p.params.MaxIdleTimeout = theirs })
		start := p.now
		p.wait(time.Second)
		p.deliver(append(p.seal(&packet.Ping{}), 0)) // a forgery is no sign of life
		p.wantGone()
		equal(p, "idle for", p.now.Sub(start), want)
		equal(p, "error", p.app.closed, engine.ErrIdleTimeout)
		none[packet.Frame](p)
	}
}

func TestHandshakeTimesOutInSpiteOfChatter(t *testing.T) {
	bothRoles(t, func(t *testing.T, r role) {
		p := newPeer(t, r)
		p.start()
		for range 11 {
			p.in(packet.Initial).send(&packet.Ping{})
			p.wait(time.Second)
		}
		if p.wantGone(); !errors.Is(p.app.closed, engine.ErrHandshakeTimeout) {
			t.Errorf("ended with %v", p.app.closed)
		}
	})
}

func TestHalfOpenConnectionLingersNoLongerThanItsHandshake(t *testing.T) {
	p := newPeer(t, server, func(p *peer) { p.params.MaxAckDelay = 1<<14 - 1 })
	p.start()
	p.in(packet.Initial).send(&packet.ConnectionClose{})
	p.wait(p.cfg.HandshakeTimeout)
	equal(p, "done", p.conn.Done(), true)
}
