package transport_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

func (w *world) untilClosed(e *end, limit time.Duration) error {
	w.t.Helper()
	w.until("closed", limit, func() bool { return e.err != nil })
	return e.err
}

func TestAHandshakeTakesOneRoundTrip(t *testing.T) {
	w := newWorld(t, 1, link(100, 100*ms)).dial()
	w.until("established", 102*ms, func() bool { return w.client.established })
	w.client.do(func(c *transport.EventConn) {
		if got := c.TLS().CurveID; got != tls.X25519MLKEM768 {
			t.Errorf("key exchange %v", got)
		}
	})
}

func TestHandshakesSurviveHeavyLossAndCorruption(t *testing.T) {
	for seed := range uint64(40) {
		bad := link(10, 30*ms)
		bad.Loss, bad.Corrupt = 0.2, 0.1
		w := newWorld(t, seed, bad)
		w.clientConfig.HandshakeTimeout, w.serverConfig.HandshakeTimeout = 30*time.Second, 30*time.Second
		w.dial().until(fmt.Sprint("established with seed ", seed), 30*time.Second, func() bool { return w.client.established })
		w.deliver(w.client.send(kB), 30*time.Second)
	}
}

func TestARebindingJustAfterTheHandshakeIsSurvived(t *testing.T) {
	w := newWorld(t, 1, link(10, 40*ms)).dial()
	w.until("established", time.Second, func() bool { return w.server.established })
	w.Links[0].Rebind() // the server's confirmation goes to the old port
	w.deliver(w.server.send(10*kB), 2*time.Second)
}

func TestADialThatFailsSaysWhy(t *testing.T) {
	cases := map[string]struct {
		spoil func(*world)
		is    func(error) bool
	}{
		"silence": {
			func(w *world) { w.Links[0].SetLoss(1) },
			func(err error) bool { return errors.Is(err, transport.ErrHandshakeTimeout) },
		},
		"an unknown certificate": {
			func(w *world) { w.ClientTLS = w.ClientTLS.Clone(); w.ClientTLS.RootCAs = x509.NewCertPool() },
			func(err error) bool { _, ok := errors.AsType[x509.UnknownAuthorityError](err); return ok },
		},
		"another protocol": {
			func(w *world) { w.ClientTLS = w.ClientTLS.Clone(); w.ClientTLS.NextProtos = []string{"other"} },
			func(err error) bool {
				const noApplicationProtocol = 120
				e, ok := errors.AsType[*transport.TransportError](err)
				return ok && e.Remote && e.Code == packet.CryptoError+noApplicationProtocol
			},
		},
		"another version": {
			func(w *world) {
				w.clientConfig.Versions = []packet.Version{packet.Version1}
				w.serverConfig.Versions = []packet.Version{packet.Version2}
			},
			func(err error) bool { return errors.Is(err, transport.ErrNoVersion) },
		},
		"nobody serving": {
			func(w *world) { w.serving = true },
			func(err error) bool {
				e, ok := errors.AsType[*transport.TransportError](err)
				return ok && e.Code == packet.ConnectionRefused
			},
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, link(10, 20*ms))
			c.spoil(w)
			if err := w.dial().untilClosed(w.client, 11*time.Second); !c.is(err) || w.client.established {
				t.Errorf("ended with %v", err)
			}
		})
	}
}

func TestVersionsAreNegotiated(t *testing.T) {
	v1, v2 := packet.Version1, packet.Version2
	for _, c := range []struct {
		client, server []packet.Version
		want           packet.Version
		within         time.Duration
	}{
		{nil, nil, v1, 102 * ms},
		{[]packet.Version{v2, v1}, nil, v2, 102 * ms},
		{nil, []packet.Version{v2, v1}, v2, 102 * ms},
		{[]packet.Version{v1}, []packet.Version{v2, v1}, v1, 102 * ms},
		{[]packet.Version{v2, v1}, []packet.Version{v1}, v1, 204 * ms},
		{nil, []packet.Version{v2}, v2, 204 * ms},
	} {
		w := newWorld(t, 1, link(100, 100*ms))
		w.clientConfig.Versions, w.serverConfig.Versions = c.client, c.server
		w.dial().until(fmt.Sprint("established: ", c), c.within, func() bool { return w.client.established })
		w.deliver(w.client.send(kB), time.Second)
		if got := w.server.stats().Version; got != c.want {
			t.Errorf("%v: version %#x", c, got)
		}
	}
}

// resumable returns a world whose client has been to the server before.
func resumable(t *testing.T) *world {
	w := newWorld(t, 1, link(100, 100*ms))
	w.ClientTLS = w.ClientTLS.Clone()
	w.ClientTLS.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	w.clientConfig.EarlyData, w.serverConfig.EarlyData = true, true
	w.connect().RunFor(time.Second)
	w.client.do(func(c *transport.EventConn) { c.Close(0, "") })
	w.RunFor(time.Second)
	return w
}

func (w *world) restartServer(config transport.Config) {
	w.Server.StopServing()
	w.serving, w.serverConfig = false, config
}

func TestEarlyDataSavesARoundTrip(t *testing.T) {
	w := resumable(t).dial()
	w.until("established at once", ms, func() bool { return w.client.established })
	w.deliver(w.client.send(5*kB), 53*ms)
	w.deliver(w.server.send(kB), 53*ms)
	if !w.client.stats().EarlyData || !w.server.stats().EarlyData {
		t.Error("the statistics do not show it")
	}
}

func TestEarlyDataIsOffByDefault(t *testing.T) {
	w := resumable(t)
	w.clientConfig.EarlyData = false
	if took := w.dial().until("established", time.Second, func() bool { return w.client.established }); took < 100*ms {
		t.Errorf("established after %v", took)
	}
	w.client.do(func(c *transport.EventConn) {
		if !c.TLS().DidResume {
			t.Error("the session was not resumed")
		}
	})
}

func TestRejectedEarlyDataIsSentAgain(t *testing.T) {
	w := resumable(t)
	w.restartServer(transport.Config{})
	w.dial().until("established at once", ms, func() bool { return w.client.established })
	if took := w.deliver(w.client.send(5*kB), time.Second); took < 150*ms || w.client.stats().EarlyData {
		t.Errorf("delivered after %v, as if accepted", took)
	}
}

func TestEarlyDataBeyondNewLimitsEndsTheConnection(t *testing.T) {
	w := resumable(t)
	w.restartServer(transport.Config{EarlyData: true, StreamWindow: kB})
	w.dial().until("established at once", ms, func() bool { return w.client.established })
	f := w.client.send(5 * kB)
	if err := w.untilClosed(w.client, time.Second); !errors.Is(err, transport.ErrEarlyData) || f.received() > 0 {
		t.Errorf("ended with %v, after %d bytes", err, f.received())
	}
}

func TestAClientMovesToThePreferredAddress(t *testing.T) {
	w := newWorld(t, 1, link(10, 20*ms))
	host := w.NewHost(nil, nil)
	w.Server = host.NewEndpoint(netsim.EndpointConfig{Ports: []uint16{443}})
	w.Addr = w.Server.Addrs()[0]
	preferred := netip.AddrPortFrom(host.Addr(1), 443)
	w.serverConfig.PreferredAddresses = []netip.AddrPort{preferred}
	w.connect().deliver(w.server.send(mB), 3*time.Second)
	if client, server := w.client.path(0), w.server.path(0); client.Remote != preferred || server.Local != preferred {
		t.Errorf("the client writes to %v, and the server from %v", client.Remote, server.Local)
	}
}

func TestConnectionsFindTheirLoop(t *testing.T) {
	w := newWorld(t, 1, link(10, 20*ms), link(10, 20*ms), link(10, 20*ms))
	w.Server = w.NewHost().NewEndpoint(netsim.EndpointConfig{Ports: []uint16{443}, Loops: 4})
	w.Addr = w.Server.Addrs()[0]
	for range 4 {
		w.connect().deliver(w.client.send(200*kB), time.Second)
	}
	if w.Server.Stats().HandOvers == 0 {
		t.Error("no datagram arrived on another loop, so the test shows nothing")
	}
}
