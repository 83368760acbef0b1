//go:build !race

// The race detector makes sync.Pool drop things, and so allocate.

package channel

import (
	"runtime/debug"
	"testing"
	"time"

	"github.com/plait-quic/plait/transport"
)

// A counter takes messages without keeping them.
type counter struct {
	NopHandler
	messages int
}

func (c *counter) OnReadable(r *EventReceiver) {
	for _, ok := r.Next(); ok; _, ok = r.Next() {
		c.messages++
	}
}

// Both ends count, with the transport and the network. What remains is queues that
// still grow, and a decoder's window of blocks as it fills.
func TestMessagesAllocateNothing(t *testing.T) {
	const batch, interval = 300, 2 * time.Millisecond
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	for delivery := range Rateless + 1 {
		in := new(counter)
		w := connect(t, steadily(new(int)), nil, NewSession(nil, in), link)
		s, message := w.open(Policy{Delivery: delivery}), make([]byte, 2*fragmentSize)
		w.onClient(func() {
			loop := w.client.session.Conn().Loop()
			var tick *transport.Timer
			tick = loop.NewTimer(func() {
				_ = s.Send(message) // the receiver's count tells
				tick.Reset(loop.Now().Add(interval))
			})
			tick.Reset(loop.Now())
		})
		// It runs once more, first, without counting.
		allocations := testing.AllocsPerRun(1, func() { w.RunFor(batch * interval) })
		if allocations > batch/4 || in.messages < 2*batch-10 {
			t.Errorf("%v: %v allocations for the last %d of %d messages", delivery, allocations, batch, in.messages)
		}
	}
}
