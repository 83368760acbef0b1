package container

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// A sampleTable steps through the samples that a moov describes for one track
// (sections 8.6 and 8.7). It reads the boxes in place, so its memory does not
// depend on the counts that they declare. A copy steps on its own.
type sampleTable struct {
	count, taken uint32

	sizes              sizeList
	durations, offsets runList
	keys               entries // the numbers of the sync samples
	allKeys            bool

	chunks, layout        entries
	chunk                 uint32 // the number of the current one
	perChunk, leftInChunk uint32
	following             sample // its place, time and description
}

var errSampleTable = errors.New("the sample tables disagree")

func newSampleTable(t *movieTrack, track int) (sampleTable, error) {
	var errs []error
	read := func(typ string, width int) entries {
		list, err := t.stbl.entries(typ, width)
		errs = append(errs, err)
		return list
	}
	table := sampleTable{
		durations: runList{entries: read("stts", 8)},
		offsets:   runList{entries: read("ctts", 8)},
		keys:      read("stss", 4),
		layout:    read("stsc", 12),
		chunks:    read("stco", 4),
		following: sample{track: track},
	}
	if t.stbl.has("co64") {
		table.chunks = read("co64", 8)
	}
	table.allKeys = table.keys.empty() && (!t.stbl.has("stss") || t.role() != Video)
	var err error
	table.sizes, table.count, err = readSizes(t.stbl)
	return table, cmp.Or(err, cmp.Or(errs...))
}

func (t *sampleTable) done() bool { return t.taken == t.count }

// next returns the next sample of a table that is not done.
func (t *sampleTable) next() (sample, error) {
	for t.leftInChunk == 0 {
		if !t.nextChunk() {
			return sample{}, errSampleTable
		}
	}
	duration, ok := t.durations.next()
	if !ok {
		return sample{}, errSampleTable
	}
	if duration > math.MaxInt32 { // a step back, by a muxer that took the field for signed
		duration = 1
	}
	offset, _ := t.offsets.next() // QuickTime's are signed in either version of the box
	s := t.following
	s.size, s.duration, s.compositionOffset = t.sizes.of(t.taken), duration, int64(int32(offset))
	if s.offset < 0 || s.offset > math.MaxInt64-int64(s.size) {
		return sample{}, errors.New("a sample lies beyond any file's end")
	}
	t.taken++
	if s.flags = sampleDependent | sampleNonSync; t.isKey(t.taken) {
		s.flags = sampleIndependent
	}
	t.leftInChunk--
	t.following.offset += int64(s.size)
	t.following.time += uint64(duration)
	return s, nil
}

func (t *sampleTable) nextChunk() bool {
	if t.chunks.empty() {
		return false
	}
	if t.following.offset = int64(t.chunks.field(0)); t.chunks.width == 8 {
		t.following.offset = t.following.offset<<32 | int64(t.chunks.field(1))
	}
	t.chunks.drop()
	for t.chunk++; !t.layout.empty() && t.layout.field(0) <= t.chunk; t.layout.drop() {
		t.perChunk, t.following.description = t.layout.field(1), t.layout.field(2)
	}
	t.leftInChunk = t.perChunk
	return true
}

func (t *sampleTable) isKey(number uint32) bool {
	for !t.keys.empty() && t.keys.field(0) < number {
		t.keys.drop()
	}
	return t.allKeys || !t.keys.empty() && t.keys.field(0) == number
}

// entries are what is left of a box's list, each of 32-bit fields.
type entries struct {
	bytes []byte
	width int
}

// entries returns the list in a box that holds a version, flags, a count and
// that many entries. An absent box has none.
func (list boxes) entries(typ string, width int) (entries, error) {
	const fieldsLen = 8
	b, ok := list.find(typ)
	if !ok {
		return entries{}, nil
	}
	if len(b.body) >= fieldsLen {
		if size := uint64(binary.BigEndian.Uint32(b.body[4:])) * uint64(width); size <= uint64(len(b.body)-fieldsLen) {
			return entries{b.body[fieldsLen:][:size], width}, nil
		}
	}
	return entries{}, errShortTable(typ)
}

func errShortTable(typ string) error {
	return fmt.Errorf("the %s box declares more entries than it holds", typ)
}

func (e *entries) empty() bool        { return len(e.bytes) == 0 }
func (e *entries) field(i int) uint32 { return binary.BigEndian.Uint32(e.bytes[4*i:]) }
func (e *entries) drop()              { e.bytes = e.bytes[e.width:] }

// A runList's entries are each a count of samples and the value that they share.
type runList struct {
	entries
	left, value uint32
}

func (r *runList) next() (uint32, bool) {
	for ; r.left == 0; r.drop() {
		if r.empty() {
			return 0, false
		}
		r.left, r.value = r.field(0), r.field(1)
	}
	r.left--
	return r.value, true
}

// A sizeList gives all samples one size, or each a field of so many bits (section 8.7.3).
type sizeList struct {
	fixed  uint32
	bits   uint64
	fields []byte
}

func readSizes(stbl boxes) (sizes sizeList, count uint32, err error) {
	const fieldsLen = 12
	b, compact := stbl.find("stz2")
	if !compact {
		if b, _ = stbl.find("stsz"); b.typ == "" {
			return sizes, 0, nil
		}
	}
	if len(b.body) < fieldsLen {
		return sizes, 0, errShortTable(b.typ)
	}
	count, sizes.fields = binary.BigEndian.Uint32(b.body[8:]), b.body[fieldsLen:]
	if compact {
		if sizes.bits = uint64(b.body[7]); sizes.bits != 4 && sizes.bits != 8 && sizes.bits != 16 {
			return sizes, 0, fmt.Errorf("the stz2 box has fields of %d bits", sizes.bits)
		}
	} else if sizes.fixed = binary.BigEndian.Uint32(b.body[4:]); sizes.fixed == 0 {
		sizes.bits = 32
	}
	if uint64(count)*sizes.bits > 8*uint64(len(sizes.fields)) {
		return sizes, 0, errShortTable(b.typ)
	}
	return sizes, count, nil
}

func (l *sizeList) of(index uint32) uint32 {
	field := l.fields[uint64(index)*l.bits/8:]
	switch l.bits {
	case 4:
		return uint32(field[0] >> (4 - index%2*4) & 15)
	case 8:
		return uint32(field[0])
	case 16:
		return uint32(binary.BigEndian.Uint16(field))
	case 32:
		return binary.BigEndian.Uint32(field)
	default:
		return l.fixed
	}
}
