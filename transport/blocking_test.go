package transport_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/nettest"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

// virtually runs a test of the blocking face in virtual time, over a link of 40 ms.
func virtually(t *testing.T, config *transport.Config, test func(t *testing.T, client, server *transport.Conn)) {
	synctest.Test(t, func(t *testing.T) {
		near, far := netsim.Pipe(1, link(50, 40*ms))
		client, server := pairOn(t,
			transport.EndpointConfig{PacketConns: []net.PacketConn{near}},
			transport.EndpointConfig{PacketConns: []net.PacketConn{far}}, config)
		test(t, client, server)
	})
}

// streams opens a stream, and returns both its ends.
func streams(t testing.TB, client, server *transport.Conn) (opened, accepted *transport.Stream) {
	t.Helper()
	opened = check(client.OpenStream(within(t)))(t)
	check(opened.Write([]byte{0}))(t)
	accepted = check(server.AcceptStream(within(t)))(t)
	check(accepted.Read(make([]byte, 1)))(t)
	return opened, accepted
}

func TestAStreamIsANetConn(t *testing.T) {
	client, server := pairOn(t, transport.EndpointConfig{}, loopback, nil)
	nettest.TestConn(t, func() (a, b net.Conn, stop func(), err error) {
		a, b = streams(t, client, server)
		return a, b, func() { a.Close(); b.Close() }, nil
	})
}

func TestEchoInVirtualTime(t *testing.T) {
	virtually(t, nil, func(t *testing.T, client, server *transport.Conn) { echo(t, client, server, pattern) })
}

func TestOpeningWaitsForStreamCredit(t *testing.T) {
	virtually(t, &transport.Config{MaxBidiStreams: 1}, func(t *testing.T, client, server *transport.Conn) {
		opened, accepted := streams(t, client, server)
		brief, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := client.OpenStream(brief); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a second stream: %v", err)
		}
		opened.Close()
		accepted.Close()
		streams(t, client, server)
	})
}

func TestAReaderThatStallsHoldsTheWriterBack(t *testing.T) {
	virtually(t, &transport.Config{StreamWindow: 100 * kB}, func(t *testing.T, client, server *transport.Conn) {
		s, _ := streams(t, client, server)
		_ = s.SetWriteDeadline(time.Now().Add(5 * time.Second))
		n, err := s.Write(bytes.Repeat(pattern, 4))
		if !errors.Is(err, os.ErrDeadlineExceeded) || n > mB {
			t.Errorf("%d bytes were taken, then %v", n, err)
		}
		if limited := client.Paths()[0].Limited; limited.FlowControl < 4*time.Second {
			t.Errorf("the statistics do not blame flow control: %+v", limited)
		}
	})
}

func TestConcurrentWritesDoNotMix(t *testing.T) {
	virtually(t, nil, func(t *testing.T, client, server *transport.Conn) {
		s, accepted := streams(t, client, server)
		go func() {
			var writers sync.WaitGroup
			for i := range 3 {
				writers.Go(func() { _, _ = s.Write(bytes.Repeat([]byte{byte(i)}, mB)) })
			}
			writers.Wait()
			s.Close()
		}()
		got := check(io.ReadAll(accepted))(t)
		for i := range 3 {
			if part := got[i*mB:][:mB]; bytes.Count(part, part[:1]) != mB {
				t.Errorf("write %d is mixed with another", i)
			}
		}
	})
}

func TestFlushWaitsForTheAcknowledgment(t *testing.T) {
	virtually(t, nil, func(t *testing.T, client, server *transport.Conn) {
		s, accepted := streams(t, client, server)
		check(s.ReadFrom(bytes.NewReader(pattern[:mB])))(t)
		s.Close()
		if err := s.Flush(within(t)); err != nil {
			t.Fatal(err)
		}
		client.Close()
		<-server.Done()
		var got bytes.Buffer
		if check(accepted.WriteTo(&got))(t); !bytes.Equal(got.Bytes(), pattern[:mB]) {
			t.Errorf("%d of %d bytes can be read after the close", got.Len(), mB)
		}
	})
}

func TestResetAndStopReachThePeer(t *testing.T) {
	virtually(t, nil, func(t *testing.T, client, server *transport.Conn) {
		wantCode := func(err error, code uint64) {
			t.Helper()
			if e, ok := errors.AsType[*transport.StreamError](err); !ok || *e != (transport.StreamError{Code: code, Remote: true}) {
				t.Errorf("got %v, not the peer's code %d", err, code)
			}
		}
		s, accepted := streams(t, client, server)
		check(s.Write(pattern[:200*kB]))(t)
		if err := s.ResetAt(3, 100*kB+1); err != nil {
			t.Fatal(err)
		}
		got, err := io.ReadAll(accepted)
		if wantCode(err, 3); len(got) < 100*kB || !bytes.HasPrefix(pattern, got) {
			t.Errorf("%d bytes came before the reset", len(got))
		}
		s.StopSending(4)
		_, err = io.Copy(accepted, bytes.NewReader(bytes.Repeat(pattern, 8)))
		wantCode(err, 4)
		wantCode(accepted.Flush(within(t)), 4)
	})
}

func TestClosingWakesEveryCaller(t *testing.T) {
	virtually(t, nil, func(t *testing.T, client, server *transport.Conn) {
		s, _ := streams(t, client, server)
		ctx := t.Context()
		var callers sync.WaitGroup
		for name, call := range map[string]func() error{
			"Read":            func() error { _, err := s.Read(make([]byte, 1)); return err },
			"Write":           func() error { _, err := s.Write(bytes.Repeat(pattern, 4)); return err },
			"AcceptStream":    func() error { _, err := client.AcceptStream(ctx); return err },
			"ReceiveDatagram": func() error { _, err := client.ReceiveDatagram(ctx, nil); return err },
		} {
			callers.Go(func() {
				if e, ok := errors.AsType[*transport.ApplicationError](call()); !ok || e.Code != 9 {
					t.Errorf("%s returned %v", name, e)
				}
			})
		}
		synctest.Wait()
		_ = server.CloseWithError(9, "")
		callers.Wait()
	})
}

func TestAMessageReportsItsRoundTrip(t *testing.T) {
	virtually(t, nil, func(t *testing.T, client, server *transport.Conn) {
		s, _ := streams(t, client, server)
		d := scheduler.Directive{Report: true}
		for _, m := range []*transport.Message{
			check(s.WriteMessage(pattern[:kB], d))(t),
			check(client.SendDatagramMessage(within(t), pattern[:kB], d))(t),
		} {
			if r := check(m.Wait(within(t)))(t); r.Lost || r.Acked.Sub(r.FirstSent) < 40*ms || r.Acked.Sub(r.FirstSent) > 65*ms {
				t.Errorf("receipt %+v", r)
			}
		}
	})
}

func TestALargeDatagramWaitsForMTUDiscovery(t *testing.T) {
	virtually(t, nil, func(t *testing.T, client, server *transport.Conn) {
		if err := client.SendDatagram(within(t), pattern[:1400]); err != nil {
			t.Fatal(err)
		}
		got := make([]byte, 1500)
		if n := check(server.ReceiveDatagram(within(t), got))(t); !bytes.Equal(got[:n], pattern[:1400]) {
			t.Errorf("%d bytes arrived", n)
		}
		if err := client.SendDatagram(within(t), pattern[:1500]); !errors.Is(err, transport.ErrDatagramTooLarge) {
			t.Errorf("a datagram beyond the ceiling: %v", err)
		}
	})
}
