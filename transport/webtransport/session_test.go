package webtransport_test

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/webtransport"
)

// bothWays runs a test from the client to the server, and then the other way.
func bothWays(t *testing.T, config *webtransport.Config, test func(t *testing.T, from, to *end)) {
	t.Run("up", func(t *testing.T) {
		client, server := newWorld(t).establish(config, config)
		test(t, client, server)
	})
	t.Run("down", func(t *testing.T) {
		client, server := newWorld(t).establish(config, config)
		test(t, server, client)
	})
}

func TestStreamsAndDatagrams(t *testing.T) {
	bothWays(t, nil, func(t *testing.T, from, to *end) {
		large := bytes.Repeat([]byte("0123456789"), 5000)
		question, _, empty := from.bidi([]byte("ping")), from.uni(large), from.uni()
		from.act(empty.CloseWrite)
		to.write(to.streams[0], []byte("pong"))
		if len(to.streams) != 3 || string(to.streams[0].got) != "ping" || string(question.got) != "pong" ||
			!bytes.Equal(to.streams[1].got, large) || !errors.Is(to.streams[2].readErr, io.EOF) {
			t.Errorf("%d streams; the answer is %q", len(to.streams), question.got)
		}
		var size int
		from.act(func() {
			size = from.session.MaxDatagramSize()
			for n, want := range map[int]error{0: nil, size: nil, size + 1: transport.ErrDatagramTooLarge, 1 << 20: transport.ErrDatagramTooLarge} {
				if _, err := from.session.SendDatagram(make([]byte, n), scheduler.Order{}, scheduler.Directive{}); !errors.Is(err, want) {
					t.Errorf("a datagram of %d bytes: %v, want %v", n, err, want)
				}
			}
		})
		if slices.Sort(to.datagrams); !slices.Equal(to.datagrams, []string{"", string(make([]byte, size))}) {
			t.Errorf("%d datagrams arrived", len(to.datagrams))
		}
	})
}

func TestEveryStreamSurvivesABadNetwork(t *testing.T) {
	for seed := range 8 {
		bad := link
		bad.Name, bad.Loss, bad.Reorder = fmt.Sprint(seed), 0.15, 0.3
		w := newWorld(t, bad)
		w.serve(nil)
		w.connect(nil)
		w.await("the server's session", func() bool { return w.server.open })
		w.server.do(func() { // these may overtake the answer
			for i := range 20 {
				w.server.start(i%2 == 0, bytes.Repeat([]byte{byte(i)}, 700)).CloseWrite()
			}
		})
		w.await("every stream", func() bool {
			return len(w.client.streams) == 20 && !slices.ContainsFunc(w.client.streams, func(s *tape) bool {
				return s.readErr == nil || len(s.got) != 700 || s.Bidirectional() != (s.got[0]%2 == 0)
			})
		})
	}
}

func TestCodes(t *testing.T) {
	if first, last := webtransport.EncodeCode(0), webtransport.EncodeCode(math.MaxUint32); first != 0x52e4a40fa8db || last != 0x52e5ac983162 {
		t.Errorf("the range is %#x to %#x", first, last)
	}
	next := uint32(0)
	for wire := uint64(0x52e4a40fa8da); wire < 0x52e4a40fa8db+200; wire++ {
		code, ok := webtransport.DecodeCode(wire)
		if ok != (wire >= 0x52e4a40fa8db && (wire-0x21)%0x1f != 0) || ok && (code != next || webtransport.EncodeCode(code) != wire) {
			t.Fatalf("%#x is %d, %v", wire, code, ok)
		} else if ok {
			next++
		}
	}
	if code, ok := webtransport.DecodeCode(0x52e5ac983162); !ok || code != math.MaxUint32 {
		t.Errorf("the last is %d, %v", code, ok)
	} else if _, ok := webtransport.DecodeCode(0x52e5ac983163); ok {
		t.Error("the range goes on")
	}
}

func TestAResetLeavesTheHeader(t *testing.T) {
	bothWays(t, nil, func(t *testing.T, from, to *end) {
		code := webtransport.EncodeCode(42)
		from.settle()
		from.Links[0].SetLoss(1)
		var whole, part *tape
		from.act(func() { whole, part = from.start(false, make([]byte, 1<<20)), from.start(true, []byte("keptdropped")) })
		from.act(func() {
			whole.Reset(code)
			from.check(part.ResetAt(code, 4))
			if whole.Buffered() != 0 {
				t.Errorf("%d bytes are still held", whole.Buffered())
			}
		})
		from.Links[0].SetLoss(0)
		from.await("both resets", func() bool {
			return len(to.streams) == 2 && to.streams[0].readErr != nil && to.streams[1].readErr != nil
		})
		for _, s := range to.streams {
			if outcome(s.readErr) != fmt.Sprintf("reset %#x", code) || s.Bidirectional() && !strings.HasPrefix(string(s.got), "kept") {
				t.Errorf("stream %d brought %.20q and %v", s.ID(), s.got, s.readErr)
			}
		}
	})
}

func TestStreamsAreNotLeaked(t *testing.T) {
	few := &webtransport.Config{Transport: &transport.Config{MaxUniStreams: 4}}
	bothWays(t, few, func(t *testing.T, from, to *end) {
		for opened := 0; opened < 30; {
			credits := from.credits
			from.do(func() {
				for s, err := from.session.OpenUniStream(nil); err == nil; s, err = from.session.OpenUniStream(nil) {
					if opened++; opened%2 == 0 {
						s.CloseWrite()
					} else {
						s.Reset(webtransport.EncodeCode(0))
					}
				}
			})
			from.await("credit", func() bool { return from.credits > credits })
		}
		from.settle()
		from.do(func() {
			if n := len(from.conn.Streams()); n != 3 || len(to.streams) < 30 {
				t.Errorf("%d streams are left, want two for control and the request's; %d arrived", n, len(to.streams))
			}
		})
	})
}

// sendMessage starts a stream with a message. Call it on the loop.
func (e *end) sendMessage(size int, d scheduler.Directive) {
	s := e.start(false)
	s.StartMessage(size, d)
	_, _ = s.Write(make([]byte, size))
}

func TestAHeaderHasItsFirstMessagesPriority(t *testing.T) {
	w := newWorld(t)
	client, server := w.establish(nil, nil)
	client.act(func() { client.sendMessage(4<<20, scheduler.Directive{Priority: 100}) })
	client.act(func() { client.sendMessage(100, scheduler.Directive{Priority: 255}) })
	if len(server.streams) != 2 || len(server.streams[1].got) != 100 || len(server.streams[0].got) > 2<<20 {
		t.Errorf("%d streams have arrived, and %d bytes of the first", len(server.streams), len(server.streams[0].got))
	}
}

func TestAHeaderTakesItsFirstMessagesPath(t *testing.T) {
	far := link
	far.RTT = 60 * time.Millisecond
	w := newWorld(t, link, far)
	paths := w.Paths()
	paths[1].Labels = scheduler.Labels{"link": "far"}
	client, server := w.establish(&webtransport.Config{Transport: &transport.Config{Paths: paths}}, nil)
	w.RunFor(time.Second)
	for id := range scheduler.PathID(2) {
		if !slices.ContainsFunc(server.paths, func(p transport.PathInfo) bool { return p.ID == id && p.State == transport.PathActive }) {
			t.Errorf("the server's handler has not heard of path %d", id)
		}
	}
	w.Links[0].SetLoss(1) // where a header without a directive would go
	client.do(func() {
		client.sendMessage(100, scheduler.Directive{Prefer: []scheduler.Label{{Key: "link", Value: "far"}}, Report: true})
	})
	if w.RunFor(35 * time.Millisecond); len(server.streams) != 1 || len(server.streams[0].got) != 100 {
		t.Error("the message has not arrived in its path's time")
	}
	if w.RunFor(time.Second); len(client.receipts) != 1 || client.receipts[0].Path != 1 {
		t.Errorf("the receipts are %+v", client.receipts)
	}
}

func TestTheSteadyStateAllocatesNoMoreThanQUIC(t *testing.T) {
	if info, ok := debug.ReadBuildInfo(); !ok || slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector makes pools forget at random")
	}
	payload := make([]byte, 500)
	measure := func(w *world, e *end, open func(transport.StreamHandler) (*transport.EventStream, error),
		send func([]byte, scheduler.Order, scheduler.Directive) (scheduler.MessageID, error)) float64 {
		w.RunFor(time.Second)
		object := func() {
			s, _ := open(nil)
			s.StartMessage(len(payload), scheduler.Directive{})
			_ = s.WriteShared(payload)
			s.CloseWrite()
			_, _ = send(payload, scheduler.Order{}, scheduler.Directive{})
		}
		const batch = 10 // for a fraction in the average
		return testing.AllocsPerRun(50, func() {
			for range batch {
				e.do(object)
			}
			w.RunFor(50 * time.Millisecond)
		}) / batch
	}
	native, web := newWorld(t), newWorld(t)
	native.check(native.Serve(nil, func(*transport.EventConn) transport.Handler { return native.server }))
	bare := native.bareClient()
	client, server := web.establish(nil, nil)
	want := measure(native, bare, bare.conn.OpenUniStream, bare.conn.SendDatagram)

	if got := measure(web, client, client.session.OpenUniStream, client.session.SendDatagram); got > want+0.5 || len(server.datagrams) < 200 {
		t.Errorf("%v allocations for a stream and a datagram, and %v on native QUIC", got, want)
	}
}

func TestClose(t *testing.T) {
	bothWays(t, nil, func(t *testing.T, from, to *end) {
		ours := from.bidi([]byte("unfinished"))
		reason := strings.Repeat("€", 400)
		from.act(func() {
			from.session.Close(math.MaxUint32, reason)
			if _, err := from.session.OpenStream(nil); !errors.Is(err, net.ErrClosed) {
				t.Errorf("opening a stream afterwards: %v", err)
			}
		})
		wantClosed(t, from, webtransport.SessionError{Code: math.MaxUint32, Reason: reason})
		wantClosed(t, to, webtransport.SessionError{Code: math.MaxUint32, Reason: reason[:1023], Remote: true})
		if theirs := to.streams[0]; ours.readErr != nil || theirs.readErr != nil || theirs.halted != nil {
			t.Errorf("the streams' handlers heard of %v, %v and %v", ours.readErr, theirs.readErr, theirs.halted)
		}
	})
}

func TestCloseOutlastsLossAndSilence(t *testing.T) {
	for _, outage := range []time.Duration{300 * time.Millisecond, time.Hour} {
		w := newWorld(t)
		client, server := w.establish(nil, nil)
		w.Links[0].SetLoss(1)
		w.After(outage, func() { w.Links[0].SetLoss(0) })
		client.do(func() { client.session.Close(7, "bye") })
		w.RunFor(2100 * time.Millisecond)
		if wantClosed(t, client, webtransport.SessionError{Code: 7, Reason: "bye"}); outage < time.Second {
			wantClosed(t, server, webtransport.SessionError{Code: 7, Reason: "bye", Remote: true})
		}
	}
}

func TestAnEndpointThatClosesIsACleanEnd(t *testing.T) {
	w := newWorld(t)
	client, _ := w.establish(nil, nil)
	w.check(w.Server.Close())
	w.settle()
	wantClosed(t, client, webtransport.SessionError{Remote: true})
}

func TestDrain(t *testing.T) {
	var drained []*webtransport.EventSession
	config := &webtransport.Config{OnDrain: func(s *webtransport.EventSession) { drained = append(drained, s) }}
	bothWays(t, config, func(t *testing.T, from, to *end) {
		drained = nil
		from.act(func() { from.session.Drain(); from.session.Drain() })
		if to.uni([]byte("still")); len(drained) != 1 || drained[0] != to.session || len(from.streams) != 1 {
			t.Errorf("told %d times, and %d streams came after", len(drained), len(from.streams))
		}
	})
}

func TestAdmission(t *testing.T) {
	type config = webtransport.Config
	origins := config{Origins: []string{"https://a.example", "https://b.example"}}
	for name, c := range map[string]struct {
		client, server config
		protocol       string
		status         int
	}{
		"the server's preference": {client: config{Protocols: []string{"c", `"b"`, "a"}}, server: config{Protocols: []string{"x", `"b"`, "c"}}, protocol: `"b"`},
		"no common protocol":      {client: config{Protocols: []string{"a"}}, server: config{Protocols: []string{"b"}}, status: 406},
		"no protocol offered":     {server: config{Protocols: []string{"b"}}, status: 406},
		"an allowed origin":       {client: config{Origin: "https://B.example"}, server: origins},
		"no origin":               {server: origins},
		"another origin":          {client: config{Origin: "https://a.example.net"}, server: origins, status: 403},
		"an opaque origin":        {client: config{Origin: "null"}, server: origins, status: 403},
		"refused":                 {server: config{Admit: func(webtransport.Request) int { return 429 }}, status: 429},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.serve(&c.server)
			w.connect(&c.client)
			w.RunFor(time.Second)
			for _, e := range []*end{w.client, w.server} {
				want := webtransport.Request{Authority: "relay.test", Path: "/room?x=1", Origin: c.client.Origin}
				if refused, ok := errors.AsType[*webtransport.RefusedError](e.closed); c.status != 0 && (e.open || !ok || refused.Status != c.status) {
					t.Errorf("ended with %v, want status %d", e.closed, c.status)
				} else if c.status == 0 && (!e.open || e.session.Protocol() != c.protocol || e.session.Request() != want) {
					t.Errorf("ended with %v; protocol %q for %+v", e.closed, e.session.Protocol(), e.session.Request())
				}
			}
		})
	}
}

func TestBadArguments(t *testing.T) {
	w := newWorld(t)
	loop := w.Client.Loops()[0]
	for rawURL, config := range map[string]*webtransport.Config{
		"http://a/?secret": nil, "https:///?secret": nil, "https://me@a/?secret": nil, "https://a/?secret x": nil, "https://a:b/?secret": nil,
		"https://a/?secret" + strings.Repeat("x", 40_000): nil,
		"https://a/?secret1":                              {Origin: "a\r\nb: c"}, "https://a/?secret2": {Protocols: []string{"ü"}},
	} {
		loop.Do(func() {
			if _, err := webtransport.Connect(loop, w.Addr, rawURL, w.ClientTLS, config, w.client); err == nil || strings.Contains(err.Error(), "secret") {
				t.Errorf("%.40s: %v", rawURL, err)
			}
		})
	}
	e := w.connect(nil)
	e.do(func() {
		if _, err := e.session.OpenStream(nil); !errors.Is(err, webtransport.ErrNotOpen) {
			t.Errorf("a stream before the session: %v", err)
		}
	})
}

func TestNoSessionInEarlyData(t *testing.T) {
	w, early := newWorld(t), &transport.Config{EarlyData: true}
	w.ClientTLS.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	w.serve(&webtransport.Config{Transport: early})
	w.bareClient()
	e := &end{world: w}
	_, err := w.Dial(early, e)
	w.check(err)
	w.await("0-RTT", func() bool { return e.open })
	var first *tape
	e.act(func() { e.start(false, clientControl); first = e.start(true, connect) })
	if second := e.bidi(connect); status(first) != "425" || status(second) != "200" {
		t.Errorf("%s in early data, and %s after the handshake", status(first), status(second))
	}
}
