package media

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"github.com/plait-quic/plait/internal/mediatest"
	"github.com/plait-quic/plait/moqt/media/internal/container"
)

// A subscriber that comes just as a group begins may get the sound of the one before.
func TestSoundBeforeTheFirstKeyframeIsLeftOut(t *testing.T) {
	clip := mediatest.Clip{Frames: 50, GOP: 25, Size: 10}
	in, _ := container.NewDemuxer(bytes.NewReader(clip.MP4(mediatest.Layout{Frames: 1})))
	var file bytes.Buffer
	o, tracks := newOutput(&file), in.Tracks()
	err := o.begin(tracks, false)
	for f, end := in.Next(); end == nil; f, end = in.Next() {
		if at := tracks[f.Track].Time(f.Ticks); at >= time.Second || f.Track == mediatest.AudioTrack {
			o.queue.push(timedFrame{Frame: f, time: at})
		}
	}
	o.startAtKeyframe()
	err = errors.Join(err, o.flush())
	o.close()
	if err := errors.Join(err, o.spool.wait()); err != nil {
		t.Fatal(err)
	}
	out, _ := container.NewDemuxer(&file)
	if f, err := out.Next(); err != nil || tracks[f.Track].Time(f.Ticks) != time.Second-maxHeadStart {
		t.Errorf("the output begins at %v: %v", tracks[f.Track].Time(f.Ticks), err)
	}
}
