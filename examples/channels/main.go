// Command channels sends commands, telemetry and a file over one loopback
// connection, each with the delivery that suits it.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/channel"
	"github.com/plait-quic/plait/transport/netsim"
)

type feed struct {
	name        string
	policy      channel.Policy
	count, size int
}

var feeds = []feed{
	{"commands", channel.Policy{Delivery: channel.Reliable, Class: scheduler.Critical}, 10, 40},
	// Only the latest readings matter, so a backlog gives way to them.
	{"telemetry", channel.Policy{Delivery: channel.Datagram, DropOldest: true, Queue: channel.Limit{Messages: 16}}, 10, 200},
	{"audio", channel.Policy{Delivery: channel.FixedFEC, Sources: 4, Repairs: 1, Class: scheduler.High}, 20, 160},
	{"video", channel.Policy{Delivery: channel.AdaptiveFEC, Lifetime: time.Second}, 10, 8000},
	{"firmware", channel.Policy{Delivery: channel.Rateless, Class: scheduler.Bulk}, 4, 100_000},
}

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	// A real program brings its own certificate.
	clientTLS, serverTLS := netsim.TLSConfigs(channel.ALPN)
	listener, err := channel.Listen("127.0.0.1:0", serverTLS, nil)
	if err != nil {
		return err
	}
	defer listener.Close()
	client, err := channel.Dial(ctx, listener.Addr().String(), clientTLS, nil)
	if err != nil {
		return err
	}
	defer client.Close()
	server, err := listener.Accept(ctx)
	if err != nil {
		return err
	}

	sent := make(chan error, len(feeds))
	for _, f := range feeds {
		go func() { sent <- send(ctx, client, f) }()
	}
	for range feeds {
		if err := errors.Join(receive(ctx, server, out), <-sent); err != nil {
			return err
		}
	}
	return nil
}

func send(ctx context.Context, conn *channel.Conn, f feed) error {
	s, err := conn.Open(ctx, f.name, f.policy)
	if err != nil {
		return err
	}
	message := make([]byte, f.size)
	for range f.count {
		if err := s.Send(ctx, message); err != nil {
			return err
		}
	}
	return s.Close(ctx)
}

// receive reads the next channel to its end. The others wait in their queues.
func receive(ctx context.Context, conn *channel.Conn, out io.Writer) error {
	r, err := conn.Accept(ctx)
	if err != nil {
		return err
	}
	for size := 0; ; {
		message, err := r.Receive(ctx)
		if errors.Is(err, io.EOF) {
			_, err = fmt.Fprintf(out, "%q (%v): %d messages, %d bytes\n", r.Name(), r.Delivery(), r.Stats().Messages, size)
			return err
		} else if err != nil {
			return err
		}
		size += len(message)
	}
}
