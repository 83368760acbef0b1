package channel

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
)

// An EventSender is the sending end of a channel in the event face. It is used
// only on its connection's loop, and never blocks.
type EventSender struct {
	session   *Session
	name      string
	policy    Policy
	stream    *transport.EventStream
	datagrams *datagramSender // nil if reliable
	queue     queue
	stats     SendStats

	answer string // what has yet to arrive of the peer's
	wanted int    // the size of a message that was refused, or -1
	// A channel is closing from Close, flushed once all is sent, and done once the
	// handler has heard of its end.
	closing, flushed, done bool
	err                    error
	// timer ends the wait for the answer, or reports a failure from outside the
	// call that met it.
	timer *transport.Timer
}

func newEventSender(session *Session, name string, policy Policy) (s *EventSender, err error) {
	s = &EventSender{session: session, name: name, policy: policy, queue: queue{limit: policy.Queue}, answer: acceptMagic, wanted: -1}
	if s.stream, err = session.conn.OpenStream(senderEvents{sender: s}); err != nil {
		return nil, err
	}
	s.stream.SetClass(policy.Class)
	if _, err := s.stream.Write(appendOpen(nil, name, policy.Delivery)); err != nil {
		return nil, err
	}
	if policy.Delivery != Reliable {
		s.datagrams = newDatagramSender(s)
	}
	timeout := positiveOr(session.config.OpenTimeout, 10*time.Second)
	s.timer = session.conn.Loop().NewTimer(func() {
		s.fail(fmt.Errorf("%w: no answer in %v", ErrNoChannels, timeout))
		s.finish()
	})
	s.timer.Reset(session.now().Add(timeout))
	return s, nil
}

// Name returns the channel's name.
func (s *EventSender) Name() string { return s.name }

// Stats returns the channel's counters.
func (s *EventSender) Stats() SendStats { return s.stats }

// anyPaths is the directive of a message that was given none.
var anyPaths = scheduler.Directive{Balancing: scheduler.MultiPath}

// Send is SendMessage with a directive that lets p take any paths.
func (s *EventSender) Send(p []byte) error { return s.SendMessage(p, anyPaths) }

// SendMessage queues a copy of p. The directive goes to the transport with it, except
// for Report. A message that is past its deadline is neither sent nor repaired,
// unless the channel is reliable, where a deadline only hurries it.
//
// It fails with [ErrTooLarge], [ErrQueueFull], or the reason why the channel ended.
func (s *EventSender) SendMessage(p []byte, d scheduler.Directive) error {
	switch {
	case s.err != nil:
		return s.err
	case s.closing:
		return ErrClosed
	case len(p) > MaxMessageSize:
		return fmt.Errorf("%w, not %d bytes", ErrTooLarge, len(p))
	case !s.policy.DropOldest && !s.queue.fits(len(p)):
		if s.wanted < 0 || len(p) < s.wanted {
			s.wanted = len(p)
		}
		return ErrQueueFull
	}
	if d.Class == 0 {
		d.Class = s.policy.Class
	}
	if d.Deadline.IsZero() && s.policy.Lifetime > 0 {
		d.Deadline = s.session.now().Add(s.policy.Lifetime)
	}
	d.Report = s.datagrams != nil
	s.stats.Messages++
	s.stats.Dropped += s.queue.push(p, d)
	s.pump()
	return s.err
}

// Close ends the channel once what is queued has been sent and repaired as its
// policy says. [Handler.OnDone] follows when the peer has seen the end.
func (s *EventSender) Close() {
	s.closing = true
	s.pump()
}

// Abort ends the channel at once. What has not arrived may never.
func (s *EventSender) Abort() { s.fail(ErrClosed) }

func (s *EventSender) accepted() bool { return s.answer == "" }

// pump hands the transport as much as it should have now.
func (s *EventSender) pump() {
	if s.err != nil || s.flushed || !s.accepted() {
		return
	}
	var err error
	if s.datagrams != nil {
		err = s.datagrams.pump()
	} else {
		err = s.writeRecords()
	}
	if err != nil {
		s.fail(explain(err, true))
	} else if s.closing && s.queue.len() == 0 && (s.datagrams == nil || s.datagrams.idle()) {
		s.flushed = true
		s.stream.CloseWrite()
	}
}

func (s *EventSender) writeRecords() error {
	for s.queue.len() > 0 && s.stream.Room() > 0 {
		p, d := s.queue.pop()
		var buffer [8]byte
		length := packet.AppendVarint(buffer[:0], uint64(len(p)))
		s.stream.StartMessage(len(length)+len(p), d)
		for _, part := range [...][]byte{length, p} {
			if _, err := s.stream.Write(part); err != nil {
				return err
			}
		}
	}
	return s.stream.WriteErr()
}

// wake is pump for an event, from which the handler may be called.
func (s *EventSender) wake() {
	if s.pump(); s.err == nil && s.wanted >= 0 && s.queue.fits(s.wanted) {
		s.wanted = -1
		s.session.handler.OnWritable(s)
	}
}

// readAnswer reads the peer's direction, which holds its acceptance and its end.
func (s *EventSender) readAnswer() {
	if s.err != nil {
		return
	}
	var buffer [len(acceptMagic) + 1]byte
	n, err := s.stream.Read(buffer[:])
	rest, matches := strings.CutPrefix(s.answer, string(buffer[:n]))
	s.answer = rest
	switch ended := errors.Is(err, io.EOF); {
	case !s.accepted() && (ended || !matches):
		s.fail(ErrNoChannels)
	case !matches || ended && !s.flushed:
		s.fail(ErrProtocol)
	case ended:
		s.finish()
	case err != nil:
		s.fail(explain(err, s.accepted()))
	case n > 0 && s.accepted():
		s.timer.Stop()
		s.wanted = -1
		if s.pump(); s.err == nil {
			s.session.handler.OnWritable(s)
		}
	}
}

func (s *EventSender) fail(err error) {
	if s.err == nil {
		s.err = err
		abort(s.stream, codeStopped)
		s.timer.Reset(s.session.now())
	}
}

func (s *EventSender) finish() {
	if s.done {
		return
	}
	err := s.err
	if s.done, s.queue = true, (queue{}); err == nil {
		s.err = ErrClosed
	}
	if s.timer.Stop(); s.datagrams != nil {
		s.datagrams.timer.Stop()
	}
	s.session.senders = slices.DeleteFunc(s.session.senders, func(other *EventSender) bool { return other == s })
	s.session.handler.OnDone(s, err)
}

type senderEvents struct {
	transport.NopStreamHandler
	sender *EventSender
}

func (e senderEvents) OnReadable(*transport.EventStream) { e.sender.readAnswer() }
func (e senderEvents) OnWritable(*transport.EventStream) { e.sender.wake() }
