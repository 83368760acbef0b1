package media_test

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plait-quic/plait/internal/mediatest"
	"github.com/plait-quic/plait/moqt/media"
	"github.com/plait-quic/plait/moqt/media/internal/container"
	"github.com/plait-quic/plait/transport/netsim"
)

// A studio is a world with an encoder's pipe. It lives in a bubble, which lets
// the test wait until the source's goroutine has read all it can.
type studio struct {
	*world
	input   *io.PipeReader
	encoder *io.PipeWriter
	writing bool
}

func inStudio(t *testing.T, test func(*testing.T, *studio)) {
	synctest.Test(t, func(t *testing.T) {
		s := &studio{world: newWorld(t, 1)}
		s.input, s.encoder = io.Pipe()
		defer s.encoder.Close()
		test(t, s)
	})
}

func (s *studio) write(b []byte) {
	if synctest.Wait(); s.writing {
		s.t.Fatal("the encoder is kept waiting")
	}
	s.writing = true
	go func() {
		_, _ = s.encoder.Write(b)
		s.writing = false
	}()
}

func (s *studio) run(d time.Duration) {
	const step = 5 * time.Millisecond
	for range d / step {
		synctest.Wait()
		s.RunFor(step)
	}
}

// open starts a publisher on the first bytes of a stream.
func (s *studio) open(header []byte, link netsim.LinkConfig) *publisher {
	s.write(header)
	return s.publish(must(media.OpenLive("-", s.input)), media.PublisherConfig{}, link)
}

// fragments splits an MP4 before each moof.
func fragments(file []byte) (parts [][]byte) {
	for {
		next := bytes.Index(file[8:], []byte("moof"))
		if next < 0 {
			return append(parts, file)
		}
		parts, file = append(parts, file[:next+4]), file[next+4:]
	}
}

// encode writes a frame's fragment at a time, in real time.
func (s *studio) encode(parts [][]byte) {
	for _, part := range parts {
		s.write(part)
		s.run(time.Second / mediatest.FrameRate)
	}
}

func (s *studio) finish() {
	s.write(nil)
	s.run(10 * time.Millisecond)
	s.encoder.Close()
	s.run(100 * time.Millisecond)
}

func TestLiveInput(t *testing.T) {
	inStudio(t, func(t *testing.T, s *studio) {
		half := len(ivfFile) / 2
		pub, sub := s.open(ivfFile[:half], clean), s.subscribe(clean)
		if s.run(500 * time.Millisecond); len(sub.frames) < clip.Frames*2/5 {
			t.Errorf("%d frames have come of half the clip: they are paced", len(sub.frames))
		}
		s.write(ivfFile[half : len(ivfFile)-1])
		s.run(300 * time.Millisecond)
		s.finish()

		s.await(&pub.peer, "standard input: truncated")
		if tracks, _ := samples(s.written(sub, "input failed")); len(tracks[0]) != clip.Frames-1 || pub.warnings != "" {
			t.Errorf("%d frames precede the cut, want %d; warnings: %q", len(tracks[0]), clip.Frames-1, pub.warnings)
		}
	})
}

func TestSlowUplinkDropsLiveVideo(t *testing.T) {
	inStudio(t, func(t *testing.T, s *studio) {
		heavy := mediatest.Clip{Frames: 400, GOP: 25, Size: 4000} // 16 s at 0.9 Mbit/s
		parts := fragments(heavy.MP4(mediatest.Layout{Frames: 1}))
		sub, pub := s.subscribe(clean), s.open(parts[0], netsim.LinkConfig{Rate: netsim.Mbit * 4 / 10, RTT: 10 * time.Millisecond})
		s.encode(parts[1:])
		s.finish()
		n := wantPlayable(t, s.written(sub, ""), sub)
		if audio := len(sub.track("audio")); n < heavy.Frames/4 || n > heavy.Frames*3/4 || audio != 2*heavy.Frames || !strings.Contains(pub.warnings, "too slow for the track video") {
			t.Errorf("%d frames of video and %d of sound, with the warnings %q", n, audio, pub.warnings)
		}
		for i, f := range sub.frames {
			if sent := pub.times[slices.Index(pub.frames, f)]; sub.times[i].Sub(sent) > 15*time.Second { // without drops, over 30 s
				t.Fatalf("%+v took %v", f, sub.times[i].Sub(sent))
			}
		}
	})
}

func TestInputAheadOfTheClockLosesNothing(t *testing.T) {
	inStudio(t, func(t *testing.T, s *studio) {
		file := mediatest.Clip{Frames: 600, GOP: 25, Size: 500}.IVF("VP80") // 24 s, which take 6 to send
		sub, pub := s.subscribe(clean), s.open(file, netsim.LinkConfig{Rate: netsim.Mbit / 2, RTT: 10 * time.Millisecond})
		s.run(2 * time.Second)
		s.finish()
		if !bytes.Equal(s.written(sub, ""), file) || strings.Count(pub.warnings, "-re") != 1 {
			t.Errorf("%d frames, with the warnings %q", len(sub.frames), pub.warnings)
		}
	})
}

func TestLiveInputPlaysOnUnheard(t *testing.T) {
	inStudio(t, func(t *testing.T, s *studio) {
		parts := fragments(clip.MP4(mediatest.Layout{Frames: 1}))
		pub := s.open(parts[0], clean)
		if s.run(4 * time.Second); !strings.Contains(pub.warnings, container.LiveFlags) {
			t.Errorf("an encoder that holds its frames back gets the warnings %q", pub.warnings)
		}
		s.encode(parts[1:31])
		sub := s.subscribe(clean)
		if s.run(200 * time.Millisecond); !slices.Equal(sub.track("video"), pub.track("video")[2*clip.GOP:]) || len(sub.track("audio")) != 2*6 {
			t.Errorf("a late subscriber has %v", sub.frames)
		}
		s.finish()
		s.written(sub, "")
	})
}

func TestOrdinaryFileInAPipeIsARecording(t *testing.T) {
	inStudio(t, func(t *testing.T, s *studio) {
		file := mediatest.Clip{Frames: 25, GOP: 10, Size: 100}.File(mediatest.File{Chunk: 10})
		pub := s.open(file, clean)
		s.run(3 * time.Second)
		sub := s.subscribe(clean)
		if s.run(500 * time.Millisecond); len(pub.track("video")) > 13 {
			t.Errorf("%d frames are sent in half a second", len(pub.track("video")))
		}
		s.run(time.Second)
		s.encoder.Close()
		s.run(100 * time.Millisecond)
		wantSameFrames(t, s.written(sub, ""), file)
	})
}
