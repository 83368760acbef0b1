package peers

import (
	"os"
	"strings"
	"testing"

	"github.com/plait-quic/plait/bench/peers/internal/picoquic"
	"github.com/plait-quic/plait/bench/perf"
	"github.com/plait-quic/plait/transport"
)

const multipathSize = 30_000_000

func picoquicDemo(t *testing.T) picoquic.Demo {
	t.Helper()
	binary := os.Getenv(picoquic.Env)
	if binary == "" {
		t.Skipf("set %s to the path of picoquicdemo to test against picoquic", picoquic.Env)
	}
	return picoquic.Demo{Binary: binary, Dir: t.TempDir()}
}

// wantDataOnTwoPaths asks each path for more than probes and acknowledgements
// come to, in the direction of the data. How it is split is up to the sender.
func wantDataOnTwoPaths(t *testing.T, paths []transport.PathInfo, sending bool) {
	t.Helper()
	busy := 0
	for _, p := range paths {
		bytes := p.BytesReceived
		if sending {
			bytes = p.BytesSent
		}
		if t.Logf("path %d, %v to %v: %d bytes", p.ID, p.Local, p.Remote, bytes); bytes > 100_000 {
			busy++
		}
	}
	if busy != 2 {
		t.Errorf("%d paths carried data", busy)
	}
}

func eachDirection(t *testing.T, test func(t *testing.T, download, upload int64)) {
	t.Run("download", func(t *testing.T) { test(t, multipathSize, 0) })
	// picoquicdemo reports its figures only if it has received something.
	t.Run("upload", func(t *testing.T) { test(t, 1, multipathSize) })
}

func TestTwoPathsToPicoquicServer(t *testing.T) {
	eachDirection(t, func(t *testing.T, download, upload int64) {
		demo, f := picoquicDemo(t), newFixture(t, perf.ALPN)
		server, err := demo.Serve(f.ctx, f.serverTLS.Certificates[0], "-M")
		f.check(err)
		conn := f.dialPlait(server.Addr, twoPaths())
		_, err = perf.Run(f.ctx, conn, download, upload)
		f.check(err)
		wantDataOnTwoPaths(t, conn.Paths(), upload > 0)
		f.check(conn.Close())
		_, err = server.Wait()
		f.check(err)
	})
}

func TestTwoPathsFromPicoquicClient(t *testing.T) {
	eachDirection(t, func(t *testing.T, download, upload int64) {
		demo, f := picoquicDemo(t), newFixture(t, perf.ALPN)
		addr, ended := f.servePlaitPerf()
		outcome, err := demo.Transfer(f.ctx, addr, download, upload, picoquic.SecondPath...)
		f.check(err)
		if !strings.Contains(outcome.Output, "Enable multipath: Success") || strings.Contains(outcome.Output, "Connection ends with") {
			t.Errorf("picoquicdemo says:\n%s", outcome.Output)
		}
		wantDataOnTwoPaths(t, ended().Stats().Paths, upload == 0)
	})
}
