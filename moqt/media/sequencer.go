package media

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/plait-quic/plait/moqt"
)

const (
	// patience is how long a silent group may hold up a later one. Streams are
	// reliable, so this is for those that a relay dropped without opening them.
	patience = 5 * time.Second
	// shortPatience is for a group that looks whole, from a publisher that does not mark ends.
	shortPatience = 250 * time.Millisecond

	// What a track may hold out of order before it gives up on the oldest group.
	maxHeldBytes  = 32 << 20
	maxHeldGroups = 1024
	// maxOpenSubgroups bounds those whose progress is followed in one group.
	maxOpenSubgroups = 256
)

// A sequencer puts one track's objects in decode order, which is the order of
// their locations. After an object that will never come it goes on with the
// next group, which begins with a keyframe.
type sequencer struct {
	emit func(moqt.Location, timedFrame)
	skip func(missing moqt.Location)

	started bool
	next    moqt.Location
	groups  []*heldGroup // from next.Group on, ascending
	bytes   int
}

// A heldGroup is what has arrived of a group and is not yet emitted.
type heldGroup struct {
	id          uint64
	frames      map[uint64]timedFrame
	open        map[uint64]uint64 // the last object of each subgroup that has not ended
	length      uint64
	hasLength   bool
	broken      bool   // a subgroup was reset, or a fetch has a gap
	lostFrom    uint64 // and no object before this one can have been in it
	first, last time.Time
}

// startAt names the first group. Without it, that is the first to arrive.
func (s *sequencer) startAt(group uint64) { s.started, s.next = true, moqt.Location{Group: group} }

// group returns the record of a group that something arrived for, or nil if it is past.
func (s *sequencer) group(id uint64, now time.Time) *heldGroup {
	if !s.started {
		s.startAt(id)
	}
	if id < s.next.Group || id == math.MaxUint64 { // the last has no group to follow it
		return nil
	}
	i, found := slices.BinarySearchFunc(s.groups, id, func(g *heldGroup, id uint64) int { return cmp.Compare(g.id, id) })
	if !found {
		s.groups = slices.Insert(s.groups, i, &heldGroup{id: id, frames: map[uint64]timedFrame{}, open: map[uint64]uint64{}, first: now})
	}
	s.groups[i].last = now
	return s.groups[i]
}

// add takes an object, with its frame if its status is normal.
func (s *sequencer) add(o moqt.Object, f timedFrame, now time.Time) {
	g := s.group(o.Group, now)
	if g == nil {
		return
	}
	if o.Status == moqt.StatusUnknown { // a gap in a fetch
		g.lose(o.ID)
		return
	}
	if last, known := g.open[o.Subgroup]; !o.Datagram && (known || len(g.open) < maxOpenSubgroups) {
		g.open[o.Subgroup] = max(last, o.ID) // what is fetched may come after what is live
	}
	switch o.Status {
	case moqt.StatusNormal:
		if _, twice := g.frames[o.ID]; !twice && o.Location().Compare(s.next) >= 0 {
			g.frames[o.ID] = f
			s.bytes += len(f.Data) + entryCost
		}
		if o.Datagram && o.EndOfGroup {
			g.length, g.hasLength = o.ID+1, true
		}
	case moqt.StatusEndOfGroup, moqt.StatusEndOfTrack:
		g.length, g.hasLength = o.ID, true
	}
}

// endSubgroup notes that a stream has ended, whole or not.
func (s *sequencer) endSubgroup(sub moqt.Subgroup, whole bool, now time.Time) {
	g := s.group(sub.Group, now)
	if g == nil {
		return
	}
	last, known := g.open[sub.ID]
	delete(g.open, sub.ID)
	switch {
	case !whole && known:
		g.lose(last + 1)
	case !whole:
		g.lose(min(sub.ID, 1)) // the keyframe is in subgroup 0, and is often the last to be whole
	case known && sub.EndOfGroup && !g.hasLength:
		g.length, g.hasLength = last+1, true
	}
}

// lose notes that objects from an ID on may never come.
func (g *heldGroup) lose(from uint64) {
	if !g.broken || from < g.lostFrom {
		g.broken, g.lostFrom = true, from
	}
}

// advance emits what is in order. It returns when to call it again if nothing
// arrives before then, or zero.
func (s *sequencer) advance(now time.Time) time.Time {
	for len(s.groups) > 0 {
		if s.drain() {
			continue
		}
		if s.bytes <= maxHeldBytes && len(s.groups) <= maxHeldGroups && !s.hopeless() {
			if deadline := s.deadline(); deadline.IsZero() || now.Before(deadline) {
				return deadline
			}
		}
		s.giveUp()
	}
	return time.Time{}
}

// idle reports whether nothing that has arrived suggests more to come.
func (s *sequencer) idle() bool {
	return !slices.ContainsFunc(s.groups, func(g *heldGroup) bool { return !g.looksWhole() })
}

// finish emits all that can be decoded, when nothing more will arrive.
func (s *sequencer) finish() {
	for len(s.groups) > 0 {
		if !s.drain() {
			s.giveUp()
		}
	}
}

// joined notes that a fetch has brought all that will ever come of the objects
// up to largest, and whether it did so without an error.
func (s *sequencer) joined(largest moqt.Location, whole bool) {
	if s.drain(); s.next.Group != largest.Group || s.next.Object > largest.Object {
		return
	}
	// A fetch leaves out a group's end marker, so that is what a last, absent object is.
	if g := s.current(); !whole || s.next != largest || g == nil || g.broken {
		s.skip(s.next)
	}
	s.leaveGroup()
}

// current returns the group that is next, or nil if nothing of it has arrived.
func (s *sequencer) current() *heldGroup {
	if len(s.groups) == 0 || s.groups[0].id != s.next.Group {
		return nil
	}
	return s.groups[0]
}

// drain emits the current group's next frames, and reports whether that completed it.
func (s *sequencer) drain() bool {
	g := s.current()
	for g != nil {
		if g.hasLength && s.next.Object >= g.length {
			s.leaveGroup()
			return true
		}
		f, ok := g.frames[s.next.Object]
		if !ok {
			break
		}
		delete(g.frames, s.next.Object)
		s.bytes -= len(f.Data) + entryCost
		s.emit(s.next, f)
		s.next.Object++
	}
	return false
}

// hopeless reports whether the next object went down with a stream: one that
// had not reached it was reset, and every other has passed it.
func (s *sequencer) hopeless() bool {
	g := s.current()
	if g == nil || !g.broken || s.next.Object < g.lostFrom {
		return false
	}
	for _, last := range g.open {
		if last < s.next.Object {
			return false
		}
	}
	return true
}

// deadline returns when to stop waiting, or zero if there is no later group to go on with.
func (s *sequencer) deadline() time.Time {
	g := s.current()
	if g == nil {
		return s.groups[0].first.Add(patience)
	}
	if len(s.groups) == 1 {
		return time.Time{}
	}
	since := s.groups[1].first
	if g.last.After(since) {
		since = g.last
	}
	if g.looksWhole() {
		return since.Add(shortPatience)
	}
	return since.Add(patience)
}

// looksWhole reports, of a drained group, that nothing suggests a further object.
func (g *heldGroup) looksWhole() bool {
	return !g.hasLength && !g.broken && len(g.open) == 0 && len(g.frames) == 0
}

// giveUp moves on to the next group of which something is here.
func (s *sequencer) giveUp() {
	g := s.current()
	if g == nil || !g.looksWhole() {
		s.skip(s.next)
	}
	if g == nil {
		s.next = moqt.Location{Group: s.groups[0].id}
	} else {
		s.leaveGroup()
	}
}

func (s *sequencer) leaveGroup() {
	if g := s.current(); g != nil {
		for _, f := range g.frames {
			s.bytes -= len(f.Data) + entryCost
		}
		s.groups = slices.Delete(s.groups, 0, 1)
	}
	s.next = moqt.Location{Group: s.next.Group + 1}
}
