package container

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/abema/go-mp4"
)

// A movie is a parsed moov box.
type movie struct {
	header mp4.Mvhd
	tracks []*movieTrack
	others boxes // such as the user data

	fragmented bool
}

// A movieTrack is a trak box, opened down to its sample table, and its defaults.
type movieTrack struct {
	trak, mdia, minf, stbl boxes

	header   mp4.Tkhd
	media    mp4.Mdhd
	defaults mp4.Trex
	nextTime uint64 // of the sample after the last one seen

	sequence uint32 // of the last frame made
	delay    int64  // is added to its frames' times
	clock    Track  // converts those
}

// maxUserData bounds the tags that every track's header repeats. Larger ones hold cover art.
const maxUserData = 4 << 10

func parseMovie(moov []byte) (*movie, error) {
	children, err := splitBoxes(moov)
	if err != nil {
		return nil, err
	}
	m := &movie{fragmented: children.has("mvex")}
	if err := children.decode(&m.header); err != nil {
		return nil, err
	}
	for _, b := range children {
		switch b.typ {
		case "trak":
			if err := m.addTrack(b); err != nil {
				return nil, err
			}
		case "udta", "meta":
			if len(b.body) <= maxUserData && !m.others.has(b.typ) {
				m.others = append(m.others, b)
			}
		}
	}
	if len(m.tracks) == 0 {
		return nil, errors.New("no track")
	}
	if !m.fragmented {
		return m, nil
	}
	return m, m.readDefaults(children)
}

func (m *movie) addTrack(trak box) (err error) {
	if len(m.tracks) == MaxTracks {
		return fmt.Errorf("over %d tracks", MaxTracks)
	}
	t := new(movieTrack)
	if t.trak, err = splitBoxes(trak.body); err != nil {
		return err
	}
	t.trak = slices.DeleteFunc(t.trak, func(b box) bool { return (b.typ == "udta" || b.typ == "meta") && len(b.body) > maxUserData })
	if t.mdia, err = t.trak.descend("mdia"); err != nil {
		return err
	}
	if t.minf, err = t.mdia.descend("minf"); err != nil {
		return err
	}
	if t.stbl, err = t.minf.descend("stbl"); err != nil {
		return err
	}
	if err := t.trak.decode(&t.header); err != nil {
		return err
	}
	if err := t.mdia.decode(&t.media); err != nil {
		return err
	}
	switch id := t.header.TrackID; {
	case t.media.Timescale == 0:
		return fmt.Errorf("track %d has no timescale", id)
	case !t.stbl.has("stsd"):
		return fmt.Errorf("track %d has no sample description", id)
	case m.index(id) >= 0:
		return fmt.Errorf("two tracks have the ID %d", id)
	}
	t.defaults.DefaultSampleDescriptionIndex = 1
	m.tracks = append(m.tracks, t)
	return nil
}

// readDefaults gives each track its trex box (section 8.8.3).
func (m *movie) readDefaults(moov boxes) error {
	mvex, err := moov.descend("mvex")
	if err != nil {
		return err
	}
	for _, b := range mvex {
		if b.typ != "trex" {
			continue
		}
		var trex mp4.Trex
		if err := b.decode(&trex); err != nil {
			return err
		}
		if i := m.index(trex.TrackID); i >= 0 {
			m.tracks[i].defaults = trex
		}
	}
	return nil
}

// index returns the position of the track with an ID, or -1.
func (m *movie) index(id uint32) int {
	return slices.IndexFunc(m.tracks, func(t *movieTrack) bool { return t.header.TrackID == id })
}

// open prepares a track for making frames, and describes it.
func (m *movie) open(t *movieTrack, e edit) (Track, error) {
	t.keepOnlyStart(e)
	t.delay = e.delay
	return m.openAsIs(t)
}

// openAsIs is open for a track whose edit list stays.
func (m *movie) openAsIs(t *movieTrack) (Track, error) {
	track := t.describe()
	if strings.HasPrefix(track.Codec, "enc") { // encv or enca
		return track, defectf(noMend, "the MP4 is encrypted")
	}
	track.Origin = m.origin(t)
	t.clock, track.Header = track, m.initSegment(t)
	return track, nil
}

// origin returns the track's ticks at the movie's time zero.
func (m *movie) origin(t *movieTrack) int64 {
	e, _ := t.readEdit(m.header.Timescale) // without one that can be followed, zero
	return e.start - e.delay
}

// due ranks a sample of an opened track among the others'.
func (m *movie) due(s sample) int64 {
	t := m.tracks[s.track]
	return int64(t.clock.Time(int64(s.time) + t.delay))
}

// initSegment returns an ftyp and a moov that describe the given tracks and hold no sample.
func (m *movie) initSegment(tracks ...*movieTrack) []byte {
	header := m.header
	header.DurationV0, header.DurationV1 = 0, 0
	var traks, defaults boxes
	for _, t := range tracks {
		header.NextTrackID = max(header.NextTrackID, t.header.TrackID+1)
		trex := t.defaults
		trex.TrackID = t.header.TrackID
		traks, defaults = append(traks, t.emptyTrak()), append(defaults, encodeBox(&trex))
	}
	moov := slices.Concat(boxes{encodeBox(&header)}, traks, boxes{parent("mvex", defaults...)}, m.others)
	// The brand iso6 covers all that the fragments use: default-base-is-moof, tfdt and signed offsets.
	ftyp := box{"ftyp", []byte("iso6\x00\x00\x00\x00iso6mp41")}
	return boxes{ftyp, parent("moov", moov...)}.append(nil)
}

// emptyTrak returns the track without the samples and durations that a moov may hold.
func (t *movieTrack) emptyTrak() box {
	header, media := t.header, t.media
	header.DurationV0, header.DurationV1, media.DurationV0, media.DurationV1 = 0, 0, 0, 0
	stsd, _ := t.stbl.find("stsd")
	stbl := parent("stbl", stsd, encodeBox(&mp4.Stts{}), encodeBox(&mp4.Stsc{}), encodeBox(&mp4.Stsz{}), encodeBox(&mp4.Stco{}))
	minf := parent("minf", t.minf.replacing(stbl)...)
	mdia := parent("mdia", t.mdia.replacing(encodeBox(&media), minf)...)
	return parent("trak", t.trak.replacing(encodeBox(&header), mdia)...)
}

// replacing returns a copy of the list in which each of the given boxes stands for the first of its type.
func (list boxes) replacing(with ...box) boxes {
	list = slices.Clone(list)
	for _, b := range with {
		list[slices.IndexFunc(list, func(old box) bool { return old.typ == b.typ })] = b
	}
	return list
}
