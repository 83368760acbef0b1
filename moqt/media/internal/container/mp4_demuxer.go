package container

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/abema/go-mp4"
)

const (
	maxHeaderBox = 16 << 20  // a moov or a moof
	maxDataBox   = 256 << 20 // an mdat

	// fragmentOverhead is more than the boxes around a frame take.
	fragmentOverhead = 128
)

// An mp4Demuxer turns fragments of any shape into fragments of one sample.
type mp4Demuxer struct {
	in     *input
	movie  *movie
	tracks []Track

	inMovie   bool   // the moov's own samples await their mdat
	moof      []byte // or this one's do
	moofStart int64

	mdat      []byte
	mdatStart int64
	queues    [][]sample // by track: what is left of mdat
	sequences []uint32   // by track: the last fragment's number
}

func newMP4Demuxer(in *input) (Demuxer, error) {
	moov, err := readMovieBox(in)
	if err != nil {
		return nil, err
	}
	m, err := parseMovie(moov)
	if errors.Is(err, errNotFragmented) {
		return nil, defectf(remuxMP4, "%v", err)
	} else if err != nil {
		return nil, defectf(noMend, "malformed MP4: in the moov box: %v", err)
	}
	in.mend = remuxMP4
	d := &mp4Demuxer{in: in, movie: m, queues: make([][]sample, len(m.tracks)), sequences: make([]uint32, len(m.tracks))}
	for _, t := range m.tracks {
		track := t.describe()
		if strings.HasPrefix(track.Codec, "enc") { // encv or enca
			return nil, defectf(noMend, "the MP4 is encrypted")
		}
		track.Header = m.initSegment(t)
		d.tracks = append(d.tracks, track)
		var sizes mp4.Stsz
		d.inMovie = d.inMovie || t.stbl.decodePresent(&sizes) != nil || sizes.SampleCount > 0
	}
	return d, nil
}

func readMovieBox(in *input) ([]byte, error) {
	for !in.atEnd() {
		h, err := readBoxHeader(in)
		if err != nil {
			return nil, err
		}
		switch h.typ {
		case "moov":
			return h.readBody(in, maxHeaderBox)
		case "mdat":
			return nil, defectf(remuxMP4, "%v", errNotFragmented)
		case "moof":
			return nil, defectf(noMend, "the MP4 begins with a fragment; its initialization segment must come first")
		}
		if err := h.skipBody(in); err != nil {
			return nil, err
		}
	}
	return nil, in.truncated("the MP4's header")
}

func checkMP4(in *input) error {
	var hasMovie, awaitsData bool
	for !in.atEnd() {
		h, err := readBoxHeader(in)
		if err != nil {
			return err
		}
		if err := h.skipBody(in); err != nil {
			return err
		}
		switch h.typ {
		case "moov":
			hasMovie = true
		case "moof":
			awaitsData = true
		case "mdat":
			if awaitsData = false; hasMovie {
				in.mend = remuxMP4 // there is something to save
			}
		}
	}
	if awaitsData {
		return in.truncated("a fragment")
	}
	return nil
}

func (d *mp4Demuxer) Tracks() []Track { return d.tracks }

func (d *mp4Demuxer) Next() (Frame, error) {
	for {
		if track := d.earliest(); track >= 0 {
			return d.frame(take(&d.queues[track], 1)[0]), nil
		}
		if err := d.readBox(); err != nil {
			return Frame{}, err
		}
	}
}

// earliest returns the track whose next sample is due first, or -1.
func (d *mp4Demuxer) earliest() int {
	best := -1
	due := func(i int) int64 { return int64(d.tracks[i].Time(int64(d.queues[i][0].time))) }
	for i, queue := range d.queues {
		if len(queue) > 0 && (best < 0 || due(i) < due(best)) {
			best = i
		}
	}
	return best
}

func (d *mp4Demuxer) readBox() error {
	awaitsData := d.inMovie || d.moof != nil
	if d.in.atEnd() {
		if awaitsData {
			return d.in.truncated("a fragment")
		}
		return io.EOF
	}
	h, err := readBoxHeader(d.in)
	switch {
	case err != nil:
		return err
	case h.typ == "moov":
		return defectf(noMend, "%v begins a second movie", h)
	case h.typ == "moof" && awaitsData:
		return defectf(remuxMP4, "malformed MP4: %v follows a fragment without an mdat", h)
	case h.typ == "moof":
		d.moofStart = h.start
		d.moof, err = h.readBody(d.in, maxHeaderBox)
		return err
	case h.typ == "mdat" && awaitsData:
		d.mdatStart = d.in.offset
		if d.mdat, err = h.readBody(d.in, maxDataBox); err != nil {
			return err
		}
		if err := d.queueSamples(); err != nil {
			return defectf(remuxMP4, "malformed MP4: in the fragment with %v: %v", h, err)
		}
		return nil
	default:
		return h.skipBody(d.in)
	}
}

// queueSamples pairs the mdat with the box that describes it.
func (d *mp4Demuxer) queueSamples() error {
	list := newSampleList(len(d.mdat))
	if d.inMovie {
		for i := range d.tracks {
			if err := list.addTable(d.movie, i); err != nil {
				return err
			}
		}
	} else if err := list.addFragment(d.movie, d.moof, d.moofStart); err != nil {
		return err
	}
	d.inMovie, d.moof = false, nil
	for _, s := range list.samples {
		if s.offset < d.mdatStart || s.offset-d.mdatStart > int64(len(d.mdat))-int64(s.size) {
			return errors.New("a sample lies outside the mdat")
		}
		if s.size > maxFrame-fragmentOverhead {
			return errors.New("a sample is over the limit of 16 MiB")
		}
	}
	for _, s := range list.samples {
		d.queues[s.track] = append(d.queues[s.track], s)
	}
	return nil
}

// frame returns a sample as a CMAF chunk, which depends on no default.
func (d *mp4Demuxer) frame(s sample) Frame {
	d.sequences[s.track]++
	tfhd := mp4.Tfhd{TrackID: d.movie.tracks[s.track].header.TrackID, SampleDescriptionIndex: s.description}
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

	moof := parent("moof", encodeBox(&mp4.Mfhd{SequenceNumber: d.sequences[s.track]}),
		parent("traf", encodeBox(&tfhd), encodeBox(&tfdt), encodeBox(&trun)))
	mdat := box{"mdat", d.mdat[s.offset-d.mdatStart:][:s.size]}
	data := boxes{moof, mdat}.append(slices.Grow([]byte(nil), int(trun.DataOffset)+len(mdat.body)))
	return Frame{Track: s.track, Key: s.flags&sampleNonSync == 0, Ticks: int64(s.time), Data: data}
}
