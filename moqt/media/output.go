package media

import (
	"errors"
	"io"
	"slices"
	"time"

	"github.com/plait-quic/plait/moqt/media/internal/container"
)

// interleaveWait is how long a frame waits for an earlier one of another
// track. Past it the output is less tidy, and no less complete.
const interleaveWait = 500 * time.Millisecond

var errOtherTracks = errors.New("the broadcast has come back with other tracks or codecs, which the output cannot hold")

// An output makes one container of the frames that a Subscriber's tracks have
// put in order, across any interruptions.
type output struct {
	spool  *spool // nil if the bytes are not wanted
	tracks []container.Track
	muxer  container.Muxer // nil until the first catalog
	queue  *mergeQueue
	splicer

	// notBefore is the time of a late subscriber's first keyframe. What other
	// tracks have from before it is left out.
	notBefore *time.Duration
}

func newOutput(w io.Writer) *output {
	o := &output{queue: newMergeQueue(nil)}
	if w != nil {
		o.spool = newSpool(w)
	}
	return o
}

// begin precedes the frames of each set of subscriptions. It corrects the
// tracks from their headers.
func (o *output) begin(tracks []container.Track, sameRun bool) error {
	muxer, err := container.NewMuxer(tracks)
	switch {
	case err != nil:
		return err
	case o.muxer == nil:
		if o.muxer, o.tracks = muxer, tracks; o.spool != nil {
			err = o.spool.write(muxer.Header())
		}
	case !slices.EqualFunc(o.tracks, tracks, container.Track.ContinuesWith):
		return errOtherTracks
	}
	o.splice(len(tracks), sameRun)
	o.queue, o.notBefore = newMergeQueue(tracks), nil
	return err
}

// startAtKeyframe lines the tracks up after a late start. Their newest groups
// begin together, unless the video's has just begun and another's has not.
func (o *output) startAtKeyframe() {
	if i := slices.IndexFunc(o.tracks, isVideo); i >= 0 && len(o.queue.tracks[i].frames) > 0 {
		o.notBefore = new(o.queue.tracks[i].frames[0].time - maxHeadStart)
	}
}

// maxHeadStart is the sound that may precede the first picture.
const maxHeadStart = 100 * time.Millisecond

func isVideo(t container.Track) bool { return t.Role == container.Video }

// advance writes the frames whose turn has come. It returns when to call it
// again if nothing arrives before then, or zero.
func (o *output) advance(now time.Time) (time.Time, error) {
	for o.queue.peek() != nil {
		due := o.queue.waitingSince().Add(interleaveWait)
		if !o.queue.settled() && o.queue.bytes <= maxHeldBytes && now.Before(due) {
			return due, nil
		}
		if err := o.write(); err != nil {
			return time.Time{}, err
		}
	}
	return time.Time{}, nil
}

// flush writes every frame.
func (o *output) flush() (err error) {
	for err == nil && o.queue.peek() != nil {
		err = o.write()
	}
	return err
}

// write hands the earliest frame to the spool.
func (o *output) write() error {
	f := o.queue.pop()
	track := &o.tracks[f.Track]
	early := o.notBefore != nil && f.time < *o.notBefore && !isVideo(*track) && !o.seams[f.Track].written
	if o.spool == nil || early {
		return nil
	}
	f.Ticks = o.place(track, f)
	return o.spool.write(o.muxer.Append(nil, f.Frame))
}

// close lets the spool end.
func (o *output) close() {
	var header []byte
	if o.muxer != nil {
		header = o.muxer.FinalHeader()
	}
	if o.spool != nil {
		o.spool.close(header)
	}
}
