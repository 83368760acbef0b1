package media

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/media/internal/container"
	"github.com/plait-quic/plait/transport"
)

const (
	// A relay is asked to hold the catalog's subscription for rendezvous. If it
	// will not, it is asked again after a pause that it may choose within bounds.
	rendezvous    = time.Hour
	minRetryPause = 500 * time.Millisecond
	maxRetryPause = 10 * time.Second

	// interleaveWait is how long a frame waits for an earlier one of another
	// track. Past it the output is less tidy, and no less complete.
	interleaveWait = 500 * time.Millisecond

	defaultResume = 30 * time.Second

	// Some relays never pass the end of a track on. After the last catalog, the
	// broadcast is over once nothing has come for wholeLull, or for brokenLull if
	// part of a group is outstanding.
	wholeLull, brokenLull = 3 * time.Second, 20 * time.Second
)

// A SubscriberConfig says what to receive. Its callbacks run on the loop, and may be nil.
type SubscriberConfig struct {
	Namespace moqt.Namespace
	// Output gets the publisher's container, from a goroutine of its own. If it
	// falls 64 MiB behind, the subscriber ends. If it is an io.WriterAt, an IVF
	// header at offset 0 is corrected at the end. It may be nil.
	Output io.Writer
	// Resume is how long to wait for a broadcast to come back once the relay has
	// given it up: by default 30 seconds, and not at all if negative.
	Resume time.Duration

	// OnSubscribed is called when every media track's subscription is accepted,
	// and again whenever the broadcast has resumed.
	OnSubscribed func(tracks []string)
	// OnArrival is called when a frame is whole.
	OnArrival func(Frame)
	// OnFrame is called for each track's frames in decode order.
	OnFrame func(Frame)
	// OnSkip is called when a frame will never come. The track resumes at its next keyframe.
	OnSkip func(track string, missing moqt.Location)
	// OnInterrupted is called when the wait that Resume bounds begins.
	OnInterrupted func(error)
	// OnDone is called once, last: with nil when every track has ended, or after Stop.
	OnDone func(error)
}

// A Subscriber receives the tracks of a namespace's catalog, from their newest
// keyframes on. Except for Close, its methods are called on the session's loop.
type Subscriber struct {
	session *moqt.Session
	cfg     SubscriberConfig
	timer   *transport.Timer
	output  *spool // nil without an Output

	catalog *moqt.Subscription
	// latest is the catalog that the readers follow.
	latest  moqt.Object
	readers []*trackReader // nil while there is no broadcast
	tracks  []container.Track
	muxer   container.Muxer
	ordered *mergeQueue
	splicer

	accepted, running int   // media subscriptions
	trackErr          error // of the first track that ended badly
	// interruption is why the broadcast is awaited, until giveUpAt.
	interruption error
	giveUpAt     time.Time
	// heard is when anything last came, and is zero before the last catalog.
	heard time.Time
	// complete says that the publisher has ended the broadcast for good.
	complete, stopping, done bool
}

// Subscribe waits for a namespace to be published and receives it. It is called on the session's loop.
func Subscribe(session *moqt.Session, cfg SubscriberConfig) *Subscriber {
	s := &Subscriber{session: session, cfg: cfg}
	s.timer = session.Loop().NewTimer(s.step)
	if cfg.Output != nil {
		s.output = newSpool(cfg.Output)
	}
	s.requestCatalog()
	return s
}

// Stop hands the frames that are in order to the output, and unsubscribes. OnDone follows.
func (s *Subscriber) Stop() {
	if !s.done {
		s.stopping = true
		s.timer.Reset(s.now())
	}
}

// Close stops the subscriber if it is not done, waits until the output has been
// given everything, and returns the output's error. It is called off the loop,
// and does not close the output.
func (s *Subscriber) Close() error {
	s.session.Loop().Do(func() { s.finish(nil) })
	if s.output == nil {
		return nil
	}
	return s.output.wait()
}

func (s *Subscriber) now() time.Time { return s.session.Loop().Now() }

func (s *Subscriber) requestCatalog() {
	if s.catalog != nil {
		s.catalog.Cancel()
	}
	var this *moqt.Subscription
	name := moqt.FullName{Namespace: s.cfg.Namespace, Name: catalogName}
	this = s.session.Subscribe(name, moqt.SubscribeOptions{Wait: rendezvous, Join: 1, Priority: 1}, moqt.TrackHandler{
		OnObject: func(o moqt.Object) {
			// Later objects of a group are changes, which one container cannot follow.
			if !s.done && o.ID == 0 && o.Status == moqt.StatusNormal {
				s.takeCatalog(o)
			}
		},
		OnEnd: func(err error) {
			if s.catalog == this {
				s.catalogEnded(err)
			}
		},
	})
	s.catalog = this
}

func (s *Subscriber) takeCatalog(o moqt.Object) {
	if s.readers != nil && (o.Group <= s.latest.Group || bytes.Equal(o.Payload, s.latest.Payload)) {
		return
	}
	entries, err := parseCatalog(o.Payload)
	s.complete = errors.Is(err, errBroadcastEnded)
	switch {
	case s.readers != nil && s.complete:
		s.heard = s.now()
		s.step()
		return
	case s.readers != nil && (err != nil || entries[0].FirstGroup == nil):
		return // only Plait's publisher is known to mean a gap by a new catalog
	case s.complete && s.interruption != nil:
		s.finish(s.interruption)
		return
	case err == nil:
		s.latest, err = o, s.subscribeTracks(entries)
	}
	if err != nil {
		s.finish(fmt.Errorf("the catalog of %v: %w", s.cfg.Namespace, err))
	}
}

func (s *Subscriber) catalogEnded(err error) {
	s.catalog = nil
	refusal, refused := errors.AsType[*moqt.RequestError](err)
	switch {
	case s.done || s.stopping:
	case s.readers != nil:
		s.complete = s.complete || err == nil
	case refused && (refusal.Code == moqt.CodeTimeout || refusal.Code == moqt.CodeDoesNotExist):
		s.timer.Reset(s.now().Add(min(max(refusal.Retry, minRetryPause), maxRetryPause)))
	case s.interruption != nil && passing(err):
		s.timer.Reset(s.now().Add(minRetryPause))
	case s.interruption != nil && err == nil:
		s.finish(s.interruption)
	default:
		s.finish(fmt.Errorf("the catalog of %v: %w", s.cfg.Namespace, cmp.Or(err, errors.New("its track ended without one"))))
	}
}

// passing reports whether a subscription's error may only mean that its publisher is away.
func passing(err error) bool {
	if done, ok := errors.AsType[*moqt.DoneError](err); ok {
		return done.Status == moqt.DoneInternalError || done.Status == moqt.DoneGoingAway
	}
	refusal, ok := errors.AsType[*moqt.RequestError](err)
	return ok && slices.Contains([]moqt.RequestCode{moqt.CodeInternalError, moqt.CodeTimeout, moqt.CodeDoesNotExist}, refusal.Code)
}

var errOtherTracks = errors.New("the broadcast has come back with other tracks or codecs, which the output cannot hold")

// subscribeTracks starts the readers, in place of those that there are.
func (s *Subscriber) subscribeTracks(entries []catalogTrack) (err error) {
	tracks := make([]container.Track, len(entries))
	names := make([]moqt.FullName, len(entries))
	for i, entry := range entries {
		tracks[i], names[i] = entry.describe(), moqt.FullName{Namespace: s.cfg.Namespace, Name: entry.Name}
		if entry.Namespace != "" {
			if names[i].Namespace, err = moqt.ParseNamespace(entry.Namespace); err != nil {
				return err
			}
		}
	}
	if s.muxer == nil {
		err = s.beginOutput(tracks)
	} else if err = s.dropReaders(); err == nil && !slices.EqualFunc(s.tracks, tracks, container.Track.ContinuesWith) {
		err = errOtherTracks
	}
	if err != nil {
		return err
	}
	s.heard = time.Time{}
	s.splice(len(tracks), entries[0].FirstGroup)
	s.ordered, s.accepted, s.running, s.trackErr = newMergeQueue(tracks), 0, len(tracks), nil
	for i, entry := range entries {
		s.readers = append(s.readers, newTrackReader(s, i, names[i], tracks[i], entry.FirstGroup))
	}
	return nil
}

func (s *Subscriber) beginOutput(tracks []container.Track) error {
	muxer, err := container.NewMuxer(tracks)
	if err != nil {
		return err
	}
	if s.muxer, s.tracks = muxer, tracks; s.output == nil {
		return nil
	}
	return s.output.write(muxer.Header())
}

// dropReaders unsubscribes, and writes the frames that are in order.
func (s *Subscriber) dropReaders() (err error) {
	for _, r := range s.readers {
		r.cancel()
	}
	s.readers = nil
	for err == nil && s.ordered != nil && s.ordered.peek() != nil {
		err = s.write()
	}
	return err
}

func (s *Subscriber) trackAccepted() {
	if s.accepted++; s.accepted == len(s.readers) {
		s.interruption = nil
		var names []string
		for _, r := range s.readers {
			names = append(names, r.name)
		}
		notify(s.cfg.OnSubscribed, names)
	}
}

// trackEnded lets the other tracks run to their own ends, unless this one was refused.
func (s *Subscriber) trackEnded(r *trackReader, err error) {
	s.ordered.tracks[r.index].awaited = false
	if err != nil {
		s.trackErr = cmp.Or(s.trackErr, fmt.Errorf("track %.40q: %w", r.name, err))
	}
	if s.running--; s.running == 0 || !r.accepted {
		s.tracksEnded(r.accepted || s.resumed)
	} else {
		s.step()
	}
}

// tracksEnded waits for the broadcast to come back, unless it is over. The pause
// before asking gives the publisher's last catalog time to say that it is.
func (s *Subscriber) tracksEnded(began bool) {
	if !began || s.complete || s.stopping || s.cfg.Resume < 0 || !passing(s.trackErr) {
		s.finish(s.trackErr)
		return
	}
	if err := s.dropReaders(); err != nil {
		s.finish(err)
		return
	}
	s.timer.Reset(s.now().Add(minRetryPause))
	if s.interruption == nil {
		s.interruption, s.giveUpAt = s.trackErr, s.now().Add(cmp.Or(s.cfg.Resume, defaultResume))
		notify(s.cfg.OnInterrupted, s.interruption)
	}
}

// step does whatever is due.
func (s *Subscriber) step() {
	switch {
	case s.done:
	case s.stopping:
		s.finish(nil)
	case s.readers != nil:
		s.advance()
	case s.interruption == nil:
		s.requestCatalog()
	case s.now().Before(s.giveUpAt):
		s.requestCatalog()
		s.timer.Reset(s.giveUpAt)
	default:
		s.finish(s.interruption)
	}
}

// advance moves frames through the sequencers and on to the output.
func (s *Subscriber) advance() {
	now := s.now()
	var wake time.Time
	wakeBy := func(at time.Time) {
		if wake.IsZero() || !at.IsZero() && at.Before(wake) {
			wake = at
		}
	}
	for _, r := range s.readers {
		wakeBy(r.sequencer.advance(now))
	}
	if !s.heard.IsZero() {
		end := s.heard.Add(wholeLull)
		if slices.ContainsFunc(s.readers, func(r *trackReader) bool { return !r.sequencer.idle() }) {
			end = s.heard.Add(brokenLull)
		}
		if wakeBy(end); !now.Before(end) {
			for _, r := range s.readers {
				r.sequencer.finish()
			}
			s.finish(s.trackErr)
			return
		}
	}
	for s.ordered.peek() != nil {
		due := s.ordered.waitingSince().Add(interleaveWait)
		if !s.ordered.settled() && s.ordered.bytes <= maxHeldBytes && now.Before(due) {
			wakeBy(due)
			break
		}
		if err := s.write(); err != nil {
			s.finish(err)
			return
		}
	}
	switch {
	case s.stopping: // a callback asked for it, and the timer is set
	case wake.IsZero():
		s.timer.Stop()
	default:
		s.timer.Reset(wake)
	}
}

// write hands the earliest frame to the output.
func (s *Subscriber) write() error {
	f := s.ordered.pop()
	if s.output == nil {
		return nil
	}
	f.Ticks = s.place(&s.tracks[f.Track], f)
	return s.output.write(s.muxer.Append(nil, f.Frame))
}

func (s *Subscriber) finish(err error) {
	if s.done {
		return
	}
	s.done = true
	s.timer.Stop()
	if s.catalog != nil {
		s.catalog.Cancel()
	}
	if errors.Is(err, errOutputStalled) {
		s.ordered = nil
	}
	err = cmp.Or(err, s.dropReaders())
	var header []byte
	if s.muxer != nil {
		header = s.muxer.FinalHeader()
	}
	if s.output != nil {
		s.output.close(header)
	}
	notify(s.cfg.OnDone, err)
}
