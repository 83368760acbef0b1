package container

import (
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/abema/go-mp4"
)

// describe returns what a catalog says of the track, except for its Header.
// Frames are carried without being understood, so a sample description that
// cannot be read costs only detail.
func (t *movieTrack) describe() Track {
	track := Track{Packaging: CMAF, Role: t.role(), Timescale: t.media.Timescale}
	const stsdFieldsLen = 8
	stsd, _ := t.stbl.find("stsd")
	entries, _ := splitBoxes(stsd.body[min(stsdFieldsLen, len(stsd.body)):])
	if len(entries) == 0 {
		return track
	}
	entry := entries[0]
	track.Codec = strings.ToLower(entry.typ)

	// All sample entries of a kind share their fields, so one type stands for each (section 12).
	var config boxes
	switch track.Role {
	case Video:
		const fieldsLen = 78
		var visual mp4.VisualSampleEntry
		visual.SetType(mp4.BoxTypeAvc1())
		if len(entry.body) >= fieldsLen && entry.decode(&visual) == nil {
			track.Width, track.Height = visual.Width, visual.Height
			config, _ = splitBoxes(entry.body[fieldsLen:])
		}
	case Audio:
		config = track.describeSound(entry.body)
		if track.SampleRate == 0 { // it does not fit the field's 16 bits
			track.SampleRate = t.media.Timescale
		}
	}
	for _, b := range config {
		track.refine(b)
	}
	return track
}

// describeSound reads an audio sample entry, and returns the boxes after its fields.
// QuickTime's versions 1 and 2 have more fields, and wrap the boxes in another.
func (t *Track) describeSound(entry []byte) boxes {
	const fieldsLen = 28
	if len(entry) < fieldsLen {
		return nil
	}
	version := binary.BigEndian.Uint16(entry[8:])
	if version != 2 {
		t.Channels, t.SampleRate = uint32(binary.BigEndian.Uint16(entry[16:])), uint32(binary.BigEndian.Uint16(entry[24:]))
	}
	more := map[uint16]int{1: 16, 2: 36}[version]
	config, _ := splitBoxes(entry[min(fieldsLen+more, len(entry)):])
	wrapped, _ := config.descend("wave")
	return append(config, wrapped...)
}

// handler returns the kind of the track's media, or "" if it does not say (section 8.4.3).
func (t *movieTrack) handler() string {
	if hdlr, _ := t.mdia.find("hdlr"); len(hdlr.body) >= 12 {
		return string(hdlr.body[8:12])
	}
	return ""
}

func (t *movieTrack) role() Role {
	switch t.handler() {
	case "vide":
		return Video
	case "soun":
		return Audio
	case "subt", "sbtl", "text":
		return Subtitle
	default:
		return Data
	}
}

// refine adds what one box of a sample entry says, in the spelling of RFC 6381
// and of each codec's binding to ISO media files.
func (t *Track) refine(b box) {
	switch b.typ {
	case "btrt":
		if btrt := new(mp4.Btrt); b.decode(btrt) == nil {
			t.Bitrate = btrt.MaxBitrate
		}
	case "avcC":
		if len(b.body) >= 4 { // the version, then profile, constraints and level
			t.Codec += fmt.Sprintf(".%x", b.body[1:4])
		}
	case "hvcC":
		if c := new(mp4.HvcC); b.decode(c) == nil {
			t.Codec += hevcParameters(c)
		}
	case "vpcC":
		if c := new(mp4.VpcC); b.decode(c) == nil {
			t.Codec += fmt.Sprintf(".%02d.%02d.%02d", c.Profile, c.Level, c.BitDepth)
		}
	case "av1C":
		if c := new(mp4.Av1C); b.decode(c) == nil {
			t.Codec += fmt.Sprintf(".%d.%02d%c.%02d", c.SeqProfile, c.SeqLevelIdx0, "MH"[c.SeqTier0], 8+2*c.HighBitdepth+2*c.TwelveBit)
		}
	case "esds":
		if esds := new(mp4.Esds); b.decode(esds) == nil {
			t.refineMPEG4(esds)
		}
	}
}

func hevcParameters(c *mp4.HvcC) string {
	var compatible uint32
	for i, set := range c.GeneralProfileCompatibility {
		if set {
			compatible |= 1 << i
		}
	}
	tier := 'L'
	if c.GeneralTierFlag {
		tier = 'H'
	}
	space := []string{"", "A", "B", "C"}[c.GeneralProfileSpace]
	s := fmt.Sprintf(".%s%d.%X.%c%d", space, c.GeneralProfileIdc, compatible, tier, c.GeneralLevelIdc)
	for _, b := range []byte(strings.TrimRight(string(c.GeneralConstraintIndicator[:]), "\x00")) {
		s += fmt.Sprintf(".%X", b)
	}
	return s
}

// refineMPEG4 reads the object type and, for AAC, the start of the
// AudioSpecificConfig: 5 bits of type, 4 of frequency index, 4 of channels.
// https://www.rfc-editor.org/rfc/rfc6381#section-3.3
func (t *Track) refineMPEG4(esds *mp4.Esds) {
	const mpeg4Audio, escapeType, escapeFrequency = 0x40, 31, 15
	var objectType byte
	for _, d := range esds.Descriptors {
		switch {
		case d.DecoderConfigDescriptor != nil && objectType == 0:
			objectType = d.DecoderConfigDescriptor.ObjectTypeIndication
			t.Codec += fmt.Sprintf(".%02x", objectType)
			t.Bitrate = d.DecoderConfigDescriptor.MaxBitrate
		case d.Tag == mp4.DecSpecificInfoTag && objectType == mpeg4Audio && len(d.Data) >= 2:
			config := uint32(d.Data[0])<<8 | uint32(d.Data[1])
			kind, frequency, channels := config>>11, config>>7&15, config>>3&15
			if kind == escapeType {
				kind = 32 + config>>5&63
			} else if frequency != escapeFrequency && channels >= 1 && channels <= 6 {
				t.Channels = channels // the sample entry says 2 whatever the truth
			}
			t.Codec += fmt.Sprintf(".%d", kind)
			return
		}
	}
}
