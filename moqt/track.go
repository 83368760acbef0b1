package moqt

import (
	"cmp"
	"errors"
	"slices"

	"github.com/plait-quic/plait/moqt/internal/cache"
	"github.com/plait-quic/plait/moqt/internal/wire"
	"github.com/plait-quic/plait/transport"
)

// A TrackConfig describes a track to publish.
type TrackConfig struct {
	Properties Properties
	// CacheSize bounds the bytes kept for fetches: by default 32 MiB, and none
	// if negative. Objects also go after 30 seconds, except the newest group's.
	CacheSize int
	// OnSubscribers says that their number has changed. All that is written
	// from then on reaches those that it counts.
	OnSubscribers func(n int)
	// OnNewGroup says that a subscriber asks for a new group, which it may if
	// [PropertyDynamicGroups] is 1. It comes at most once per group.
	OnNewGroup func()
}

// A Track sends what is written to it to all its subscribers, whose sessions
// are on its loop. It keeps recent objects to answer fetches with.
type Track struct {
	loop   *transport.Loop
	name   FullName
	config TrackConfig
	info   TrackInfo

	publications []*Publication // in order of serial
	added        uint64
	writers      []*SubgroupWriter
	wantsGroup   bool
	// onProgress is told whenever the backlog may have fallen.
	onProgress func()

	cache *cache.Track[Object] // nil if there is none
	// stalled are the fetches that wait for an object to be complete.
	stalled []*FetchRequest

	ended     bool
	status    DoneStatus
	reason    string
	delivered func(error)
	failure   error
}

// NewTrack returns a track without objects. Offer it to peers through
// [Handler].Tracks, [Publication.Accept] or [Session.Publish].
func NewTrack(loop *transport.Loop, name FullName, config TrackConfig) *Track {
	t := &Track{loop: loop, name: name, config: config, info: TrackInfo{Properties: config.Properties}}
	if config.CacheSize >= 0 {
		t.cache = cache.New[Object](&cache.Budget{Limit: cmp.Or(config.CacheSize, 32<<20)})
	}
	return t
}

// Name returns the track's name.
func (t *Track) Name() FullName { return t.name }

// Info returns the track's properties and its largest object.
func (t *Track) Info() TrackInfo { return t.info }

// Observe tells the track of an object that was published before it began to be
// written, as a relay or a publisher that resumes must.
func (t *Track) Observe(l Location) {
	if !t.info.HasLargest || l.Group > t.info.Largest.Group {
		t.wantsGroup = false
	}
	t.info.Observe(l)
}

// Backlog returns the bytes that the slowest subscriber has yet to acknowledge.
// A source that is faster than real time must wait for this to fall.
func (t *Track) Backlog() (most int) {
	for _, p := range t.publications {
		total, _ := p.held()
		most = max(most, total)
	}
	return most
}

func (t *Track) add(p *Publication) {
	t.added++
	p.serial = t.added
	t.publications = append(t.publications, p)
	if t.ended {
		p.conclude(t.status, t.reason)
	}
	p.session.later(t.countSubscribers)
}

func (t *Track) remove(p *Publication, err error) {
	t.publications = without(t.publications, p)
	if t.ended && t.failure == nil {
		t.failure = err
	}
	t.countSubscribers()
	t.progress()
	t.checkDelivered()
}

func (t *Track) progress() {
	if t.onProgress != nil {
		t.onProgress()
	}
}

func (t *Track) countSubscribers() { call(t.config.OnSubscribers, len(t.publications)) }

// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-new-group-request-parameter
func (t *Track) requestGroup(next uint64) {
	stale := next != 0 && t.info.HasLargest && next <= t.info.Largest.Group
	if !stale && !t.wantsGroup && t.config.OnNewGroup != nil && t.info.Properties.dynamicGroups() {
		t.wantsGroup = true
		t.loop.Post(func() {
			if t.wantsGroup { // a group may have begun meanwhile
				t.config.OnNewGroup()
			}
		})
	}
}

var (
	errTrackEnded  = errors.New("moqt: the track has ended")
	errStatus      = errors.New("moqt: an object's status is unknown, or comes with a payload or properties")
	errProperties  = errors.New("moqt: an object's properties are malformed or too large")
	errPieceBounds = errors.New("moqt: a piece does not continue its object")
)

// prepare sets the size of a whole object, and checks that a peer would take it.
func prepare(o *Object) error {
	if o.Size == 0 {
		o.Size = len(o.Payload)
	}
	switch {
	case o.Offset < 0 || o.Offset+len(o.Payload) > o.Size:
		return errPieceBounds
	case o.Offset > 0:
		return nil
	case o.Status != StatusNormal && (o.Status != StatusEndOfGroup && o.Status != StatusEndOfTrack || o.Size+len(o.Properties) > 0):
		return errStatus
	}
	if len(o.Properties) > wire.MaxPropertiesSize || wire.CheckObjectProperties(o.Properties, wire.Location(o.Location())) != nil {
		return errProperties
	}
	return nil
}

// WriteDatagram sends a whole object as a datagram. A subscriber whose datagrams
// are too small for it goes without.
func (t *Track) WriteDatagram(o Object) error {
	o.Datagram, o.Subgroup = true, 0
	switch err := prepare(&o); {
	case t.ended:
		return errTrackEnded
	case err != nil:
		return err
	case len(o.Payload) != o.Size:
		return errPieceBounds
	}
	t.record(&o)
	for _, p := range t.publications {
		if !p.ended && p.wants(&o) && p.passes(t.info.Properties, &o) {
			p.sendDatagram(&o)
		}
	}
	return nil
}

// record notes a piece that is being published.
func (t *Track) record(o *Object) {
	before := t.info
	if t.Observe(o.Location()); t.cache != nil {
		t.store(o, &before)
	}
}

// End ends the track, usually with [DoneTrackEnded], which closes the subgroups
// that are open; any other status resets them. Each subscriber is told once it
// has acknowledged all the data. Then delivered is called, with an error if a
// subscriber was cut off rather than leaving or getting the end.
func (t *Track) End(status DoneStatus, reason string, delivered func(error)) {
	if t.ended {
		t.loop.Post(func() { call(delivered, errTrackEnded) })
		return
	}
	for _, w := range slices.Clone(t.writers) {
		if status == DoneTrackEnded {
			w.Close()
		} else {
			w.Reset(ResetCanceled)
		}
	}
	t.ended, t.status, t.reason, t.delivered = true, status, reason, delivered
	for _, p := range t.publications {
		p.conclude(status, reason)
	}
	if len(t.publications) == 0 && delivered != nil {
		t.loop.Post(t.checkDelivered)
	}
}

func (t *Track) checkDelivered() {
	if delivered := t.delivered; delivered != nil && len(t.publications) == 0 {
		t.delivered = nil
		delivered(t.failure)
	}
}
