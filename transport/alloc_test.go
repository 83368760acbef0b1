//go:build !race

// The race detector makes sync.Pool drop things, and so allocate.

package transport_test

import (
	"io"
	"runtime"
	"runtime/debug"
	"testing"
	"time"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
)

// wantNoAllocation fails unless a round goes by that allocates less than once in
// a thousand packets. Queues and pools grow first, and on sockets the system's
// scheduler decides for how long. That ends, which a cost per packet never does.
func wantNoAllocation(t *testing.T, round func(), packets func() int64) {
	t.Helper()
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	const attempts = 100
	var before, after runtime.MemStats
	var sent int64
	for range attempts {
		sent = -packets()
		runtime.ReadMemStats(&before)
		round()
		runtime.ReadMemStats(&after)
		if sent += packets(); int64(after.Mallocs-before.Mallocs) < sent/1000 {
			return
		}
	}
	t.Errorf("%d allocations for %d packets", after.Mallocs-before.Mallocs, sent)
}

func TestPacketsAllocateNothing(t *testing.T) {
	lossy := link(100, 20*ms)
	lossy.Loss, lossy.Reorder = 0.001, 0.001
	w := connected(t, link(100, 10*ms), lossy)
	w.server.send(endless)
	messages := w.client.open()
	w.server.quiet = true
	w.client.do(func(c *transport.EventConn) {
		var tick *transport.Timer
		tick = c.Loop().NewTimer(func() {
			messages.stream.StartMessage(3*kB, scheduler.Directive{})
			messages.write(3 * kB)
			_, _ = c.SendDatagram(pattern[:kB], scheduler.Order{}, scheduler.Directive{})
			tick.Reset(c.Loop().Now().Add(5 * ms))
		})
		tick.Reset(c.Loop().Now())
	})
	wantNoAllocation(t, func() { w.RunFor(time.Second) }, func() int64 { return w.server.stats().PacketsSent })
}

func TestTheBlockingFaceAllocatesNothing(t *testing.T) {
	client, server := pairOn(t, transport.EndpointConfig{}, loopback, nil)
	s, accepted := streams(t, client, server)
	// Reading in step with writing bounds the pages that the streams hold.
	buf := make([]byte, 256*kB)
	wantNoAllocation(t, func() {
		for range 80 {
			if _, err := s.Write(pattern[:len(buf)]); err != nil {
				t.Fatal(err)
			}
			if _, err := io.ReadFull(accepted, buf); err != nil {
				t.Fatal(err)
			}
		}
	}, func() int64 { return client.Stats().PacketsSent })
}
