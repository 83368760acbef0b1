package container

import (
	"bytes"
	"io"
	"reflect"
	"slices"
	"testing"

	"github.com/abema/go-mp4"

	"github.com/plait-quic/plait/internal/mediatest"
)

// chunkSample reads a frame with go-mp4's own traversal, as a player would.
func chunkSample(t *testing.T, chunk []byte) mediatest.Sample {
	t.Helper()
	in := func(typ mp4.BoxType) mp4.BoxPath { return mp4.BoxPath{mp4.BoxTypeMoof(), mp4.BoxTypeTraf(), typ} }
	found, err := mp4.ExtractBoxesWithPayload(bytes.NewReader(chunk), nil, []mp4.BoxPath{in(mp4.BoxTypeTfdt()), in(mp4.BoxTypeTrun())})
	if err != nil || len(found) != 2 {
		t.Fatalf("found %d boxes: %v", len(found), err)
	}
	tfdt, trun := found[0].Payload.(*mp4.Tfdt), found[1].Payload.(*mp4.Trun)
	if len(trun.Entries) != 1 || int(trun.DataOffset)+int(trun.Entries[0].SampleSize) != len(chunk) {
		t.Fatalf("a chunk of %d bytes has %+v", len(chunk), trun)
	}
	return mediatest.Sample{
		Time: int(tfdt.GetBaseMediaDecodeTime()), Duration: int(trun.Entries[0].SampleDuration), CompositionOffset: int(trun.GetSampleCompositionTimeOffset(0)),
		Key: trun.Entries[0].SampleFlags&0x10000 == 0, Data: chunk[trun.DataOffset:],
	}
}

func wantClip(t *testing.T, frames []Frame, track, source int) {
	t.Helper()
	wantSamples(t, frames, track, clip.Samples(source))
}

func wantSamples(t *testing.T, frames []Frame, track int, want []mediatest.Sample) {
	t.Helper()
	var got []mediatest.Sample
	for _, f := range frames {
		if f.Track == track {
			s := chunkSample(t, f.Data)
			if got = append(got, s); s.Key != f.Key || int64(s.Time) != f.Ticks {
				t.Errorf("a frame with key = %v at %d holds %+v", f.Key, f.Ticks, s)
			}
		}
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("track %d:\n got %v\nwant %v", track, got, want)
	}
}

func TestEveryLayoutGivesTheSameFrames(t *testing.T) {
	for name, layout := range map[string]mediatest.Layout{
		"every frame":         {Frames: 1, SeparateMoof: true},
		"at keyframes":        {Frames: clip.GOP},
		"by duration":         {Frames: 7},
		"offsets in the file": {Frames: clip.GOP, Base: mediatest.BaseFile},
		"implicit offsets":    {Frames: clip.GOP, Base: mediatest.BaseImplicit},
		"samples in the moov": {Frames: 7, Base: mediatest.BaseFile, FullMoov: true},
		"no decode times":     {Frames: clip.GOP, FullMoov: true, NoDecodeTime: true, SeparateMoof: true},
	} {
		t.Run(name, func(t *testing.T) {
			tracks, frames := mustDemux(t, clip.MP4(layout))
			_, remuxed := mustDemux(t, mux(t, tracks, frames))
			for i, track := range tracks {
				wantClip(t, frames, i, i)
				wantClip(t, remuxed, i, i)

				// A player joins one track's header and payloads, and nothing else.
				alone := slices.Clone(track.Header)
				for _, f := range frames {
					if f.Track == i {
						alone = append(alone, f.Data...)
					}
				}
				one, played := mustDemux(t, alone)
				if wantClip(t, played, 0, i); len(one) != 1 {
					t.Errorf("track %d's header has %d tracks", i, len(one))
				}
			}
			byTime := func(a, b Frame) int { return int(tracks[a.Track].Time(a.Ticks) - tracks[b.Track].Time(b.Ticks)) }
			if !layout.SeparateMoof && !slices.IsSortedFunc(frames, byTime) {
				t.Error("a fragment's tracks are not interleaved")
			}
		})
	}
}

func TestDescription(t *testing.T) {
	tracks, _ := mustDemux(t, clip.MP4(mediatest.Layout{Frames: 1}))
	tracks[0].Header, tracks[1].Header = nil, nil
	want := []Track{
		{Packaging: CMAF, Role: Video, Codec: "avc1.64001f", Timescale: 12800, Width: 320, Height: 180},
		{Packaging: CMAF, Role: Audio, Codec: "mp4a.40.2", Timescale: 48000, Bitrate: 64000, SampleRate: 48000, Channels: 1},
	}
	if !reflect.DeepEqual(tracks, want) {
		t.Errorf("got %+v, want %+v", tracks, want)
	}
	for _, tt := range []struct{ entry, typ, body, want string }{
		{"vp09", "vpcC", "\x01\x00\x00\x00\x02\x1f\xa2\x01\x01\x01\x00\x00", "vp09.02.31.10"},
		{"av01", "av1C", "\x81\x04\x4c\x00", "av01.0.04M.10"},
		{"hvc1", "hvcC", "\x01\x01\x60\x00\x00\x00\xb0\x00\x00\x00\x00\x00\x5d\xf0\x00\xfc\xfd\xf8\xf8\x00\x00\x0f\x00", "hvc1.1.6.L93.B0"},
	} {
		track := Track{Codec: tt.entry}
		if track.refine(box{tt.typ, []byte(tt.body)}); track.Codec != tt.want {
			t.Errorf("got %q, want %q", track.Codec, tt.want)
		}
	}
}

// A live fragment is not held back until the next one begins.
func TestNoReadingAhead(t *testing.T) {
	file := clip.MP4(mediatest.Layout{Frames: clip.Frames})
	r, w := io.Pipe()
	defer r.Close()
	go func() { _, _ = w.Write(file[:bytes.LastIndex(file, []byte("free"))-4]) }() // and then silence
	d, err := NewDemuxer(r)
	for n := 0; err == nil && n < 3*clip.Frames; n++ {
		_, err = d.Next()
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestTracksPackagedApartShareAFile(t *testing.T) {
	tracks, frames := mustDemux(t, clip.MP4(mediatest.Layout{Frames: 1}))
	for i := range frames {
		if frames[i].Track == mediatest.AudioTrack {
			frames[i].Data = patched(frames[i].Data, "tfhd", 11, "\x01")
		}
	}
	tracks[1].Header = patched(patched(tracks[1].Header, "tkhd", 19, "\x01"), "trex", 11, "\x01")
	_, joined := mustDemux(t, mux(t, tracks, frames))
	wantClip(t, joined, 0, mediatest.VideoTrack)
	wantClip(t, joined, 1, mediatest.AudioTrack)
}
