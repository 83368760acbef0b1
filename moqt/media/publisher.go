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

	// maxReadAhead bounds the frames that are read and not yet due.
	maxReadAhead = 16 << 20

	// Above maxBacklog unacknowledged bytes in a track, playing pauses for
	// backlogPause. It is half of what makes MoQT drop a subscriber.
	maxBacklog   = 4 << 20
	backlogPause = 5 * time.Millisecond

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
// Its methods are called on its loop.
type Publisher struct {
	loop *transport.Loop
	cfg  PublisherConfig
	live bool

	catalog     *moqt.Track
	description catalog
	// reissue says that the catalog's next subscriber is the first since an Announce.
	reissue bool
	// lost is why there is no session, between a loss and the next one's acceptance.
	lost       error
	firstGroup uint64
	writers    []*trackWriter

	feed      *feed
	ahead     *mergeQueue
	sourceErr error // io.EOF, or why reading stopped

	state     publisherState
	startBy   time.Time // zero until the grace has begun
	timer     *transport.Timer
	clockZero time.Time // when a frame of time zero is due
}

// NewPublisher prepares a source's tracks and their catalog. It is called on the loop.
func NewPublisher(loop *transport.Loop, src *Source, cfg PublisherConfig) *Publisher {
	tracks := src.demuxer.Tracks()
	p := &Publisher{loop: loop, cfg: cfg, live: src.live, ahead: newMergeQueue(tracks)}
	// Counting from the clock puts a restarted publisher's groups after its earlier ones.
	// https://moq-wg.github.io/msf/draft-ietf-moq-msf.html#name-group-numbering
	p.firstGroup = uint64(max(loop.Now().UnixMilli(), 0))
	p.description = newCatalog(tracks, p.firstGroup)
	for i, info := range tracks {
		p.addTrack(p.description.Tracks[i].Name, info)
	}
	if i := slices.IndexFunc(tracks, func(t container.Track) bool { return t.Role == container.Video }); i >= 0 {
		for _, w := range p.writers {
			w.lead = p.writers[i]
		}
	}
	p.catalog = moqt.NewTrack(loop, moqt.FullName{Namespace: cfg.Namespace, Name: catalogName}, moqt.TrackConfig{OnSubscribers: p.catalogWanted})
	p.sourceErr = cmp.Or(p.writeCatalog(p.description), cfg.Layers.check())

	p.feed = newFeed(src, func() { loop.Post(p.step) })
	p.timer = loop.NewTimer(p.step)
	if p.sourceErr != nil {
		p.state = playing // to its end, where the error is reported
	}
	p.wake()
	return p
}

func (p *Publisher) addTrack(name string, info container.Track) {
	w := &trackWriter{name: name, info: info, next: moqt.Location{Group: p.firstGroup}}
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

// catalogWanted sends the catalog anew to the first subscriber in a session. That
// may be a relay whose own subscribers remain from an earlier session or run, and
// who would not fetch it again.
func (p *Publisher) catalogWanted(subscribers int) {
	if p.reissue && subscribers > 0 && p.state < ending {
		p.reissue = false
		_ = p.writeCatalog(p.description) // the same has been written before
	}
}

func (p *Publisher) writeCatalog(c catalog) error {
	group := uint64(max(p.loop.Now().UnixMilli(), 0))
	if info := p.catalog.Info(); info.HasLargest {
		group = max(group, info.Largest.Group+1)
	}
	subgroup := p.catalog.OpenSubgroup(moqt.Subgroup{Group: group, Priority: catalogPriority, EndOfGroup: true})
	defer subgroup.Close()
	return subgroup.Write(moqt.Object{Payload: c.encode()})
}

// Track returns the publisher's track of that name, or nil. It is meant to be
// a session's moqt.Handler.Tracks.
func (p *Publisher) Track(name moqt.FullName) *moqt.Track {
	if !slices.Equal(name.Namespace, p.cfg.Namespace) {
		return nil
	}
	if name.Name == catalogName {
		return p.catalog
	}
	for _, w := range p.writers {
		if w.name == name.Name {
			return w.track
		}
	}
	return nil
}

// Announce publishes the namespace in a session. The publisher ends, with an
// error, if that is refused or, without Reconnect, if the session is lost.
func (p *Publisher) Announce(s *moqt.Session) {
	if p.reissue = true; p.lost != nil {
		p.description.GeneratedAt = p.loop.Now().UnixMilli() // tells subscribers that there was a gap
	}
	s.PublishNamespace(p.cfg.Namespace, moqt.RequestHandler{
		OnAccept: func() {
			p.lost = nil
			if p.wake(); p.live {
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
	if final || !p.cfg.Reconnect || p.state >= ending {
		p.finish(err)
		return
	}
	if p.lost = err; !p.live && !p.cfg.Manual && p.sourceErr == nil {
		p.state, p.startBy, p.clockZero = waiting, time.Time{}, time.Time{}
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
		if !p.read() && (p.state != playing || !p.play()) {
			return
		}
	}
	p.wake()
}

func (p *Publisher) considerStart() {
	subscribed := 0
	for _, w := range p.writers {
		subscribed += min(w.subscribers, 1)
	}
	now := p.loop.Now()
	if !p.live && subscribed == 0 {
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

// read takes a frame from the source, if one is wanted and ready. A recording
// is read until its earliest frame is known; a live encoder is never kept waiting.
func (p *Publisher) read() bool {
	if p.sourceErr != nil || p.ahead.bytes >= maxReadAhead || p.ahead.settled() && (!p.live || p.state == playing) {
		return false
	}
	r, ok := p.feed.poll()
	if p.sourceErr = r.err; ok && r.err == nil {
		p.ahead.push(timedFrame{Frame: r.frame, time: p.writers[r.frame.Track].info.Time(r.frame.Ticks)})
	}
	return ok
}

// play sends the earliest frame if it is due.
func (p *Publisher) play() bool {
	next := p.ahead.peek()
	if next == nil {
		if errors.Is(p.sourceErr, io.EOF) {
			p.end(p.lost)
		} else if p.sourceErr != nil {
			p.end(p.sourceErr)
		}
		return false
	}
	now := p.loop.Now()
	if p.clockZero.IsZero() {
		p.clockZero = now.Add(-next.time)
	}
	if due := p.clockZero.Add(next.time); !p.live && now.Before(due) {
		p.timer.Reset(due)
		return false
	}
	w := p.writers[next.Track]
	if w.track.Backlog() > maxBacklog {
		p.timer.Reset(now.Add(backlogPause))
		return false
	}
	frame, err := w.write(p.ahead.pop())
	if err != nil {
		p.end(err)
		return false
	}
	notify(p.cfg.OnFrame, frame)
	return p.state == playing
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
			cause = cmp.Or(cause, p.writeCatalog(finalCatalog()))
			// The media has arrived, whatever becomes of this.
			p.catalog.End(moqt.DoneTrackEnded, "", func(error) { p.finish(cause) })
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
		p.feed.stop()
		p.timer.Stop()
	}
	p.state = state
}
