package webtransport_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	wtgo "github.com/quic-go/webtransport-go"

	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
	"github.com/plait-quic/plait/transport/webtransport"
)

const patience = time.Minute

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// An end is a session of either implementation.
type end struct {
	protocol        string
	open, accept    func(bidirectional bool) stream
	sendDatagram    func([]byte) error
	receiveDatagram func(context.Context) ([]byte, error)
	close           func(code uint32, reason string) error
	wait            func() error
}

// A stream has only the parts that its direction allows.
type stream struct {
	io.Reader
	io.WriteCloser
	reset, stop func(code uint32)
}

func plaitEnd(ctx context.Context, s *webtransport.Session) *end {
	type source func(context.Context) (*webtransport.Stream, error)
	either := func(bidi, uni source) func(bool) stream {
		return func(bidirectional bool) stream {
			s := must(map[bool]source{true: bidi, false: uni}[bidirectional](ctx))
			must(0, s.SetDeadline(time.Now().Add(patience)))
			return stream{s, s, s.Reset, s.StopSending}
		}
	}
	return &end{
		protocol: s.Protocol(), open: either(s.OpenStream, s.OpenUniStream), accept: either(s.AcceptStream, s.AcceptUniStream),
		sendDatagram: func(p []byte) error { return s.SendDatagram(ctx, p) }, receiveDatagram: s.ReceiveDatagram,
		close: s.CloseWithError, wait: func() error { return s.Wait(ctx) },
	}
}

func withCode(f func(wtgo.StreamErrorCode)) func(uint32) {
	return func(code uint32) { f(wtgo.StreamErrorCode(code)) }
}

func goEnd(ctx context.Context, s *wtgo.Session) *end {
	both := func(s *wtgo.Stream) stream {
		must(0, s.SetDeadline(time.Now().Add(patience)))
		return stream{s, s, withCode(s.CancelWrite), withCode(s.CancelRead)}
	}
	return &end{
		protocol: s.SessionState().ApplicationProtocol,
		open: func(bidirectional bool) stream {
			if bidirectional {
				return both(must(s.OpenStreamSync(ctx)))
			}
			s := must(s.OpenUniStreamSync(ctx))
			return stream{WriteCloser: s, reset: withCode(s.CancelWrite)}
		},
		accept: func(bidirectional bool) stream {
			if bidirectional {
				return both(must(s.AcceptStream(ctx)))
			}
			s := must(s.AcceptUniStream(ctx))
			return stream{Reader: s, stop: withCode(s.CancelRead)}
		},
		sendDatagram: s.SendDatagram, receiveDatagram: s.ReceiveDatagram,
		close: func(code uint32, reason string) error { return s.CloseWithError(wtgo.SessionErrorCode(code), reason) },
		wait:  func() error { _, err := s.AcceptUniStream(ctx); return err },
	}
}

// describe puts the errors of both implementations in the same words.
func describe(err error) string {
	if e, ok := errors.AsType[*transport.StreamError](err); ok && e.Remote {
		return fmt.Sprint("reset ", e.Code)
	} else if e, ok := errors.AsType[*wtgo.StreamError](err); ok && e.Remote {
		return fmt.Sprint("reset ", e.ErrorCode)
	} else if e, ok := errors.AsType[*webtransport.SessionError](err); ok && e.Remote {
		return fmt.Sprint("closed ", e.Code, " ", e.Reason)
	} else if e, ok := errors.AsType[*wtgo.SessionError](err); ok && e.Remote {
		return fmt.Sprint("closed ", e.ErrorCode, " ", e.Message)
	}
	return fmt.Sprint(err)
}

// A meeting is what the two ends ask for. The server admits only goodOrigin.
type meeting struct {
	offered, supported []string
	origin             string
	// flowControl has webtransport-go offer that of sessions, which Plait declines.
	flowControl *wtgo.Config
}

const goodOrigin = "https://good.example"

// A role runs a meeting, and returns its ends or else the status of the refusal.
type role func(context.Context, *testing.T, meeting) (ours, theirs *end, status int)

func plaitServes(ctx context.Context, t *testing.T, m meeting) (ours, theirs *end, status int) {
	clientTLS, serverTLS := netsim.TLSConfigs(webtransport.ALPN)
	listener := must(webtransport.Listen("127.0.0.1:0", serverTLS, &webtransport.Config{Protocols: m.supported, Origins: []string{goodOrigin}}))
	// A connection of the Transport's own would close in a race with the session's last capsule.
	conn := must(quic.DialAddr(ctx, listener.Addr().String(), clientTLS, &quic.Config{
		EnableDatagrams: true, EnableStreamResetPartialDelivery: true, RequireStreamCreditRelease: true,
	}))
	client := &wtgo.Transport{ApplicationProtocols: m.offered, Config: m.flowControl}
	t.Cleanup(func() { listener.Close(); _ = conn.CloseWithError(0, ""); client.Close() })
	response, session, err := must(client.NewClientConn(conn)).Dial(ctx, "https://"+listener.Addr().String()+"/a%20b?c", http.Header{"Origin": {m.origin}}) //nolint:bodyclose // the body is the session
	if err != nil && response != nil {
		return nil, nil, response.StatusCode
	} else if err != nil {
		t.Fatal(err)
	}
	accepted := must(listener.Accept(ctx))
	if want := (webtransport.Request{Authority: listener.Addr().String(), Path: "/a%20b?c", Origin: m.origin}); accepted.Request() != want {
		t.Errorf("the request is %+v", accepted.Request())
	}
	return plaitEnd(ctx, accepted), goEnd(ctx, session), http.StatusOK
}

func plaitDials(ctx context.Context, t *testing.T, m meeting) (ours, theirs *end, status int) {
	clientTLS, serverTLS := netsim.TLSConfigs(webtransport.ALPN)
	server := &wtgo.Server{
		H3: &http3.Server{TLSConfig: serverTLS}, ApplicationProtocols: m.supported, Config: m.flowControl,
		CheckOrigin: func(r *http.Request) bool { return r.Header.Get("Origin") == goodOrigin },
	}
	wtgo.ConfigureHTTP3Server(server.H3)
	sessions := make(chan *wtgo.Session, 1)
	server.H3.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RequestURI() != "/a%20b?c" {
			w.WriteHeader(http.StatusNotFound)
		} else if session, err := server.Upgrade(w, r); err != nil {
			w.WriteHeader(http.StatusForbidden)
		} else {
			sessions <- session
		}
	})
	socket := must(net.ListenPacket("udp", "127.0.0.1:0"))
	go server.Serve(socket) //nolint:errcheck // it ends with Close
	t.Cleanup(func() { server.Close(); socket.Close() })
	session, err := webtransport.Dial(ctx, "https://"+socket.LocalAddr().String()+"/a%20b?c", clientTLS, &webtransport.Config{Protocols: m.offered, Origin: m.origin})
	if refused, ok := errors.AsType[*webtransport.RefusedError](err); ok {
		return nil, nil, refused.Status
	} else if err != nil {
		t.Log(err)
		return nil, nil, 0
	}
	t.Cleanup(func() { session.Close() })
	return plaitEnd(ctx, session), goEnd(ctx, <-sessions), http.StatusOK
}

var roles = map[string]role{"Plait serves": plaitServes, "Plait dials": plaitDials}

func withPatience(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

// everyWay runs a test with Plait in each role, and with each end beginning.
func everyWay(t *testing.T, m meeting, test func(t *testing.T, from, to *end)) {
	m.origin = goodOrigin
	for name, meet := range roles {
		for _, begins := range []string{"begins", "answers"} {
			t.Run(name+" and "+begins, func(t *testing.T) {
				from, to, status := meet(withPatience(t), t, m)
				if status != http.StatusOK {
					t.Fatal("no session; the status is ", status)
				}
				if begins == "answers" {
					from, to = to, from
				}
				test(t, from, to)
			})
		}
	}
}
