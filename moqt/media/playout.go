package media

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/plait-quic/plait/moqt/media/internal/container"
	"github.com/plait-quic/plait/transport"
)

const (
	// maxReadAhead bounds the frames that are read and not yet sent.
	maxReadAhead = 16 << 20

	// The network is too slow once the tracks have maxBacklog unacknowledged bytes,
	// which is half of what makes MoQT drop a subscriber, or a frame has gone
	// unacknowledged for maxLag. A frame that can wait does so for backlogPause.
	maxBacklog   = 4 << 20
	maxLag       = 3 * time.Second
	backlogPause = 5 * time.Millisecond

	// A live encoder that is maxLead ahead of the clock is not live. A fragment
	// of 250 frames, as x264 makes them, stays below it.
	maxLead = 20 * time.Second
	// One that is silent for maxSilence is probably filling a fragment.
	maxSilence = 3 * time.Second
)

var (
	errTooFast = errors.New("the input runs faster than real time, so viewers will miss most of it: give ffmpeg -re before -i")
	errSilent  = fmt.Errorf("the input has had no frame for %v: if the encoder is holding frames back for a long fragment, give ffmpeg %s",
		maxSilence, container.LiveFlags)
)

// A playout decides when each of a source's frames is sent, and which of a live
// source's are not.
type playout struct {
	loop    *transport.Loop
	live    bool
	writers []*trackWriter
	warn    func(error)

	feed  *feed
	ahead *mergeQueue
	err   error // io.EOF, or why reading stopped

	clockZero time.Time // when a frame of time zero is due
	// Each warning about a live encoder is given once.
	silence               *transport.Timer
	wasSilent, wasTooFast bool
}

// newPlayout starts reading. It calls wake on the loop when read may find more.
func newPlayout(loop *transport.Loop, src *Source, writers []*trackWriter, wake func(), warn func(error)) *playout {
	p := &playout{loop: loop, live: src.live, writers: writers, warn: warn, ahead: newMergeQueue(src.demuxer.Tracks())}
	p.feed = newFeed(src, func() { loop.Post(wake) })
	p.silence = loop.NewTimer(func() {
		p.wasSilent = true
		warn(errSilent)
	})
	p.expectFrame()
	if len(src.omitted) > 0 {
		loop.Post(func() { warn(errors.New("leaving out " + strings.Join(src.omitted, ", "))) })
	}
	return p
}

func (p *playout) expectFrame() {
	if p.live && !p.wasSilent && p.err == nil && p.ahead.bytes < maxReadAhead {
		p.silence.Reset(p.loop.Now().Add(maxSilence))
	} else {
		p.silence.Stop()
	}
}

func (p *playout) stop() {
	p.feed.stop()
	p.silence.Stop()
}

// pause makes a recording go on from its next frame, however much later.
func (p *playout) pause() { p.clockZero = time.Time{} }

func (p *playout) exhausted() bool { return p.err != nil && p.ahead.peek() == nil }

// read takes a frame from the source, if one is wanted and ready. A recording
// is read until its earliest frame is known, and a live encoder at once.
func (p *playout) read() bool {
	if p.err != nil || p.ahead.bytes >= maxReadAhead || !p.live && p.ahead.settled() {
		return false
	}
	r, ok := p.feed.poll()
	if !ok {
		return false
	}
	if p.err = r.err; r.err == nil {
		f := timedFrame{Frame: r.frame, time: p.writers[r.frame.Track].info.Time(r.frame.Ticks)}
		if p.ahead.push(f); p.live {
			p.watchPace(f)
		}
	}
	p.expectFrame()
	return true
}

func (p *playout) watchPace(f timedFrame) {
	if lead := p.due(f).Sub(p.loop.Now()); lead > maxLead && !p.wasTooFast {
		p.wasTooFast = true
		p.warn(errTooFast)
	}
}

// due returns when a frame is played in real time. The first sets the clock.
func (p *playout) due(f timedFrame) time.Time {
	if p.clockZero.IsZero() {
		p.clockZero = p.loop.Now().Add(-f.time)
	}
	return p.clockZero.Add(f.time)
}

// next returns the frame to hand to its writer now. Without one it returns when
// to ask again, which is zero if that depends on read, or why there are no more.
func (p *playout) next() (*timedFrame, time.Time, error) {
	f := p.ahead.peek()
	if f == nil {
		return nil, time.Time{}, p.err
	}
	now, due, w := p.loop.Now(), p.due(*f), p.writers[f.Track]
	if !p.live && now.Before(due) {
		return nil, due, nil
	}
	congested := p.congested(w, now)
	// Input that comes faster than real time loses nothing by waiting.
	if congested && (!p.live || now.Before(due)) {
		return nil, now.Add(backlogPause), nil
	}
	if congested && !w.dropping {
		p.warn(fmt.Errorf("the network is too slow for the track %s: dropping frames until it has caught up", w.name))
	}
	w.dropping = congested || w.dropping && !f.Key
	frame := p.ahead.pop()
	return &frame, time.Time{}, nil
}

// congested reports whether a track should send no more for now.
func (p *playout) congested(w *trackWriter, now time.Time) bool {
	own, all := w.track.Backlog(), 0
	for _, other := range p.writers {
		all += other.track.Backlog()
	}
	if all > maxBacklog && own >= all/len(p.writers) {
		return true
	}
	if w.dropping { // it starts afresh, or it would stop again at once
		return own > 0
	}
	return w.lag.measure(now, own) > maxLag
}

// A lagMeter times one byte of a track after another, from when it was written
// until it is acknowledged.
type lagMeter struct {
	written int
	mark    int // the byte being timed
	since   time.Time
}

// measure returns how long that byte has waited.
func (m *lagMeter) measure(now time.Time, backlog int) time.Duration {
	if backlog == 0 || m.written-backlog >= m.mark {
		m.mark, m.since = m.written, now
	}
	return now.Sub(m.since)
}
