package media

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/media/internal/container"
)

// Some relays never pass the end of a track on. After the last catalog, the
// broadcast is over once nothing has come for wholeLull, or for brokenLull if
// part of a group is outstanding.
const wholeLull, brokenLull = 3 * time.Second, 20 * time.Second

// A reception is one set of subscriptions to a catalog's tracks, in one session.
type reception struct {
	session *moqt.Session
	cfg     *SubscriberConfig
	output  *output
	receptionEvents

	readers           []*trackReader
	accepted, running int
	err               error // of the first track that ended badly

	// startBy bounds the wait for each track's first frame, and is zero after it.
	startBy time.Time
	// heard is when anything last came, and is zero before the last catalog.
	heard time.Time
}

// receptionEvents are what a reception tells its Subscriber.
type receptionEvents struct {
	subscribed func(tracks []string)
	progressed func() // advance has work
	// ended says why the tracks have, and whether the one that decided it had been accepted.
	ended  func(err error, began bool)
	failed func(error)
}

func newReception(session *moqt.Session, cfg *SubscriberConfig, out *output, entries []catalogTrack, sameRun bool, events receptionEvents) (*reception, error) {
	tracks := make([]container.Track, len(entries))
	names := make([]moqt.FullName, len(entries))
	for i, entry := range entries {
		tracks[i], names[i] = entry.describe(), moqt.FullName{Namespace: cfg.Namespace, Name: entry.Name}
		if entry.Namespace != "" {
			var err error
			if names[i].Namespace, err = moqt.ParseNamespace(entry.Namespace); err != nil {
				return nil, err
			}
		}
	}
	if err := out.begin(tracks, sameRun); err != nil {
		return nil, err
	}
	r := &reception{session: session, cfg: cfg, output: out, receptionEvents: events, running: len(tracks)}
	r.startBy = r.now().Add(patience)
	for i, entry := range entries {
		r.readers = append(r.readers, newTrackReader(r, i, names[i], tracks[i], entry.FirstGroup))
	}
	return r, nil
}

func (r *reception) now() time.Time { return r.session.Loop().Now() }

func (r *reception) cancel() {
	for _, reader := range r.readers {
		reader.cancel()
	}
}

// expectEnd notes that the last catalog has come.
func (r *reception) expectEnd() { r.heard = r.now() }

func (r *reception) trackAccepted() {
	if r.accepted++; r.accepted == len(r.readers) {
		var names []string
		for _, reader := range r.readers {
			names = append(names, reader.name)
		}
		r.subscribed(names)
	}
}

// trackEnded lets the other tracks run to their own ends, unless this one was
// refused, or must be joined again.
func (r *reception) trackEnded(reader *trackReader, err error) {
	r.output.queue.tracks[reader.index].awaited = false
	if err != nil {
		r.err = cmp.Or(r.err, fmt.Errorf("track %.40q: %w", reader.name, err))
	}
	if r.running--; r.running == 0 || !reader.accepted || causeOf(err) == fellBehind {
		r.ended(r.err, reader.accepted)
	} else {
		r.progressed()
	}
}

// advance moves frames through the sequencers and on to the output. It returns
// when to call it again if nothing arrives before then, or zero, and whether
// the broadcast is over.
func (r *reception) advance(now time.Time) (wake time.Time, over bool, err error) {
	for _, reader := range r.readers {
		wake = earliest(wake, reader.sequencer.advance(now))
	}
	if !r.heard.IsZero() {
		end := r.heard.Add(wholeLull)
		if slices.ContainsFunc(r.readers, func(reader *trackReader) bool { return !reader.sequencer.idle() }) {
			end = r.heard.Add(brokenLull)
		}
		if wake = earliest(wake, end); !now.Before(end) {
			for _, reader := range r.readers {
				reader.sequencer.finish()
			}
			return wake, true, r.err
		}
	}
	if r.starting(now) {
		return earliest(wake, r.startBy), false, nil
	}
	due, err := r.output.advance(now)
	return earliest(wake, due), false, err
}

// starting holds the output back while a late subscriber's first frames are on
// their way, since a keyframe takes much longer to come than sound does.
func (r *reception) starting(now time.Time) bool {
	if r.startBy.IsZero() {
		return false
	}
	if slices.ContainsFunc(r.readers, (*trackReader).joining) && now.Before(r.startBy) && r.output.queue.bytes <= maxHeldBytes {
		return true
	}
	r.startBy = time.Time{}
	if slices.ContainsFunc(r.readers, (*trackReader).missedKeyframes) {
		r.output.startAtKeyframe()
	}
	return false
}

// earliest returns the earlier of two times, of which zero is never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
