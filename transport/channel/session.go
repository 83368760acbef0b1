package channel

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/fec"
)

// What a connection keeps for unfinished blocks, and for unfinished messages.
const (
	decoderMemory    = 8 << 20
	reassemblyMemory = 8 << 20
)

// A Handler is told what happens to a [Session], on its connection's loop. No
// method of a session or channel calls it before returning. Embed [NopHandler].
type Handler interface {
	// OnReady comes once channels can be opened.
	OnReady(s *Session)
	// OnChannel announces a channel that the peer opened.
	OnChannel(r *EventReceiver)
	// OnReadable announces messages, or the channel's end. What is left unread is
	// not announced again.
	OnReadable(r *EventReceiver)
	// OnWritable comes when the peer has accepted a channel, and when there is
	// room for the message that met [ErrQueueFull].
	OnWritable(s *EventSender)
	// OnDone is a sender's last event. The error is nil if Close ran its course.
	OnDone(s *EventSender, err error)
	// OnClosed comes last, after every channel has ended.
	OnClosed(s *Session, err error)
}

// NopHandler ignores every event.
type NopHandler struct{}

// OnReady does nothing.
func (NopHandler) OnReady(*Session) {}

// OnChannel does nothing.
func (NopHandler) OnChannel(*EventReceiver) {}

// OnReadable does nothing.
func (NopHandler) OnReadable(*EventReceiver) {}

// OnWritable does nothing.
func (NopHandler) OnWritable(*EventSender) {}

// OnDone does nothing.
func (NopHandler) OnDone(*EventSender, error) {}

// OnClosed does nothing.
func (NopHandler) OnClosed(*Session, error) {}

// A Session is one connection's channels in the event face. It is that
// connection's transport.Handler, and is used only on its loop.
//
// It needs the connection's datagrams and bidirectional streams. A handler that
// wraps it may keep the unidirectional streams for other uses.
type Session struct {
	transport.NopHandler
	config  Config
	handler Handler
	conn    *transport.EventConn
	err     error

	senders   []*EventSender // by class
	inFlight  map[scheduler.MessageID]sentSymbol
	nextBlock uint64

	receivers  map[uint64]*EventReceiver
	decoder    *fec.Decoder
	reassembly reassembly
}

// NewSession returns the handler to give to Loop.Dial, or to return from the
// function given to Endpoint.Serve.
func NewSession(config *Config, h Handler) *Session {
	s := &Session{
		handler: h, inFlight: map[scheduler.MessageID]sentSymbol{},
		receivers: map[uint64]*EventReceiver{}, decoder: fec.NewDecoder(decoderMemory),
	}
	if config != nil {
		s.config = *config
	}
	return s
}

// Conn returns the connection, or nil before it is established.
func (s *Session) Conn() *transport.EventConn { return s.conn }

// Recovered counts the source symbols that repair has restored at this end.
func (s *Session) Recovered() int64 { return s.decoder.Recovered() }

// Open starts a channel to the peer. Its messages wait in its queue for the round
// trip in which the peer accepts it. Names need not be unique.
func (s *Session) Open(name string, policy Policy) (*EventSender, error) {
	policy, err := policy.withDefaults()
	switch {
	case err != nil:
		return nil, err
	case len(name) > MaxNameSize:
		return nil, fmt.Errorf("channel: a name has at most %d bytes, not %d", MaxNameSize, len(name))
	case s.err != nil:
		return nil, s.err
	case s.conn == nil:
		return nil, errors.New("channel: the connection is not established yet")
	case policy.Delivery != Reliable && s.conn.MaxDatagramSize() <= 0:
		return nil, fmt.Errorf("channel: %v: %w", policy.Delivery, transport.ErrNoDatagrams)
	}
	sender, err := newEventSender(s, name, policy)
	if err != nil {
		return nil, fmt.Errorf("channel: opening %q: %w", name, err)
	}
	s.senders = append(s.senders, sender)
	slices.SortStableFunc(s.senders, func(a, b *EventSender) int {
		return cmp.Compare(a.policy.Class.Effective(), b.policy.Class.Effective())
	})
	return sender, nil
}

func (s *Session) maxChannels() int { return positiveOr(s.config.MaxChannels, 64) }
func (s *Session) now() time.Time   { return s.conn.Loop().Now() }

// OnEstablished is for the transport to call.
func (s *Session) OnEstablished(c *transport.EventConn) {
	s.conn = c
	s.handler.OnReady(s)
}

// OnStream is for the transport to call.
func (s *Session) OnStream(stream *transport.EventStream) {
	switch {
	case !stream.Bidirectional():
		stream.StopSending(codeRefused)
	case len(s.receivers) >= s.maxChannels():
		abort(stream, codeRefused)
	default:
		s.receivers[idOf(stream)] = newEventReceiver(s, stream)
	}
}

// OnDatagram is for the transport to call.
func (s *Session) OnDatagram(_ *transport.EventConn, p []byte) {
	switch {
	case len(p) > 0 && p[0] == kindFragment:
		s.onFragment(p[1:])
	case len(p) > 0 && p[0] == kindSymbol:
		symbol, err := fec.ParseSymbol(p[1:])
		if err != nil || s.decoder.Add(symbol, s.onFragment) != nil {
			s.violation("symbol")
		}
	default:
		s.violation("datagram")
	}
}

func (s *Session) onFragment(p []byte) {
	if s.err != nil {
		return
	}
	f, err := parseFragment(p)
	if err != nil {
		s.violation("fragment")
		return
	}
	// A fragment may outlive its channel.
	r := s.receivers[f.channel]
	if r == nil || !r.accepted || r.delivery == Reliable || r.delivered.has(f.message) {
		return
	}
	switch message, whole, err := s.reassembly.add(f); {
	case err != nil:
		s.violation("fragment")
	case whole:
		r.delivered.add(f.message)
		r.take(message)
		s.handler.OnReadable(r)
	}
}

// violation closes the connection, since its channels share the decoder.
func (s *Session) violation(what string) {
	if s.err == nil {
		s.err = fmt.Errorf("%w: bad %s", ErrProtocol, what)
		s.conn.Close(codeProtocol, "bad "+what)
	}
}

// OnReceipt is for the transport to call.
func (s *Session) OnReceipt(_ *transport.EventConn, r transport.Receipt) {
	if sent, ours := s.inFlight[r.ID]; ours {
		delete(s.inFlight, r.ID)
		if sent.sender.err == nil {
			sent.sender.datagrams.settle(sent, r)
			sent.sender.wake()
		}
	}
}

// OnDatagramRoom is for the transport to call.
func (s *Session) OnDatagramRoom(*transport.EventConn) {
	for _, sender := range slices.Clone(s.senders) {
		sender.wake()
	}
}

// OnClosed is for the transport to call.
func (s *Session) OnClosed(_ *transport.EventConn, err error) {
	if s.err == nil {
		s.err = err
	}
	for len(s.senders) > 0 {
		sender := s.senders[0]
		sender.fail(s.err)
		sender.finish()
	}
	for _, id := range slices.Sorted(maps.Keys(s.receivers)) {
		if r := s.receivers[id]; r != nil {
			if r.end(s.err); r.accepted {
				s.handler.OnReadable(r)
			}
		}
	}
	s.handler.OnClosed(s, s.err)
}
