package transport

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/internal/ring"
)

// These bound the received datagrams that wait to be read. The oldest give way.
const (
	maxInboxCount = 4096
	maxInboxBytes = 4 << 20
)

type datagramInbox struct {
	queue   ring.Queue[*[]byte]
	bytes   int
	dropped int64
}

var inboxBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (in *datagramInbox) put(p []byte) {
	b := inboxBuffers.Get().(*[]byte)
	*b = append((*b)[:0], p...)
	in.queue.Push(b)
	for in.bytes += cap(*b); in.queue.Len() > maxInboxCount || in.bytes > maxInboxBytes; in.dropped++ {
		in.take(nil)
	}
}

func (in *datagramInbox) take(p []byte) (n int, whole bool) {
	b := in.queue.Pop()
	defer inboxBuffers.Put(b)
	in.bytes -= cap(*b)
	return copy(p, *b), len(p) >= len(*b)
}

// SendDatagram queues a copy of p, to be sent at most once. It waits while the
// queue is full, or while MTU discovery may be about to make room for p. It fails
// with [ErrNoDatagrams] or [ErrDatagramTooLarge].
func (c *Conn) SendDatagram(ctx context.Context, p []byte) error {
	return c.sendDatagram(ctx, p, &scheduler.Directive{}, nil)
}

// SendDatagramMessage is SendDatagram with a directive.
func (c *Conn) SendDatagramMessage(ctx context.Context, p []byte, d scheduler.Directive) (*Message, error) {
	m := &Message{conn: c}
	if err := c.sendDatagram(ctx, p, &d, m); err != nil {
		return nil, err
	}
	return m, nil
}

func (c *Conn) sendDatagram(ctx context.Context, p []byte, d *scheduler.Directive, m *Message) (err error) {
	var id scheduler.MessageID
	c.loop.Lock()
	engine := c.event.conn.Engine
	waitErr := c.await(ctx, func() bool {
		id, err = c.event.engine().SendDatagram(p, scheduler.Order{}, d)
		if errors.Is(err, ErrDatagramTooLarge) {
			_, rising := engine.MaxDatagramSize()
			return !rising
		}
		return !errors.Is(err, ErrDatagramQueueFull)
	})
	if waitErr != nil {
		err = waitErr
	} else if err == nil && m != nil {
		m.track(id, d)
	}
	c.loop.UnlockAfterWrite(engine.DatagramBacklog())
	return err
}

// MaxDatagramSize is [EventConn.MaxDatagramSize].
func (c *Conn) MaxDatagramSize() int {
	c.loop.Lock()
	defer c.loop.Unlock()
	return c.event.MaxDatagramSize()
}

// ReceiveDatagram waits for a datagram and copies it into p. If p is too short,
// the rest is lost and the error is io.ErrShortBuffer.
func (c *Conn) ReceiveDatagram(ctx context.Context, p []byte) (int, error) {
	c.loop.Lock()
	defer c.loop.Unlock()
	if err := c.await(ctx, func() bool { return c.datagrams.queue.Len() > 0 }); err != nil {
		return 0, err
	}
	c.loop.Uncork()
	n, whole := c.datagrams.take(p)
	if !whole {
		return n, io.ErrShortBuffer
	}
	return n, nil
}
