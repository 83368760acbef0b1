package media

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/transport"
)

const defaultResume = 30 * time.Second

// A SubscriberConfig says what to receive. Its callbacks run on the loop, and may be nil.
type SubscriberConfig struct {
	Namespace moqt.Namespace
	// Output gets the publisher's container, from a goroutine of its own. If it
	// falls 64 MiB behind, the subscriber ends. If it is an io.WriterAt, an IVF
	// header at offset 0 is corrected at the end. It may be nil.
	Output io.Writer
	// Resume is how long to wait for a broadcast to come back once the relay has
	// given it up, or a new session lacks it: by default 30 seconds. If it is
	// negative, the subscriber gives up with the relay.
	Resume time.Duration
	// Reconnect says that a lost session will be replaced, so that its loss does
	// not end the subscriber, which waits for Resubscribe or Stop.
	Reconnect bool

	// OnSubscribed is called when every media track's subscription is accepted,
	// and again whenever the broadcast has resumed.
	OnSubscribed func(tracks []string)
	// OnArrival is called when a frame is whole.
	OnArrival func(Frame)
	// OnFrame is called for each track's frames in decode order.
	OnFrame func(Frame)
	// OnSkip is called when a frame will never come. The track resumes at its next keyframe.
	OnSkip func(track string, missing moqt.Location)
	// OnInterrupted is called when the relay has given the broadcast or this
	// subscriber up, and the wait that Resume bounds begins.
	OnInterrupted func(error)
	// OnDone is called once, last: with nil when every track has ended, or after Stop.
	OnDone func(error)
}

// A Subscriber receives the tracks of a namespace's catalog, from their newest
// keyframes on. Except for Close, its methods are called on the session's loop.
type Subscriber struct {
	loop   *transport.Loop
	cfg    SubscriberConfig
	timer  *transport.Timer
	output *output

	catalog   *catalogReader
	reception *reception // nil while there is no broadcast
	// latest is the catalog that is or was last followed, and run its first
	// group, which tells the runs of Plait's publisher apart.
	latest moqt.Object
	run    *uint64

	// interruption is why the broadcast is awaited, until giveUpAt unless that is zero.
	interruption error
	giveUpAt     time.Time
	// complete says that the publisher has ended the broadcast for good.
	complete, stopping, done bool
}

// Subscribe waits for a namespace to be published and receives it. It is called on the session's loop.
func Subscribe(session *moqt.Session, cfg SubscriberConfig) *Subscriber {
	s := &Subscriber{loop: session.Loop(), cfg: cfg, output: newOutput(cfg.Output)}
	s.timer = s.loop.NewTimer(s.step)
	s.catalog = newCatalogReader(s.loop, cfg.Namespace, s.takeCatalog, s.catalogEnded)
	s.catalog.ask(session)
	return s
}

// Resubscribe goes on in another session of the same loop, after the last was
// lost or sent GOAWAY. Tracks that still flow do so until the new session has
// the broadcast.
func (s *Subscriber) Resubscribe(session *moqt.Session) {
	if s.done || s.stopping {
		return
	}
	if s.catalog.ask(session); s.interruption != nil {
		s.awaitBroadcast()
	}
}

// Session returns the session in which tracks are being received, or nil.
func (s *Subscriber) Session() *moqt.Session {
	if s.reception == nil {
		return nil
	}
	return s.reception.session
}

// Stop hands the frames that are in order to the output, and unsubscribes. OnDone follows.
func (s *Subscriber) Stop() {
	if !s.done {
		s.stopping = true
		s.timer.Reset(s.loop.Now())
	}
}

// Close stops the subscriber if it is not done, waits until the output has been
// given everything, and returns the output's error. It is called off the loop,
// and does not close the output.
func (s *Subscriber) Close() error {
	s.loop.Do(func() { s.finish(nil) })
	if s.output.spool == nil {
		return nil
	}
	return s.output.spool.wait()
}

// moving reports whether the tracks are in an earlier session than the catalog.
func (s *Subscriber) moving() bool { return s.reception != nil && s.Session() != s.catalog.session }

func (s *Subscriber) takeCatalog(o moqt.Object) {
	following := s.reception != nil && !s.moving()
	if following && (o.Group <= s.latest.Group || bytes.Equal(o.Payload, s.latest.Payload)) {
		return
	}
	entries, err := parseCatalog(o.Payload)
	s.complete = errors.Is(err, errBroadcastEnded)
	switch {
	case s.reception != nil && s.complete:
		s.reception.expectEnd()
		s.step()
		return
	case s.reception != nil && err != nil, following && entries[0].FirstGroup == nil:
		return // only Plait's publisher is known to mean a gap by a new catalog
	case s.complete && s.interruption != nil:
		s.finish(s.interruption)
		return
	case errors.Is(err, errNoTracksYet):
		return
	case err == nil:
		s.latest, err = o, s.receive(entries)
	}
	if err != nil {
		s.finish(fmt.Errorf("the catalog of %v: %w", s.cfg.Namespace, err))
	}
}

func (s *Subscriber) catalogEnded(err error) {
	switch cause := causeOf(err); {
	case s.stopping:
	case s.reception != nil && (cause == finished || !s.moving()):
		s.complete = s.complete || cause == finished
	case cause == sessionOver && s.cfg.Reconnect:
		s.giveUpAt = time.Time{}
	case cause == publisherAway && (s.interruption != nil || s.moving()):
		s.catalog.askAgain(minRetryPause)
	case cause == finished && s.interruption != nil:
		s.finish(s.interruption)
	default:
		s.finish(fmt.Errorf("the catalog of %v: %w", s.cfg.Namespace, cmp.Or(err, errors.New("its track ended without one"))))
	}
}

// receive subscribes to a catalog's tracks, in place of those that there are.
func (s *Subscriber) receive(entries []catalogTrack) error {
	run := entries[0].FirstGroup
	// Another's publisher is surely the same only if its tracks are still flowing.
	sameRun := run == nil && s.run == nil && s.moving() || run != nil && s.run != nil && *run == *s.run
	if err := s.dropReception(); err != nil {
		return err
	}
	r, err := newReception(s.catalog.session, &s.cfg, s.output, entries, sameRun, receptionEvents{
		subscribed: s.subscribed, progressed: s.step, ended: s.tracksEnded, failed: s.finish,
	})
	s.reception, s.run = r, run
	return err
}

// dropReception unsubscribes, and writes the frames that are in order.
func (s *Subscriber) dropReception() error {
	if s.reception != nil {
		s.reception.cancel()
		s.reception = nil
	}
	return s.output.flush()
}

func (s *Subscriber) subscribed(tracks []string) {
	s.interruption, s.giveUpAt = nil, time.Time{}
	notify(s.cfg.OnSubscribed, tracks)
}

// tracksEnded waits for the broadcast to come back, unless it is over.
func (s *Subscriber) tracksEnded(err error, began bool) {
	cause, moving := causeOf(err), s.moving()
	replaced := cause == sessionOver && (s.cfg.Reconnect || moving)
	passing := (cause == publisherAway && (began || s.output.resumed) || cause == fellBehind) && (s.cfg.Resume >= 0 || moving)
	if s.complete || s.stopping || !replaced && !passing {
		s.finish(err)
		return
	}
	if err := s.dropReception(); err != nil {
		s.finish(err)
		return
	}
	first := s.interruption == nil
	switch s.interruption = cmp.Or(s.interruption, err); {
	case moving:
		s.awaitBroadcast()
	case replaced:
		s.giveUpAt = time.Time{}
	default:
		// The pause gives the publisher's last catalog time to say that it is over.
		s.catalog.askAgain(minRetryPause)
		if first {
			s.awaitBroadcast()
			notify(s.cfg.OnInterrupted, err)
		} else {
			s.step()
		}
	}
}

func (s *Subscriber) awaitBroadcast() {
	wait := s.cfg.Resume
	if wait <= 0 { // a new session needs time in any case
		wait = defaultResume
	}
	s.giveUpAt = s.loop.Now().Add(wait)
	s.timer.Reset(s.giveUpAt)
}

// step does whatever is due.
func (s *Subscriber) step() {
	switch {
	case s.done:
	case s.stopping:
		s.finish(nil)
	case s.reception != nil:
		s.advance()
	case s.giveUpAt.IsZero():
	case s.loop.Now().Before(s.giveUpAt):
		s.timer.Reset(s.giveUpAt)
	default:
		s.finish(fmt.Errorf("%v has not come back: %w", s.cfg.Namespace, s.interruption))
	}
}

func (s *Subscriber) advance() {
	wake, over, err := s.reception.advance(s.loop.Now())
	switch {
	case over || err != nil:
		s.finish(err)
	case s.stopping: // a callback asked for it, and the timer is set
	case wake.IsZero():
		s.timer.Stop()
	default:
		s.timer.Reset(wake)
	}
}

func (s *Subscriber) finish(err error) {
	if s.done {
		return
	}
	s.done = true
	s.timer.Stop()
	s.catalog.stop()
	if errors.Is(err, errOutputStalled) {
		s.output.queue = newMergeQueue(nil) // a later frame must not follow a hole
	}
	err = cmp.Or(err, s.dropReception())
	s.output.close()
	notify(s.cfg.OnDone, err)
}
