package moqt

import (
	"errors"
	"slices"

	"github.com/plait-quic/plait/moqt/internal/wire"
)

// A SubgroupWriter sends a subgroup, on a stream per subscriber.
type SubgroupWriter struct {
	track    *Track
	subgroup Subgroup
	outlets  []outlet
	// known is the serial of the newest publication that has an outlet.
	known uint64

	// object is the latest piece without its payload, and with Offset at its end.
	object          Object
	started, closed bool
	// properties are those of the first object, which may set timeouts.
	properties Properties
}

// An outlet leads to one subscriber. Its stream opens with the first object that
// the subscriber wants.
type outlet struct {
	to     *Publication
	stream *outStream
	// resumed is the publication's count when the stream was opened.
	resumed int
	// skips says that the object being written fails the range filters.
	skips bool
}

// OpenSubgroup begins a subgroup. Writing never waits: what a subscriber has no
// stream credit or no window for counts towards its backlog.
func (t *Track) OpenSubgroup(s Subgroup) *SubgroupWriter {
	w := &SubgroupWriter{track: t, subgroup: s, closed: t.ended}
	if !w.closed {
		t.writers = append(t.writers, w)
	}
	return w
}

var (
	errSubgroupClosed = errors.New("moqt: the subgroup is closed")
	errObjectOrder    = errors.New("moqt: the object IDs of a subgroup must ascend")
)

// Write sends an object, or the next piece of one. The subgroup supplies its
// Group, Subgroup and Priority. An error is the caller's mistake, never a
// subscriber's trouble.
func (w *SubgroupWriter) Write(o Object) error {
	o.Group, o.Subgroup, o.Priority = w.subgroup.Group, w.subgroup.ID, w.subgroup.Priority
	o.Datagram, o.EndOfGroup = false, false
	switch err := prepare(&o); {
	case w.closed:
		return errSubgroupClosed
	case err != nil:
		return err
	case !follows(&w.object, &o):
		return errPieceBounds
	case o.Offset == 0 && w.started && o.ID <= w.object.ID:
		return errObjectOrder
	}
	w.track.record(&o)
	if o.Offset == 0 {
		w.route(&o)
	}
	for i := range w.outlets {
		if stream := w.outlets[i].stream; stream != nil && !w.outlets[i].skips {
			stream.write(&o)
		}
	}
	w.object, w.started = o.end(), true
	return nil
}

// end returns what [follows] needs to know of a piece.
func (o *Object) end() Object {
	return Object{Group: o.Group, ID: o.ID, Size: o.Size, Offset: o.Offset + len(o.Payload)}
}

// follows reports whether a piece continues the object before it or, if that is
// complete, begins one.
func follows(before, o *Object) bool {
	if before.Complete() {
		return o.Offset == 0 && (len(o.Payload) > 0 || o.Size == 0)
	}
	return o.Offset == before.Offset && o.Size == before.Size && o.Location() == before.Location()
}

// route leaves an open stream to exactly those who want the object.
func (w *SubgroupWriter) route(object *Object) {
	t := w.track
	if !w.started && !w.subgroup.Resumed {
		w.properties = object.Properties
	}
	first := len(t.publications)
	for first > 0 && t.publications[first-1].serial > w.known {
		first--
	}
	w.outlets = slices.Grow(w.outlets, len(t.publications)-first)
	for _, p := range t.publications[first:] {
		w.outlets = append(w.outlets, outlet{to: p})
	}
	w.known = t.added

	kept := 0
	for _, o := range w.outlets {
		p := o.to
		switch o.skips = !p.passes(t.info.Properties, object); {
		case p.ended:
			continue
		case !p.wants(object):
			// A FIN would claim that the subgroup was whole.
			if o.stream != nil && !o.stream.closed {
				o.stream.reset(ResetCanceled, o.stream.whole)
				o.stream = nil
			}
		case o.skips:
		case o.stream == nil || o.stream.dead && o.resumed != p.resumed:
			// A stream that timed out or was stopped stays so, unless the
			// subscriber shows new interest.
			o.stream, o.resumed = p.add(w.header(p)), p.resumed
			o.stream.own = p.timeoutsOf(w.properties)
		}
		w.outlets[kept] = o
		kept++
	}
	clear(w.outlets[kept:])
	w.outlets = w.outlets[:kept]
}

func (w *SubgroupWriter) header(p *Publication) wire.Stream {
	s := &w.subgroup
	return wire.Stream{
		Kind: wire.SubgroupStream, Alias: p.number, Group: s.Group, Subgroup: s.ID, Priority: s.Priority,
		// The last object to pass a filter need not be the last of its group.
		EndOfGroup: s.EndOfGroup && len(p.ranges) == 0, FirstObject: !s.Resumed && !w.started,
	}
}

// Close says that the subgroup is whole. Inside an object it is a Reset.
func (w *SubgroupWriter) Close() {
	if !w.object.Complete() {
		w.Reset(ResetInternalError)
	}
	w.end((*outStream).close)
}

// Reset says that the rest of the subgroup is not coming. The objects that are
// whole still arrive, if the subscriber's transport supports that.
func (w *SubgroupWriter) Reset(code ResetCode) {
	if t := w.track; !w.closed && t.cache != nil && !w.object.Complete() {
		t.cache.Abandon(wire.Location(w.object.Location()))
		t.wakeFetches()
	}
	w.end(func(o *outStream) { o.reset(code, o.whole) })
}

func (w *SubgroupWriter) end(end func(*outStream)) {
	if w.closed {
		return
	}
	for _, o := range w.outlets {
		if o.stream != nil {
			end(o.stream)
		}
	}
	w.closed, w.outlets = true, nil
	w.track.writers = without(w.track.writers, w)
}
