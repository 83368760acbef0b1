package media

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/plait-quic/plait/internal/mediatest"
)

func TestInputErrors(t *testing.T) {
	clip := mediatest.Clip{Frames: 10, GOP: 5, Size: 100}
	ivf, plain := clip.IVF("VP80"), clip.MP4(mediatest.Layout{})
	for _, tt := range []struct {
		name string
		data []byte
		want string
	}{
		{"it's.mp4", plain[:len(plain)-100], `it's.mp4: truncated at byte `},
		{"it's.avi", []byte("RIFF....AVI "), `it's.avi: unknown container, neither MP4 nor IVF; mend it with: ffmpeg -i 'it'\''s.avi' -c:v `},
		{"a/b.ivf", ivf[:1000], "a/b.ivf: truncated at byte 1000, inside a frame; mend it with: ffmpeg -i a/b.ivf -c copy mended.ivf"},
		{"-", []byte("RIFF....AVI "), "standard input: unknown container, neither MP4 nor IVF; mend it with: ffmpeg -re -i INPUT "},
		{"none", nil, "none: empty"},
	} {
		_, err := Load(tt.name, tt.data)
		if e, ok := errors.AsType[*InputError](err); !ok || !strings.HasPrefix(e.Error(), tt.want) {
			t.Errorf("got %v, want %s", err, tt.want)
		}
	}
}

func TestFeedReadsLittleAheadAndStops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // which fails if the goroutine is left behind
		file := bytes.NewReader(mediatest.Clip{Frames: 100, GOP: 100, Size: 5000}.IVF("VP80"))
		src, err := OpenLive("-", struct{ io.Reader }{file})
		if err != nil {
			t.Fatal(err)
		}
		f := newFeed(src, func() {})
		synctest.Wait()
		if r, ok := f.poll(); !ok || !r.frame.Key {
			t.Errorf("the first poll gives %v, %v", r.err, ok)
		}
		if synctest.Wait(); int64(file.Len()) < file.Size()*3/4 {
			t.Errorf("only %d of %d bytes are unread", file.Len(), file.Size())
		}
		f.stop()
	})
}
