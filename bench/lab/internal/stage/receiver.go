package stage

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/channel"
)

var errCorrupt = errors.New("what arrived is not what was sent")

// A receiver is the client's end of a connection with bulk and message flows.
type receiver struct {
	transport.NopHandler
	*client
	session *channel.Session // nil unless a flow is coded
}

func (r *receiver) now() time.Duration { return r.trial.timeline.since(r.loop()) }

func (r *receiver) OnStream(s *transport.EventStream) {
	if r.session != nil && s.Bidirectional() {
		r.session.OnStream(s)
		return
	}
	earlier := s.ID() / 4 // streams of its kind
	for _, log := range r.flows {
		if log.Delivery != channel.Reliable {
			continue
		}
		if earlier == 0 {
			s.SetHandler(&inflow{receiver: r, log: log})
			return
		}
		earlier--
	}
}

func (r *receiver) OnDatagram(conn *transport.EventConn, p []byte) {
	if r.session != nil {
		r.session.OnDatagram(conn, p)
	} else {
		r.onMessage(p)
	}
}

// onMessage checks a message that names its flow and its number.
func (r *receiver) onMessage(p []byte) {
	if len(p) < MinDatagram || int(p[0]) >= len(r.flows) {
		r.trial.fail("a datagram", errCorrupt)
		return
	}
	log, i := r.flows[p[0]], int64(binary.BigEndian.Uint32(p[1:]))
	if len(p) != log.Size || i >= int64(log.count()) || !isPayload(i, p[MinDatagram:]) {
		r.trial.fail(log.Name, errCorrupt)
		return
	}
	r.deliver(log, int(i))
}

func (r *receiver) deliver(log *flowLog, i int) {
	now := r.now()
	log.arrived(i, log.Size, now)
	log.becameUsable(i, now)
}

func (r *receiver) OnClosed(_ *transport.EventConn, err error) {
	r.trial.fail("the client's connection", err)
}

// An inflow reads one flow's stream. After a wrong byte nothing more counts.
type inflow struct {
	transport.NopStreamHandler
	receiver *receiver
	log      *flowLog
	offset   int64
	messages int
}

func (f *inflow) OnReadable(s *transport.EventStream) {
	for data := s.Peek(); len(data) > 0; data = s.Peek() {
		data = data[:min(len(data), maxPiece)]
		if !isPayload(f.offset, data) {
			f.receiver.trial.fail(f.log.Name, errCorrupt)
			s.StopSending(0)
			return
		}
		f.offset += int64(len(data))
		if f.log.Kind == Bulk {
			f.log.readBulk(len(data), f.receiver.now())
		}
		for ; f.log.Kind == Messages && int64(f.messages+1)*int64(f.log.Size) <= f.offset; f.messages++ {
			f.receiver.deliver(f.log, f.messages)
		}
		s.Discard(len(data))
	}
}
