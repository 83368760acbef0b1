package channel

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"testing"

	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestTheBlockingFace(t *testing.T) {
	const count = 100
	ctx := t.Context()
	clientTLS, serverTLS := netsim.TLSConfigs(ALPN)
	listener := must(Listen("127.0.0.1:0", serverTLS, nil))
	defer listener.Close()
	client := must(Dial(ctx, listener.Addr().String(), clientTLS, nil))
	defer client.Close()
	server := must(listener.Accept(ctx))

	var wg sync.WaitGroup
	for _, delivery := range []Delivery{Reliable, Rateless} {
		s := must(server.Open(ctx, delivery.String(), Policy{Delivery: delivery, Queue: Limit{Messages: 2}}))
		r := must(client.Accept(ctx))
		wg.Go(func() {
			for i := range count {
				if err := s.Send(ctx, numbered(i, 5000)); err != nil {
					t.Error(err)
				}
			}
			if err := s.Close(ctx); err != nil {
				t.Error(err)
			}
		})
		wg.Go(func() {
			p, err := r.Receive(ctx)
			for ; err == nil; p, err = r.Receive(ctx) {
				if !bytes.Equal(p, numbered(int(p[3]), 5000)) {
					t.Errorf("%s: a damaged message", r.Name())
				}
			}
			if !errors.Is(err, io.EOF) || r.Stats().Messages != count {
				t.Errorf("%s: %v after %+v", r.Name(), err, r.Stats())
			}
		})
	}
	wg.Wait()

	cancelled, cancel := context.WithCancel(ctx)
	wg.Go(cancel)
	if _, err := client.Accept(cancelled); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled Accept: %v", err)
	}
	wg.Go(func() { client.Close() })
	if _, err := client.Accept(ctx); !errors.Is(err, net.ErrClosed) {
		t.Errorf("Accept across Close: %v", err)
	}
	wg.Wait()
	listener.Close()
	if _, err := listener.Accept(ctx); !errors.Is(err, net.ErrClosed) {
		t.Errorf("a closed listener: %v", err)
	}
	if _, err := server.Open(ctx, "late", Policy{}); err == nil {
		t.Error("opened a channel on a closed connection")
	}
}

func TestDiallingAServerWithoutChannels(t *testing.T) {
	clientTLS, serverTLS := netsim.TLSConfigs("other")
	clientTLS.NextProtos = nil
	listener := must(transport.Listen("127.0.0.1:0", serverTLS, nil))
	defer listener.Close()
	if _, err := Dial(t.Context(), listener.Addr().String(), clientTLS, nil); !errors.Is(err, ErrNoChannels) {
		t.Error(err)
	}
}
