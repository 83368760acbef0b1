package moqt

import (
	"slices"

	"github.com/plait-quic/plait/moqt/internal/cache"
	"github.com/plait-quic/plait/moqt/internal/wire"
)

// store caches a piece of a track that had got as far as before says.
func (t *Track) store(o *Object, before *TrackInfo) {
	now, at := t.loop.Now(), wire.Location(o.Location())
	if o.Status == StatusNormal {
		t.cache.Add(now, cache.Span{At: at, Offset: o.Offset, Len: len(o.Payload), Size: o.Size, Extra: len(o.Properties)}, *o)
	}
	// What an original publisher has skipped does not exist.
	var next wire.Location
	if before.HasLargest {
		next = wire.Location(before.Largest).Next()
	}
	switch order := next.Compare(at); {
	case order <= 0 && o.Status != StatusNormal:
		t.cache.Absent(now, next, at)
	case order < 0:
		t.cache.Absent(now, next, at.Previous())
	}
	if o.Complete() {
		t.wakeFetches()
	}
}

func (t *Track) wakeFetches() {
	stalled := t.stalled
	t.stalled = nil
	for _, r := range stalled {
		r.WhenReady(r.page)
	}
}

// serve answers a fetch from the cache, a page whenever the peer has room.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-fetch-handling
func (t *Track) serve(r *FetchRequest) {
	if t.cache == nil {
		r.refuse(CodeNotSupported, "the track keeps no objects")
		return
	}
	info, refusal := r.options.Answer(t.info)
	if refusal != nil {
		r.Reject(refusal)
		return
	}
	info.EndOfTrack = t.ended && t.status == DoneTrackEnded && info.End == t.info.Largest
	r.Accept(info)
	cursor := cache.NewCursor(wire.Location(r.options.Start), wire.Location(info.End), r.descending)
	r.page = func() {
		pieces := t.cache.Read(t.loop.Now(), cursor)
		for _, piece := range pieces {
			r.write(&piece)
		}
		switch {
		case cursor.Done():
			r.Close()
		case len(pieces) > 0:
		case t.cache.Arriving(cursor):
			t.stalled = append(slices.DeleteFunc(t.stalled, func(r *FetchRequest) bool { return r.ended }), r)
			return
		case r.descending:
			r.Reset(ResetUnknownStatus)
		default:
			to := t.cache.Skip(cursor)
			r.write(&Object{Group: to.Group, ID: to.Object, Status: StatusUnknown})
		}
		r.WhenReady(r.page)
	}
	r.WhenReady(r.page)
}
