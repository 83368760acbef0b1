package container

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/abema/go-mp4"
)

// An mp4Muxer joins the tracks' initialization segments into one, and numbers
// their fragments as one file's.
type mp4Muxer struct {
	movie    *movie
	sequence uint32
}

func newMP4Muxer(tracks []Track) (Muxer, error) {
	var joined *movie
	for i := range tracks {
		m, err := parseInitSegment(tracks[i].Header)
		if err != nil {
			return nil, fmt.Errorf("bad initialization segment: %w", err)
		}
		t := m.tracks[0]
		tracks[i].Role, tracks[i].Timescale, tracks[i].Origin = t.role(), t.media.Timescale, m.origin(t)
		if joined == nil {
			joined = m
			continue
		}
		for joined.index(t.header.TrackID) >= 0 { // tracks that were packaged apart all have the ID 1
			t.header.TrackID++
		}
		joined.tracks = append(joined.tracks, t)
	}
	return &mp4Muxer{movie: joined}, nil
}

func parseInitSegment(b []byte) (*movie, error) {
	list, err := splitBoxes(b)
	if err != nil {
		return nil, err
	}
	moov, ok := list.find("moov")
	if !ok {
		return nil, errors.New("no moov box")
	}
	m, err := parseMovie(moov.body)
	if err == nil && !m.fragmented {
		err = errors.New("no mvex box")
	} else if err == nil && len(m.tracks) != 1 {
		err = fmt.Errorf("%d tracks where one belongs", len(m.tracks))
	}
	return m, err
}

// sampleDescription returns what configures the decoder, without the bit rates that follow it.
func sampleDescription(initSegment []byte) []byte {
	m, err := parseInitSegment(initSegment)
	if err != nil {
		return nil
	}
	stsd, _ := m.tracks[0].stbl.find("stsd")
	description, _, _ := bytes.Cut(stsd.body, []byte("btrt"))
	return description
}

func (m *mp4Muxer) Header() []byte      { return m.movie.initSegment(m.movie.tracks...) }
func (m *mp4Muxer) FinalHeader() []byte { return nil }

func (m *mp4Muxer) Unpack(f *Frame) error {
	chunks, err := splitChunks(f.Data)
	if err != nil {
		return err
	}
	ticks, err := decodeTime(chunks[0].traf)
	f.Ticks = int64(ticks)
	return err
}

func (m *mp4Muxer) Append(dst []byte, f Frame) []byte {
	start := len(dst)
	dst = append(dst, f.Data...)
	chunks, _ := splitChunks(dst[start:]) // Unpack has accepted the same bytes
	first, _ := decodeTime(chunks[0].traf)
	for _, c := range chunks {
		c.move(uint64(f.Ticks) - first)
		m.sequence++
		binary.BigEndian.PutUint32(c.sequence, m.sequence)
		binary.BigEndian.PutUint32(c.trackID, m.movie.tracks[f.Track].header.TrackID)
	}
	return dst
}

// A chunk is a moof of one track, with the fields that a muxer overwrites.
type chunk struct {
	traf              boxes
	sequence, trackID []byte
}

// move adds to the decode time, in the width that it has (section 8.8.12).
func (c chunk) move(ticks uint64) {
	switch tfdt, _ := c.traf.find("tfdt"); {
	case len(tfdt.body) >= 12 && tfdt.body[0] == 1:
		binary.BigEndian.PutUint64(tfdt.body[4:], binary.BigEndian.Uint64(tfdt.body[4:])+ticks)
	case len(tfdt.body) >= 8:
		binary.BigEndian.PutUint32(tfdt.body[4:], binary.BigEndian.Uint32(tfdt.body[4:])+uint32(ticks))
	}
}

// splitChunks returns the one or more chunks of a payload.
func splitChunks(payload []byte) ([]chunk, error) {
	list, err := splitBoxes(payload)
	if err != nil {
		return nil, err
	}
	var chunks []chunk
	for i, b := range list {
		if b.typ != "moof" {
			continue
		}
		if i+1 == len(list) || list[i+1].typ != "mdat" {
			return nil, errors.New("a moof without an mdat")
		}
		c, err := parseChunk(b)
		if err != nil {
			return nil, err
		}
		chunks = append(chunks, c)
	}
	if len(chunks) == 0 {
		return nil, errors.New("no moof box")
	}
	return chunks, nil
}

func parseChunk(moof box) (chunk, error) {
	children, err := splitBoxes(moof.body)
	if err != nil {
		return chunk{}, err
	}
	traf, err := children.descend("traf")
	if err != nil {
		return chunk{}, err
	}
	// In both boxes the number follows the version and the flags.
	mfhd, _ := children.find("mfhd")
	tfhd, _ := traf.find("tfhd")
	if len(mfhd.body) < 8 || len(tfhd.body) < 8 {
		return chunk{}, errors.New("a moof without its mfhd or tfhd")
	}
	if binary.BigEndian.Uint32(tfhd.body)&mp4.TfhdBaseDataOffsetPresent != 0 {
		return chunk{}, errors.New("a moof with offsets into another file")
	}
	return chunk{traf: traf, sequence: mfhd.body[4:8], trackID: tfhd.body[4:8]}, nil
}
