package moqt

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/plait-quic/plait/moqt/internal/cache"
	"github.com/plait-quic/plait/moqt/internal/wire"
	"github.com/plait-quic/plait/transport"
)

// A consumer is a subscription or a fetch, as its data streams see it.
type consumer interface {
	// begin takes the header of an object. If it returns false, the consumer has ended.
	begin(r *inStream, header *wire.Object) (Object, bool)
	// deliver takes an object, or a piece if the stream is piecewise.
	deliver(r *inStream, o Object)
	// streamEnded takes the end of a stream: nil for a FIN.
	streamEnded(r *inStream, err error)
	abort(ResetCode, error)
}

// An inStream reads one of the peer's unidirectional streams.
type inStream struct {
	transport.NopStreamHandler
	session   *Session
	stream    *transport.EventStream
	framer    framer
	header    wire.Stream
	heldSince time.Time

	to        consumer // nil while the stream is held
	piecewise bool
	// paused leaves the bytes in the stream, which holds the peer back.
	paused bool
	// subgroup is set by the first object, and sink if a subscriber takes pieces.
	subgroup *Subgroup
	sink     SubgroupSink

	// object is being read while inObject. Its Offset counts the bytes delivered,
	// and its Payload has those that are not.
	object         Object
	inObject, done bool
}

func (r *inStream) OnReadable(*transport.EventStream) { r.read() }

func (r *inStream) read() {
	s := r.session
	for !r.done && !s.closing {
		var progress bool
		var err error
		switch {
		case r.header.Kind == 0:
			progress, err = r.framer.next(r.stream, func(b []byte) (int, error) { return s.draft.ParseHeader(b, &r.header) })
			if progress {
				s.in.route(r)
			}
		case r.to == nil || r.paused:
			return
		case r.inObject:
			progress = r.readPayload()
		default:
			progress, err = r.readObject()
		}
		if err != nil {
			s.fail(err)
		} else if !progress {
			r.readEnd()
			return
		}
	}
}

func (r *inStream) readObject() (bool, error) {
	header := &r.session.out.header
	ok, err := r.framer.next(r.stream, func(b []byte) (int, error) {
		n, err := r.session.draft.ParseObject(b, &r.header, header)
		if err == nil {
			header.Properties = bytes.Clone(header.Properties)
		}
		return n, err
	})
	if !ok || header.Status == wire.EndOfGap { // gaps go without saying
		return ok, err
	}
	if r.object, ok = r.to.begin(r, header); ok && !r.done {
		if r.inObject = r.object.Size > 0; !r.inObject {
			r.to.deliver(r, r.object)
		}
	}
	return true, nil
}

// readPayload copies what has arrived to where it stays for good. The peer
// declares a size for free, so memory follows the bytes that it has sent.
func (r *inStream) readPayload() (progress bool) {
	o := &r.object
	for run := r.stream.Peek(); len(run) > 0 && !o.Complete(); run = r.stream.Peek() {
		if len(o.Payload) == cap(o.Payload) {
			if r.piecewise && len(o.Payload) > 0 {
				break
			}
			if !r.grow(min(o.Size, cache.Reserve*(o.Offset+len(o.Payload)+len(run))) - o.Offset) {
				return true
			}
		}
		n := min(len(run), cap(o.Payload)-len(o.Payload))
		o.Payload = append(o.Payload, run[:n]...)
		r.stream.Discard(n)
		progress = true
	}
	piece := *o
	piece.Payload = o.Payload[:len(o.Payload):len(o.Payload)]
	switch {
	case o.Complete():
		r.dropObject()
	case progress && r.piecewise:
		o.Offset, o.Payload = o.Offset+len(o.Payload), o.Payload[len(o.Payload):]
	default:
		return false
	}
	r.to.deliver(r, piece)
	return true
}

// maxAssembling is how many objects of the largest size a session puts together at once.
const maxAssembling = 4

func (r *inStream) grow(size int) bool {
	s, o := r.session, &r.object
	if !r.piecewise {
		if s.in.assembling+size-cap(o.Payload) > maxAssembling*s.config.MaxObjectSize {
			r.to.abort(ResetExcessiveLoad, &DoneError{DoneExcessiveLoad, "too many large objects are unfinished"})
			return false
		}
		s.in.assembling += size - cap(o.Payload)
	}
	o.Payload = append(make([]byte, 0, size), o.Payload...)
	return true
}

func (r *inStream) dropObject() {
	if !r.piecewise {
		r.session.in.assembling -= cap(r.object.Payload)
	}
	r.object, r.inObject = Object{}, false
}

func (r *inStream) readEnd() {
	err := r.stream.ReadErr()
	if err == nil {
		return
	}
	if errors.Is(err, io.EOF) {
		if r.inObject || !r.framer.idle() {
			r.session.fail(wire.Violation("a stream ends inside an object or a header"))
			return
		}
		err = nil
	}
	r.done = true
	r.dropObject()
	if r.to != nil {
		r.to.streamEnded(r, r.session.streamError(err))
	}
}

func (r *inStream) stop(code ResetCode) {
	if !r.done {
		r.done = true
		r.dropObject()
		r.stream.StopSending(r.session.encodeReset(code))
	}
}

// checkObject converts the header of an object. If the object is too large or
// makes its track malformed, it ends the request instead.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-malformed-tracks
func (r *request) checkObject(h *wire.Object) (Object, bool) {
	err := wire.CheckObjectProperties(h.Properties, wire.Location{Group: h.Group, Object: h.ID})
	switch limit := r.session.config.MaxObjectSize; {
	case h.Size > uint64(limit):
		r.abort(ResetExcessiveLoad, &DoneError{DoneExcessiveLoad, fmt.Sprintf("an object of %d bytes exceeds %d", h.Size, limit)})
	case err != nil:
		r.malformed(err.Error())
	}
	return Object{
		Group: h.Group, Subgroup: h.Subgroup, ID: h.ID, Priority: h.Priority, Datagram: h.Datagram,
		EndOfGroup: h.EndOfGroup, Status: Status(h.Status), Properties: h.Properties, Size: int(h.Size),
	}, !r.ended
}

// malformed cancels all that this end has asked of the track.
func (r *request) malformed(reason string) {
	for _, other := range slices.Clone(r.session.requests.all) {
		switch other.role.(type) {
		case *Subscription, *Fetch:
			if other.name.equal(r.name) {
				other.abort(ResetMalformedTrack, &DoneError{DoneMalformedTrack, reason})
			}
		}
	}
}
