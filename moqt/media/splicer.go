package media

import (
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/media/internal/container"
)

// spliceGap is the least that separates two runs in the output. It is longer than an encoder
// reorders, so that presentation times ascend as decode times do.
const spliceGap = time.Second / 2

// A splicer makes one timeline of a broadcast that was interrupted. If the same
// run of the publisher goes on, its times stand and what comes twice is dropped.
// A new run's clock starts over, so its times are moved to follow the last.
type splicer struct {
	seams   []seam
	resumed bool

	shift  time.Duration // is added to the run's times
	rebase bool          // the next frame decides the shift
	end    time.Duration // the latest time written
}

// A seam is where one track has got to.
type seam struct {
	last moqt.Location
	// open says that there has been no new frame since an interruption.
	emitted, open bool
	skipped       *moqt.Location // the last that was reported

	ticks   int64 // of the last frame written
	written bool
}

// splice precedes the frames of each set of subscriptions, to the same run or another.
func (s *splicer) splice(tracks int, same bool) {
	if s.resumed = s.seams != nil; !s.resumed {
		s.seams = make([]seam, tracks)
		return
	}
	for i := range s.seams {
		t := &s.seams[i]
		t.open = t.open || t.emitted
		t.emitted = t.emitted && same
		s.rebase = s.rebase || t.written && !same
	}
}

// admit reports whether a track's next frame in order is new and, if it is the
// first after a gap, where that began.
func (s *splicer) admit(track int, at moqt.Location) (fresh bool, missing *moqt.Location) {
	t := &s.seams[track]
	if t.emitted && at.Compare(t.last) <= 0 {
		return false, nil
	}
	if t.open && (!t.emitted || at.Group != t.last.Group) {
		missing = &moqt.Location{Group: t.last.Group, Object: t.last.Object + 1}
	}
	t.last, t.emitted, t.open = at, true, false
	return true, missing
}

// noteSkip reports whether a gap is news. One that an interruption begins is seen from both sides.
func (s *splicer) noteSkip(track int, missing moqt.Location) bool {
	before := s.seams[track].skipped
	s.seams[track].skipped = &missing
	return before == nil || *before != missing
}

// place returns the decode time to write a frame with.
func (s *splicer) place(track *container.Track, f timedFrame) int64 {
	if s.rebase {
		// Whole seconds keep frames on the grid of their rate. Off it, players drop some.
		s.rebase, s.shift = false, (s.end + spliceGap - f.time + time.Second/2).Round(time.Second)
	}
	t := &s.seams[f.Track]
	ticks := f.Ticks + track.Ticks(s.shift)
	if s.resumed && t.written { // a track that came late may begin before the splice
		ticks = max(ticks, t.ticks+1)
	}
	t.ticks, t.written = ticks, true
	s.end = max(s.end, track.Time(ticks))
	return ticks
}
