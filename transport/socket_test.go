package transport_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

// patience bounds a test on real sockets, which takes milliseconds when all is well.
const patience = 30 * time.Second

func check[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func within(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

// pairOn returns the two ends of a connection between new endpoints.
func pairOn(t testing.TB, clientEnd, serverEnd transport.EndpointConfig, config *transport.Config) (client, server *transport.Conn) {
	t.Helper()
	clientTLS, serverTLS := netsim.TLSConfigs("test")
	dialer, listening := check(transport.NewEndpoint(clientEnd))(t), check(transport.NewEndpoint(serverEnd))(t)
	t.Cleanup(func() {
		dialer.Close()
		listening.Close()
	})
	listener := check(listening.Listen(serverTLS, config))(t)
	client = check(dialer.Dial(within(t), listener.Addr().String(), clientTLS, config))(t)
	return client, check(listener.Accept(within(t)))(t)
}

var loopback = transport.EndpointConfig{Addrs: []string{"127.0.0.1:0"}}

// echo sends data through a stream and back.
func echo(t testing.TB, client, server *transport.Conn, data []byte) {
	t.Helper()
	ctx := within(t)
	go func() {
		if s, err := server.AcceptStream(ctx); err == nil {
			_, _ = io.Copy(s, s) // the client notices a short echo
			s.Close()
		}
	}()
	s := check(client.OpenStream(ctx))(t)
	go func() {
		_, _ = s.Write(data)
		_ = s.CloseWrite()
	}()
	_ = s.SetDeadline(time.Now().Add(patience))
	if got := check(io.ReadAll(s))(t); !bytes.Equal(got, data) {
		t.Fatalf("%d bytes came back, not the %d sent", len(got), len(data))
	}
}

func TestEchoOnSockets(t *testing.T) {
	client, server := pairOn(t, transport.EndpointConfig{}, loopback, nil)
	echo(t, client, server, bytes.Repeat(pattern, 8))
}

func TestThePortableDriverOnSockets(t *testing.T) {
	given := func() transport.EndpointConfig {
		return transport.EndpointConfig{PacketConns: []net.PacketConn{check(net.ListenPacket("udp", "127.0.0.1:0"))(t)}}
	}
	client, server := pairOn(t, given(), given(), nil)
	echo(t, client, server, pattern)
}

func TestBadConfigurationsAreNamed(t *testing.T) {
	clientTLS, _ := netsim.TLSConfigs("test")
	for want, config := range map[string]*transport.Config{
		"MaxPaths":      {MaxPaths: 65},
		"MaxPacketSize": {MaxPacketSize: 1000},
		"IdleTimeout":   {IdleTimeout: -1},
		"version 0x2":   {Versions: []packet.Version{2}},
		"no-such-nic":   {Paths: []transport.PathConfig{{Interface: "no-such-nic"}}},
	} {
		if _, err := transport.Dial(within(t), "127.0.0.1:9", clientTLS, config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q is not named in: %v", want, err)
		}
	}
}

func TestParsePath(t *testing.T) {
	for spec, want := range map[string]transport.PathConfig{
		"127.0.0.2":      {Local: netip.MustParseAddr("127.0.0.2")},
		"[::1], a=b":     {Local: netip.IPv6Loopback(), Labels: scheduler.Labels{"a": "b"}},
		"eth1,A=B=c,d= ": {Interface: "eth1", Labels: scheduler.Labels{"A": "B=c", "d": ""}},
	} {
		if got, err := transport.ParsePath(spec); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: %+v, %v", spec, got, err)
		}
	}
	for _, spec := range []string{"", "a=b", "127.0.0.256", "127.0.0.1:80", "eth1,free", "eth1,=x", "eth1,a=1,a=2"} {
		if _, err := transport.ParsePath(spec); err == nil {
			t.Errorf("%q was accepted", spec)
		}
	}
}
