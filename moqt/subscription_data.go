package moqt

import (
	"errors"

	"github.com/plait-quic/plait/moqt/internal/wire"
)

// A subscription is the consumer of its streams and datagrams.

func (sub *Subscription) attach(r *inStream) {
	r.to, r.piecewise = sub, sub.handler.OnSubgroup != nil
	sub.streams = append(sub.streams, r)
	sub.seen++
}

// admit checks an object of a stream or a datagram.
func (sub *Subscription) admit(header *wire.Object) (Object, bool) {
	o, ok := sub.checkObject(header)
	if sub.nextGroup = max(sub.nextGroup, o.Group+1); header.DefaultPriority {
		o.Priority = sub.defaultPriority
	}
	if end := sub.endOfTrack; end.Set && o.Status == StatusNormal && o.Location().Compare(end.Value) >= 0 {
		sub.malformed("an object follows the end of its track")
		return o, false
	}
	if o.Status == StatusEndOfTrack {
		sub.endOfTrack = wire.Some(o.Location())
	}
	return o, ok
}

func (sub *Subscription) begin(r *inStream, header *wire.Object) (Object, bool) {
	o, ok := sub.admit(header)
	if ok && r.subgroup == nil {
		r.subgroup = &Subgroup{o.Group, o.Subgroup, o.Priority, r.header.EndOfGroup && len(sub.ranges) == 0, !r.header.FirstObject}
		if r.piecewise {
			r.sink = sub.handler.OnSubgroup(*r.subgroup)
		}
	}
	return o, ok
}

func (sub *Subscription) deliver(r *inStream, o Object) {
	if !r.piecewise {
		sub.deliverWhole(o)
	} else if !sub.passes(sub.info.Properties, &o) {
		return
	} else if err := r.sink.Write(o); err != nil && !r.done {
		r.stop(ResetCanceled)
		sub.streamEnded(r, err)
	}
}

func (sub *Subscription) receiveDatagram(header *wire.Object, p []byte) {
	if o, ok := sub.admit(header); ok {
		o.Payload, sub.datagrams = p[len(p)-o.Size:], true
		sub.deliverWhole(o)
	}
}

// deliverWhole leaves to the fetch what a PUBLISH sent before it heard of our filter.
func (sub *Subscription) deliverWhole(o Object) {
	if (!sub.joinedTo.Set || o.Location().Compare(sub.joinedTo.Value) > 0) && sub.passes(sub.info.Properties, &o) {
		call(sub.handler.OnObject, o)
	}
}

func (sub *Subscription) streamEnded(r *inStream, err error) {
	sub.streams, sub.progress = without(sub.streams, r), true
	sub.reportEnd(r, err)
	sub.drain()
}

func (sub *Subscription) reportEnd(r *inStream, err error) {
	switch reset, isReset := errors.AsType[*ResetError](err); {
	case r.subgroup == nil:
	case !r.piecewise:
		if sub.handler.OnSubgroupEnd != nil {
			sub.handler.OnSubgroupEnd(*r.subgroup, err)
		}
	case err == nil:
		r.sink.Close()
	case isReset:
		r.sink.Reset(reset.Code)
	default:
		r.sink.Reset(ResetCanceled)
	}
}
