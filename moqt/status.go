package moqt

import "github.com/plait-quic/plait/moqt/internal/wire"

// TrackInfo is what a publisher says of a track.
type TrackInfo struct {
	Properties Properties
	// Largest is the furthest object so far, if there has been one.
	Largest    Location
	HasLargest bool
}

func trackInfo(params *wire.Params, properties []byte) TrackInfo {
	return TrackInfo{properties, Location(params.Largest.Value), params.Largest.Set}
}

func (i *TrackInfo) largest() wire.Optional[wire.Location] {
	return wire.Optional[wire.Location]{Value: wire.Location(i.Largest), Set: i.HasLargest}
}

// Observe raises Largest to l.
func (i *TrackInfo) Observe(l Location) {
	if !i.HasLargest || l.Compare(i.Largest) > 0 {
		i.Largest, i.HasLargest = l, true
	}
}

// unsupported returns the refusal of a track whose properties a receiver must
// understand, or nil. No such property is known yet.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-mandatory-track-properties
func unsupported(properties []byte) *RequestError {
	if wire.HasMandatory(properties) {
		return &RequestError{Code: CodeUnsupportedExtension, Reason: "the track has an unknown mandatory property"}
	}
	return nil
}

// A StatusQuery is our TRACK_STATUS.
type StatusQuery struct {
	*request
	info TrackInfo
}

// TrackStatus asks what a subscription to the track would be told, and calls
// done once.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-track_status
func (s *Session) TrackStatus(name FullName, done func(TrackInfo, error)) *StatusQuery {
	q := &StatusQuery{}
	q.request = s.newRequest(name, func(err error) { done(q.info, err) })
	q.issue(q, &wire.TrackStatus{RequestHead: wire.RequestHead{Namespace: name.Namespace}, Name: name.Name}, 0)
	return q
}

func (q *StatusQuery) accepted(m wire.Message) error {
	if err := q.session.draft.CheckOK(m, wire.TrackStatusOK); err != nil {
		return err
	}
	ok := m.(*wire.RequestOK)
	q.info = trackInfo(&ok.Params, ok.Properties)
	q.end(nil)
	q.finish()
	return nil
}

// A StatusRequest is the peer's TRACK_STATUS.
type StatusRequest struct{ answerable }

func (s *Session) receiveTrackStatus(r *request, m *wire.TrackStatus) {
	r.name.Name = m.Name
	offer(r, &StatusRequest{answerable{r}}, orTracks(s.handler.OnTrackStatus, r, func(q *StatusRequest, t *Track) { q.Accept(t.info) }))
}

// Name returns the track that the peer asks about.
func (r *StatusRequest) Name() FullName { return r.name }

// Accept answers the request.
func (r *StatusRequest) Accept(info TrackInfo) {
	if r.accept(&wire.RequestOK{Params: wire.Params{Largest: info.largest()}, Properties: info.Properties}) {
		r.end(nil)
		r.finish()
	}
}

var errOtherLoop = &RequestError{Code: CodeInternalError, Reason: "the track belongs to another loop than the session"}

// orTracks returns handle or, failing that, a func that serves the request from
// the handler's tracks and from those that the session has published.
func orTracks[R role](handle func(R), r *request, serve func(R, *Track)) func(R) {
	if handle != nil {
		return handle
	}
	return func(role R) {
		var t *Track
		if tracks := r.session.handler.Tracks; tracks != nil {
			t = tracks(r.name)
		}
		if p := r.session.publication(r.name); t == nil && p != nil {
			t = p.track
		}
		switch {
		case t == nil:
			r.refuse(CodeDoesNotExist, "no such track")
		case t.loop != r.session.loop:
			r.reject(errOtherLoop)
		default:
			serve(role, t)
		}
	}
}
