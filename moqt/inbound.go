package moqt

import (
	"bytes"
	"errors"
	"slices"
	"time"

	"github.com/plait-quic/plait/moqt/internal/wire"
	"github.com/plait-quic/plait/transport"
)

// inbound leads the peer's streams and datagrams to the requests that they answer.
type inbound struct {
	session *Session
	aliases map[uint64]*alias
	// retired are the aliases of the latest subscriptions to end, whose
	// stragglers are not worth holding.
	retired []uint64

	// Objects may overtake the message that gives their alias a meaning. A held
	// stream is simply not read, so flow control bounds it.
	// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-subgroup-header
	heldStreams   []*inStream
	heldDatagrams []heldDatagram
	timer         alarm

	// assembling counts the memory of the objects being put together.
	assembling int
}

type heldDatagram struct {
	alias uint64
	bytes []byte
	since time.Time
}

const maxRetiredAliases = 32

func (in *inbound) accept(stream *transport.EventStream) {
	r := &inStream{session: in.session, stream: stream}
	stream.SetHandler(r)
	r.read()
}

// route finds the reader of a stream whose header has arrived.
func (in *inbound) route(r *inStream) {
	s := in.session
	switch r.header.Kind {
	case wire.ControlStream:
		r.done = true
		s.control.adopt(r.stream, r.framer)
	case wire.FetchStream:
		if f := roles(s, func(f *Fetch) bool { return f.is(r.header.Request) }); f == nil {
			r.stop(ResetCanceled)
		} else {
			f[0].attach(r)
		}
	case wire.SubgroupStream:
		switch a := in.aliases[r.header.Alias]; {
		case a != nil && len(a.subscriptions) == 1:
			a.subscriptions[0].attach(r)
		case a != nil:
			r.to = a
		case in.worthHolding(r.header.Alias):
			r.heldSince = s.loop.Now()
			in.heldStreams = append(in.heldStreams, r)
			in.arm()
		default:
			r.stop(ResetCanceled)
		}
	default:
		r.stop(ResetCanceled) // either end may cancel padding
	}
}

func (in *inbound) worthHolding(alias uint64) bool {
	// A publisher may use a retired alias again for the next subscription.
	return !slices.Contains(in.retired, alias) || roles(in.session, func(s *Subscription) bool { return !s.answered }) != nil
}

func (in *inbound) arm() {
	if !in.timer.isSet() && len(in.heldStreams)+len(in.heldDatagrams) > 0 {
		in.timer.set(in.session.loop, holdTimeout/4, in.expire)
	}
}

func (in *inbound) expire() {
	oldest := in.session.loop.Now().Add(-holdTimeout)
	in.heldDatagrams = slices.DeleteFunc(in.heldDatagrams, func(d heldDatagram) bool { return d.since.Before(oldest) })
	in.heldStreams = slices.DeleteFunc(in.heldStreams, func(r *inStream) bool {
		if r.heldSince.Before(oldest) {
			r.stop(ResetCanceled)
		}
		return r.done
	})
	in.arm()
}

// bind starts a subscription's deliveries, with what was held for it.
func (in *inbound) bind(sub *Subscription) {
	in.addAlias(sub)
	streams, datagrams := in.heldStreams, in.heldDatagrams
	in.heldStreams, in.heldDatagrams = nil, nil
	for _, d := range datagrams {
		if d.alias == sub.alias {
			in.session.receiveDatagram(d.bytes)
		} else {
			in.heldDatagrams = append(in.heldDatagrams, d)
		}
	}
	for _, r := range streams {
		if r.header.Alias == sub.alias {
			in.route(r)
			r.read()
		} else {
			in.heldStreams = append(in.heldStreams, r)
		}
	}
}

func (s *Session) receiveDatagram(p []byte) {
	if s.closing {
		return
	}
	in := &s.in
	p = bytes.Clone(p)
	header := &s.out.header
	alias, err := s.draft.ParseDatagram(p, header)
	switch a := in.aliases[alias]; {
	case errors.Is(err, wire.ErrPadding):
	case err != nil:
		s.fail(err)
	case a != nil:
		if sub := a.owner(header); sub != nil {
			sub.receiveDatagram(header, p)
		}
	case len(in.heldDatagrams) < maxHeldDatagrams && in.worthHolding(alias):
		in.heldDatagrams = append(in.heldDatagrams, heldDatagram{alias, p, s.loop.Now()})
		in.arm()
	}
}
