package interop

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plait-quic/plait/bench/perf"
	"github.com/plait-quic/plait/transport"
)

var (
	// An address alone does not choose the link, so these paths lead to the server's address on each.
	byAddress = []transport.PathConfig{
		{Local: netip.MustParseAddr("10.0.0.2"), Remote: netip.MustParseAddrPort("10.0.0.1:4443")},
		{Local: netip.MustParseAddr("10.0.1.2"), Remote: netip.MustParseAddrPort("10.0.1.1:4443")},
	}
	byName = []transport.PathConfig{{Interface: "veth0"}, {Interface: "veth1"}}
)

// The rate depends on how busy the machine is, so it is reported and not judged.
func TestVethRate(t *testing.T) {
	t.Parallel()
	const size = 10_000_000
	test := func(paths []transport.PathConfig, download, upload int64) func(*testing.T) {
		return func(t *testing.T) {
			withTestbed(t, func(b *testbed) {
				took, err := perf.Run(b.ctx, b.dial(perf.ALPN, paths), download, upload)
				b.check(err)
				mbits, sum := size*8/1e6/took.Seconds(), linkMbits[0]+linkMbits[1]
				b.Logf("%.1f Mbit/s, %.1f%% of the links' %d", mbits, 100*mbits/float64(sum), sum)
				for link := range linkMbits {
					if received, sent := b.carried(link); max(received, sent) < size/10 {
						b.Errorf("veth%d carried %d bytes", link, max(received, sent))
					}
				}
			})
		}
	}
	t.Run("download by address", test(byAddress, size, 0))
	t.Run("upload by name", test(byName, 0, size))
}

// whileEchoing keeps both directions of c full for as long as meanwhile takes,
// and checks every byte that comes back.
func (b *testbed) whileEchoing(c *transport.Conn, meanwhile func()) {
	b.Helper()
	s, err := c.OpenStream(b.ctx)
	b.check(err)
	deadline, _ := b.ctx.Deadline()
	b.check(s.SetDeadline(deadline))
	var stop atomic.Bool
	var written, read int
	waitWriter := b.inBackground(func() error {
		for source, chunk := noise(""), make([]byte, 32*kiB); !stop.Load(); written += len(chunk) {
			_, _ = source.Read(chunk) // never fails
			if _, err := s.Write(chunk); err != nil {
				return err
			}
		}
		return s.CloseWrite()
	})
	waitReader := b.inBackground(func() error {
		for source, got, want := noise(""), make([]byte, 32*kiB), make([]byte, 32*kiB); ; read += len(got) {
			if _, err := io.ReadFull(s, got); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			if _, _ = source.Read(want); !bytes.Equal(got, want) {
				return fmt.Errorf("the echo differs after byte %d", read)
			}
		}
	})
	b.awaitTraffic(0)
	b.awaitTraffic(1)
	meanwhile()
	stop.Store(true)
	waitWriter()
	if waitReader(); read != written {
		b.Errorf("%d of %d bytes came back", read, written)
	}
}

func TestVethLinkDown(t *testing.T) {
	t.Parallel()
	// At the client, sending fails. At the server, the client loses only the carrier.
	test := func(paths []transport.PathConfig, link int, end func(*testbed, string, ...any)) func(*testing.T) {
		return func(t *testing.T) {
			withTestbed(t, func(b *testbed) {
				c := b.dial(echoALPN, paths)
				b.whileEchoing(c, func() {
					end(b, "ip link set veth%d down", link)
					b.await("the path to be given up", func() bool { return len(activePaths(c)) == 1 })
					b.Logf("without the link, 500 KiB took %v", b.awaitTraffic(1-link))
					end(b, "ip link set veth%d up", link)
					b.route(link)
					b.Logf("back up, it had carried 500 KiB after %v", b.awaitTraffic(link))
				})
			})
		}
	}
	t.Run("first by address at the client", test(byAddress, 0, (*testbed).here))
	t.Run("second by address at the server", test(byAddress, 1, (*testbed).there))
	t.Run("first by name at the server", test(byName, 0, (*testbed).there))
	t.Run("second by name at the client", test(byName, 1, (*testbed).here))
}

func TestVethAddressChange(t *testing.T) {
	withTestbed(t, func(b *testbed) {
		c, renewed := b.dial(echoALPN, byName), netip.MustParseAddr("10.0.0.3")
		b.whileEchoing(c, func() {
			b.here("ip address flush dev veth0")
			b.here("ip address add %v/24 dev veth0", renewed)
			b.route(0)
			b.await("a path from the new address", func() bool { return slices.Contains(activePaths(c), renewed) })
			b.awaitTraffic(0)
		})
		if paths := c.Paths(); len(paths) != 2 {
			b.Errorf("%d paths remain", len(paths))
		}
	})
}

// A modem that is plugged in again has its old name and address, but is a new interface.
func TestVethReplaced(t *testing.T) {
	withTestbed(t, func(b *testbed) {
		c := b.dial(echoALPN, byName)
		b.whileEchoing(c, func() {
			b.here("ip link delete veth0")
			b.awaitTraffic(1)
			b.plug(0)
			// It takes about a second, or else the 30 s after which the dead path is given up.
			if took := b.awaitTraffic(0); took > 20*time.Second {
				b.Errorf("the new link lay idle for %v", took)
			}
		})
	})
}
