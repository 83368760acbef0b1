package container

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/plait-quic/plait/internal/mediatest"
)

var clip = mediatest.Clip{Frames: 12, GOP: 5, Size: 40}

// demux returns the frames that precede the stream's end or its first error.
func demux(r io.Reader) (tracks []Track, frames []Frame, err error) {
	d, err := NewDemuxer(r)
	if err != nil {
		return nil, nil, err
	}
	for {
		f, err := d.Next()
		if errors.Is(err, io.EOF) {
			return d.Tracks(), frames, nil
		} else if err != nil {
			return d.Tracks(), frames, err
		}
		frames = append(frames, f)
	}
}

func mustDemux(t *testing.T, file []byte) ([]Track, []Frame) {
	t.Helper()
	if err := Check(bytes.NewReader(file)); err != nil {
		t.Fatalf("Check: %v", err)
	}
	tracks, frames, err := demux(iotest.HalfReader(bytes.NewReader(file)))
	if err != nil {
		t.Fatal(err)
	}
	return tracks, frames
}

func mux(t *testing.T, tracks []Track, frames []Frame) []byte {
	t.Helper()
	m, err := NewMuxer(tracks)
	if err != nil {
		t.Fatal(err)
	}
	file := m.Header()
	for _, f := range frames {
		if err := m.Unpack(&f); err != nil {
			t.Fatal(err)
		}
		file = m.Append(file, f)
	}
	copy(file, m.FinalHeader())
	return file
}

func wantDefect(t *testing.T, err error, cause string, mend Mend) {
	t.Helper()
	if d, ok := errors.AsType[*Defect](err); !ok || !strings.Contains(d.Cause, cause) || d.Mend != mend {
		t.Errorf("got %#v, want a defect that says %q, mended by %q", err, cause, mend)
	}
}

// patched returns a copy of file with new bytes at a distance from the last occurrence of a word.
func patched(file []byte, word string, distance int, with string) []byte {
	file = slices.Clone(file)
	copy(file[bytes.LastIndex(file, []byte(word))+distance:], with)
	return file
}

func TestBadInput(t *testing.T) {
	mp4, ivf := clip.MP4(mediatest.Layout{Frames: 5}), clip.IVF("VP80")
	for _, tt := range []struct {
		name  string
		file  []byte
		cause string
		mend  Mend
	}{
		{"empty", nil, "empty", noMend},
		{"Matroska", []byte("\x1a\x45\xdf\xa3\x9f\x42\x86\x81\x01"), "unknown container", encodeMP4},
		{"bare segment", mp4[bytes.Index(mp4, []byte("moof"))-4:], "initialization segment", noMend},
		{"two files", slices.Concat(mp4, mp4), "second movie", noMend},
		{"encrypted", patched(mp4, "avc1", 0, "encv"), "encrypted", noMend},
		{"no timescale", patched(mp4, "mdhd", 16, "\x00\x00\x00\x00"), "timescale", noMend},
		{"unknown track", patched(mp4, "tfhd", 11, "\x09"), "unknown track 9", remuxMP4},
		{"sample outside", patched(mp4, "trun", 12, "\x00\x01"), "outside the mdat", remuxMP4},
		{"sample before", patched(mp4, "trun", 12, "\xff\xff"), "outside the mdat", remuxMP4},
		{"billions of samples", patched(mp4, "trun", 4, "\x00\x00\x00\x00\xff\xff\xff\xff"), "samples for one mdat", remuxMP4},
		{"billions in the moov", patched(clip.MP4(mediatest.Layout{Frames: 5, FullMoov: true}), "stsz", 11, "\x01\xff"), "samples for one mdat", remuxMP4},
		{"huge mdat", patched(mp4, "mdat", -4, "\x0f"), "truncated", remuxMP4},
		{"mdat over the limit", patched(mp4, "mdat", -4, "\xff"), "limit", fragmentMP4},
		{"tiny box", patched(mp4, "free", -1, "\x07"), "declares 7 bytes", remuxMP4},
		{"AV1", patched(ivf, "VP80", 0, "AV01"), `"AV01"`, remuxMP4},
		{"no time base", patched(ivf, "VP80", 8, "\x00"), "time base", noMend},
		{"no frame", ivf[:ivfHeaderLen], "without a frame", noMend},
		{"huge frame", patched(ivf, "VP80", 24, "\xff\xff\xff\x00"), "truncated", noMend},
		{"frame over the limit", patched(ivf, "VP80", 27, "\xff"), "limit", noMend},
	} {
		t.Run(tt.name, func(t *testing.T) {
			var err error
			used := allocated(func() { _, _, err = demux(bytes.NewReader(tt.file)) })
			wantDefect(t, err, tt.cause, tt.mend)
			if used > 1<<20 {
				t.Errorf("%d bytes of input took %d of memory", len(tt.file), used)
			}
		})
	}
}

// A cut anywhere is reported, unless what is left is a whole, shorter stream,
// and the frames before it are not lost.
func TestTruncation(t *testing.T) {
	big := mediatest.Clip{Frames: 4, GOP: 2, Size: 3000} // larger than a read buffer, so that Check seeks
	for name, file := range map[string][]byte{"mp4": big.MP4(mediatest.Layout{Frames: 2}), "ivf": big.IVF("VP90")} {
		_, whole := mustDemux(t, file)
		most := 0
		for n := ivfHeaderLen + 1; n < len(file); n += 1 + n/20 {
			_, frames, err := demux(bytes.NewReader(file[:n]))
			checked := Check(bytes.NewReader(file[:n]))
			if d, ok := errors.AsType[*Defect](err); !ok || !strings.Contains(d.Cause, "truncated at byte") {
				t.Fatalf("%s cut at %d: %v", name, n, err)
			}
			if len(frames) > 0 {
				wantDefect(t, checked, err.Error(), map[string]Mend{"mp4": remuxMP4, "ivf": remuxIVF}[name])
			}
			if !slices.EqualFunc(frames, whole[:len(frames)], func(a, b Frame) bool { return bytes.Equal(a.Data, b.Data) }) {
				t.Fatalf("%s cut at %d: the frames differ", name, n)
			}
			most = len(frames)
		}
		if most < len(whole)/2 {
			t.Errorf("%s: at most %d of %d frames survive a cut", name, most, len(whole))
		}
	}

	file := clip.MP4(mediatest.Layout{Frames: 5})
	file = file[:bytes.LastIndex(file, []byte("mdat"))-4]
	_, _, err := demux(bytes.NewReader(file))
	wantDefect(t, err, "inside a fragment", remuxMP4)
	wantDefect(t, Check(bytes.NewReader(file)), "inside a fragment", remuxMP4)
}

func TestReadErrorIsNoDefect(t *testing.T) {
	failure := errors.New("disk on fire")
	for _, file := range [][]byte{nil, clip.IVF("VP80"), clip.MP4(mediatest.Layout{Frames: 1})} {
		if _, _, err := demux(io.MultiReader(bytes.NewReader(file), iotest.ErrReader(failure))); !errors.Is(err, failure) {
			t.Errorf("got %v", err)
		}
	}
}

// Whatever is accepted can be put together again and read back.
func FuzzDemuxer(f *testing.F) {
	small := mediatest.Clip{Frames: 3, GOP: 2, Size: 4}
	f.Add(small.IVF("VP80"))
	f.Add(small.IVF("VP90"))
	f.Add(small.MP4(mediatest.Layout{Frames: 1}))
	f.Add(small.MP4(mediatest.Layout{}))
	f.Add(small.MP4(mediatest.Layout{Frames: 2, FullMoov: true, Base: mediatest.BaseFile}))
	f.Fuzz(func(t *testing.T, file []byte) {
		_ = Check(bytes.NewReader(file)) // it must only return
		tracks, frames, _ := demux(bytes.NewReader(file))
		if len(frames) == 0 {
			return
		}
		if _, again := mustDemux(t, mux(t, tracks, frames)); len(again) != len(frames) {
			t.Fatalf("%d frames became %d", len(frames), len(again))
		}
	})
}

// A muxer's headers and payloads come from a peer.
func FuzzMuxer(f *testing.F) {
	for _, file := range [][]byte{clip.IVF("VP80"), clip.MP4(mediatest.Layout{Frames: 1})} {
		tracks, frames, _ := demux(bytes.NewReader(file))
		f.Add(string(tracks[0].Packaging), tracks[0].Header, frames[0].Data)
	}
	f.Fuzz(func(t *testing.T, packaging string, header, payload []byte) {
		m, err := NewMuxer([]Track{{Packaging: Packaging(packaging), Header: header}})
		frame := Frame{Data: payload}
		if err != nil || m.Unpack(&frame) != nil {
			return
		}
		kept, file := slices.Clone(payload), m.Header()
		if grown := len(m.Append(file, frame)) - len(file); grown < len(payload) || !bytes.Equal(payload, kept) {
			t.Fatalf("a payload of %d bytes added %d, or was changed", len(payload), grown)
		}
	})
}
