package schedtest

import (
	"fmt"
	"time"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/netsim"
)

const transferSize = 2_000_000

// links are unequal in rate and delay, and the better takes 1.6 s for a transfer.
func links() []netsim.LinkConfig {
	return []netsim.LinkConfig{
		{Rate: 2 * netsim.Mbit, RTT: 80 * time.Millisecond},
		{Rate: 10 * netsim.Mbit, RTT: 20 * time.Millisecond},
	}
}

func keepsUp(factory scheduler.Factory) error {
	return transfer(factory, links(), 2500*time.Millisecond)
}

func deliversThroughLoss(factory scheduler.Factory) error {
	lossy := links()
	for i := range lossy {
		lossy[i].Loss, lossy[i].Reorder = 0.02, 0.02
	}
	return transfer(factory, lossy, 20*time.Second)
}

func outlivesAPath(factory scheduler.Factory) error {
	dying := links()
	dying[1].Changes = []netsim.Change{{At: time.Second, Edit: func(c *netsim.LinkConfig) { c.Loss = 1 }}}
	return transfer(factory, dying, 10*time.Second)
}

// transfer uploads over the links, and fails if that takes longer than limit.
func transfer(factory scheduler.Factory, links []netsim.LinkConfig, limit time.Duration) error {
	pair := netsim.NewPair(1, links...)
	defer pair.Close()
	config, in := &transport.Config{Scheduler: factory}, new(receiver)
	if err := pair.Serve(config, func(*transport.EventConn) transport.Handler { return in }); err != nil {
		return err
	}
	if _, err := pair.Dial(config, sender{}); err != nil {
		return err
	}
	if !pair.RunUntil(func() bool { return in.bytes == transferSize }, limit) {
		return fmt.Errorf("%d of %d bytes had arrived after %v", in.bytes, transferSize, limit)
	}
	return nil
}

type sender struct{ transport.NopHandler }

func (sender) OnEstablished(c *transport.EventConn) {
	if s, err := c.OpenUniStream(nil); err == nil {
		_ = s.WriteShared(make([]byte, transferSize)) // the receiver's count tells
	}
}

type receiver struct {
	transport.NopHandler
	transport.NopStreamHandler
	bytes int
}

func (r *receiver) OnStream(s *transport.EventStream) { s.SetHandler(r) }

func (r *receiver) OnReadable(s *transport.EventStream) {
	for n := len(s.Peek()); n > 0; n = len(s.Peek()) {
		r.bytes += n
		s.Discard(n)
	}
}
