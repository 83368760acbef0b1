package mediatest

import (
	"encoding/binary"
	"slices"
)

// The tracks of an MP4, by index. Their IDs are one higher.
const (
	VideoTrack = iota
	AudioTrack
)

// Each video frame lasts as long as two audio frames.
var (
	timescales = [...]int{VideoTrack: 12800, AudioTrack: 48000}
	durations  = [...]int{VideoTrack: 512, AudioTrack: 960}
)

// A Sample is one frame of an MP4's track.
type Sample struct {
	Time, Duration, CompositionOffset int
	Key                               bool
	Data                              []byte
}

// Samples returns a track of the clip's MP4. Its video has B-frames.
func (c Clip) Samples(track int) []Sample {
	if track == AudioTrack {
		c.Frames, c.Size = 2*c.Frames, 100
	}
	samples := make([]Sample, c.Frames)
	for n := range samples {
		s := Sample{Time: n * durations[track], Duration: durations[track], Key: true, Data: c.frame(track, n)}
		if track == VideoTrack && n%c.GOP != 0 {
			s.Key, s.CompositionOffset = false, []int{-1, 2, -1}[n%c.GOP%3]*s.Duration
		}
		samples[n] = s
	}
	return samples
}

// A Base is what a fragment's data offsets count from.
type Base int

// The bases, with the ffmpeg flags that choose them.
const (
	BaseMoof     Base = iota // default_base_moof
	BaseFile                 // the default
	BaseImplicit             // omit_tfhd_offset
)

// A Layout is a way to fragment an MP4.
type Layout struct {
	Frames       int // of video in a fragment; 0 leaves the file unfragmented
	Base         Base
	SeparateMoof bool // each track has its own fragments
	FullMoov     bool // the moov describes the first fragment
	NoDecodeTime bool // no tfdt, as in Smooth Streaming
}

// A run is the samples of one track in one mdat.
type run struct {
	track   int
	samples []Sample
}

// MP4 returns the clip as an MP4 with H.264 video and AAC audio.
func (c Clip) MP4(l Layout) []byte {
	video, audio := c.Samples(VideoTrack), c.Samples(AudioTrack)
	if l.Frames == 0 {
		return c.File(File{})
	}
	var fragments [][]run
	for n := 0; n < c.Frames; n += l.Frames {
		end := min(n+l.Frames, c.Frames)
		fragments = append(fragments, []run{{VideoTrack, video[n:end]}, {AudioTrack, audio[2*n : 2*end]}})
	}
	file := slices.Clone(ftyp)
	if l.FullMoov {
		file = appendWithData(file, fragments[0], func(offset int) []byte { return moov(fragments[0], offset) })
		fragments = fragments[1:]
	} else {
		file = append(file, moov([]run{{track: VideoTrack}, {track: AudioTrack}}, 0)...)
	}
	perMoof := 2
	if l.SeparateMoof {
		perMoof = 1
	}
	for _, fragment := range fragments {
		for runs := range slices.Chunk(fragment, perMoof) {
			start := len(file)
			file = appendWithData(file, runs, func(offset int) []byte { return l.moof(runs, start, offset) })
		}
	}
	return append(file, box("free", make([]byte, 8))...)
}

// appendWithData appends a box that must know where its data begins, and then the data.
func appendWithData(file []byte, runs []run, describe func(offset int) []byte) []byte {
	var data []byte
	for _, r := range runs {
		data = append(data, r.data()...)
	}
	return append(append(file, describe(len(file)+len(describe(0))+8)...), box("mdat", data)...)
}

func (r run) data() (b []byte) {
	for _, s := range r.samples {
		b = append(b, s.Data...)
	}
	return b
}

var ftyp = box("ftyp", []byte("isom\x00\x00\x02\x00isomiso6"))

func mvhd() []byte {
	return box("mvhd", words(0, 0, 0, 1000, 0, 0x10000, 0x1000000), make([]byte, 68), words(3))
}

func moov(runs []run, offset int) []byte {
	children := [][]byte{mvhd()}
	var mvex []byte
	for _, r := range runs {
		handler := []string{VideoTrack: "vide", AudioTrack: "soun"}[r.track]
		children = append(children, r.trak(r.track+1, handler, r.stbl(offset), nil))
		offset += len(r.data())
		mvex = append(mvex, box("trex", words(0, r.track+1, 1, durations[r.track], 0, 0))...)
	}
	return box("moov", append(children, box("mvex", mvex))...)
}

func (r run) trak(id int, handler string, stbl, more []byte) []byte {
	return box("trak",
		box("tkhd", words(3, 0, 0, id), make([]byte, 68)),
		more,
		box("mdia",
			box("mdhd", words(0, 0, 0, timescales[r.track], 0, 0x55c40000)),
			box("hdlr", words(0, 0), []byte(handler), make([]byte, 13)),
			box("minf", stbl)))
}

func (r run) stsd() []byte {
	entry := box("avc1", words(0, 1, 0, 0, 0, 0, 320<<16|180), make([]byte, 50), box("avcC", []byte{1, 0x64, 0, 0x1f, 0xff, 0xe0, 0}))
	if r.track == AudioTrack {
		descriptors := "\x03\x19\x00\x02\x00" + "\x04\x11\x40\x15\x00\x00\x00\x00\x00\xfa\x00\x00\x00\xfa\x00" + "\x05\x02\x11\x88" + "\x06\x01\x02"
		entry = box("mp4a", words(0, 1, 0, 0, 2<<16|16, 0), []byte{0xbb, 0x80, 0, 0}, box("esds", words(0), []byte(descriptors)))
	}
	return box("stsd", words(0, 1), entry)
}

// timing returns the stts, the ctts and, for video, the stss.
func (r run) timing() []byte {
	var offsets, keys, stss []byte
	for i, s := range r.samples {
		if offsets = append(offsets, words(1, s.CompositionOffset)...); s.Key {
			keys = append(keys, words(i+1)...)
		}
	}
	if r.track == VideoTrack {
		stss = box("stss", words(0, len(keys)/4), keys)
	}
	n := len(r.samples)
	return slices.Concat(box("stts", words(0, 1, n, durations[r.track])), stss, box("ctts", words(1<<24, n), offsets))
}

func (r run) stbl(offset int) []byte {
	n := len(r.samples)
	if n == 0 {
		return box("stbl", r.stsd(), box("stts", words(0, 0)), box("stsc", words(0, 0)), r.sizes(0), box("stco", words(0, 0)))
	}
	// The first sample has a chunk to itself.
	return box("stbl", r.stsd(), r.timing(), box("stsc", words(0, 2, 1, 1, 1, 2, n-1, 1)), r.sizes(0),
		box("stco", words(0, 2, offset, offset+len(r.samples[0].Data))))
}

// moof leaves durations to the trex, and all flags but the first to the tfhd where it can.
func (l Layout) moof(runs []run, start, offset int) []byte {
	const key, inter = 0x02000000, 0x01010000
	flags := map[bool]int{true: key, false: inter}
	children := [][]byte{box("mfhd", words(0, start))}
	for i, r := range runs {
		usual, dataOffset := r.samples[len(r.samples)-1].Key, offset-start
		var tfhd, tfdt []byte
		switch l.Base {
		case BaseMoof:
			tfhd = words(0x020020, r.track+1, flags[usual])
		case BaseFile:
			tfhd = words(0x000021, r.track+1, 0, start, flags[usual])
		case BaseImplicit:
			if tfhd = words(0x000020, r.track+1, flags[usual]); i > 0 {
				dataOffset = 0
			}
		}
		if !l.NoDecodeTime {
			tfdt = box("tfdt", words(0, r.samples[0].Time))
		}
		mixed := slices.ContainsFunc(r.samples[1:], func(s Sample) bool { return s.Key != usual })
		trun := words(1<<24|0xa05, len(r.samples), dataOffset, flags[r.samples[0].Key])
		if mixed {
			trun = words(1<<24|0xe01, len(r.samples), dataOffset)
		}
		for _, s := range r.samples {
			if trun = append(trun, words(len(s.Data))...); mixed {
				trun = append(trun, words(flags[s.Key])...)
			}
			trun = append(trun, words(s.CompositionOffset)...)
		}
		children = append(children, box("traf", box("tfhd", tfhd), tfdt, box("trun", trun)))
		offset += len(r.data())
	}
	return box("moof", children...)
}

func box(typ string, parts ...[]byte) []byte {
	body := slices.Concat(parts...)
	return slices.Concat(words(8+len(body)), []byte(typ), body)
}

func words(values ...int) (b []byte) {
	for _, v := range values {
		b = binary.BigEndian.AppendUint32(b, uint32(v))
	}
	return b
}
