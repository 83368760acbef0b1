package perf

import (
	"context"
	"sync"
	"time"

	"github.com/plait-quic/plait/transport"
)

// failed is the error code that ends a stream whose request cannot be met.
const failed = 1

// Run makes one request on a connection with the ALPN protocol [ALPN], and
// returns how long it took.
func Run(ctx context.Context, c *transport.Conn, download, upload int64) (time.Duration, error) {
	s, err := c.OpenStream(ctx)
	if err != nil {
		return 0, err
	}
	defer context.AfterFunc(ctx, func() { abort(s) })()
	began := time.Now()
	if err := Request(s, download, upload); err != nil {
		abort(s)
		if ctx.Err() != nil {
			err = ctx.Err()
		}
		return 0, err
	}
	return time.Since(began), nil
}

// Serve answers requests until ctx ends or the listener fails, then closes its
// connections and returns why. Unless ended is nil, each connection's goroutine
// calls it when that connection has closed.
//
// Any client that completes a handshake can make the server send without end.
func Serve(ctx context.Context, l *transport.Listener, ended func(*transport.Conn)) error {
	var conns sync.WaitGroup
	defer conns.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for {
		c, err := l.Accept(ctx)
		if err != nil {
			return err
		}
		conns.Go(func() {
			if serveConn(ctx, c); ended != nil {
				ended(c)
			}
		})
	}
}

func serveConn(ctx context.Context, c *transport.Conn) {
	var streams sync.WaitGroup // as many as the connection's stream limit
	defer streams.Wait()
	defer c.Close()
	for {
		s, err := c.AcceptStream(ctx)
		if err != nil {
			return
		}
		streams.Go(func() {
			if Respond(s) != nil {
				abort(s)
			}
		})
	}
}

func abort(s *transport.Stream) {
	s.Reset(failed)
	s.StopSending(failed)
}
