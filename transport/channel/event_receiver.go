package channel

import (
	"errors"
	"io"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
)

// An EventReceiver is the receiving end of a channel in the event face. It is
// used only on its connection's loop, and never blocks.
type EventReceiver struct {
	session  *Session
	stream   *transport.EventStream
	name     string
	delivery Delivery
	accepted bool

	partial   []byte // of the stream's header, or of its next record
	delivered window
	queue     queue
	stats     ReceiveStats
	err       error
}

func newEventReceiver(s *Session, stream *transport.EventStream) *EventReceiver {
	r := &EventReceiver{session: s, stream: stream, queue: queue{limit: s.config.Queue}}
	stream.SetHandler(receiverEvents{receiver: r})
	return r
}

// Name returns the channel's name, which is any bytes that the peer chose.
func (r *EventReceiver) Name() string { return r.name }

// Delivery returns the sender's choice.
func (r *EventReceiver) Delivery() Delivery { return r.delivery }

// Stats returns the channel's counters.
func (r *EventReceiver) Stats() ReceiveStats { return r.stats }

// Next takes the oldest message, if there is one. It is valid until the next
// call, or the callback's end. Once there is none, see Err.
func (r *EventReceiver) Next() (message []byte, ok bool) {
	if r.readRecords(); r.queue.len() == 0 {
		return nil, false
	}
	message, _ = r.queue.pop()
	return message, true
}

// Err returns why no more messages will come, once all have been taken, and
// otherwise nil. It is io.EOF if the sender closed the channel.
func (r *EventReceiver) Err() error {
	if r.queue.len() > 0 {
		return nil
	}
	return r.err
}

// Close drops what is unread, and ends the sender with [ErrStopped].
func (r *EventReceiver) Close() {
	r.end(ErrClosed)
	r.queue = queue{}
}

func (r *EventReceiver) take(message []byte) {
	r.stats.Messages++
	r.stats.Dropped += r.queue.push(message, scheduler.Directive{})
}

func (r *EventReceiver) end(err error) {
	if r.err != nil {
		return
	}
	r.err, r.partial = err, nil
	delete(r.session.receivers, idOf(r.stream))
	if errors.Is(err, io.EOF) {
		r.stream.CloseWrite()
	} else {
		abort(r.stream, codeStopped)
	}
}

// gather moves bytes from the stream until partial has size, and reports whether
// any came. If the stream has ended, so does the channel.
func (r *EventReceiver) gather(size int) bool {
	p := r.stream.Peek()
	if p = p[:min(len(p), size-len(r.partial))]; len(p) > 0 {
		r.partial = append(r.partial, p...)
		r.stream.Discard(len(p))
		return true
	}
	switch err := r.stream.ReadErr(); {
	case errors.Is(err, io.EOF) && (len(r.partial) > 0 || !r.accepted):
		r.end(ErrProtocol)
	case err != nil:
		r.end(explain(err, true))
	}
	return false
}

func (r *EventReceiver) readHeader() {
	for r.err == nil {
		name, delivery, size, err := parseOpen(r.partial)
		switch {
		case err != nil:
			r.end(err)
		case len(r.partial) == size:
			r.accept(name, delivery)
			return
		case !r.gather(size):
			return
		}
	}
}

func (r *EventReceiver) accept(name string, delivery Delivery) {
	if _, err := r.stream.Write([]byte(acceptMagic)); err != nil {
		r.end(explain(err, true))
		return
	}
	r.name, r.delivery, r.accepted, r.partial = name, delivery, true, r.partial[:0]
	r.session.handler.OnChannel(r)
}

// readRecords reads while the queue has room. What it leaves holds the sender back.
func (r *EventReceiver) readRecords() {
	for r.err == nil {
		start, size, err := parseRecord(r.partial)
		switch {
		case err != nil || r.delivery != Reliable && len(r.partial) > 0:
			r.end(ErrProtocol)
		case len(r.partial) < size:
			if !r.gather(size) {
				return
			}
		case !r.queue.fits(size - start):
			return
		default:
			r.take(r.partial[start:])
			r.partial = r.partial[:0]
		}
	}
}

type receiverEvents struct {
	transport.NopStreamHandler
	receiver *EventReceiver
}

func (e receiverEvents) OnReadable(*transport.EventStream) {
	r := e.receiver
	if !r.accepted {
		r.readHeader()
	}
	if !r.accepted || r.err != nil {
		return
	}
	before := r.stats.Messages
	if r.readRecords(); r.stats.Messages > before || r.err != nil {
		r.session.handler.OnReadable(r)
	}
}
