package moqttest

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/plait-quic/plait/moqt"
)

// Name returns the name of a track in the namespace live/show.
func Name(track string) moqt.FullName {
	return moqt.FullName{Namespace: moqt.Namespace{"live", "show"}, Name: track}
}

// Object returns the object at a location, whose payload no other has.
func Object(group, id uint64, size int) moqt.Object {
	payload := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(group), byte(group >> 8), byte(id), byte(id >> 8)}).Read(payload) // never fails
	metadata := moqt.Metadata(nil).Add("object_id", strconv.FormatUint(id, 10))
	return moqt.Object{Group: group, ID: id, Properties: metadata.Properties(), Payload: payload}
}

// Halves cuts an object into two pieces.
func Halves(o moqt.Object) (first, second moqt.Object) {
	o.Size = len(o.Payload)
	first, second = o, o
	first.Payload, second.Payload, second.Offset = o.Payload[:o.Size/2], o.Payload[o.Size/2:], o.Size/2
	return first, second
}

// Grid returns the locations of n objects in each group from first to last.
func Grid(first, last, n uint64) (locations []moqt.Location) {
	for group := first; group <= last; group++ {
		for id := range n {
			locations = append(locations, moqt.Location{Group: group, Object: id})
		}
	}
	return locations
}

// A Source is a track that a peer publishes.
type Source struct {
	*moqt.Track
	Subscribers int
	Delivered   Outcome

	t    testing.TB
	peer *Peer
}

// NewSource makes a track that the peer serves.
func (p *Peer) NewSource(t testing.TB, name moqt.FullName, config moqt.TrackConfig) *Source {
	s := &Source{t: t, peer: p}
	config.OnSubscribers = func(n int) { s.Subscribers = n }
	s.Track = moqt.NewTrack(p.Loop(), name, config)
	p.tracks[name.Key()] = s.Track
	return s
}

// Wanted reports whether the track has a subscriber.
func (s *Source) Wanted() bool { return s.Subscribers > 0 }

// Write writes an object, or a piece, to a subgroup of the track.
func (s *Source) Write(w *moqt.SubgroupWriter, o moqt.Object) {
	s.t.Helper()
	var err error
	if s.peer.Do(func() { err = w.Write(o) }); err != nil {
		s.t.Fatal(err)
	}
}

// WriteGroup writes n objects of a size as one subgroup.
func (s *Source) WriteGroup(group, n uint64, size int) {
	s.t.Helper()
	w := s.OpenSubgroup(moqt.Subgroup{Group: group, EndOfGroup: true})
	for id := range n {
		s.Write(w, Object(group, id, size))
	}
	s.peer.Do(w.Close)
}

// WriteDatagram writes a small object as a datagram.
func (s *Source) WriteDatagram(group, id uint64) {
	s.t.Helper()
	var err error
	if s.peer.Do(func() { err = s.Track.WriteDatagram(Object(group, id, 100)) }); err != nil {
		s.t.Fatal(err)
	}
}

// End ends the track.
func (s *Source) End() { s.peer.Do(func() { s.Track.End(moqt.DoneTrackEnded, "", s.Delivered.Set) }) }

// A Sink records a subscription or a fetch, and checks each object's content.
type Sink struct {
	Subscription *moqt.Subscription
	Accepted     bool
	Info         moqt.TrackInfo
	FetchInfo    moqt.FetchInfo
	// Objects are the normal ones and Markers the others, as they came.
	Objects, Markers []moqt.Object
	// Cut are the errors of subgroups that did not end whole.
	Cut           []error
	Subgroups     []moqt.Subgroup
	Joined, Ended Outcome

	t testing.TB
}

// NewSink returns a sink for [Sink.Handler].
func NewSink(t testing.TB) *Sink { return &Sink{t: t} }

// Handler returns the handler that records.
func (s *Sink) Handler() moqt.TrackHandler {
	return moqt.TrackHandler{
		OnAccept: func(info moqt.TrackInfo) { s.Accepted, s.Info = true, info },
		OnObject: s.add, OnJoined: s.Joined.Set, OnEnd: s.Ended.Set,
		OnSubgroupEnd: func(subgroup moqt.Subgroup, err error) {
			if s.Subgroups = append(s.Subgroups, subgroup); err != nil {
				s.Cut = append(s.Cut, err)
			}
		},
	}
}

func (s *Sink) add(o moqt.Object) {
	if s.Ended.Done {
		s.t.Errorf("object %v came after the end", o.Location())
	}
	if o.Status != moqt.StatusNormal {
		s.Markers = append(s.Markers, o)
		return
	}
	if want := Object(o.Group, o.ID, o.Size); !bytes.Equal(o.Payload, want.Payload) || !bytes.Equal(o.Properties, want.Properties) {
		s.t.Errorf("object %v is not what was published", o.Location())
	}
	s.Objects = append(s.Objects, o)
}

// Subscribe records a subscription of the peer's.
func (p *Peer) Subscribe(t testing.TB, name moqt.FullName, options moqt.SubscribeOptions) *Sink {
	s := NewSink(t)
	p.Do(func() { s.Subscription = p.Session.Subscribe(name, options, s.Handler()) })
	return s
}

// Fetch records a fetch of the peer's.
func (p *Peer) Fetch(t testing.TB, name moqt.FullName, options moqt.FetchOptions) *Sink {
	s := NewSink(t)
	p.Do(func() {
		p.Session.Fetch(name, options, moqt.FetchHandler{
			OnAccept: func(info moqt.FetchInfo) { s.Accepted, s.FetchInfo = true, info },
			OnObject: s.add, OnEnd: s.Ended.Set,
		})
	})
	return s
}

// Answered reports whether the request is accepted or over.
func (s *Sink) Answered() bool { return s.Accepted || s.Ended.Done }

// Has returns a func that reports whether n objects have come.
func (s *Sink) Has(n int) func() bool { return func() bool { return len(s.Objects) >= n } }

// Arrivals returns the locations of the objects, as they came.
func (s *Sink) Arrivals() (locations []moqt.Location) {
	for _, o := range s.Objects {
		locations = append(locations, o.Location())
	}
	return locations
}

// Expect fails the test unless exactly these objects came, in any order, and the
// request has not failed.
func (s *Sink) Expect(want []moqt.Location) {
	s.t.Helper()
	got := slices.SortedFunc(slices.Values(s.Arrivals()), moqt.Location.Compare)
	if s.Ended.Err != nil || !slices.Equal(got, want) {
		s.t.Errorf("got %v and the error %v, want %v", got, s.Ended.Err, want)
	}
}

// Refused fails the test unless the request was refused with the code.
func Refused(t testing.TB, err error, code moqt.RequestCode) {
	t.Helper()
	if e, ok := err.(*moqt.RequestError); !ok || e.Code != code { //nolint:errorlint // handlers get it bare
		t.Errorf("got %v, want %v", err, &moqt.RequestError{Code: code})
	}
}

// EndedWith fails the test unless the subscription ended with the status.
func EndedWith(t testing.TB, err error, status moqt.DoneStatus) {
	t.Helper()
	if e, ok := err.(*moqt.DoneError); !ok || e.Status != status { //nolint:errorlint // handlers get it bare
		t.Errorf("got %v, want %v", err, &moqt.DoneError{Status: status})
	}
}
