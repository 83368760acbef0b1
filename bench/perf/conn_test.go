package perf_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"runtime"
	"testing"
	"time"

	"github.com/plait-quic/plait/bench/perf"
	"github.com/plait-quic/plait/internal/selfsigned"
	"github.com/plait-quic/plait/transport"
)

func credentials() (server, client *tls.Config) {
	cert, err := selfsigned.New(time.Now())
	if err != nil {
		log.Fatal(err)
	}
	client = selfsigned.FingerprintOf(cert).ClientConfig()
	client.NextProtos = []string{perf.ALPN}
	return &tls.Config{Certificates: []tls.Certificate{cert}, NextProtos: client.NextProtos}, client
}

func Example() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	serverTLS, clientTLS := credentials()
	listener, err := transport.Listen("127.0.0.1:0", serverTLS, nil)
	if err != nil {
		panic(err)
	}
	defer listener.Close()
	go func() { _ = perf.Serve(ctx, listener, nil) }()

	conn, err := transport.Dial(ctx, listener.Addr().String(), clientTLS, nil)
	if err != nil {
		panic(err)
	}
	defer conn.Close()
	if _, err := perf.Run(ctx, conn, 1_000_000, 0); err != nil {
		panic(err)
	}
	fmt.Println(conn.Paths()[0].BytesReceived > 1_000_000)
	// Output: true
}

// connect returns a client's connection, its server, and a function that stops
// the server and returns how many connections it reported.
func connect(t *testing.T) (conn *transport.Conn, server *transport.Endpoint, stop func() int) {
	t.Helper()
	serverTLS, clientTLS := credentials()
	listener, err := transport.Listen("127.0.0.1:0", serverTLS, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	ctx, cancel := context.WithCancel(t.Context())
	result, ended := make(chan error, 1), 0
	go func() { result <- perf.Serve(ctx, listener, func(*transport.Conn) { ended++ }) }()
	if conn, err = transport.Dial(t.Context(), listener.Addr().String(), clientTLS, nil); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn, listener.Endpoint(), func() int {
		cancel()
		if err := <-result; !errors.Is(err, context.Canceled) {
			t.Errorf("Serve: %v", err)
		}
		return ended
	}
}

func TestBulkUsesBothOffloads(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has them")
	}
	conn, server, _ := connect(t)
	if _, err := perf.Run(t.Context(), conn, 8<<20, 8<<20); err != nil {
		t.Fatal(err)
	}
	for end, s := range map[string]transport.EndpointStats{"client": conn.Endpoint().Stats(), "server": server.Stats()} {
		if 2*s.GSOSegments < s.DatagramsSent || 2*s.GROSegments < s.DatagramsReceived || s.BytesSent < 8<<20 {
			t.Errorf("%s: %+v", end, s)
		}
	}
}

func TestFailedRequestsSpareTheConnection(t *testing.T) {
	conn, _, stop := connect(t)
	for _, request := range []string{"short", "\xff\xff\xff\xff\xff\xff\xff\xff"} {
		s, err := conn.OpenStream(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		if _, err := io.WriteString(s, request); err != nil {
			t.Fatal(err)
		}
		_ = s.CloseWrite() // the server may have stopped it
		if _, err := io.ReadAll(s); !errors.As(err, new(*transport.StreamError)) {
			t.Errorf("%q: got %v, want a reset", request, err)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := perf.Run(ctx, conn, 1<<50, 0); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("an endless download: %v", err)
	}
	if _, err := perf.Run(t.Context(), conn, 0, 0); err != nil {
		t.Error(err)
	}
	if ended := stop(); ended != 1 {
		t.Errorf("%d connections ended", ended)
	}
	<-conn.Done()
	if !errors.As(conn.Err(), new(*transport.ApplicationError)) {
		t.Errorf("the connection ended with %v", conn.Err())
	}
}
