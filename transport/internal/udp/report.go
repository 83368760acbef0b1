package udp

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"

	"github.com/plait-quic/plait/transport/internal/dgram"
)

// errNoSocket refuses a message whose socket is released or closed.
var errNoSocket = refusal(net.ErrClosed)

// refusal tells the engine what a failed send means for its route.
func refusal(err error) error {
	if errors.Is(err, errMessageSize) {
		return fmt.Errorf("%w: %w", dgram.ErrTooLarge, err)
	}
	return fmt.Errorf("%w: %w", dgram.ErrUnreachable, err)
}

// refusedPart returns the front of m that shares the fate of its first datagram.
// That is all of it, except that a shorter last datagram may not be too large.
func refusedPart(m *dgram.Message, err error) dgram.Message {
	part := *m
	part.Segment = min(m.Segment, len(m.Data))
	if errors.Is(err, errMessageSize) {
		part.Data = m.Data[:len(m.Data)-len(m.Data)%part.Segment]
	}
	return part
}

// warnings logs each kind of degradation once, however many sockets suffer it.
type warnings struct {
	logger *slog.Logger
	seen   sync.Map
}

func (w *warnings) once(msg string, attrs ...any) {
	if _, repeated := w.seen.LoadOrStore(msg, true); !repeated && w.logger != nil {
		w.logger.Warn(msg, attrs...)
	}
}

// counters are statistics that the sending and receiving goroutines share.
type counters struct {
	mu    sync.Mutex
	total dgram.Stats
}

func (c *counters) add(s dgram.Stats) {
	c.mu.Lock()
	c.total.Add(s)
	c.mu.Unlock()
}

// Stats returns the totals.
func (c *counters) Stats() dgram.Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.total
}

// Degradations that both drivers know.
const (
	warnFragments     = "cannot forbid IP fragmentation: MTU discovery may overestimate"
	warnSourceAddress = "cannot learn datagrams' destinations: replies may leave from another address, so listen on specific ones"
)
