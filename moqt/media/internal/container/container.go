package container

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"time"
)

const (
	// MaxTracks bounds the tracks of one stream.
	MaxTracks = 32
	// maxFrame is MoQT's default limit on an object.
	maxFrame = 16 << 20
)

// Packaging is how an object's payload holds its frame, by the catalog's name for it.
type Packaging string

// The packagings of MP4 and of IVF.
const (
	CMAF Packaging = "cmaf" // a moof and an mdat
	LOC  Packaging = "loc"  // the bare frame; its time travels beside it
)

// Role is what a track holds, by the catalog's name for it.
type Role string

// The roles that a container can tell apart.
const (
	Video    Role = "video"
	Audio    Role = "audio"
	Subtitle Role = "subtitle"
	Data     Role = "data"
)

// A Track describes one sequence of frames. What is unknown is zero.
type Track struct {
	Packaging Packaging
	Role      Role
	Codec     string // as RFC 6381 and WebCodecs spell it
	Timescale uint32 // ticks per second
	Origin    int64  // the ticks at time zero, on the clock that the tracks share
	Bitrate   uint32
	Header    []byte // an initialization segment for this track alone, or the IVF file header

	Width, Height        uint16
	SampleRate, Channels uint32
}

// Time puts ticks on the shared clock. It saturates at about 70 years, so that differences cannot overflow.
func (t *Track) Time(ticks int64) time.Duration {
	const limit = math.MaxInt64 / 4 / int64(time.Second)
	scale := max(int64(t.Timescale), 1)
	ticks -= t.Origin
	seconds := min(max(ticks/scale, -limit), limit)
	return time.Duration(seconds)*time.Second + time.Duration(ticks%scale)*time.Second/time.Duration(scale)
}

// Ticks returns the nearest number of ticks to a duration.
func (t *Track) Ticks(d time.Duration) int64 {
	scale := int64(t.Timescale)
	return int64(d/time.Second)*scale + int64(time.Duration(int64(d%time.Second)*scale).Round(time.Second)/time.Second)
}

// ContinuesWith reports whether the next track's frames can be decoded under this one's header.
func (t Track) ContinuesWith(next Track) bool {
	return t.Packaging == next.Packaging && t.Role == next.Role && t.Codec == next.Codec && t.Timescale == next.Timescale &&
		t.Width == next.Width && t.Height == next.Height && t.SampleRate == next.SampleRate && t.Channels == next.Channels &&
		(t.Packaging != CMAF || t.Role != Video || bytes.Equal(sampleDescription(t.Header), sampleDescription(next.Header)))
}

// A Frame is one sample of a track, packaged as an object's payload.
type Frame struct {
	Track int   // index among the stream's tracks
	Key   bool  // decoding can start here
	Ticks int64 // decode time
	Data  []byte
}

// A Demuxer splits a stream into frames.
type Demuxer interface {
	Tracks() []Track
	// Next returns the next frame, or io.EOF. Each track's frames come in decode order.
	Next() (Frame, error)
}

// A Recording is a Demuxer of what cannot be live: an MP4 that is not fragmented.
type Recording interface {
	Demuxer
	// Omitted names the tracks that are no part of a broadcast.
	Omitted() []string
}

// A Muxer makes a stream of frames.
type Muxer interface {
	// Header returns the bytes that precede the first frame.
	Header() []byte
	// Unpack checks a received frame, and corrects Ticks where the payload knows better.
	Unpack(*Frame) error
	// Append adds a frame that Unpack accepted to dst, at its Ticks, which may have been moved.
	Append(dst []byte, f Frame) []byte
	// FinalHeader returns a header of the same length that describes the
	// frames appended, for outputs that can be rewritten, or nil if the first stands.
	FinalHeader() []byte
}

// NewMuxer returns a muxer for the container that the tracks came from. It
// corrects their roles and clocks where their headers know better.
func NewMuxer(tracks []Track) (Muxer, error) {
	if len(tracks) == 0 || len(tracks) > MaxTracks {
		return nil, fmt.Errorf("%d tracks, where 1 to %d are supported", len(tracks), MaxTracks)
	}
	for _, t := range tracks {
		if t.Packaging != tracks[0].Packaging {
			return nil, errors.New("tracks of different packagings cannot share a container")
		}
	}
	switch tracks[0].Packaging {
	case CMAF:
		return newMP4Muxer(tracks)
	case LOC:
		return newIVFMuxer(tracks)
	default:
		return nil, fmt.Errorf("the packaging %.40q is not supported", tracks[0].Packaging)
	}
}
