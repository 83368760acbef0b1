package webtransport_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"sync"
	"testing"
	"time"
	"weak"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
	"github.com/plait-quic/plait/transport/webtransport"
)

func listen(t *testing.T, config *webtransport.Config) (ctx context.Context, l *webtransport.Listener, dial func() (*webtransport.Session, error)) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	clientTLS, serverTLS := netsim.TLSConfigs()
	l = must(webtransport.Listen("127.0.0.1:0", serverTLS, config))
	t.Cleanup(func() { cancel(); l.Close() })
	return ctx, l, func() (*webtransport.Session, error) {
		return webtransport.Dial(ctx, "https://"+l.Addr().String(), clientTLS, nil)
	}
}

func overLoopback(t *testing.T, config *webtransport.Config) (ctx context.Context, client, server *webtransport.Session) {
	ctx, l, dial := listen(t, config)
	client = must(dial())
	t.Cleanup(func() { client.Close() })
	return ctx, client, must(l.Accept(ctx))
}

func TestBlockingStreamsWaitForCreditAndRoom(t *testing.T) {
	ctx, client, server := overLoopback(t, &webtransport.Config{Transport: &transport.Config{MaxBidiStreams: 2}})
	var wg sync.WaitGroup
	for i := range 3 {
		wg.Go(func() {
			s := must(server.AcceptStream(ctx))
			must(io.Copy(s, s))
			s.Close()
		})
		wg.Go(func() {
			s, sent := must(client.OpenStream(ctx)), bytes.Repeat([]byte{byte(i), 1, 2}, 400_000)
			wg.Go(func() {
				must(s.WriteMessage(sent[:10], scheduler.Directive{Priority: 9}))
				must(s.Write(sent[10:]))
				s.Close()
			})
			if got, err := io.ReadAll(s); err != nil || !bytes.Equal(got, sent) {
				t.Errorf("%d of %d bytes came back: %v", len(got), len(sent), err)
			}
		})
	}
	wg.Wait()
}

func TestUnreadDatagramsGiveWay(t *testing.T) {
	ctx, client, server := overLoopback(t, nil)
	// Any one may be lost, so they are sent until the first is sure to have been pushed out.
	for n, arrived := 0, int64(0); arrived < 3000; n++ {
		must(0, client.SendDatagram(ctx, append(binary.BigEndian.AppendUint32(nil, uint32(n)), make([]byte, 1000)...)))
		server.Do(func(s *webtransport.EventSession) { arrived = s.Conn().Stats().Paths[0].BytesReceived / 1200 })
	}
	if p := must(server.ReceiveDatagram(ctx)); len(p) != 1004 || binary.BigEndian.Uint32(p) < 1000 {
		t.Errorf("the oldest has %d bytes, and is number %d", len(p), binary.BigEndian.Uint32(p))
	}
}

func TestBlockingResetsAndDeadlines(t *testing.T) {
	ctx, client, server := overLoopback(t, nil)
	ours := must(client.OpenStream(ctx))
	theirs := must(server.AcceptStream(ctx))
	must(0, ours.SetDeadline(time.Now().Add(10*time.Millisecond)))
	if _, err := ours.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a read past the deadline: %v", err)
	}
	must(0, ours.SetDeadline(time.Time{}))
	theirs.Reset(5)
	theirs.StopSending(6)
	_, readErr := io.ReadAll(ours)
	_, writeErr := ours.Write(make([]byte, 8<<20))
	for code, err := range map[uint64]error{5: readErr, 6: writeErr} {
		if e, ok := errors.AsType[*transport.StreamError](err); !ok || *e != (transport.StreamError{Code: code, Remote: true}) {
			t.Errorf("got %v, want code %d", err, code)
		}
	}
}

func TestBlockingCallsEndWithTheSession(t *testing.T) {
	ctx, client, server := overLoopback(t, nil)
	stream := must(client.OpenStream(ctx))
	calls := []func() error{
		func() error { _, err := stream.Read(make([]byte, 1)); return err },
		func() error { _, err := stream.Write(make([]byte, 8<<20)); return err },
		func() error { _, err := client.AcceptUniStream(ctx); return err },
		func() error { _, err := client.ReceiveDatagram(ctx); return err },
		func() error { return client.Wait(ctx) },
	}
	var wg sync.WaitGroup
	for i, call := range calls {
		wg.Go(func() {
			for range 2 { // while it ends, and after
				err := call()
				if e, ok := errors.AsType[*webtransport.SessionError](err); !ok || *e != (webtransport.SessionError{Code: 4, Reason: "enough", Remote: true}) {
					t.Errorf("call %d: %v", i, err)
				}
			}
		})
	}
	must(0, server.CloseWithError(4, "enough"))
	wg.Wait()
	if err := server.SendDatagram(ctx, nil); !errors.Is(err, net.ErrClosed) {
		t.Errorf("a datagram after Close: %v", err)
	}
}

func TestClosingAListenerEndsItsSessions(t *testing.T) {
	ctx, l, dial := listen(t, nil)
	client := must(dial())
	defer client.Close()
	server := must(l.Accept(ctx))
	must(0, errors.Join(l.Close(), server.Close()))
	if err := server.Wait(ctx); !errors.Is(err, net.ErrClosed) {
		t.Error(err)
	}
}

func TestBlockingRefusalAndClosing(t *testing.T) {
	ctx, l, dial := listen(t, &webtransport.Config{Admit: func(webtransport.Request) int { return 404 }})
	_, err := dial()
	if e, ok := errors.AsType[*webtransport.RefusedError](err); !ok || e.Status != 404 {
		t.Errorf("dialling: %v", err)
	}
	l.Close()
	if _, err := l.Accept(ctx); !errors.Is(err, net.ErrClosed) {
		t.Errorf("accepting after Close: %v", err)
	}
}

func TestADeadlineKeepsNoDeadSessionAlive(t *testing.T) {
	ctx, l, dial := listen(t, nil)
	stream := func() weak.Pointer[webtransport.Stream] {
		client := must(dial())
		must(must(client.OpenStream(ctx)).Write([]byte{1}))
		s := must(must(l.Accept(ctx)).AcceptStream(ctx))
		_ = s.SetDeadline(time.Now().Add(time.Hour))
		go client.Close()
		if _, err := io.ReadAll(s); err == nil {
			t.Error("the stream has ended well")
		}
		return weak.Make(s)
	}()
	for stream.Value() != nil && ctx.Err() == nil {
		runtime.GC() // until the connection has lingered
	}
	if stream.Value() != nil {
		t.Error("the stream is still held")
	}
}
