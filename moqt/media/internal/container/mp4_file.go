package container

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"
)

const (
	// maxFileSamples bounds the work of surveying a file: two days of 50 frames a second, with sound.
	maxFileSamples = 1 << 24
	// maxPipeSkew is how far apart sound and pictures of the same time may lie in
	// a pipe. It is less than a publisher reads ahead.
	maxPipeSkew = 8 << 20
	// preRoll is the sound that a decoder gets before an edit begins.
	preRoll = time.Second
)

// A fileDemuxer reads an MP4 that is not fragmented. It takes samples by time
// from a file, and as they come from a pipe.
type fileDemuxer struct {
	in      *input
	movie   *movie
	tracks  []Track
	cursors []cursor
	omitted []string
}

// A cursor is at a track's next sample, unless it is done.
type cursor struct {
	table sampleTable
	sample
	done bool
	last uint32 // the number of the last sample to play
}

func (c *cursor) advance() (err error) {
	if c.done = c.table.taken >= c.last; !c.done {
		c.sample, err = c.table.next()
	}
	return err
}

func newFileDemuxer(in *input, m *movie) (Demuxer, error) {
	d := &fileDemuxer{in: in, movie: m}
	all, chapters := m.tracks, m.chapterTracks()
	m.tracks, in.mend = nil, remuxMP4
	var samples uint64
	for _, t := range all {
		id := t.header.TrackID
		table, err := newSampleTable(t, len(m.tracks))
		if err != nil {
			return nil, malformedTrack(t, err)
		}
		if kind := t.extra(table.count, slices.Contains(chapters, id), len(all) == 1); kind != "" {
			d.omitted = append(d.omitted, fmt.Sprintf("track %d (%s)", id, kind))
			continue
		}
		if t.isUncompressed(table) {
			return nil, defectf(encodeAudio, "track %d is uncompressed sound", id)
		}
		if samples += uint64(table.count); samples > maxFileSamples {
			return nil, defectf(fragmentMP4, "the MP4 has over %d samples", maxFileSamples)
		}
		if err := d.addTrack(t, table); err != nil {
			return nil, err
		}
	}
	if len(d.tracks) == 0 {
		return nil, defectf(noMend, "the MP4 has no frame of video, sound or subtitles")
	}
	if in.file == nil {
		return d, d.checkInterleaving()
	}
	return d, nil
}

func malformedTrack(t *movieTrack, err error) error {
	return defectf(remuxMP4, "malformed MP4: in track %d: %v", t.header.TrackID, err)
}

// chapterTracks returns the IDs of those that only name and picture a file's chapters.
func (m *movie) chapterTracks() (ids []uint32) {
	for _, t := range m.tracks {
		references, _ := t.trak.descend("tref")
		chap, _ := references.find("chap")
		for i := 0; i+4 <= min(len(chap.body), 4*MaxTracks); i += 4 {
			ids = append(ids, binary.BigEndian.Uint32(chap.body[i:]))
		}
	}
	return ids
}

// extra says what a track is, if it belongs to a file and not to a broadcast.
func (t *movieTrack) extra(samples uint32, chapters, alone bool) string {
	switch role := t.role(); {
	case samples == 0:
		return "empty"
	case chapters:
		return "chapters"
	case role == Video && samples == 1 && !alone:
		return "a still picture"
	case role == Data:
		return fmt.Sprintf("data of the kind %q", t.handler())
	default:
		return ""
	}
}

// isUncompressed recognizes PCM, of which every tick is a sample.
func (t *movieTrack) isUncompressed(table sampleTable) bool {
	duration, _ := table.durations.next()
	return t.role() == Audio && duration == 1 && table.durations.left > 0 && t.media.Timescale >= 8000
}

func (d *fileDemuxer) addTrack(t *movieTrack, table sampleTable) error {
	e, err := t.readEdit(d.movie.header.Timescale)
	if err != nil && t.role() != Subtitle {
		return defectf(encodeMP4, "track %d: %v", t.header.TrackID, err)
	}
	t.trak = t.trak.without("tref") // what it refers to is in another track's header, or omitted
	track, err := d.movie.open(t, e)
	if err != nil {
		return err
	}
	c, err := d.survey(t, &track, table, e)
	if err == nil {
		err = c.advance()
	}
	d.movie.tracks, d.tracks, d.cursors = append(d.movie.tracks, t), append(d.tracks, track), append(d.cursors, c)
	return err
}

// survey checks all of a track's samples, and measures its highest bit rate if
// that is unknown. It returns a cursor for those that the edit needs.
func (d *fileDemuxer) survey(t *movieTrack, track *Track, table sampleTable, e edit) (cursor, error) {
	c := cursor{table: table}
	if track.Role == Audio {
		e.start -= track.Ticks(preRoll)
	}
	var total, inSecond, peak, second uint64
	for !table.done() {
		before := table
		s, err := table.next()
		total += uint64(s.size)
		switch {
		case err != nil:
			return c, malformedTrack(t, err)
		case s.size > maxSample:
			return c, defectf(encodeMP4, "track %d: %v", t.header.TrackID, errLargeSample)
		case d.in.file != nil && s.end() > d.in.size:
			return c, defectf(remuxMP4, "truncated at byte %d: track %d has a sample up to byte %d", d.in.size, t.header.TrackID, s.end())
		case d.in.file != nil && total > uint64(d.in.size):
			return c, malformedTrack(t, errOverlap)
		}
		shown := int64(s.time) + s.compositionOffset
		if s.isKey() && shown <= e.start {
			c.table = before
		}
		if shown < e.end {
			c.last = table.taken
		}
		if now := s.time / uint64(track.Timescale); now != second {
			second, inSecond = now, 0
		}
		inSecond += 8 * uint64(s.size)
		peak = max(peak, inSecond)
	}
	track.Bitrate = cmp.Or(track.Bitrate, uint32(min(peak, math.MaxUint32)))
	return c, nil
}

var errOverlap = errors.New("its samples overlap")

// checkInterleaving finds, before anything is played, that a pipe will not do.
func (d *fileDemuxer) checkInterleaving() error {
	cursors := slices.Clone(d.cursors)
	var furthest int64
	for c := first(cursors, d.due); c != nil; c = first(cursors, d.due) {
		s := c.sample
		if err := c.advance(); err != nil {
			return err
		}
		if !c.done && c.offset < s.end() {
			return errNeedsFile("frames are out of order")
		}
		if d.tracks[s.track].Role != Subtitle {
			if furthest = max(furthest, s.offset); furthest-s.offset > maxPipeSkew {
				return errNeedsFile("tracks are not interleaved")
			}
		}
	}
	return nil
}

func errNeedsFile(why string) error {
	return defectf(remuxMP4, "the MP4's %s, so it can be read from a file (give its name) but not from a pipe", why)
}

func (d *fileDemuxer) due(c *cursor) int64 { return d.movie.due(c.sample) }

// first returns the cursor of the lowest rank, or nil if all are done.
func first(cursors []cursor, rank func(*cursor) int64) (best *cursor) {
	for i := range cursors {
		if c := &cursors[i]; !c.done && (best == nil || rank(c) < rank(best)) {
			best = c
		}
	}
	return best
}

func (d *fileDemuxer) Tracks() []Track   { return d.tracks }
func (d *fileDemuxer) Omitted() []string { return d.omitted }

func (d *fileDemuxer) Next() (Frame, error) {
	rank := d.due
	if d.in.file == nil {
		rank = func(c *cursor) int64 { return c.offset }
	}
	c := first(d.cursors, rank)
	if c == nil {
		return Frame{}, cmp.Or(d.in.drain(), io.EOF)
	}
	s := c.sample
	var data []byte
	if s.size > 0 { // an empty sample's offset means nothing
		if d.in.file == nil && s.offset < d.in.offset {
			return Frame{}, errNeedsFile("frames are out of order")
		}
		if err := d.in.seek(s.offset, "a frame"); err != nil {
			return Frame{}, err
		}
		var err error
		if data, err = d.in.read(int64(s.size), "a frame"); err != nil {
			return Frame{}, err
		}
	}
	return d.movie.frame(s, data), c.advance()
}
