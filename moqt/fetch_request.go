package moqt

import (
	"errors"

	"github.com/plait-quic/plait/moqt/internal/wire"
)

// A FetchRequest is the peer's FETCH. A joining fetch comes to the handler with
// its name and range worked out. Answer with Reject, or with Accept, any number
// of Writes, and Close or Reset.
type FetchRequest struct {
	sender
	options FetchOptions
	// joins is the FETCH until it is known which subscription it joins.
	joins *wire.Fetch

	data    *outStream
	written Object // the end of the latest piece
	started bool
	onReady func()
	// page writes the next part of the answer, when a track gives it.
	page func()
}

func (s *Session) receiveFetch(r *request, m *wire.Fetch) {
	f := &FetchRequest{options: FetchOptions{
		Start: Location(m.Start), End: Location(m.End), Order: GroupOrder(m.Params.Order.Value),
		Priority: m.Params.Priority.Value, CachedOnly: m.Params.Fill.Set && m.Params.Fill.Value == 0,
		FillTimeout: m.Params.Fill.Value,
	}}
	f.init(r, f, &m.Params)
	r.role, r.name.Name, f.descending = f, m.Name, f.options.Order == Descending
	if m.Kind == wire.Standalone {
		f.offer()
		return
	}
	f.joins = m
	r.timer.set(s.loop, holdTimeout, func() {
		if !s.requests.peerIDs.has(m.Joins / 2) {
			f.refuse(CodeInvalidJoin, "")
		}
	})
}

func (f *FetchRequest) offer() {
	if f.options.End.Compare(f.options.Start) < 0 {
		f.refuse(CodeInvalidRange, "the range ends before it starts")
		return
	}
	offer(f.request, f, orTracks(f.session.handler.OnFetch, f.request, func(f *FetchRequest, t *Track) { t.serve(f) }))
}

// resolveJoins offers the joining fetches whose subscriptions are established.
// The others wait: a SUBSCRIBE may be unanswered, or may have been overtaken.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-joining-fetches
func (s *Session) resolveJoins() {
	for _, f := range roles(s, func(f *FetchRequest) bool { return f.joins != nil }) {
		m, joinsAny := f.joins, s.draft.JoinsAnySubscription()
		switch found := roles(s, func(p *Publication) bool { return p.is(m.Joins) }); {
		case f.ended:
		case found == nil && m.Joins%2 == s.peerParity() && !s.requests.peerIDs.has(m.Joins/2):
		case found == nil:
			f.refuse(CodeInvalidJoin, "")
		case found[0].track == nil:
		case !joinsAny && found[0].local:
			f.refuse(CodeInvalidJoin, "")
		case !joinsAny && found[0].asked.Filter.Value.Kind != wire.AfterLargest:
			s.fail(wire.Violation("a fetch joins a subscription with another filter than Largest Object"))
		case joinsAny && !found[0].forward || !found[0].joining.Set:
			f.refuse(CodeInvalidRange, "the subscription is paused, or nothing preceded it")
		default:
			end := Location(found[0].joining.Value)
			f.name, f.joins = found[0].name, nil
			f.options.Start, f.options.End = Location{Group: m.JoinStart}, end
			if m.Kind == wire.RelativeJoining {
				f.options.Start.Group = end.Group - min(m.JoinStart, end.Group)
			}
			f.timer.stop()
			f.offer()
		}
	}
}

// Name returns the track's name.
func (f *FetchRequest) Name() FullName { return f.name }

// Options returns what is asked for, except a Select, which Write applies.
func (f *FetchRequest) Options() FetchOptions { return f.options }

// Accept accepts the request.
func (f *FetchRequest) Accept(info FetchInfo) {
	if f.accept(&wire.FetchOK{EndOfTrack: info.EndOfTrack, End: wire.Location(info.End), Properties: info.Properties}) {
		f.data = f.add(wire.Stream{Kind: wire.FetchStream, Request: f.id, Descending: f.descending, Priority: defaultPriority})
	}
}

// WhenReady calls ready once, when the peer has room for more. It does not if
// the request ends or is closed first.
func (f *FetchRequest) WhenReady(ready func()) {
	f.onReady = ready
	f.session.later(f.streamChanged)
}

var (
	errNotAnswering = errors.New("moqt: the fetch is not accepted, or is closed")
	errFetchOrder   = errors.New("moqt: an object is out of the fetch's order")
)

// Write sends an object, the next piece of one, or a [StatusUnknown].
func (f *FetchRequest) Write(o Object) error {
	if o.Status != StatusUnknown {
		if err := prepare(&o); err != nil {
			return err
		}
	}
	switch before := &f.written; {
	case f.data == nil || f.data.closed:
		return errNotAnswering
	case o.Status != StatusNormal && (o.Status != StatusUnknown || o.Size+len(o.Payload) > 0):
		return errStatus
	case !follows(before, &o):
		return errPieceBounds
	case f.started && o.Offset == 0 && !f.precedes(before.Group, o.Group) && (o.Group != before.Group || o.ID <= before.ID):
		return errFetchOrder
	}
	f.write(&o)
	return nil
}

func (f *FetchRequest) write(o *Object) {
	f.written, f.started = o.end(), true
	if f.data != nil && (o.Status != StatusNormal || f.canNumber(o) && f.passes(nil, o)) {
		f.data.write(o)
	}
}

// Close says that the answer is complete.
func (f *FetchRequest) Close() {
	if !f.written.Complete() {
		f.Reset(ResetInternalError)
	} else if f.data != nil {
		f.data.close()
	}
}

// Reset ends the request although its answer is not complete.
func (f *FetchRequest) Reset(code ResetCode) {
	f.retire(code)
	f.abort(code, ErrCanceled)
}

func (f *FetchRequest) streamChanged() {
	switch ready := f.onReady; {
	case f.ended || f.data == nil:
	case len(f.streams) == 0:
		f.end(nil)
		f.finish()
	case ready != nil && f.hasRoom():
		f.onReady = nil
		ready()
	}
}

// hasRoom keeps a session's fetches within half its backlog, so that none falls
// behind for what could have waited.
func (f *FetchRequest) hasRoom() bool {
	stream := f.data.stream
	if f.data.closed || stream == nil || stream.Room() == 0 {
		return false
	}
	fetches := len(roles(f.session, func(*FetchRequest) bool { return true }))
	return stream.Buffered() <= f.session.config.MaxBacklog/2/fetches
}

func (f *FetchRequest) fallBehind() {
	f.retire(ResetTooFarBehind)
	f.abort(ResetTooFarBehind, &DoneError{Status: DoneTooFarBehind})
}

func (*FetchRequest) updateScope() wire.Scope { return wire.ScopeUpdateFetch }

func (f *FetchRequest) updated(params *wire.Params) {
	f.priority = params.Priority.Or(f.priority)
	f.reorder()
	f.acknowledge(wire.Params{})
}

func (f *FetchRequest) cleanUp(error) { f.retire(ResetCanceled) }
