package container

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plait-quic/plait/internal/mediatest"
)

func pipe(file []byte) io.Reader { return struct{ io.Reader }{bytes.NewReader(file)} }

func demuxFile(t *testing.T, file []byte) ([]Track, []Frame) {
	t.Helper()
	r := bytes.NewReader(slices.Concat([]byte("read already"), file))
	_, _ = r.Seek(12, io.SeekStart)
	err := Check(r)
	tracks, frames, errDemux := demux(r)
	if err := errors.Join(err, errDemux); err != nil {
		t.Fatal(err)
	}
	return tracks, frames
}

func TestEveryFileGivesTheSameFrames(t *testing.T) {
	for name, layout := range map[string]mediatest.File{
		"one chunk a track": {},
		"moov last":         {MoovLast: true, Chunk: 5},
		"64 bits":           {Wide: true, Chunk: 1},
		"4-bit sizes":       {SizeBits: 4, Chunk: 7},
		"8-bit sizes":       {SizeBits: 8, Chunk: 7, MoovLast: true, Wide: true},
		"16-bit sizes":      {SizeBits: 16, Chunk: 2},
	} {
		t.Run(name, func(t *testing.T) {
			file := append(clip.File(layout), "a phone's trailer"...)
			tracks, frames := demuxFile(t, file)
			if !slices.IsSortedFunc(frames, func(a, b Frame) int { return int(tracks[a.Track].Time(a.Ticks) - tracks[b.Track].Time(b.Ticks)) }) {
				t.Error("the tracks are not interleaved")
			}
			_, remuxed := mustDemux(t, mux(t, tracks, frames))
			_, piped, err := demux(pipe(file))
			for i := range 2 {
				wantSamples(t, remuxed, i, layout.Samples(clip, i))
				if !layout.MoovLast {
					wantSamples(t, piped, i, layout.Samples(clip, i))
				}
			}
			if layout.MoovLast {
				wantDefect(t, err, "give its name", remuxMP4)
			} else if err != nil {
				t.Error(err)
			}
		})
	}
}

func TestEditLists(t *testing.T) {
	type edits = []mediatest.Edit
	const frame = 512 // ticks, in 40 ms
	for name, tt := range map[string]struct {
		edits       edits
		first, last int           // frames
		start       time.Duration // of the first
	}{
		"for B-frames":       {edits{{Millis: 520, From: frame}}, 0, 11, -40 * time.Millisecond},
		"a delay":            {edits{{Millis: 2000, From: -1}, {Millis: 560}}, 0, 11, 2 * time.Second},
		"from within a GOP":  {edits{{Millis: 280, From: 7 * frame}}, 5, 11, -80 * time.Millisecond},
		"to before the end":  {edits{{Millis: 200}, {Millis: 100, From: -1}}, 0, 3, 0},
		"in adjoining parts": {edits{{Millis: 200}, {Millis: 360, From: 5 * frame}}, 0, 11, 0},
	} {
		for _, wide := range []bool{false, true} {
			tracks, frames := demuxFile(t, clip.File(mediatest.File{Wide: wide, Edits: [2]edits{tt.edits}}))
			tracks, frames = mustDemux(t, mux(t, tracks, frames)) // the header has all that the clock needs
			wantClip(t, frames, 1, mediatest.AudioTrack)
			frames = slices.DeleteFunc(frames, func(f Frame) bool { return f.Track != 0 })
			want := clip.Samples(mediatest.VideoTrack)[tt.first : tt.last+1]
			if start := tracks[0].Time(frames[0].Ticks); start != tt.start || len(frames) != len(want) || !bytes.HasSuffix(frames[0].Data, want[0].Data) {
				t.Errorf("%s: %d frames from %v, want %d from %v", name, len(frames), start, len(want), tt.start)
			}
		}
	}
	_, _, err := demux(pipe(clip.File(mediatest.File{Edits: [2]edits{{{Millis: 80}, {Millis: 80, From: 5 * frame}}}})))
	wantDefect(t, err, "edit list cuts", encodeMP4)
}

func TestExtraTracks(t *testing.T) {
	d, err := NewDemuxer(pipe(clip.File(mediatest.File{Extras: true})))
	if err != nil {
		t.Fatal(err)
	}
	var roles []Role
	for _, track := range d.Tracks() {
		if roles = append(roles, track.Role); len(track.Header) > 1000 || bytes.Contains(track.Header, []byte("tref")) {
			t.Errorf("the %s has a header of %d bytes, or refers to another track", track.Role, len(track.Header))
		}
	}
	omitted := strings.Join(d.(Recording).Omitted(), ", ")
	if !slices.Equal(roles, []Role{Video, Audio, Subtitle}) || omitted != `track 4 (chapters), track 5 (data of the kind "tmcd"), track 6 (a still picture)` {
		t.Errorf("got %v, without %s", roles, omitted)
	}
	bits := 0
	for _, s := range clip.Samples(mediatest.VideoTrack) {
		bits += 8 * len(s.Data)
	}
	if rate := d.Tracks()[0].Bitrate; int(rate) != bits {
		t.Errorf("%d bits within a second make a rate of %d", bits, rate)
	}
}

func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// The last of each box is the sound's.
func TestHostileTables(t *testing.T) {
	file := clip.File(mediatest.File{Chunk: 6})
	last := clip.File(mediatest.File{MoovLast: true})
	// So many samples of one byte, in a chunk that claims to hold them.
	many := func(count uint32, duration string) []byte {
		n := string(binary.BigEndian.AppendUint32(nil, count))
		return patched(patched(patched(file, "stsz", 8, "\x00\x00\x00\x01"+n), "stts", 12, n+"\x00\x00\x00"+duration), "stsc", 16, n)
	}
	for _, tt := range []struct {
		name        string
		file        []byte
		cause, pipe string
		mend        Mend
	}{
		{"sizes that are not there", patched(file, "stsz", 12, "\xff\xff\xff\xff"), "stsz box declares more", "", remuxMP4},
		{"chunks that are not there", patched(file, "stco", 8, "\x40\x00\x00\x00"), "stco box declares more", "", remuxMP4},
		{"odd fields", patched(file, "stsz", 0, "stz2\x00\x00\x00\x00\x00\x00\x00\x07"), "7 bits", "", remuxMP4},
		{"billions of samples", many(1<<32-1, "\x02"), "over 16777216 samples", "", fragmentMP4},
		{"a million samples", many(1<<20, "\x02"), "truncated", "out of order", remuxMP4},
		{"PCM", many(100, "\x01"), "uncompressed", "", encodeAudio},
		{"empty chunks", patched(file, "stsc", 16, "\x00\x00\x00\x00"), "disagree", "", remuxMP4},
		{"too few times", patched(file, "stts", 15, "\x01"), "disagree", "", remuxMP4},
		{"a huge sample", patched(file, "stsz", 16, "\x7f"), "over the limit", "", encodeMP4},
		{"a far chunk", patched(file, "stco", 16, "\x00\x40"), "truncated", "truncated", remuxMP4},
		{"a negative chunk", patched(clip.File(mediatest.File{Wide: true}), "co64", 12, "\xff"), "beyond any file", "", remuxMP4},
		{"cut short", file[:len(file)-1], "truncated", "", remuxMP4},
		{"no moov", last[:bytes.LastIndex(last, []byte("moov"))-4], "no index", "give its name", Mend{}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			var inFile error
			if used := allocated(func() {
				_, inFile = NewDemuxer(bytes.NewReader(tt.file))
				_, _ = NewDemuxer(pipe(tt.file))
			}); used > 1<<20 {
				t.Errorf("%d bytes of input took %d of memory", len(tt.file), used)
			}
			wantDefect(t, inFile, tt.cause, tt.mend)
			_, _, inPipe := demux(pipe(tt.file))
			if want := cmp.Or(tt.pipe, tt.cause); inPipe == nil || !strings.Contains(inPipe.Error(), want) {
				t.Errorf("in a pipe: got %v, want %q", inPipe, want)
			}
		})
	}
}

func TestPipeRefusesWhatItCannotPlay(t *testing.T) {
	file := clip.File(mediatest.File{Chunk: 6})
	first := file[bytes.LastIndex(file, []byte("stco"))+12:][:4]
	for cause, file := range map[string][]byte{
		"out of order":    patched(file, "stco", 16, string(first)),
		"not interleaved": patched(patched(file, "stco", 12, "\x01"), "stco", 16, "\x01"),
	} {
		_, err := NewDemuxer(pipe(file))
		wantDefect(t, err, cause, remuxMP4)
	}
}

// Whatever the sample tables say, a pipe gives what a file does or an error,
// and the frames make a stream that reads back.
func FuzzFile(f *testing.F) {
	small := mediatest.Clip{Frames: 3, GOP: 2, Size: 4}
	edits := [2][]mediatest.Edit{{{Millis: 10, From: -1}, {Millis: 80, From: 512}}}
	for _, layout := range []mediatest.File{{Chunk: 1, Edits: edits}, {MoovLast: true, SizeBits: 8}, {Wide: true, SizeBits: 4, Edits: edits}} {
		f.Add(small.File(layout))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		tracks, frames, err := demux(bytes.NewReader(file))
		if err != nil || len(frames) == 0 {
			_, _ = NewDemuxer(pipe(file)) // it must only return
			return
		}
		if _, again := mustDemux(t, mux(t, tracks, frames)); len(again) != len(frames) {
			t.Fatalf("%d frames became %d", len(frames), len(again))
		}
		if _, piped, err := demux(pipe(file)); err == nil && len(piped) != len(frames) {
			t.Fatalf("%d frames from a file, and %d from a pipe", len(frames), len(piped))
		}
	})
}
