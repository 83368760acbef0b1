package peers

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"testing"

	"github.com/quic-go/quic-go"

	"github.com/plait-quic/plait/bench/perf"
	"github.com/plait-quic/plait/transport"
)

// requests are pairs of download and upload; the last outgrows both stacks' first windows.
var requests = [][2]int64{{0, 0}, {1, 0}, {0, 1}, {100_000, 3000}, {20_000_000, 20_000_000}}

// serveQuicGo hands each stream of the first connection to handle.
func (f *fixture) serveQuicGo(handle func(*quic.Stream) error) netip.AddrPort {
	f.Helper()
	listener, err := quic.ListenAddr("127.0.0.1:0", f.serverTLS, nil)
	f.check(err)
	f.Cleanup(func() { listener.Close() })
	go func() {
		conn, err := listener.Accept(f.ctx)
		if err != nil {
			return
		}
		context.AfterFunc(f.ctx, func() { _ = conn.CloseWithError(1, "the test is over") })
		for err == nil {
			var s *quic.Stream
			if s, err = conn.AcceptStream(f.ctx); err == nil {
				err = handle(s)
			}
		}
		_ = conn.CloseWithError(1, err.Error()) // so the client's error has the cause
	}()
	return listener.Addr().(*net.UDPAddr).AddrPort()
}

func (f *fixture) dialQuicGo(addr netip.AddrPort) *quic.Conn {
	f.Helper()
	conn, err := quic.DialAddr(f.ctx, addr.String(), f.clientTLS, nil)
	f.check(err)
	context.AfterFunc(f.ctx, func() { _ = conn.CloseWithError(1, "the test is over") })
	return conn
}

// The quic-go ends spell the protocol out, so that they share no code with Plait's.
func TestPerfClientAgainstQuicGo(t *testing.T) {
	for name, config := range map[string]*transport.Config{"one path": nil, "two paths refused": twoPaths()} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, perf.ALPN)
			uploads := make(chan int64, len(requests))
			conn := f.dialPlait(f.serveQuicGo(func(s *quic.Stream) error {
				request, err := io.ReadAll(s)
				if err != nil || len(request) < 8 {
					return fmt.Errorf("a request of %d bytes: %w", len(request), err)
				}
				uploads <- int64(len(request) - 8)
				_, err = s.Write(make([]byte, binary.BigEndian.Uint64(request)))
				return errors.Join(err, s.Close())
			}), config)
			for _, r := range requests {
				_, err := perf.Run(f.ctx, conn, r[0], r[1])
				f.check(err)
				if got := <-uploads; got != r[1] {
					t.Errorf("uploaded %d of %d bytes", got, r[1])
				}
			}
			if paths := conn.Paths(); len(paths) != 1 {
				t.Errorf("paths %+v", paths)
			}
		})
	}
}

func TestPerfServerAgainstQuicGo(t *testing.T) {
	f := newFixture(t, perf.ALPN)
	addr, ended := f.servePlaitPerf()
	conn := f.dialQuicGo(addr)
	for _, r := range requests {
		s, err := conn.OpenStreamSync(f.ctx)
		f.check(err)
		request := make([]byte, 8+r[1])
		binary.BigEndian.PutUint64(request, uint64(r[0]))
		_, err = s.Write(request)
		f.check(errors.Join(err, s.Close()))
		if got, err := io.Copy(io.Discard, s); err != nil || got != r[0] {
			t.Fatalf("got %d of %d bytes: %v", got, r[0], err)
		}
	}
	f.check(conn.CloseWithError(7, "done"))
	err := ended().Err()
	if e, ok := errors.AsType[*transport.ApplicationError](err); !ok || e.Code != 7 || e.Reason != "done" || !e.Remote {
		t.Errorf("the server saw %v", err)
	}
}

// Perf's bytes are all alike, so an echo shows that each arrives in its place.
func TestEchoThroughQuicGo(t *testing.T) {
	data := make([]byte, 5_000_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // never fails
	exchange := func(f *fixture, s io.ReadWriter, closeWrite func() error) {
		written := make(chan error, 1)
		go func() {
			_, err := s.Write(data)
			written <- errors.Join(err, closeWrite())
		}()
		got, err := io.ReadAll(s)
		if f.check(errors.Join(err, <-written)); !bytes.Equal(got, data) {
			f.Errorf("%d bytes came back, and they differ", len(got))
		}
	}
	t.Run("as client", func(t *testing.T) {
		f := newFixture(t, "echo")
		s, err := f.dialPlait(f.serveQuicGo(func(s *quic.Stream) error {
			_, err := io.Copy(s, s)
			return errors.Join(err, s.Close())
		}), nil).OpenStream(f.ctx)
		f.check(err)
		exchange(f, s, s.CloseWrite)
	})
	t.Run("as server", func(t *testing.T) {
		f := newFixture(t, "echo")
		listener, addr := f.listenPlait(nil)
		go func() {
			// A failure here leaves the client without its echo.
			if conn, err := listener.Accept(f.ctx); err == nil {
				if s, err := conn.AcceptStream(f.ctx); err == nil {
					_, _ = io.Copy(s, s)
					_ = s.CloseWrite()
				}
			}
		}()
		s, err := f.dialQuicGo(addr).OpenStreamSync(f.ctx)
		f.check(err)
		exchange(f, s, s.Close)
	})
}
