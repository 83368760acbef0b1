package container

import (
	"encoding/binary"
	"fmt"

	"github.com/abema/go-mp4"
)

// A sampleList collects the samples of one mdat. Defaults let a few bytes
// declare billions of them, so the mdat's size sets a limit.
type sampleList struct {
	samples []sample
	limit   int
}

func newSampleList(mdatLen int) *sampleList {
	const emptySamples, maxSamples = 1024, 1 << 20
	return &sampleList{limit: min(mdatLen+emptySamples, maxSamples)}
}

func (l *sampleList) admit(count uint32) error {
	if uint64(len(l.samples))+uint64(count) > uint64(l.limit) {
		return fmt.Errorf("over %d samples for one mdat", l.limit)
	}
	return nil
}

// addFragment adds the samples of the moof that begins at start.
func (l *sampleList) addFragment(m *movie, moof []byte, start int64) error {
	children, err := splitBoxes(moof)
	if err != nil {
		return err
	}
	end := start
	for _, b := range children {
		if b.typ == "traf" {
			if end, err = l.addTrackFragment(m, b, start, end); err != nil {
				return err
			}
		}
	}
	return nil
}

// addTrackFragment adds a traf's samples, and returns where their data ends.
// Without a base of its own, a traf's data follows the previous one's (section 8.8.7).
func (l *sampleList) addTrackFragment(m *movie, traf box, moofStart, previousEnd int64) (int64, error) {
	children, err := splitBoxes(traf.body)
	if err != nil {
		return 0, err
	}
	var tfhd mp4.Tfhd
	if err := children.decode(&tfhd); err != nil {
		return 0, err
	}
	index := m.index(tfhd.TrackID)
	if index < 0 {
		return 0, fmt.Errorf("a fragment of the unknown track %d", tfhd.TrackID)
	}
	t := m.tracks[index]
	if children.has("tfdt") {
		if t.nextTime, err = decodeTime(children); err != nil {
			return 0, err
		}
	}
	base := either(&tfhd, mp4.TfhdBaseDataOffsetPresent, int64(tfhd.BaseDataOffset), either(&tfhd, mp4.TfhdDefaultBaseIsMoof, moofStart, previousEnd))
	next := sample{
		track:       index,
		offset:      base,
		time:        t.nextTime,
		size:        either(&tfhd, mp4.TfhdDefaultSampleSizePresent, tfhd.DefaultSampleSize, t.defaults.DefaultSampleSize),
		duration:    either(&tfhd, mp4.TfhdDefaultSampleDurationPresent, tfhd.DefaultSampleDuration, t.defaults.DefaultSampleDuration),
		flags:       either(&tfhd, mp4.TfhdDefaultSampleFlagsPresent, tfhd.DefaultSampleFlags, t.defaults.DefaultSampleFlags),
		description: either(&tfhd, mp4.TfhdSampleDescriptionIndexPresent, tfhd.SampleDescriptionIndex, t.defaults.DefaultSampleDescriptionIndex),
	}
	for _, b := range children {
		if b.typ == "trun" {
			if err := l.addRun(b, base, &next); err != nil {
				return 0, err
			}
		}
	}
	t.nextTime = next.time
	return next.offset, nil
}

// addRun adds a trun's samples. next holds their defaults, and is moved past them.
func (l *sampleList) addRun(b box, base int64, next *sample) error {
	if len(b.body) >= 8 { // go-mp4 would make an entry for each declared sample
		if err := l.admit(binary.BigEndian.Uint32(b.body[4:])); err != nil {
			return err
		}
	}
	var trun mp4.Trun
	if err := b.decode(&trun); err != nil {
		return err
	}
	next.offset = either(&trun, trunDataOffset, base+int64(trun.DataOffset), next.offset)
	for i, entry := range trun.Entries {
		s := *next
		s.size = either(&trun, trunSize, entry.SampleSize, s.size)
		s.duration = either(&trun, trunDuration, entry.SampleDuration, s.duration)
		s.flags = either(&trun, trunFlags, entry.SampleFlags, s.flags)
		if i == 0 {
			s.flags = either(&trun, trunFirstSampleFlags, trun.FirstSampleFlags, s.flags)
		}
		s.compositionOffset = trun.GetSampleCompositionTimeOffset(i)
		l.samples = append(l.samples, s)
		next.offset += int64(s.size)
		next.time += uint64(s.duration)
	}
	return nil
}

// either returns a box's value if a flag says that it is present, and else a default.
func either[T uint32 | int64](b mp4.IBox, flag uint32, present, absent T) T {
	if b.CheckFlag(flag) {
		return present
	}
	return absent
}

func decodeTime(traf boxes) (uint64, error) {
	var tfdt mp4.Tfdt
	err := traf.decode(&tfdt)
	return tfdt.GetBaseMediaDecodeTime(), err
}

// addTable adds the samples that a track's moov describes, as it does for the
// first fragment when ffmpeg runs without empty_moov.
func (l *sampleList) addTable(m *movie, index int) error {
	t := m.tracks[index]
	table, err := newSampleTable(t, index)
	if err == nil {
		err = l.admit(table.count)
	}
	for err == nil && !table.done() {
		var s sample
		s, err = table.next()
		l.samples, t.nextTime = append(l.samples, s), s.time+uint64(s.duration)
	}
	return err
}
