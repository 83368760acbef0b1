package mediatest

import (
	"encoding/binary"
	"slices"
)

// A File is a way to lay out an MP4 that is not fragmented.
type File struct {
	MoovLast bool
	// Chunk is how many frames of video lie together, followed by their sound. Zero is all.
	Chunk int
	// Wide uses co64, an mdat of 64-bit size, and version 1 of elst.
	Wide bool
	// SizeBits chooses stz2 with such fields, to which the frames are cut.
	SizeBits int
	// Edits are each track's edit list.
	Edits [2][]Edit
	// Extras adds subtitles, chapters, a time code, a still picture and 2 MB of cover art.
	Extras bool
}

// An Edit plays so many milliseconds from a time of the media, or nothing if that is -1.
type Edit struct{ Millis, From int }

// Samples returns a track of the clip as the file has it.
func (f File) Samples(c Clip, track int) []Sample {
	samples := c.Samples(track)
	for i, s := range samples {
		if f.SizeBits > 0 {
			samples[i].Data = s.Data[:min(len(s.Data), 1<<f.SizeBits-1-i%3)]
		}
	}
	return samples
}

// A fileTrack is a track with its chunks.
type fileTrack struct {
	run
	handler string
	chunks  [][]Sample
	offsets []int
	more    []byte // boxes of the trak
}

// File returns the clip as an MP4 with H.264 video and AAC audio.
func (c Clip) File(f File) []byte {
	if f.Chunk == 0 {
		f.Chunk = c.Frames
	}
	tracks := []*fileTrack{{run: run{VideoTrack, f.Samples(c, VideoTrack)}, handler: "vide"}, {run: run{AudioTrack, f.Samples(c, AudioTrack)}, handler: "soun"}}
	for i, t := range tracks {
		t.chunks, t.more = slices.Collect(slices.Chunk(t.samples, f.Chunk*(i+1))), f.edts(f.Edits[i])
	}
	var cover []byte
	if f.Extras {
		for _, handler := range []string{"sbtl", "text", "tmcd", "vide"} {
			one := []Sample{{Key: true, Data: []byte("\x00\x04" + handler)}}
			tracks = append(tracks, &fileTrack{run: run{VideoTrack, one}, handler: handler, chunks: [][]Sample{one}})
		}
		tracks[VideoTrack].more = append(tracks[VideoTrack].more, box("tref", box("chap", words(4)))...)
		cover = box("udta", box("covr", make([]byte, 2<<20)))
	}
	var data []byte
	for n := range tracks[VideoTrack].chunks {
		for _, t := range tracks {
			if n < len(t.chunks) {
				t.offsets = append(t.offsets, len(data))
				data = append(data, run{samples: t.chunks[n]}.data()...)
			}
		}
	}
	moov := func(base int) []byte {
		children := [][]byte{mvhd()}
		for i, t := range tracks {
			children = append(children, t.trak(i+1, t.handler, f.stbl(t, base), t.more))
		}
		return box("moov", append(children, cover)...)
	}
	mdat := box("mdat", data)
	if f.Wide {
		mdat = slices.Concat(words(1), []byte("mdat"), words(0, 16+len(data)), data)
	}
	base := len(ftyp) + len(mdat) - len(data)
	if f.MoovLast {
		return slices.Concat(ftyp, mdat, moov(base))
	}
	return slices.Concat(ftyp, moov(base+len(moov(0))), mdat)
}

func (f File) edts(edits []Edit) []byte {
	if edits == nil {
		return nil
	}
	elst := words(0, len(edits))
	for _, e := range edits {
		if f.Wide {
			elst = append(elst, words(0, e.Millis, min(e.From, 0), e.From, 1<<16)...)
			elst[0] = 1
		} else {
			elst = append(elst, words(e.Millis, e.From, 1<<16)...)
		}
	}
	return box("edts", box("elst", elst))
}

func (f File) stbl(t *fileTrack, base int) []byte {
	var layout, offsets []byte
	for i, chunk := range t.chunks {
		if i == 0 || len(chunk) != len(t.chunks[i-1]) {
			layout = append(layout, words(i+1, len(chunk), 1)...)
		}
		if f.Wide {
			offsets = append(offsets, words(0)...)
		}
		offsets = append(offsets, words(base+t.offsets[i])...)
	}
	typ := map[bool]string{false: "stco", true: "co64"}[f.Wide]
	return box("stbl", t.stsd(), t.timing(), box("stsc", words(0, len(layout)/12), layout), t.sizes(f.SizeBits), box(typ, words(0, len(t.chunks)), offsets))
}

// sizes returns an stsz, or an stz2 with fields of so many bits.
func (r run) sizes(bits int) []byte {
	var fields []byte
	for i, s := range r.samples {
		switch size := len(s.Data); {
		case bits == 0:
			fields = append(fields, words(size)...)
		case bits == 16:
			fields = binary.BigEndian.AppendUint16(fields, uint16(size))
		case bits == 8:
			fields = append(fields, byte(size))
		case i%2 == 0:
			fields = append(fields, byte(size<<4))
		default:
			fields[i/2] |= byte(size)
		}
	}
	return box(map[bool]string{true: "stsz", false: "stz2"}[bits == 0], words(0, bits, len(r.samples)), fields)
}
