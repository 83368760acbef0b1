package channel

import (
	"context"
	"errors"
	"net"
	"slices"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
)

// A Conn is a connection of channels in the blocking face. It, and its senders
// and receivers, are safe for concurrent use.
type Conn struct {
	loop     *transport.Loop
	endpoint *transport.Endpoint // if the connection has its own

	// The rest belongs to the loop.
	session  *Session
	arrivals []*EventReceiver
	// outcomes has an entry for each sender that is not done.
	outcomes map[*EventSender]*error
	changed  chan struct{} // nil while nobody waits
}

func newConn(loop *transport.Loop, config *Config) *Conn {
	c := &Conn{loop: loop, outcomes: map[*EventSender]*error{}}
	c.session = NewSession(config, (*connEvents)(c))
	return c
}

// await runs try on the loop, and again after each event until it is done.
func (c *Conn) await(ctx context.Context, try func() (done bool, err error)) (err error) {
	for ctx.Err() == nil {
		var changed chan struct{}
		c.loop.Do(func() {
			var done bool
			if done, err = try(); done || err != nil {
				return
			}
			if err = c.session.err; err == nil {
				if c.changed == nil {
					c.changed = make(chan struct{})
				}
				changed = c.changed
			}
		})
		if changed == nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

func (c *Conn) notify() {
	if c.changed != nil {
		close(c.changed)
		c.changed = nil
	}
}

// Open starts a channel to the peer, and waits until that accepts it. It fails
// with [ErrNoChannels] or [ErrRefused] if it does not.
func (c *Conn) Open(ctx context.Context, name string, policy Policy) (*Sender, error) {
	s := &Sender{conn: c}
	err := c.await(ctx, func() (done bool, err error) {
		if s.event == nil {
			if s.event, err = c.session.Open(name, policy); err != nil {
				return true, err
			}
			c.outcomes[s.event] = &s.outcome
		}
		return s.event.accepted(), s.event.err
	})
	if err == nil {
		return s, nil
	}
	if s.event != nil {
		s.Abort()
	}
	return nil, err
}

// Accept waits for the peer to open a channel.
func (c *Conn) Accept(ctx context.Context) (r *Receiver, err error) {
	err = c.await(ctx, func() (bool, error) {
		if len(c.arrivals) > 0 {
			r = &Receiver{c, c.arrivals[0]}
			c.arrivals = slices.Delete(c.arrivals, 0, 1)
		}
		return r != nil, nil
	})
	return r, err
}

// Stats returns the transport's counters, with those of each path.
func (c *Conn) Stats() (stats transport.ConnStats) {
	c.loop.Do(func() { stats = c.session.conn.Stats() })
	return stats
}

// Recovered is [Session.Recovered].
func (c *Conn) Recovered() (symbols int64) {
	c.loop.Do(func() { symbols = c.session.Recovered() })
	return symbols
}

// Close ends the connection at once. Close its senders first, if their messages
// are to arrive.
func (c *Conn) Close() error {
	c.loop.Do(func() {
		if c.session.conn != nil {
			c.session.conn.Close(0, "")
		}
	})
	if c.endpoint == nil {
		return nil
	}
	if err := c.endpoint.Close(); !errors.Is(err, net.ErrClosed) {
		return err
	}
	return nil
}

type connEvents Conn

func (c *connEvents) OnReady(*Session)          { (*Conn)(c).notify() }
func (c *connEvents) OnReadable(*EventReceiver) { (*Conn)(c).notify() }
func (c *connEvents) OnWritable(*EventSender)   { (*Conn)(c).notify() }
func (c *connEvents) OnClosed(*Session, error)  { (*Conn)(c).notify() }

func (c *connEvents) OnChannel(r *EventReceiver) {
	// Channels that have ended no longer count as open, but wait here all the same.
	if len(c.arrivals) >= c.session.maxChannels() {
		r.Close()
		return
	}
	c.arrivals = append(c.arrivals, r)
	(*Conn)(c).notify()
}

func (c *connEvents) OnDone(s *EventSender, err error) {
	*c.outcomes[s] = err
	delete(c.outcomes, s)
	(*Conn)(c).notify()
}

// A Sender is the sending end of a channel in the blocking face.
type Sender struct {
	conn    *Conn
	event   *EventSender
	outcome error
}

// Name returns the channel's name.
func (s *Sender) Name() string { return s.event.name }

// Send is SendMessage with a directive that lets p take any paths.
func (s *Sender) Send(ctx context.Context, p []byte) error {
	return s.SendMessage(ctx, p, anyPaths)
}

// SendMessage is [EventSender.SendMessage], except that it waits while the queue is full.
func (s *Sender) SendMessage(ctx context.Context, p []byte, d scheduler.Directive) error {
	return s.conn.await(ctx, func() (bool, error) {
		if err := s.event.SendMessage(p, d); !errors.Is(err, ErrQueueFull) {
			return true, err
		}
		return false, nil
	})
}

// Close is [EventSender.Close], and waits until the peer has seen the end.
func (s *Sender) Close(ctx context.Context) error {
	return s.conn.await(ctx, func() (bool, error) {
		if !s.event.closing {
			s.event.Close()
			s.conn.notify() // of those that wait to send
		}
		return s.event.done, s.outcome
	})
}

// Abort is [EventSender.Abort].
func (s *Sender) Abort() { s.conn.loop.Do(s.event.Abort) }

// Stats returns the channel's counters.
func (s *Sender) Stats() (stats SendStats) {
	s.conn.loop.Do(func() { stats = s.event.stats })
	return stats
}

// A Receiver is the receiving end of a channel in the blocking face.
type Receiver struct {
	conn  *Conn
	event *EventReceiver
}

// Name returns the channel's name, which is any bytes that the peer chose.
func (r *Receiver) Name() string { return r.event.name }

// Delivery returns the sender's choice.
func (r *Receiver) Delivery() Delivery { return r.event.delivery }

// Receive waits for a message, which is the caller's to keep. After the last of a
// channel that its sender closed, it returns io.EOF.
func (r *Receiver) Receive(ctx context.Context) (message []byte, err error) {
	err = r.conn.await(ctx, func() (bool, error) {
		p, ok := r.event.Next()
		if !ok {
			return false, r.event.Err()
		}
		message = slices.Clone(p)
		if r.event.err != nil || r.event.queue.len() > 0 {
			r.conn.notify() // of what Next has read for others that wait
		}
		return true, nil
	})
	return message, err
}

// Close is [EventReceiver.Close].
func (r *Receiver) Close() {
	r.conn.loop.Do(func() {
		r.event.Close()
		r.conn.notify()
	})
}

// Stats returns the channel's counters.
func (r *Receiver) Stats() (stats ReceiveStats) {
	r.conn.loop.Do(func() { stats = r.event.stats })
	return stats
}
