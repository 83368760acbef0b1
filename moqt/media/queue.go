package media

import (
	"slices"
	"time"

	"github.com/plait-quic/plait/moqt/media/internal/container"
)

// entryCost is charged for each thing that is kept, so that a bound on bytes
// also bounds empty frames.
const entryCost = 256

// A timedFrame waits its turn among the frames of other tracks.
type timedFrame struct {
	container.Frame
	time    time.Duration // decode time
	arrived time.Time
}

// A mergeQueue gives out the frames of several tracks by decode time, and each
// track's in the order that they came.
type mergeQueue struct {
	tracks []trackQueue
	bytes  int
}

type trackQueue struct {
	frames  []timedFrame
	awaited bool // another frame should come soon
}

func newMergeQueue(tracks []container.Track) *mergeQueue {
	q := &mergeQueue{tracks: make([]trackQueue, len(tracks))}
	for i, t := range tracks {
		q.tracks[i].awaited = isContinuous(t.Role)
	}
	return q
}

func (q *mergeQueue) push(f timedFrame) {
	q.tracks[f.Track].frames = append(q.tracks[f.Track].frames, f)
	q.bytes += len(f.Data) + entryCost
}

// peek returns the earliest frame, or nil.
func (q *mergeQueue) peek() *timedFrame {
	var first *timedFrame
	for _, t := range q.tracks {
		if len(t.frames) > 0 && (first == nil || t.frames[0].time < first.time) {
			first = &t.frames[0]
		}
	}
	return first
}

// pop removes the frame that peek returns.
func (q *mergeQueue) pop() timedFrame {
	first := q.peek()
	f := *first
	*first = timedFrame{}
	q.tracks[f.Track].frames = q.tracks[f.Track].frames[1:]
	q.bytes -= len(f.Data) + entryCost
	return f
}

// settled reports whether the earliest frame is known: there is one, and no
// track that could still bring an earlier one is empty.
func (q *mergeQueue) settled() bool {
	return q.bytes > 0 && !slices.ContainsFunc(q.tracks, func(t trackQueue) bool { return t.awaited && len(t.frames) == 0 })
}

// waitingSince returns when the frame that has waited longest arrived. The queue is not empty.
func (q *mergeQueue) waitingSince() time.Time {
	since := q.peek().arrived
	for _, t := range q.tracks {
		if len(t.frames) > 0 && t.frames[0].arrived.Before(since) {
			since = t.frames[0].arrived
		}
	}
	return since
}
