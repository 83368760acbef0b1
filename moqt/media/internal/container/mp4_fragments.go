package container

import (
	"errors"
	"io"
)

// A fragmentDemuxer turns fragments of any shape into fragments of one sample.
type fragmentDemuxer struct {
	in     *input
	movie  *movie
	tracks []Track

	inMovie   bool   // the moov's own samples await their mdat
	moof      []byte // or this one's do
	moofStart int64

	mdat      []byte
	mdatStart int64
	queues    [][]sample // by track: what is left of mdat
}

func newFragmentDemuxer(in *input, m *movie) (Demuxer, error) {
	in.mend = remuxMP4
	d := &fragmentDemuxer{in: in, movie: m, queues: make([][]sample, len(m.tracks))}
	for _, t := range m.tracks {
		var track Track
		e, err := t.readEdit(m.header.Timescale)
		if err != nil {
			track, err = m.openAsIs(t) // its players may know better
		} else {
			track, err = m.open(t, e)
		}
		if err != nil {
			return nil, err
		}
		d.tracks = append(d.tracks, track)
		_, count, err := readSizes(t.stbl)
		d.inMovie = d.inMovie || err != nil || count > 0
	}
	return d, nil
}

func (d *fragmentDemuxer) Tracks() []Track { return d.tracks }

func (d *fragmentDemuxer) Next() (Frame, error) {
	for {
		if track := d.earliest(); track >= 0 {
			s := d.queues[track][0]
			d.queues[track] = d.queues[track][1:]
			return d.movie.frame(s, d.mdat[s.offset-d.mdatStart:][:s.size]), nil
		}
		if err := d.readBox(); err != nil {
			return Frame{}, err
		}
	}
}

// earliest returns the track whose next sample is due first, or -1.
func (d *fragmentDemuxer) earliest() int {
	best := -1
	due := func(i int) int64 { return d.movie.due(d.queues[i][0]) }
	for i, queue := range d.queues {
		if len(queue) > 0 && (best < 0 || due(i) < due(best)) {
			best = i
		}
	}
	return best
}

func (d *fragmentDemuxer) readBox() error {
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
		d.moof, err = h.readBody(d.in, maxFragmentBox)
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
func (d *fragmentDemuxer) queueSamples() error {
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
		if s.size > maxSample {
			return errLargeSample
		}
	}
	for _, s := range list.samples {
		d.queues[s.track] = append(d.queues[s.track], s)
	}
	return nil
}
