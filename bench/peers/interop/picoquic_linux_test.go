package interop

import (
	"crypto/tls"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plait-quic/plait/bench/peers/internal/picoquic"
	"github.com/plait-quic/plait/bench/perf"
	"github.com/plait-quic/plait/internal/selfsigned"
	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

const (
	// multipathSize lasts about a second on the link between Plait and picoquic.
	multipathSize = 4 * miB
	picoquicRate  = 40 * netsim.Mbit
	// busy is more stream data than a path carries unless it is in real use.
	busy = 20 * kiB
)

// A meeting is one perf request between Plait and picoquicdemo, on loopback
// sockets with a captured link between them.
type meeting struct {
	*fixture
	demo picoquic.Demo
	// ours is the direction in which Plait sends, and data that of the transfer.
	ours, data netsim.Direction
}

func meet(t *testing.T, ours, data netsim.Direction, test func(*meeting)) {
	t.Parallel()
	binary := os.Getenv(picoquic.Env)
	if binary == "" {
		t.Skipf("set %s to the path of picoquicdemo to test against picoquic", picoquic.Env)
	}
	// picoquicdemo listens on every address, so it is best given only loopback.
	if whyNoNamespaces() != nil || inNamespace(t) {
		test(&meeting{fixture: newFixture(t, realLimit, perf.ALPN), demo: picoquic.Demo{Binary: binary, Dir: t.TempDir()}, ours: ours, data: data})
	}
}

// eachMeeting runs test with Plait as client and as server.
func eachMeeting(t *testing.T, data netsim.Direction, test func(*meeting)) {
	t.Parallel()
	t.Run("plait_to_picoquic", func(t *testing.T) { meet(t, fromClient, data, test) })
	t.Run("picoquic_to_plait", func(t *testing.T) { meet(t, fromServer, data, test) })
}

func eachMeetingBothWays(t *testing.T, test func(*meeting)) {
	t.Parallel()
	t.Run("download", func(t *testing.T) { eachMeeting(t, fromServer, test) })
	t.Run("upload", func(t *testing.T) { eachMeeting(t, fromClient, test) })
}

// forward returns an address that leads to server across the link.
func (m *meeting) forward(server netip.AddrPort) netip.AddrPort {
	m.Helper()
	network := netsim.NewRealTime(1, time.Now())
	m.Cleanup(func() { network.Close() })
	link := network.NewLink(netsim.LinkConfig{Rate: picoquicRate, RTT: 10 * time.Millisecond, Queue: 20 * time.Millisecond})
	network.Do(func() { m.capture.watch(link, nil) })
	forwarder, err := network.Forward(link, server)
	m.check(err)
	return forwarder.Addr()
}

// transfer moves size bytes over two paths, and calls meanwhile with Plait's connection.
func (m *meeting) transfer(size int64, meanwhile func(*transport.Conn), flags ...string) trace {
	m.Helper()
	cert, err := selfsigned.New(time.Now())
	m.check(err)
	download, upload := size, int64(0)
	if m.data == fromClient {
		download, upload = 1, size // picoquicdemo reports nothing unless it has received something
	}
	flags = append(flags, "-G", "cubic") // its default takes twice as long on this link
	if m.ours == fromClient {
		m.asClient(cert, download, upload, meanwhile, flags)
	} else {
		m.asServer(cert, download, upload, meanwhile, flags)
	}
	trace := m.capture.decode()
	for _, f := range framesIn[*packet.ConnectionClose](trace...) {
		if f.Code != 0 {
			m.Fatalf("the connection was closed with %#x %q, about a frame of type %#x", f.Code, f.Reason, f.Frame)
		}
	}
	return trace
}

func (m *meeting) asClient(cert tls.Certificate, download, upload int64, meanwhile func(*transport.Conn), flags []string) {
	server, err := m.demo.Serve(m.ctx, cert, append(flags, "-M")...)
	m.check(err)
	trust := selfsigned.FingerprintOf(cert).ClientConfig()
	trust.ServerName, trust.NextProtos, trust.KeyLogWriter = "localhost", []string{perf.ALPN}, &m.capture
	c, err := transport.Dial(m.ctx, m.forward(server.Addr).String(), trust, nil)
	m.check(err)
	defer c.Close()
	_, err = c.OpenPath(m.ctx, transport.PathConfig{Local: netip.MustParseAddr("127.0.0.2")})
	m.check(err)
	wait := m.inBackground(func() error {
		_, err := perf.Run(m.ctx, c, download, upload)
		return err
	})
	meanwhile(c)
	wait()
	m.check(c.Close())
	_, err = server.Wait()
	m.check(err)
}

func (m *meeting) asServer(cert tls.Certificate, download, upload int64, meanwhile func(*transport.Conn), flags []string) {
	m.serverOptions.tls.Certificates = []tls.Certificate{cert}
	l, err := transport.Listen("127.0.0.1:0", m.serverOptions.tls, nil)
	m.check(err)
	defer l.Endpoint().Close()
	addr := m.forward(l.Endpoint().Addrs()[0])
	wait := m.inBackground(func() error {
		outcome, err := m.demo.Transfer(m.ctx, addr, download, upload, slices.Concat(flags, picoquic.SecondPath)...)
		if err == nil && strings.Contains(outcome.Output, "Connection ends with") {
			err = fmt.Errorf("picoquicdemo says:\n%s", outcome.Output)
		}
		return err
	})
	c, err := l.Accept(m.ctx)
	m.check(err)
	go serveStreams(m.ctx, plaitConn{c}, perf.Respond)
	meanwhile(c)
	wait()
}

// awaitBothPaths waits until two paths carry the transfer.
func (m *meeting) awaitBothPaths(c *transport.Conn) {
	m.Helper()
	m.await("data on two paths", func() bool {
		m.check(c.Err())
		paths := c.Paths()
		return len(paths) == 2 && !slices.ContainsFunc(paths, func(p transport.PathInfo) bool { return p.BytesSent+p.BytesReceived < 3*busy })
	})
}

func (t trace) onPath(dir netsim.Direction, id uint32) trace {
	return t.sent(dir, packet.OneRTT).opened().where(func(p *seenPacket) bool { return p.path == id })
}

// wantBothPaths checks that each path carried data under the keys of so many
// updates, and had it acknowledged under any.
func (m *meeting) wantBothPaths(t trace, keyUpdates uint64) {
	m.Helper()
	for id := range uint32(2) {
		data := t.onPath(m.data, id).where(func(p *seenPacket) bool { return p.keyUpdates == keyUpdates })
		if got := data.streamBytes(); got < busy {
			m.Errorf("path %d carried %d bytes", id, got)
		} else if !slices.ContainsFunc(framesIn[*packet.Ack](t.sent(1-m.data, packet.OneRTT)...), func(f *packet.Ack) bool {
			return f.Path == uint64(id) && f.Ranges[0].Largest >= data[len(data)/2].number
		}) {
			m.Errorf("the data on path %d was not acknowledged", id)
		}
	}
	if routes := distinct(t.sent(m.data, packet.OneRTT), (*seenPacket).route); len(routes) != 2 {
		m.Errorf("the data took the routes %v", routes)
	}
}

func TestPicoquicTwoPaths(t *testing.T) {
	eachMeetingBothWays(t, func(m *meeting) { m.wantBothPaths(m.transfer(multipathSize, func(*transport.Conn) {}), 0) })
}

// picoquicdemo cannot be told to abandon a path, so Plait does, and picoquic must answer in kind.
func TestPicoquicAbandon(t *testing.T) {
	t.Parallel()
	for id := range uint32(2) {
		t.Run(fmt.Sprint("path", id), func(t *testing.T) {
			eachMeetingBothWays(t, func(m *meeting) {
				trace := m.transfer(multipathSize, func(c *transport.Conn) {
					m.awaitBothPaths(c)
					m.check(c.Path(scheduler.PathID(id)).Abandon())
				})
				m.wantBothPaths(trace, 0)
				for _, dir := range []netsim.Direction{m.ours, 1 - m.ours} {
					at := slices.IndexFunc(trace, func(p *seenPacket) bool {
						return p.dir == dir && slices.ContainsFunc(framesIn[*packet.PathAbandon](p), func(f *packet.PathAbandon) bool { return f.Path == uint64(id) })
					})
					if at < 0 {
						m.Fatalf("no PATH_ABANDON went %v", dir)
					}
					if dir != m.data {
						continue
					}
					// The forwarder reads each path's socket in its own time, which lets stragglers in.
					if left, rest := trace[at:].onPath(dir, id).streamBytes(), trace[at:].onPath(dir, 1-id).streamBytes(); rest < busy || left > rest/10 {
						m.Errorf("afterwards the path carried %d bytes and the other %d", left, rest)
					}
				}
			})
		})
	}
}

func TestPicoquicKeyUpdate(t *testing.T) {
	t.Parallel()
	want := func(m *meeting, trace trace, leader netsim.Direction) {
		m.Helper()
		if got := trace.keyUpdates(); !slices.Equal(got, []netsim.Direction{leader}) {
			m.Fatalf("updates began going %v, want one going %v", got, leader)
		}
		for updates := range uint64(2) {
			m.wantBothPaths(trace, updates)
		}
	}
	t.Run("by plait", func(t *testing.T) {
		eachMeetingBothWays(t, func(m *meeting) {
			want(m, m.transfer(multipathSize, func(c *transport.Conn) {
				m.awaitBothPaths(c)
				c.UpdateKeys()
			}), m.ours)
		})
	})
	// Only picoquicdemo's client can be told to.
	t.Run("by picoquic", func(t *testing.T) {
		meet(t, fromServer, fromServer, func(m *meeting) {
			want(m, m.transfer(multipathSize, func(*transport.Conn) {}, "-u", "1500"), fromClient)
		})
	})
}

func TestPicoquicCipherSuites(t *testing.T) {
	t.Parallel()
	for flag, suite := range map[string]uint16{
		"128": tls.TLS_AES_128_GCM_SHA256, "256": tls.TLS_AES_256_GCM_SHA384, "20": tls.TLS_CHACHA20_POLY1305_SHA256,
	} {
		t.Run(tls.CipherSuiteName(suite), func(t *testing.T) {
			eachMeeting(t, fromServer, func(m *meeting) {
				// The update covers the derivation of keys with the suite's hash.
				trace := m.transfer(miB, (*transport.Conn).UpdateKeys, "-C", flag)
				if m.wantSuite(trace, suite); len(trace.keyUpdates()) != 1 {
					m.Error("the keys were not updated")
				}
			})
		})
	}
}

func TestPicoquicRetry(t *testing.T) {
	meet(t, fromClient, fromServer, func(m *meeting) {
		if len(m.transfer(miB, func(*transport.Conn) {}, "-r").sent(fromServer, packet.Retry)) == 0 {
			m.Error("the server sent no Retry")
		}
	})
}
