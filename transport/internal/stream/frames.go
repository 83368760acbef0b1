package stream

import (
	"time"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/internal/outbox"
)

// OnStream takes a STREAM frame.
func (set *Set) OnStream(f *packet.Stream) error {
	s, err := set.named(ID(f.ID), true)
	if s == nil {
		return err
	}
	return s.onData(f)
}

// OnControl takes any other frame about streams or flow control.
func (set *Set) OnControl(frame packet.Frame) (err error) {
	var s *Stream
	switch f := frame.(type) {
	case *packet.ResetStream:
		if s, err = set.named(ID(f.ID), true); s != nil {
			err = s.onReset(f)
		}
	case *packet.StopSending:
		if s, err = set.named(ID(f.ID), false); s != nil {
			s.abort(&Error{Code: f.Code, Remote: true}, 0)
		}
	case *packet.MaxStreamData:
		if s, err = set.named(ID(f.ID), false); s != nil {
			s.raiseLimit(f.Max)
		}
	case *packet.StreamDataBlocked:
		_, err = set.named(ID(f.ID), true)
	case *packet.DataBlocked:
		// A peer that stops short of the limit keeps a reserve, and needs to hear that
		// this end does not wait for it to be used.
		if f.Max > set.flow.received {
			set.control.Push(outbox.Ref{Kind: outbox.MaxData})
		}
	case *packet.MaxData:
		set.raiseLimit(f.Max)
	case *packet.MaxStreams:
		direction := 0
		if f.Uni {
			direction = 1
		}
		set.raiseStreams(direction, f.Max)
	}
	return err
}

// named returns the stream that a frame from its sender, or else from its
// receiver, is about, opening it and its elders if they are new. It returns nil
// for one that has ended.
// https://www.rfc-editor.org/rfc/rfc9000#section-3.2-6
func (set *Set) named(id ID, fromSender bool) (*Stream, error) {
	own := set.isOwn(id)
	if !id.Bidirectional() && own == fromSender {
		return nil, packet.StreamStateError.Because("frame against the direction of a stream")
	}
	if s := set.find(id); s != nil {
		return s, nil
	}
	if own {
		if id.index() >= set.own[id.direction()].opened {
			return nil, packet.StreamStateError.Because("frame for a stream that was never opened")
		}
		return nil, nil
	}
	peer := &set.peers[id.direction()]
	if id.index() >= peer.limit {
		return nil, packet.StreamLimitError.Because("too many streams")
	}
	for ; peer.opened <= id.index(); peer.opened++ {
		set.add(id&3 | ID(peer.opened)<<2).signal(Opened)
	}
	set.offerStreams(id.direction())
	return set.find(id), nil
}

func (s *Stream) raiseLimit(limit uint64) {
	if limit > s.send.limit {
		s.send.limit, s.send.blocked = limit, false
		s.Refresh()
	}
}

func (set *Set) raiseLimit(limit uint64) {
	before := set.Credit()
	if limit > set.limit {
		set.limit, set.blocked = limit, false
	}
	if set.reserve != nil {
		set.reserve.onLimit(before, set.Credit())
	}
}

func (set *Set) raiseStreams(direction int, limit uint64) {
	if own := &set.own[direction]; limit > own.limit {
		set.unblocked = set.unblocked || own.blocked
		own.limit, own.blocked = limit, false
	}
}

// AppendControl appends the frame that ref names, unless it is no longer needed.
// The round-trip time tunes the windows.
func (set *Set) AppendControl(b []byte, ref outbox.Ref, now time.Time, rtt time.Duration) []byte {
	switch ref.Kind {
	case outbox.MaxData:
		return (&packet.MaxData{Max: set.flow.raise(now, rtt, set.cfg.ConnWindow)}).Append(b)
	case outbox.DataBlocked:
		if set.blocked {
			return (&packet.DataBlocked{Max: set.limit}).Append(b)
		}
	case outbox.MaxStreams:
		peer := &set.peers[ref.ID]
		peer.limit = peer.closed + peer.concurrent
		return (&packet.MaxStreams{Uni: ref.ID == 1, Max: peer.limit}).Append(b)
	case outbox.StreamsBlocked:
		if own := &set.own[ref.ID]; own.blocked {
			return (&packet.StreamsBlocked{Uni: ref.ID == 1, Max: own.limit}).Append(b)
		}
	default:
		if s := set.find(ID(ref.ID)); s != nil {
			return s.appendControl(b, ref, now, rtt)
		}
	}
	return b
}

func (s *Stream) appendControl(b []byte, ref outbox.Ref, now time.Time, rtt time.Duration) []byte {
	w, r, set := &s.send, &s.recv, s.set
	switch {
	case ref.Kind == outbox.ResetStream && w.reset == sent && ref.Offset == w.reliable:
		return (&packet.ResetStream{ID: ref.ID, Code: w.code, FinalSize: w.next, ReliableSize: w.reliable}).Append(b)
	case ref.Kind == outbox.StreamDataBlocked && w.blocked && w.reset == absent:
		return (&packet.StreamDataBlocked{ID: ref.ID, Max: w.limit}).Append(b)
	case ref.Kind == outbox.StopSending && r.final == unknownSize:
		return (&packet.StopSending{ID: ref.ID, Code: r.stop.Code}).Append(b)
	case ref.Kind == outbox.MaxStreamData && r.final == unknownSize && r.stop == nil:
		limit := r.flow.raise(now, rtt, set.cfg.Window)
		// One unread stream must not be able to starve the others.
		set.flow.size = max(set.flow.size, min(r.flow.size+r.flow.size/2, set.cfg.ConnWindow))
		return (&packet.MaxStreamData{ID: ref.ID, Max: limit}).Append(b)
	}
	return b
}

// Acked notes that a frame arrived.
func (set *Set) Acked(now time.Time, ref *outbox.Ref) {
	if ref.Kind > outbox.ResetStream {
		return
	}
	switch s := set.find(ID(ref.ID)); {
	case s == nil || s.send.done:
	case ref.Kind != outbox.ResetStream:
		s.onDataAcked(now, ref)
	case s.send.reset == sent && ref.Offset == s.send.reliable:
		s.send.reset = acked
		s.settleSend()
	}
}

// Lost has a frame that was sent on path sent again.
func (set *Set) Lost(ref *outbox.Ref, path scheduler.PathID, overdue bool) {
	switch ref.Kind {
	case outbox.StreamCopy:
	case outbox.Stream:
		if s := set.find(ID(ref.ID)); s != nil && !s.send.done {
			s.onDataLost(ref, path, overdue)
		}
	default:
		set.control.Push(*ref)
	}
}
