package webtransport_test

import (
	"cmp"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
	"github.com/plait-quic/plait/transport/webtransport"
	"github.com/plait-quic/plait/transport/webtransport/internal/h3"
)

var link = netsim.LinkConfig{Rate: 20 * netsim.Mbit, RTT: 20 * time.Millisecond}

const url = "https://relay.test/room?x=1"

// An end records what a handler hears: a session's, or a bare connection's that
// the test plays byte by byte.
type end struct {
	transport.NopHandler
	*world
	session   *webtransport.EventSession // nil if bare
	conn      *transport.EventConn
	open      bool
	closed    error
	streams   []*tape // the peer's
	datagrams []string
	receipts  []transport.Receipt
	paths     []transport.PathInfo
	credits   int
}

func (e *end) OnEstablished(c *transport.EventConn)       { e.conn, e.open = c, true }
func (e *end) OnStreamCredit(*transport.EventConn)        { e.credits++ }
func (e *end) OnClosed(_ *transport.EventConn, err error) { e.closed = err }
func (e *end) OnDatagram(_ *transport.EventConn, p []byte) {
	e.datagrams = append(e.datagrams, string(p))
}
func (e *end) OnReceipt(_ *transport.EventConn, r transport.Receipt) {
	e.receipts = append(e.receipts, r)
}
func (e *end) OnPath(_ *transport.EventConn, p transport.PathInfo) { e.paths = append(e.paths, p) }

func (e *end) OnStream(s *transport.EventStream) {
	e.streams = append(e.streams, &tape{EventStream: s})
	s.SetHandler(e.streams[len(e.streams)-1])
}

// A tape reads a stream, and only when it is told to.
type tape struct {
	transport.NopStreamHandler
	*transport.EventStream
	got             []byte
	readErr, halted error
}

func (t *tape) OnReadable(s *transport.EventStream) {
	for p := s.Peek(); len(p) > 0; p = s.Peek() {
		t.got = append(t.got, p...)
		s.Discard(len(p))
	}
	t.readErr = s.ReadErr()
}

func (t *tape) OnWritable(s *transport.EventStream) { t.halted = s.WriteErr() }

type world struct {
	*netsim.Pair
	t              testing.TB
	client, server *end
}

func newWorld(t testing.TB, links ...netsim.LinkConfig) *world {
	if links == nil {
		links = append(links, link)
	}
	w := &world{Pair: netsim.NewPair(1, links...), t: t}
	w.ClientTLS, w.ServerTLS = netsim.TLSConfigs(webtransport.ALPN)
	w.ClientTLS.CurvePreferences = []tls.CurveID{tls.X25519} // the hybrid would take most of the tests' time
	w.ClientTLS.ServerName = cmp.Or(w.ClientTLS.ServerName, w.Addr.Addr().String())
	w.client, w.server = &end{world: w}, &end{world: w}
	t.Cleanup(func() { w.Close() })
	return w
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) await(what string, done func() bool) {
	w.t.Helper()
	if !w.RunUntil(done, time.Minute) {
		w.t.Fatalf("a minute passed without %s; the client ended with %v, the server with %v", what, w.client.closed, w.server.closed)
	}
}

func (w *world) settle() { w.RunFor(200 * time.Millisecond) }

// serve makes w.server the end of each new connection.
func (w *world) serve(config *webtransport.Config) {
	w.check(w.Serve(cmp.Or(config, &webtransport.Config{}).Transport, func(c *transport.EventConn) (h transport.Handler) {
		w.server = &end{world: w, conn: c}
		w.server.session, h = webtransport.Upgrade(c, config, w.server)
		return h
	}))
}

func (w *world) connect(config *webtransport.Config) *end {
	e, loop := &end{world: w}, w.Client.Loops()[0]
	var err error
	loop.Do(func() { e.session, err = webtransport.Connect(loop, w.Addr, url, w.ClientTLS, config, e) })
	w.check(err)
	w.client, e.conn = e, e.session.Conn()
	return e
}

// establish returns the two ends of an open session.
func (w *world) establish(clientConfig, serverConfig *webtransport.Config) (client, server *end) {
	w.t.Helper()
	w.serve(serverConfig)
	w.connect(clientConfig)
	w.await("a session", func() bool { return w.client.open })
	return w.client, w.server
}

func (w *world) bareClient() *end {
	w.client = &end{world: w}
	_, err := w.Dial(nil, w.client)
	w.check(err)
	w.await("a connection", func() bool { return w.client.open })
	w.settle()
	return w.client
}

func (w *world) bareServer(client *webtransport.Config) *end {
	w.check(w.Serve(nil, func(*transport.EventConn) transport.Handler { return w.server }))
	w.connect(client)
	w.await("a connection", func() bool { return w.server.open })
	return w.server
}

func (e *end) do(f func()) { e.conn.Loop().Do(f) }

// act runs f, and lets the consequences play out.
func (e *end) act(f func()) {
	e.do(f)
	e.settle()
}

// start opens a stream and writes to it. Call it on the loop.
func (e *end) start(bidirectional bool, b ...[]byte) *tape {
	open := map[bool]func(transport.StreamHandler) (*transport.EventStream, error){true: e.conn.OpenStream, false: e.conn.OpenUniStream}
	if e.session != nil {
		open[true], open[false] = e.session.OpenStream, e.session.OpenUniStream
	}
	t := new(tape)
	var err error
	t.EventStream, err = open[bidirectional](t)
	e.check(err)
	_, _ = t.Write(slices.Concat(b...))
	return t
}

func (e *end) bidi(b ...[]byte) (t *tape) {
	e.act(func() { t = e.start(true, b...) })
	return t
}

func (e *end) uni(b ...[]byte) (t *tape) {
	e.act(func() { t = e.start(false, b...) })
	return t
}

func (e *end) write(t *tape, b ...[]byte) { e.act(func() { _, _ = t.Write(slices.Concat(b...)) }) }

func unhex(s string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(s, " ", ""))
	if err != nil {
		panic(err)
	}
	return b
}

var (
	clientControl, serverControl = h3.AppendControl(nil, true), h3.AppendControl(nil, false)

	connect  = request()
	accepted = headers(":status", "200")
)

func headers(pairs ...string) []byte { return h3.AppendHeaders(nil, pairs...) }

func request(more ...string) []byte { return upgrade(h3.Token, more...) }

func upgrade(token string, more ...string) []byte {
	return headers(append([]string{":method", "CONNECT", ":protocol", token, ":scheme", "https", ":authority", "a", ":path", "/"}, more...)...)
}

func ordinary(method, path string) []byte {
	return headers(":method", method, ":scheme", "https", ":authority", "a", ":path", path)
}

func capsule(kind uint64, body []byte) []byte { return h3.AppendCapsule(nil, kind, body) }

// outcome names an error of the transport's by its code, as the tables do.
func outcome(err error) string {
	if e, ok := errors.AsType[*transport.ApplicationError](err); ok {
		return fmt.Sprintf("close %#x", e.Code)
	} else if e, ok := errors.AsType[*transport.StreamError](err); ok {
		return fmt.Sprintf("reset %#x", e.Code)
	} else if errors.Is(err, io.EOF) {
		return "end"
	}
	return fmt.Sprint(err)
}

func wantClosed(t *testing.T, e *end, want webtransport.SessionError) {
	t.Helper()
	if got, ok := errors.AsType[*webtransport.SessionError](e.closed); !ok || *got != want {
		t.Errorf("the session ended with %v, want %v", e.closed, &want)
	}
}
