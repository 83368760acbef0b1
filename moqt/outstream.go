package moqt

import (
	"cmp"
	"time"

	"github.com/plait-quic/plait/moqt/internal/wire"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
)

// What a stream and a write cost beyond their bytes, so that empty objects count
// towards the backlog too.
const streamCost, writeCost = 512, 128

// An outStream sends a subgroup to one subscriber, or the answer to a fetch.
type outStream struct {
	from   *sender
	header wire.Stream

	stream *transport.EventStream // nil while it waits for credit
	queue  []queuedPiece          // what is written meanwhile
	queued int

	// Of the bytes written, so many are the header and so many are whole objects.
	written, headerSize, whole int64
	writes, largest            int

	own *timeouts // if they are not the sender's
	// unsent has the objects that may yet time out, and closesBy is when all does.
	unsent   []objectDeadline
	closesBy time.Time

	// closed says that nothing more is written, and dead that it was reset.
	closed, dead bool
}

type queuedPiece struct {
	Object
	deadline time.Time
}

type objectDeadline struct {
	offset int64
	at     time.Time
}

func (o *outStream) timeouts() *timeouts { return cmp.Or(o.own, &o.from.timeouts) }

// open reports whether the stream has got its credit.
func (o *outStream) open() bool {
	s := o.from.session
	if !s.ready {
		return false
	}
	stream, err := s.link.openStream(false, o)
	if err != nil {
		return false
	}
	o.stream = stream
	o.from.opened++
	stream.SetOrder(o.from.order(&o.header))
	for i := range o.queue {
		o.transmit(&o.queue[i].Object, o.queue[i].deadline)
	}
	o.queue, o.queued = nil, 0
	if o.closed {
		o.finish()
	}
	if o.header.Kind == wire.FetchStream {
		s.later(o.from.owner.streamChanged)
	}
	return true
}

// write sends a piece, which has its Size set.
func (o *outStream) write(piece *Object) {
	if o.closed {
		return
	}
	from := o.from
	var deadline time.Time
	if timeout := o.timeouts().objectTimeout; timeout > 0 && piece.Offset == 0 {
		deadline = from.session.loop.Now().Add(timeout)
		from.expireBy(deadline)
	}
	size := len(piece.Payload) + len(piece.Properties)
	o.largest = max(o.largest, piece.Size)
	if o.stream == nil {
		o.queue, o.queued = append(o.queue, queuedPiece{*piece, deadline}), o.queued+size
	} else {
		o.transmit(piece, deadline)
	}
	out := &from.session.out
	if out.backlog += size + writeCost; out.backlog > from.session.config.MaxBacklog {
		out.audit()
	}
}

// transmit makes each object one message of the transport. The stream's header
// is part of the first, so that it takes the same path.
func (o *outStream) transmit(piece *Object, deadline time.Time) {
	s := o.from.session
	if piece.Offset == 0 {
		if !deadline.IsZero() {
			o.dropSent()
			o.unsent = append(o.unsent, objectDeadline{o.written, deadline})
		}
		b := o.appendHeader(s.out.scratch[:0])
		priority := o.header.Priority
		b = s.draft.AppendObject(b, &o.header, s.out.headerOf(piece))
		if o.header.Priority != priority { // a fetch takes the priority of its latest object
			o.stream.SetOrder(o.from.order(&o.header))
		}
		s.out.scratch = b
		id := o.stream.StartMessage(len(b)+piece.Size, *s.extensions.direct(o.from, piece))
		_, _ = o.stream.Write(b) // OnWritable hears of a refusal
		o.written += int64(len(b))
		s.extensions.queued(id)
	}
	if len(piece.Payload) > 0 {
		_ = o.stream.WriteShared(piece.Payload)
	}
	o.writes++
	if o.written += int64(len(piece.Payload)); piece.Complete() {
		o.whole = o.written
	}
}

func (o *outStream) appendHeader(b []byte) []byte {
	if o.written == 0 {
		b = o.from.session.draft.AppendHeader(b, &o.header)
		o.headerSize = int64(len(b))
		o.whole = o.headerSize
	}
	return b
}

func (out *outbound) headerOf(o *Object) *wire.Object {
	out.header = wire.Object{
		Group: o.Group, Subgroup: o.Subgroup, ID: o.ID, Size: uint64(o.Size), Properties: o.Properties,
		Priority: o.Priority, Datagram: o.Datagram, EndOfGroup: o.EndOfGroup, Status: wire.Status(o.Status),
	}
	return &out.header
}

// close ends the stream after its last object.
func (o *outStream) close() {
	if o.closed {
		return
	}
	o.closed = true
	if timeout := o.timeouts().subgroupTimeout; timeout > 0 {
		o.closesBy = o.from.session.loop.Now().Add(timeout)
		o.from.expireBy(o.closesBy)
	}
	if o.stream != nil {
		o.finish()
	}
}

func (o *outStream) finish() {
	o.writeHeader() // a fetch may have no objects
	o.stream.CloseWrite()
}

func (o *outStream) writeHeader() {
	if o.written == 0 {
		n, _ := o.stream.Write(o.appendHeader(nil))
		o.written = int64(n)
	}
}

// reset cuts the stream short. The first keep bytes still arrive, if the peer
// supports that. With the header among them it can count the stream.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-closing-subgroup-streams
func (o *outStream) reset(code ResetCode, keep int64) {
	if o.dead {
		return
	}
	o.closed, o.dead = true, true
	s := o.from.session
	if o.stream != nil {
		o.cut(code, keep)
		return
	}
	o.queue = nil
	s.out.waiting = without(s.out.waiting, o)
	o.from.remove(o)
}

// detach resets the stream of a sender that is gone.
func (o *outStream) detach(code ResetCode) {
	o.closed, o.dead, o.queue = true, true, nil
	if o.stream == nil {
		return
	}
	o.stream.SetHandler(transport.NopStreamHandler{})
	if s := o.from.session; s.draft.SharesStream() && code != ResetTooFarBehind {
		// No request's stream is reset along with it, so the header must say whose it is.
		o.writeHeader()
		o.cut(code, o.headerSize)
	} else {
		o.stream.Reset(s.encodeReset(code))
	}
}

func (o *outStream) cut(code ResetCode, keep int64) {
	if encoded := o.from.session.encodeReset(code); o.stream.ResetAt(encoded, keep) != nil {
		o.stream.Reset(encoded)
	} else if keep <= o.headerSize {
		// At the rank that starved the stream, its header would never leave either.
		o.stream.SetOrder(scheduler.Order{})
	}
}

// held returns the bytes not yet acknowledged, and the memory that they take.
func (o *outStream) held() (bytes, cost int) {
	if o.stream == nil {
		return o.queued, streamCost + o.queued + writeCost*len(o.queue)
	}
	bytes = o.stream.Buffered()
	writes := int(int64(o.writes) * int64(bytes) / max(o.written, 1))
	return bytes, streamCost + bytes + writeCost*writes
}

// dropSent forgets the deadlines of the objects that have begun to leave.
func (o *outStream) dropSent() {
	sent, n := o.written-int64(o.stream.Unsent()), 0
	for n < len(o.unsent) && o.unsent[n].offset < sent {
		n++
	}
	if n == len(o.unsent) {
		o.unsent = o.unsent[:0]
	} else {
		o.unsent = o.unsent[n:]
	}
}

// deadline returns when the stream times out as things stand, or zero.
func (o *outStream) deadline() (at time.Time) {
	switch {
	case o.dead:
		return at
	case len(o.queue) > 0:
		at = o.queue[0].deadline
	case o.stream != nil:
		if o.dropSent(); len(o.unsent) > 0 {
			at = o.unsent[0].at
		}
	}
	if at.IsZero() || !o.closesBy.IsZero() && o.closesBy.Before(at) {
		return o.closesBy
	}
	return at
}

func (*outStream) OnReadable(*transport.EventStream) {}

func (o *outStream) OnDrained(*transport.EventStream) { o.from.owner.streamChanged() }

func (o *outStream) OnWritable(stream *transport.EventStream) {
	if stream.WriteErr() != nil && !o.closed {
		o.reset(ResetCanceled, 0)
	}
	o.from.owner.streamChanged()
}

func (o *outStream) OnDone(*transport.EventStream) {
	o.closed, o.dead = true, true
	o.from.remove(o)
}
