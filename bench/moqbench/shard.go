package moqbench

import (
	"errors"
	"time"

	"github.com/plait-quic/plait/transport"
)

const (
	// window is how many of a loop's clients wait for the relay at once. The
	// method measures forwarding, not a storm of handshakes.
	window = 16
	// stagger is the time over which publishers begin, since real ones do not
	// send their keyframes in step.
	stagger = time.Second
)

var errNotTried = errors.New("not tried, since the relay takes no more connections")

// A shard is the clients of one loop. All its methods run there.
type shard struct {
	run     *run
	loop    *transport.Loop
	clients []*client
	// refusals counts the latest connections that failed in a row.
	refusals int

	// expected are the receivers that may get more, and drained is called when
	// none is left.
	expected map[*receiver]struct{}
	drained  func()
	over     bool
}

// inTurn takes every client through a step, a window of them at a time.
func (s *shard) inTurn(step func(c *client, done func()), done func()) {
	waiting, busy := s.clients, 0
	var advance func()
	advance = func() {
		for busy < window && len(waiting) > 0 && !s.over {
			c := waiting[0]
			waiting, busy = waiting[1:], busy+1
			step(c, func() { busy--; advance() })
		}
		if busy == 0 {
			done()
		}
	}
	advance()
}

func (s *shard) join(done func()) {
	s.inTurn(func(c *client, done func()) {
		if s.refusals >= window && c.session == nil {
			c.fail(errNotTried) // each try could take a handshake's timeout
		}
		if c.session != nil || c.failure != nil {
			s.loop.Post(done)
			return
		}
		c.join(func() {
			if s.refusals++; c.ready {
				s.refusals = 0
			}
			done()
		})
	}, done)
}

func (s *shard) subscribe(done func()) { s.inTurn((*client).subscribe, done) }

// transmit starts the publishers, and is done once the subscribers are.
func (s *shard) transmit(done func()) {
	now := s.loop.Now()
	s.eachSender(func(sender *sender) { sender.begin(now.Add(time.Duration(sender.client.place * float64(stagger)))) })
	s.drained = done
	s.settle(nil)
}

func (s *shard) eachSender(f func(*sender)) {
	for _, c := range s.clients {
		for _, sender := range c.senders {
			if c.ready && !s.over {
				f(sender)
			}
		}
	}
}

// settle notes that a receiver will get no more.
func (s *shard) settle(r *receiver) {
	delete(s.expected, r)
	if drained := s.drained; drained != nil && len(s.expected) == 0 {
		s.drained = nil
		drained()
	}
}
