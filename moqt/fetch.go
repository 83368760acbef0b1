package moqt

import (
	"time"

	"github.com/plait-quic/plait/moqt/internal/wire"
)

// FetchOptions say which past objects are wanted, and how.
type FetchOptions struct {
	// Start and End are both included. End may be a [WholeGroup].
	Start, End Location
	Order      GroupOrder
	Select     Selection
	// Priority ranks the fetch among the session's subscriptions. Lower goes
	// first, and zero means the default, 128.
	Priority uint8
	// CachedOnly has a relay report what it lacks as unknown, and not ask upstream.
	// With a FillTimeout it does so once that has passed.
	CachedOnly  bool
	FillTimeout time.Duration
}

func (o *FetchOptions) message(name FullName) *wire.Fetch {
	params := wire.Params{Priority: nonzero(o.Priority), Order: nonzero(uint8(o.Order)), Ranges: o.Select.filters()}
	if params.Fill = nonzero(o.FillTimeout); o.CachedOnly {
		params.Fill = wire.Some[time.Duration](0)
	}
	return &wire.Fetch{
		RequestHead: wire.RequestHead{Namespace: name.Namespace, Params: params},
		Kind:        wire.Standalone, Name: name.Name, Start: wire.Location(o.Start), End: wire.Location(o.End),
	}
}

// Answer returns what to accept the fetch with, given what its track has
// published, or why to refuse it.
func (o FetchOptions) Answer(track TrackInfo) (FetchInfo, *RequestError) {
	if !track.HasLargest || o.Start.Compare(track.Largest) > 0 {
		return FetchInfo{}, &RequestError{Code: CodeInvalidRange, Reason: "the range has not been published"}
	}
	if o.End.Compare(track.Largest) > 0 {
		o.End = track.Largest
	}
	return FetchInfo{Properties: track.Properties, End: o.End}, nil
}

// FetchInfo is what a publisher says of a fetch.
type FetchInfo struct {
	Properties Properties
	// End is the last location that the answer covers, and EndOfTrack says that
	// it is also the track's.
	End        Location
	EndOfTrack bool
}

// A FetchHandler receives the answer to a fetch.
type FetchHandler struct {
	// OnAccept may come after the first objects.
	OnAccept func(FetchInfo)
	// OnObject receives the objects group by group, and in order within each.
	// Those that it skips do not exist, unless [StatusUnknown] follows them or
	// there is a Select.
	OnObject func(Object)
	// Piecewise has OnObject receive each piece as it arrives.
	Piecewise bool
	// OnEnd comes once, last. It is nil if the answer is complete.
	OnEnd func(error)
}

// A Fetch is our FETCH.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-fetch
type Fetch struct {
	*request
	handler     FetchHandler
	first, last wire.Location
	descending  bool

	data     *inStream
	previous wire.Optional[wire.Location]
}

// Fetch asks for objects that have been published.
func (s *Session) Fetch(name FullName, options FetchOptions, h FetchHandler) *Fetch {
	return s.fetch(name, options.message(name), h)
}

func (s *Session) fetch(name FullName, m *wire.Fetch, h FetchHandler) *Fetch {
	f := &Fetch{request: s.newRequest(name, h.OnEnd), handler: h, first: m.Start, last: m.End}
	f.descending = m.Params.Order.Value == wire.Descending
	f.issue(f, m, 0)
	return f
}

func (f *Fetch) accepted(m wire.Message) error {
	ok, is := m.(*wire.FetchOK)
	switch {
	case !is:
		return errUnexpected
	case ok.End.Compare(f.first) < 0:
		return wire.Violation("FETCH_OK ends before the fetch starts")
	}
	if refusal := unsupported(ok.Properties); refusal != nil {
		f.abort(ResetCanceled, refusal)
		return nil
	}
	if f.data == nil {
		f.timer.set(f.session.loop, answerTimeout, f.timedOut)
	}
	call(f.handler.OnAccept, FetchInfo{ok.Properties, Location(ok.End), ok.EndOfTrack})
	f.conclude()
	return nil
}

func (f *Fetch) attach(r *inStream) {
	if f.data != nil {
		f.session.fail(wire.Violation("a fetch has a second stream"))
		return
	}
	if f.answered {
		f.timer.stop()
	}
	f.data, r.to, r.piecewise, r.header.Descending = r, f, f.handler.Piecewise, f.descending
}

func (f *Fetch) begin(_ *inStream, header *wire.Object) (Object, bool) {
	at, before := wire.Location{Group: header.Group, Object: header.ID}, f.previous
	f.previous = wire.Some(at)
	inOrder := !before.Set || at.Compare(before.Value) > 0
	if before.Set && f.descending && at.Group != before.Value.Group {
		inOrder = !inOrder
	}
	if !inOrder || at.Compare(f.first) < 0 || at.Compare(f.last) > 0 {
		f.malformed("a fetched object is out of order or out of range")
	}
	return f.checkObject(header)
}

func (f *Fetch) deliver(_ *inStream, o Object) {
	if o.Status != StatusNormal || f.passes(nil, &o) {
		call(f.handler.OnObject, o)
	}
}

func (f *Fetch) streamEnded(_ *inStream, err error) {
	if err != nil {
		f.abort(ResetCanceled, err)
	}
	f.conclude()
}

func (f *Fetch) conclude() {
	if f.answered && f.data != nil && f.data.done {
		f.end(nil)
		f.finish()
	}
}

func (f *Fetch) cleanUp(error) {
	if f.data != nil {
		f.data.stop(ResetCanceled)
	}
}
