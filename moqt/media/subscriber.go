package media

import (
	"cmp"
	"errors"
	"fmt"
	"io"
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
)

// A SubscriberConfig says what to receive. Its callbacks run on the loop, and may be nil.
type SubscriberConfig struct {
	Namespace moqt.Namespace
	// Output gets the publisher's container, from a goroutine of its own. If it
	// falls 64 MiB behind, the subscriber ends. If it is an io.WriterAt, an IVF
	// header at offset 0 is corrected at the end. It may be nil.
	Output io.Writer

	// OnSubscribed is called when every media track's subscription is accepted.
	OnSubscribed func(tracks []string)
	// OnArrival is called when a frame is whole.
	OnArrival func(Frame)
	// OnFrame is called for each track's frames in decode order.
	OnFrame func(Frame)
	// OnSkip is called when a frame will never come. The track resumes at its next keyframe.
	OnSkip func(track string, missing moqt.Location)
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
	readers []*trackReader
	muxer   container.Muxer
	ordered *mergeQueue

	accepted, running int   // media subscriptions
	trackErr          error // of the first track that ended badly
	stopping, done    bool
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
	name := moqt.FullName{Namespace: s.cfg.Namespace, Name: catalogName}
	s.catalog = s.session.Subscribe(name, moqt.SubscribeOptions{Wait: rendezvous, Join: 1, Priority: 1}, moqt.TrackHandler{
		OnObject: func(o moqt.Object) {
			// Later objects of a group are changes, which one container cannot follow.
			if s.done || s.muxer != nil || o.ID != 0 || o.Status != moqt.StatusNormal {
				return
			}
			if err := s.subscribeTracks(o.Payload); err != nil {
				s.finish(fmt.Errorf("the catalog of %v: %w", s.cfg.Namespace, err))
			}
		},
		OnEnd: func(err error) {
			s.catalog = nil
			refusal, refused := errors.AsType[*moqt.RequestError](err)
			switch {
			case s.done || s.stopping || s.muxer != nil:
			case refused && (refusal.Code == moqt.CodeTimeout || refusal.Code == moqt.CodeDoesNotExist):
				s.timer.Reset(s.now().Add(min(max(refusal.Retry, minRetryPause), maxRetryPause)))
			default:
				s.finish(fmt.Errorf("the catalog of %v: %w", s.cfg.Namespace, cmp.Or(err, errors.New("its track ended without one"))))
			}
		},
	})
}

func (s *Subscriber) subscribeTracks(catalog []byte) error {
	entries, err := parseCatalog(catalog)
	if err != nil {
		return err
	}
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
	if s.muxer, err = container.NewMuxer(tracks); err != nil {
		s.muxer = nil
		return err
	}
	s.ordered, s.running = newMergeQueue(tracks), len(tracks)
	for i, entry := range entries {
		s.readers = append(s.readers, newTrackReader(s, i, names[i], tracks[i], entry.FirstGroup))
	}
	if s.output != nil {
		return s.output.write(s.muxer.Header())
	}
	return nil
}

func (s *Subscriber) trackAccepted() {
	if s.accepted++; s.accepted == len(s.readers) {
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
		s.finish(s.trackErr)
	}
	s.step()
}

// step does whatever is due.
func (s *Subscriber) step() {
	switch {
	case s.done:
	case s.stopping:
		s.finish(nil)
	case s.muxer != nil:
		s.advance()
	case s.catalog == nil:
		s.requestCatalog()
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
	for _, r := range s.readers {
		r.cancel()
	}
	var header []byte
	if s.muxer != nil {
		var writeErr error
		for !errors.Is(err, errOutputStalled) && writeErr == nil && s.ordered.peek() != nil {
			writeErr = s.write()
		}
		err, header = cmp.Or(err, writeErr), s.muxer.FinalHeader()
	}
	if s.output != nil {
		s.output.close(header)
	}
	notify(s.cfg.OnDone, err)
}
