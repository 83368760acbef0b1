package media

import (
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
	// startGrace is how long the start waits for the remaining tracks to be
	// subscribed to: after the first of a recording, or a live source's announcement.
	startGrace = 2 * time.Second

	// framesPerTurn is how many frames are read or sent before the loop does other work.
	framesPerTurn = 64
)

// A PublisherConfig says how to publish a source. Its callbacks run on the
// loop, and may be nil.
type PublisherConfig struct {
	Namespace moqt.Namespace
	// Layers is the video's temporal pattern. Each layer gets a subgroup.
	Layers Layers
	// Manual leaves it to Publisher.Start to begin playing.
	Manual bool
	// Reconnect says that a lost session will be replaced, so that its loss does
	// not end the publisher. Until the next Announce a live source plays on
	// unheard, and a recording waits as it does at its start.
	Reconnect bool

	// OnAnnounced is called when the peer has accepted the namespace.
	OnAnnounced func()
	// OnStart is called when playing begins, or a recording goes on.
	OnStart func()
	// OnFrame is called for each frame that is written.
	OnFrame func(Frame)
	// OnWarning is told, in words for a user, of what does not stop the broadcast
	// and may spoil it: tracks left out, frames dropped, a live encoder's pace.
	OnWarning func(error)
	// OnDone is called once, last: with nil when the end has been delivered.
	// The session can then be closed.
	OnDone func(error)
}

type publisherState int

const (
	waiting publisherState = iota
	playing
	ending
	ended
)

// A Publisher plays a source to the subscribers of its tracks.
//
// A recording starts when all its tracks are subscribed to, or two seconds after
// the first is. A live source gives subscribers who were waiting for it as long.
//
// If the network is too slow, a recording slows down with it. A live source is
// never kept waiting: its tracks drop frames, and go on at a keyframe.
//
// Its methods are called on its loop.
type Publisher struct {
	loop *transport.Loop
	cfg  PublisherConfig

	catalog *catalogWriter
	// announcements counts those that have not ended. lost is why there is none,
	// between a loss and the next one's acceptance.
	announcements int
	lost          error

	playout *playout
	writers []*trackWriter

	state   publisherState
	startBy time.Time // zero until the grace has begun
	timer   *transport.Timer
}

// NewPublisher prepares a source's tracks and their catalog. It is called on the loop.
func NewPublisher(loop *transport.Loop, src *Source, cfg PublisherConfig) *Publisher {
	tracks := src.demuxer.Tracks()
	p := &Publisher{loop: loop, cfg: cfg}
	// Counting from the clock puts a restarted publisher's groups after its earlier ones.
	// https://moq-wg.github.io/msf/draft-ietf-moq-msf.html#name-group-numbering
	firstGroup := uint64(max(loop.Now().UnixMilli(), 0))
	p.catalog = newCatalogWriter(loop, cfg.Namespace, newCatalog(tracks, firstGroup))
	for i, info := range tracks {
		p.addTrack(p.catalog.current.Tracks[i].Name, info, firstGroup)
	}
	if i := slices.IndexFunc(tracks, isVideo); i >= 0 {
		for _, w := range p.writers {
			w.lead = p.writers[i]
		}
	}
	p.timer = loop.NewTimer(p.step)
	p.playout = newPlayout(loop, src, p.writers, p.step, func(err error) { notify(cfg.OnWarning, err) })
	if err := cmp.Or(p.catalog.write(), cfg.Layers.check()); err != nil {
		p.state, p.playout.err = playing, err // to its end, where the error is reported
	}
	p.wake()
	return p
}

func (p *Publisher) addTrack(name string, info container.Track, firstGroup uint64) {
	w := &trackWriter{name: name, info: info, next: moqt.Location{Group: firstGroup}}
	if info.Role == container.Video {
		w.layers = p.cfg.Layers
	}
	cfg := moqt.TrackConfig{OnSubscribers: func(n int) {
		w.subscribers = n
		p.wake()
	}}
	if info.Packaging == container.LOC {
		cfg.Properties = cfg.Properties.WithUint(propertyTimescale, uint64(info.Timescale))
	}
	w.track = moqt.NewTrack(p.loop, moqt.FullName{Namespace: p.cfg.Namespace, Name: name}, cfg)
	p.writers = append(p.writers, w)
}

// Track returns the publisher's track of that name, or nil. It is meant to be
// a session's moqt.Handler.Tracks.
func (p *Publisher) Track(name moqt.FullName) *moqt.Track {
	if !slices.Equal(name.Namespace, p.cfg.Namespace) {
		return nil
	}
	if name.Name == catalogName {
		return p.catalog.track
	}
	for _, w := range p.writers {
		if w.name == name.Name {
			return w.track
		}
	}
	return nil
}

// Announce publishes the namespace in a session, beside any others, as after a
// GOAWAY. The publisher ends, with an error, if that is refused or, without
// Reconnect, if its last session is lost.
func (p *Publisher) Announce(s *moqt.Session) {
	p.announcements++
	if p.catalog.reissue = true; p.lost != nil {
		p.catalog.current.GeneratedAt = p.loop.Now().UnixMilli() // tells subscribers that there was a gap
	}
	s.PublishNamespace(p.cfg.Namespace, moqt.RequestHandler{
		OnAccept: func() {
			p.lost = nil
			if p.wake(); p.playout.live {
				p.startBy = p.loop.Now().Add(startGrace)
			}
			if p.cfg.OnAnnounced != nil && p.state != ended {
				p.cfg.OnAnnounced()
			}
		},
		OnEnd: p.withdrawn,
	})
}

// withdrawn takes the end of the announcement.
func (p *Publisher) withdrawn(err error) {
	refusal, refused := errors.AsType[*moqt.RequestError](err)
	final := refused && refusal.Code != moqt.CodeGoingAway || errors.As(err, new(*moqt.ResetError))
	err = fmt.Errorf("publishing %v: %w", p.cfg.Namespace, cmp.Or(err, moqt.ErrClosed))
	switch p.announcements--; {
	case !final && p.announcements > 0:
	case final || !p.cfg.Reconnect || p.state >= ending:
		p.finish(err)
	default:
		if p.lost = err; !p.playout.live && !p.cfg.Manual && !p.playout.exhausted() {
			p.state, p.startBy = waiting, time.Time{}
			p.playout.pause()
		}
	}
}

// Start begins playing now, whoever is subscribed.
func (p *Publisher) Start() {
	if p.state != waiting {
		return
	}
	p.state = playing
	p.wake()
	if p.cfg.OnStart != nil {
		p.cfg.OnStart()
	}
}

// Stop ends the tracks after the frames already written. OnDone follows.
func (p *Publisher) Stop() { p.end(nil) }

func (p *Publisher) wake() {
	if p.state < ending {
		p.timer.Reset(p.loop.Now())
	}
}

// step does whatever is due.
func (p *Publisher) step() {
	if p.state >= ending {
		return
	}
	if p.state == waiting && !p.cfg.Manual {
		p.considerStart()
	}
	for range framesPerTurn {
		read := p.playout.read()
		if read && !p.playout.live {
			continue // a recording's earliest frame may be yet to come
		}
		if played := p.state == playing && p.play(); !read && !played || p.state >= ending {
			return
		}
	}
	p.wake()
}

// play sends the earliest frame if it is due.
func (p *Publisher) play() bool {
	f, due, err := p.playout.next()
	switch {
	case errors.Is(err, io.EOF):
		p.end(p.lost)
	case err != nil:
		p.end(err)
	case f != nil:
		return p.send(*f)
	case !due.IsZero():
		p.timer.Reset(due)
	}
	return false
}

func (p *Publisher) send(f timedFrame) bool {
	w := p.writers[f.Track]
	if w.dropping {
		if err := w.endGroup(); err != nil {
			p.end(err)
		}
	} else if frame, err := w.write(f); err != nil {
		p.end(err)
	} else {
		notify(p.cfg.OnFrame, frame)
	}
	return p.state == playing
}

func (p *Publisher) considerStart() {
	subscribed := 0
	for _, w := range p.writers {
		subscribed += min(w.subscribers, 1)
	}
	now := p.loop.Now()
	if !p.playout.live && subscribed == 0 {
		p.startBy = time.Time{}
	} else if subscribed > 0 && p.startBy.IsZero() {
		p.startBy = now.Add(startGrace)
	}
	switch {
	case subscribed == len(p.writers), !p.startBy.IsZero() && !now.Before(p.startBy):
		p.Start()
	case !p.startBy.IsZero():
		p.timer.Reset(p.startBy)
	}
}

// end ends the media tracks and then, once they are delivered, the catalog.
// https://moq-wg.github.io/msf/draft-ietf-moq-msf.html#name-ending-a-live-broadcast
func (p *Publisher) end(cause error) {
	if p.state >= ending {
		return
	}
	p.leave(ending)
	status, reason := moqt.DoneTrackEnded, ""
	if cause != nil {
		status, reason = moqt.DoneInternalError, "the publisher's input failed"
	}
	left := len(p.writers)
	delivered := func(err error) {
		cause = cmp.Or(cause, err)
		if left--; left == 0 {
			p.catalog.end(func() { p.finish(cause) })
		}
	}
	for _, w := range p.writers {
		cause = cmp.Or(cause, w.endGroup())
		w.track.End(status, reason, delivered)
	}
}

func (p *Publisher) finish(err error) {
	if p.state != ended {
		p.leave(ended)
		notify(p.cfg.OnDone, err)
	}
}

// leave stops playing, for a later state.
func (p *Publisher) leave(state publisherState) {
	if p.state < ending {
		p.playout.stop()
		p.catalog.stop()
		p.timer.Stop()
	}
	p.state = state
}
