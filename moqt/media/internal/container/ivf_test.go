package container

import (
	"bytes"
	"testing"
	"time"

	"github.com/plait-quic/plait/internal/mediatest"
)

func TestIVFRoundTrip(t *testing.T) {
	for fourcc, codec := range map[string]string{"VP80": "vp8", "VP90": "vp09.00.31.08"} {
		file := clip.IVF(fourcc)
		tracks, frames := mustDemux(t, file)
		if got := tracks[0]; len(frames) != clip.Frames || got.Codec != codec || got.Width != 320 || got.Height != 180 {
			t.Fatalf("%s: %d frames of %+v", fourcc, len(frames), got)
		}
		for n, f := range frames {
			if at := tracks[0].Time(f.Ticks); f.Key != (n%clip.GOP == 0) || at != time.Duration(n)*time.Second/mediatest.FrameRate {
				t.Errorf("%s: frame %d has key = %v and time %v", fourcc, n, f.Key, at)
			}
		}
		if !bytes.Equal(mux(t, tracks, frames), file) {
			t.Errorf("%s: the file changed", fourcc)
		}
		if h, _ := parseIVFHeader(mux(t, tracks, frames[:3])); h.Frames != 3 {
			t.Errorf("%s: a file of 3 frames declares %d", fourcc, h.Frames)
		}

		// Another publisher's catalog has no IVF header.
		tracks[0].Header = nil
		again, same := mustDemux(t, mux(t, tracks, frames))
		if again[0].Codec != codec || again[0].Time(same[3].Ticks) != tracks[0].Time(frames[3].Ticks) {
			t.Errorf("%s: a made-up header gives %+v", fourcc, again[0])
		}
	}
}

func TestVP9Header(t *testing.T) {
	for _, tt := range []struct {
		frame          string
		profile, depth int
		key            bool
	}{
		{"", 0, 8, false},
		{"\x82\x49\x83\x42\x00", 0, 8, true},
		{"\x86", 0, 8, false},
		{"\x88", 0, 8, false}, // shows an existing frame
		{"\xa2\x49\x83\x42\x00", 1, 8, true},
		{"\x92\x49\x83\x42\x80", 2, 12, true},
		{"\xb1\x24\xc1\xa1\x00", 3, 10, true},
		{"\xb3", 3, 10, false},
	} {
		if profile, depth, key := vp9Header([]byte(tt.frame)); profile != tt.profile || depth != tt.depth || key != tt.key {
			t.Errorf("%x: profile %d, depth %d, key %v", tt.frame, profile, depth, key)
		}
	}
}
