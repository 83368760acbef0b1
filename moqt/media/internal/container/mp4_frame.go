package container

import (
	"errors"
	"slices"

	"github.com/abema/go-mp4"
)

// Flags of the trun box (section 8.8.8) and of a sample (section 8.8.3.1).
const (
	trunDataOffset        = 0x000001
	trunFirstSampleFlags  = 0x000004
	trunDuration          = 0x000100
	trunSize              = 0x000200
	trunFlags             = 0x000400
	trunCompositionOffset = 0x000800

	sampleNonSync     = 0x00010000
	sampleDependent   = 0x01000000
	sampleIndependent = 0x02000000
)

// maxSample leaves room for the boxes around a frame.
const maxSample = maxFrame - 128

var errLargeSample = errors.New("a sample is over the limit of 16 MiB")

// A sample is what a moov or a moof says of one frame.
type sample struct {
	track             int
	offset            int64 // in the stream
	time              uint64
	compositionOffset int64

	size, duration, flags, description uint32
}

func (s sample) isKey() bool { return s.flags&sampleNonSync == 0 }
func (s sample) end() int64  { return s.offset + int64(s.size) }

// frame returns a sample as a CMAF chunk, which depends on no default.
func (m *movie) frame(s sample, payload []byte) Frame {
	t := m.tracks[s.track]
	t.sequence++
	s.time += uint64(t.delay)
	tfhd := mp4.Tfhd{TrackID: t.header.TrackID, SampleDescriptionIndex: s.description}
	tfhd.SetFlags(mp4.TfhdDefaultBaseIsMoof | mp4.TfhdSampleDescriptionIndexPresent)
	tfdt := mp4.Tfdt{BaseMediaDecodeTimeV1: s.time}
	tfdt.SetVersion(1)
	trun := mp4.Trun{SampleCount: 1, Entries: []mp4.TrunEntry{{
		SampleDuration: s.duration, SampleSize: s.size, SampleFlags: s.flags,
		SampleCompositionTimeOffsetV0: uint32(s.compositionOffset), SampleCompositionTimeOffsetV1: int32(s.compositionOffset),
	}}}
	trun.SetFlags(trunDataOffset | trunDuration | trunSize | trunFlags | trunCompositionOffset)
	if s.compositionOffset < 0 {
		trun.SetVersion(1)
	}
	// These flags fix the sizes of the moof, mfhd, traf, tfhd, tfdt, trun and the mdat's header.
	trun.DataOffset = 8 + 16 + 8 + 20 + 20 + 36 + boxHeaderLen

	moof := parent("moof", encodeBox(&mp4.Mfhd{SequenceNumber: t.sequence}),
		parent("traf", encodeBox(&tfhd), encodeBox(&tfdt), encodeBox(&trun)))
	mdat := box{"mdat", payload}
	data := boxes{moof, mdat}.append(slices.Grow([]byte(nil), int(trun.DataOffset)+len(mdat.body)))
	return Frame{Track: s.track, Key: s.isKey(), Ticks: int64(s.time), Data: data}
}
