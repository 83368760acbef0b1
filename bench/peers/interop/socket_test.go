package interop

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/qlog"
	"github.com/quic-go/quic-go/qlogwriter"

	"github.com/plait-quic/plait/transport"
)

// realLimit ends a case on the wall clock that has stalled.
const realLimit = 40 * time.Second

func init() {
	// quic-go warns of every socket whose buffers it cannot enlarge, in-memory ones too.
	os.Setenv("QUIC_GO_DISABLE_RECEIVE_BUFFER_WARNING", "true")
}

// onLoopback opens a stack on a real socket. Plait makes its own, as it does for users.
func (f *fixture) onLoopback(s stack, host string, o options) (endpoint, net.Addr) {
	f.Helper()
	addr := net.JoinHostPort(host, "0")
	socket, err := net.ListenPacket("udp", addr)
	if err != nil {
		f.Skipf("this host cannot listen on %s: %v", host, err)
	}
	f.Cleanup(func() { socket.Close() })
	if s.name == plait.name {
		e, err := newPlait(transport.EndpointConfig{Addrs: []string{addr}}, o)
		f.check(err)
		f.Cleanup(func() { e.Close() })
		return e, net.UDPAddrFromAddrPort(e.Addrs()[0])
	}
	e, err := s.open([]net.PacketConn{socket}, o)
	f.check(err)
	f.Cleanup(func() { e.Close() })
	return e, socket.LocalAddr()
}

// loopbackTransfer returns Plait's path once the files are in.
func (f *fixture) loopbackTransfer(p pair, host string, files []file) transport.PathInfo {
	f.Helper()
	serverEnd, addr := f.onLoopback(p.server, host, f.serverOptions)
	clientEnd, _ := f.onLoopback(p.client, host, f.clientOptions)
	accept, err := serverEnd.listen()
	f.check(err)
	client, err := clientEnd.dial(f.ctx, addr)
	f.check(err)
	server, err := accept(f.ctx)
	f.check(err)
	go serveStreams(f.ctx, server, sendFile)
	f.check(download(f.ctx, client, files))
	ours, _, _ := ends(client, server)
	f.Cleanup(func() { client.Close() })
	return ours.Paths()[0]
}

func TestIPv6(t *testing.T) {
	for _, p := range allPairs {
		t.Run(p.String(), func(t *testing.T) {
			path := newFixture(t, realLimit, filesALPN).loopbackTransfer(p, "::1", files(5*kiB, 10*kiB))
			if path.Remote.Addr() != netip.IPv6Loopback() {
				t.Errorf("the path runs from %v to %v", path.Local, path.Remote)
			}
		})
	}
}

// An ecnWitness counts what quic-go's trace says that it got from Plait.
type ecnWitness struct {
	mu             sync.Mutex
	marks          map[qlog.ECN]int
	echoed, echoCE uint64
	validated      bool
}

func (w *ecnWitness) AddProducer() qlogwriter.Recorder { return w }
func (*ecnWitness) SupportsSchemas(string) bool        { return true }
func (*ecnWitness) Close() error                       { return nil }

func (w *ecnWitness) RecordEvent(event qlogwriter.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch e := event.(type) {
	case qlog.ECNStateUpdated:
		w.validated = e.State == qlog.ECNStateCapable
	case qlog.PacketReceived:
		w.marks[e.ECN]++
		for _, f := range e.Frames {
			if ack, ok := f.Frame.(*qlog.AckFrame); ok {
				w.echoed, w.echoCE = max(w.echoed, ack.ECT0), max(w.echoCE, ack.ECNCE)
			}
		}
	}
}

func (w *ecnWitness) verdict() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.marks[qlog.ECT0] == 0 || w.marks[qlog.ECNCE] > 0 || w.echoed == 0 || w.echoCE > 0 || !w.validated {
		return fmt.Errorf("quic-go saw the marks %v, had %d echoed and %d as CE, and validated: %t", w.marks, w.echoed, w.echoCE, w.validated)
	}
	return nil
}

func TestECN(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("Plait uses ECN only on Linux")
	}
	for _, host := range []string{"127.0.0.1", "::1"} {
		for _, p := range withQuicGo {
			t.Run(host+"/"+p.String(), func(t *testing.T) {
				f, witness := newFixture(t, realLimit, filesALPN), &ecnWitness{marks: map[qlog.ECN]int{}}
				f.clientOptions.quicGo = func(c *quic.Config) {
					c.Tracer = func(context.Context, bool, quic.ConnectionID) qlogwriter.Trace { return witness }
				}
				f.serverOptions.quicGo = f.clientOptions.quicGo
				// A small window makes a client say something that needs an acknowledgment.
				f.clientOptions.window = 32 * kiB
				if !f.loopbackTransfer(p, host, files(200*kiB)).ECN {
					t.Error("Plait's marks were not echoed")
				}
				f.check(witness.verdict())
			})
		}
	}
}
