package netsim_test

import (
	"net/netip"
	"testing"
	"time"

	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

// An uploader sends size bytes on one stream.
type uploader struct {
	transport.NopHandler
	size int
}

func (u uploader) OnEstablished(c *transport.EventConn) {
	if s, err := c.OpenUniStream(transport.NopStreamHandler{}); err == nil {
		_ = s.WriteShared(make([]byte, u.size)) // a failure shows as missing bytes
	}
}

// A counter counts the bytes of every stream.
type counter struct {
	transport.NopHandler
	transport.NopStreamHandler
	bytes int
}

func (c *counter) accept(*transport.EventConn) transport.Handler { return c }
func (c *counter) OnStream(s *transport.EventStream)             { s.SetHandler(c) }

func (c *counter) OnReadable(s *transport.EventStream) {
	for n := len(s.Peek()); n > 0; n = len(s.Peek()) {
		c.bytes += n
		s.Discard(n)
	}
}

const uploadSize = 1 << 20

// upload runs one to its end.
func upload(t *testing.T, p *netsim.Pair) {
	t.Helper()
	t.Cleanup(func() { p.Close() })
	var got counter
	if err := p.Serve(nil, got.accept); err != nil {
		t.Fatal(err)
	}
	if _, err := p.Dial(nil, uploader{size: uploadSize}); err != nil {
		t.Fatal(err)
	}
	if !p.RunUntil(func() bool { return got.bytes == uploadSize }, time.Minute) {
		t.Fatalf("%d bytes arrived", got.bytes)
	}
}

func TestTheStackRepeatsFromASeed(t *testing.T) {
	type outcome struct {
		took time.Duration
		a, b netsim.LinkStats
	}
	run := func(seed uint64) outcome {
		link := netsim.LinkConfig{Rate: 20 * netsim.Mbit, RTT: 30 * ms, Jitter: 5 * ms, Loss: 0.02, Reorder: 0.02}
		p := netsim.NewPair(seed, link, link)
		upload(t, p)
		return outcome{p.Elapsed(), p.Links[0].Stats(netsim.Up), p.Links[1].Stats(netsim.Up)}
	}
	first := run(1)
	if again := run(1); again != first || run(2) == first {
		t.Errorf("one seed gave %+v and %+v, or another the same", first, again)
	}
	if min(first.a.SentBytes, first.b.SentBytes) < uploadSize/10 {
		t.Errorf("a link was left out: %+v", first)
	}
}

func TestRefusedSendsReachTheEndpoint(t *testing.T) {
	unplug := netsim.Change{At: 200 * ms, Edit: func(c *netsim.LinkConfig) { c.Unplugged = true }}
	for name, link := range map[string]netsim.LinkConfig{
		"too large":   {Rate: 10 * netsim.Mbit, RTT: 20 * ms, LocalMTU: 1280},
		"unreachable": {Rate: 10 * netsim.Mbit, RTT: 20 * ms, Changes: []netsim.Change{unplug}},
	} {
		p := netsim.NewPair(1, link, netsim.LinkConfig{Rate: 10 * netsim.Mbit, RTT: 30 * ms})
		if upload(t, p); p.Client.Stats().SendErrors == 0 {
			t.Errorf("%s: no send was refused", name)
		}
	}
}

func TestManyClientsOnManyLoopsOverIPv6(t *testing.T) {
	const clients, size = 6, 50_000
	n := netsim.New(1)
	link := netsim.LinkConfig{Rate: 20 * netsim.Mbit, RTT: 20 * ms}
	links, serverHost := []*netsim.Link{n.NewLink(link), n.NewLink(link)}, n.NewHost()
	server := serverHost.NewEndpoint(netsim.EndpointConfig{Ports: []uint16{443}, Loops: 3})
	defer server.Close()
	clientTLS, serverTLS := netsim.TLSConfigs()
	var got counter
	loops := map[*transport.Loop]bool{}
	err := server.Serve(serverTLS, nil, func(c *transport.EventConn) transport.Handler {
		loops[c.Loop()] = true
		return &got
	})
	config := &transport.Config{Paths: []transport.PathConfig{{Interface: "link0"}, {Interface: "link1"}}}
	for i := 0; i < clients && err == nil; i++ {
		client := n.NewHost(links...).NewEndpoint(netsim.EndpointConfig{})
		defer client.Close()
		loop := client.Loops()[0]
		loop.Do(func() {
			_, err = loop.Dial(netip.AddrPortFrom(serverHost.Addr6(0), 443), clientTLS, config, uploader{size: size})
		})
	}
	if err != nil {
		t.Fatal(err)
	}
	if !n.RunUntil(func() bool { return got.bytes == clients*size }, time.Minute) || len(loops) < 2 {
		t.Errorf("%d bytes arrived, on %d loops", got.bytes, len(loops))
	}
}
