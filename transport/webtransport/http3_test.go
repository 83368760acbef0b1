package webtransport_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/webtransport"
	"github.com/plait-quic/plait/transport/webtransport/internal/h3"
)

func TestAServerOfAnEarlierDraft(t *testing.T) {
	e := newWorld(t).bareServer(nil)
	fields, _ := firstHeaders(asked(unhex("00 04 09 0801 3301 ab603742 01")).write(accepted)(e))
	if fields[":protocol"] != "webtransport" || !e.client.open {
		t.Errorf("the request is %q, and the client ended with %v", fields, e.client.closed)
	}
}

func TestOrdinaryRequestsGetWholeAnswers(t *testing.T) {
	w := newWorld(t)
	w.serve(nil)
	e := w.bareClient()
	for i := range 300 { // more than the limit of streams
		method := []string{"GET", "HEAD"}[i%2]
		answer := e.bidi(ordinary(method, "/"))
		fields, rest := firstHeaders(answer)
		if outcome(answer.readErr) != "end" || method == "HEAD" && len(rest) > 0 || method == "GET" && fmt.Sprint(len(rest)-2) != fields["content-length"] {
			t.Fatalf("%s: %q, %q and %v", method, fields, rest, answer.readErr)
		}
		if i == 0 { // and a session keeps the connection
			e.uni(clientControl)
			e.bidi(connect)
		}
	}
}

func TestOneByteAtATime(t *testing.T) {
	w := newWorld(t)
	w.serve(nil)
	e := w.bareClient()
	trickle := func(s *tape, b ...[]byte) {
		for _, c := range slices.Concat(b...) {
			e.do(func() { _, _ = s.Write([]byte{c}) })
			w.RunFor(time.Millisecond)
		}
		w.settle()
	}
	tunnel := e.bidi()
	trickle(tunnel, connect, capsule(0x17, []byte("grease")), capsule(0x190b4d3d, nil), capsule(h3.CapsuleDatagram, []byte("boxed")))
	trickle(e.uni(), clientControl)
	trickle(e.uni(), unhex("c000000000000054 c000000000000000"), []byte("one"))
	trickle(e.bidi(), unhex("4041 00"), []byte("two"))
	// A capsule may span frames.
	trickle(tunnel, unhex("00 03 684306 21 00 00 00 00 06 00000009 6f6b"))
	e.act(tunnel.CloseWrite)
	s := w.server
	if len(s.streams) != 2 || string(s.streams[0].got) != "one" || string(s.streams[1].got) != "two" || !slices.Equal(s.datagrams, []string{"boxed"}) {
		t.Errorf("%d streams, and the datagrams %q", len(s.streams), s.datagrams)
	}
	wantClosed(t, s, webtransport.SessionError{Code: 9, Reason: "ok", Remote: true})
}

func TestWhatComesEarlyIsHeldWithinBounds(t *testing.T) {
	for origin, want := range map[string][2]int{"https://a": {63, 32}, "https://b": {0, 0}} {
		w := newWorld(t)
		w.serve(&webtransport.Config{Origins: []string{"https://a"}})
		e := w.bareClient()
		tunnel, streams := e.bidi(), []*tape{e.uni(unhex("4054 08"))}
		e.act(func() {
			for i := range 100 {
				streams = append(streams, e.start(i%2 == 0, h3.AppendHead(nil, []uint64{h3.FrameSession, h3.StreamSession}[i%2], 0), []byte("early")))
				_, _ = e.conn.SendDatagram([]byte{0, 1}, scheduler.Order{}, scheduler.Directive{})
			}
		})
		e.uni(clientControl)
		e.write(tunnel, request("origin", origin))
		held := slices.DeleteFunc(streams[1:], func(s *tape) bool { return outcome(s.halted) == "reset 0x3994bd84" })
		read := slices.DeleteFunc(w.server.streams, func(s *tape) bool { return string(s.got) != "early" })
		if len(held) != want[0] || len(read) != want[0] || len(w.server.datagrams) != want[1] || w.server.open != (streams[0].halted != nil) {
			t.Errorf("%s: %d streams held, %d read, %d datagrams; another session's got %v", origin, len(held), len(read), len(w.server.datagrams), streams[0].halted)
		}
	}
}

func TestUnfinishedRequestsAreBounded(t *testing.T) {
	w := newWorld(t)
	w.serve(nil)
	e := w.bareClient()
	first := e.bidi(connect[:9])
	for range 15 {
		e.bidi(connect[:9])
	}
	excess := e.verdict(e.bidi(ordinary("GET", "/")))
	e.act(func() { first.Reset(0) })
	if next := e.verdict(e.bidi(ordinary("GET", "/"))); excess != "reset 0x10b" || next != "200" {
		t.Errorf("the 17th got %s, and the next %s", excess, next)
	}
}

func TestAConnectionWithoutASessionTimesOut(t *testing.T) {
	w := newWorld(t)
	w.serve(nil)
	e := w.bareClient()
	e.uni(clientControl)
	for e.closed == nil && w.Elapsed() < time.Minute {
		e.bidi(ordinary("GET", "/"))
	}
	if after := w.Elapsed().Round(time.Second); after != 10*time.Second || outcome(e.closed) != "close 0x100" ||
		!errors.Is(w.server.closed, webtransport.ErrNoSession) || e.streams[0].got[len(serverControl)] != h3.FrameGoAway {
		t.Errorf("after %v: %v and %v", after, e.closed, w.server.closed)
	}
}

func TestStreamsGoWithTheirSession(t *testing.T) {
	w := newWorld(t)
	w.serve(nil)
	e := w.bareClient()
	e.uni(clientControl)
	tunnel, ours := e.bidi(connect), e.bidi(unhex("4041 00"))
	w.server.uni([]byte("theirs"))
	w.server.act(func() { w.server.session.Close(3, "no") })
	_, rest := firstHeaders(tunnel)
	if !bytes.Equal(rest, unhex("00 09 6843 06 00000003 6e6f")) || outcome(tunnel.readErr) != "end" || e.closed != nil {
		t.Errorf("the request's stream has %x and %v, and the connection %v", rest, tunnel.readErr, e.closed)
	}
	for _, err := range []error{ours.readErr, ours.halted, e.streams[1].readErr} {
		if outcome(err) != "reset 0x170d7b68" {
			t.Errorf("a stream ended with %v", err)
		}
	}
}

// Other implementations reset their streams first, and an application may well close over that.
func TestThePeersReasonOutweighsItsEffects(t *testing.T) {
	for _, stopTunnel := range []bool{false, true} {
		w := newWorld(t)
		w.serve(nil)
		e := w.bareClient()
		e.uni(clientControl)
		tunnel, stream := e.bidi(connect), e.uni(unhex("4054 00"))
		if stopTunnel {
			e.act(func() { tunnel.StopSending(uint64(h3.SessionGone)) })
		} else {
			e.act(func() { stream.Reset(uint64(h3.SessionGone)) })
		}
		w.server.act(func() { w.server.session.Close(1, "my stream broke") })
		e.write(tunnel, capsule(h3.CapsuleClose, h3.CloseBody(5, "done")))
		e.act(tunnel.CloseWrite)
		wantClosed(t, w.server, webtransport.SessionError{Code: 5, Reason: "done", Remote: true})
	}
}

func TestAReasonThatTheConnectionsEndFollowsIsHeard(t *testing.T) {
	w := newWorld(t)
	w.serve(nil)
	e := w.bareClient()
	e.uni(clientControl)
	tunnel := e.bidi(connect)
	e.do(func() { _, _ = tunnel.Write(capsule(h3.CapsuleClose, h3.CloseBody(5, "done"))) })
	e.act(func() { e.conn.Close(uint64(h3.NoError), "") })
	wantClosed(t, w.server, webtransport.SessionError{Code: 5, Reason: "done", Remote: true})
}

func TestGoAwayDrainsASession(t *testing.T) {
	goAway, ask := unhex("07 01 04"), asked(serverControl)
	for name, p := range map[string]play{
		"before the answer": func(e *end) *tape {
			control := e.uni(serverControl)
			e.write(control, goAway)
			e.write(e.streams[1], accepted)
			return nil
		},
		"not at all": ask.write(accepted),
	} {
		drains := 0
		e := newWorld(t).bareServer(&webtransport.Config{OnDrain: func(*webtransport.EventSession) { drains++ }})
		e.settle()
		if p(e); !e.client.open || e.client.closed != nil || (drains == 0) != (name == "not at all") {
			t.Errorf("%s: told %d times; ended with %v", name, drains, e.client.closed)
		}
	}
}
