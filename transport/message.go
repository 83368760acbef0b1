package transport

import (
	"context"
	"errors"
	"time"

	"github.com/plait-quic/plait/scheduler"
)

// A Message is a write or a datagram that carries a directive.
type Message struct {
	// ID is what a later directive's Affinity names.
	ID scheduler.MessageID

	conn     *Conn
	reported bool
	receipt  *Receipt
}

// A Receipt tells what became of a message whose directive asked for a report.
type Receipt struct {
	ID scheduler.MessageID
	// FirstSent is when its first byte left, on Path. It is zero if none did.
	FirstSent time.Time
	Path      scheduler.PathID
	// Acked is when the last of its bytes was acknowledged.
	Acked time.Time
	// Lost reports that it was given up instead: its stream was reset, or it was
	// a datagram that expired or was declared lost.
	Lost bool
}

func (m *Message) track(id scheduler.MessageID, d *scheduler.Directive) {
	if m.ID, m.reported = id, d.Report; m.reported {
		if m.conn.messages == nil {
			m.conn.messages = make(map[scheduler.MessageID]*Message)
		}
		m.conn.messages[id] = m
	}
}

// Wait waits until the message has been acknowledged or given up. Its directive
// must have asked for a Report.
func (m *Message) Wait(ctx context.Context) (Receipt, error) {
	if !m.reported {
		return Receipt{}, errors.New("the message's directive asked for no report")
	}
	m.conn.loop.Lock()
	defer m.conn.loop.Unlock()
	if err := m.conn.await(ctx, func() bool { return m.receipt != nil }); err != nil {
		return Receipt{}, err
	}
	return *m.receipt, nil
}
