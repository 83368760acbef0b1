package container

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"time"
)

// An edit is what an edit list usually amounts to (section 8.6.6): after a
// delay, the media plays once from start to end. All are in the track's ticks.
type edit struct{ delay, start, end int64 }

var (
	wholeMedia = edit{end: math.MaxInt64}

	errManyEdits = errors.New("its edit list cuts, repeats or changes speed, which a stream cannot")
)

// readEdit sums up the track's edit list, whose durations are in the movie's timescale.
func (t *movieTrack) readEdit(movieTimescale uint32) (edit, error) {
	const normalRate = 1 << 16
	list, err := t.editList()
	movie, media := Track{Timescale: movieTimescale}, Track{Timescale: t.media.Timescale}
	e, begun, paused := wholeMedia, false, false
	var delay, length time.Duration
	for ; !list.empty(); list.drop() {
		ticks, start, rate := int64(list.field(0)), int64(int32(list.field(1))), list.field(list.width/4-1)
		if list.width > 12 {
			ticks, start = int64(binary.BigEndian.Uint64(list.bytes)), int64(binary.BigEndian.Uint64(list.bytes[8:]))
		}
		duration := movie.Time(ticks)
		switch {
		case duration < 0 || max(delay+length+duration, media.Time(start)) > maxEditTime:
			return wholeMedia, errors.New("its edit list has an impossible time")
		case start < 0 && begun:
			paused = true
		case start < 0:
			delay += duration
		case rate != normalRate, paused, begun && (media.Time(start-e.start)-length).Abs() > movie.Time(1):
			return wholeMedia, errManyEdits
		case begun:
			length += duration
		default:
			begun, e.start, length = true, start, duration
		}
	}
	if e.delay = media.Ticks(delay); length > 0 {
		e.end = e.start + media.Ticks(length)
	}
	return e, err
}

// maxEditTime allows for a delay that counts from 1970, and is less than Track.Time can return.
const maxEditTime = 72 * 365 * 24 * time.Hour

func (t *movieTrack) editList() (entries, error) {
	if !t.trak.has("edts") {
		return entries{}, nil
	}
	edts, err := t.trak.descend("edts")
	if err != nil {
		return entries{}, err
	}
	if elst, _ := edts.find("elst"); len(elst.body) > 0 && elst.body[0] == 1 {
		return edts.entries("elst", 20)
	}
	return edts.entries("elst", 12)
}

// keepOnlyStart leaves the track with the edit list that CMAF allows and that
// browsers follow: one edit, which has no end. The samples must take the delay.
func (t *movieTrack) keepOnlyStart(e edit) {
	if t.trak = t.trak.without("edts"); e.start == 0 {
		return
	}
	elst := slices.Concat([]byte{1, 0, 0, 0, 0, 0, 0, 1}, make([]byte, 8), binary.BigEndian.AppendUint64(nil, uint64(e.start)), []byte{0, 1, 0, 0})
	before := slices.IndexFunc(t.trak, func(b box) bool { return b.typ == "mdia" })
	t.trak = slices.Insert(t.trak, before, parent("edts", box{"elst", elst}))
}
