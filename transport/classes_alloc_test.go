//go:build !race

package transport_test

import (
	"testing"
	"time"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
)

func TestClassesAllocateNothing(t *testing.T) {
	lossy := link(40, 20*ms)
	lossy.Loss = 0.001
	w := connected(t, link(40, 10*ms), lossy)
	w.client.flood(scheduler.Bulk)
	w.client.flood(scheduler.High)
	messages := w.client.open()
	w.client.every(10*ms, func(*transport.EventConn) {
		messages.stream.StartMessage(commandSize, critical)
		messages.write(commandSize)
	})
	wantNoAllocation(t, func() { w.RunFor(time.Second) }, func() int64 { return w.client.stats().PacketsSent })
	if w.client.stats().Duplicates == 0 {
		t.Error("nothing was duplicated")
	}
}
