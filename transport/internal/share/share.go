package share

import (
	"time"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/internal/recovery"
	"github.com/plait-quic/plait/transport/internal/sendq"
)

const (
	// The reservation is a part of the window, between the least that any
	// controller keeps and the initial window.
	reservedPart             = 8
	minReserved, maxReserved = 2, 10 // packets
	// maxPacerDebt is how many round trips the reservation may put the pacer behind.
	maxPacerDebt = 2
	// minRenewal keeps a short path that has gone silent from being flooded.
	minRenewal = 50 * time.Millisecond
)

// A Share is the classes' state on one path.
type Share struct {
	Shaper  scheduler.Shaper
	Repeats Repeats
	Round   Round

	sender *recovery.Sender
	// ceiling is the window, or what it was before a cut that has yet to drain.
	ceiling int
	// renewAt is when the reservation of a silent path is next renewed.
	renewAt time.Time
}

// A Round is what has happened on the path in this round of sending.
type Round struct {
	// Lent is what the class in turn has been given beyond the path's room.
	Lent int
	// Refused found no room. Deferred are held by the shaper, and Excused go
	// all the same, as nothing below them wants the path.
	Refused, Deferred, Excused sendq.Classes
}

// New returns the share of the path that sender belongs to.
func New(sender *recovery.Sender) *Share {
	sender.TrackClasses()
	return &Share{sender: sender}
}

// Begin starts a round of sending.
func (s *Share) Begin(now time.Time) {
	s.Round = Round{}
	if window := s.sender.Window(); window > s.ceiling || s.sender.HasWindow() {
		s.ceiling = window
	}
	if !s.Silent() {
		s.renewAt = time.Time{}
	}
	s.Repeats.observe(now, s.sender)
}

// Silent reports whether the path is in a probe timeout's backoff.
func (s *Share) Silent() bool { return s.sender.Timeouts() > 0 }

// Room returns how many bytes of packets class c may begin now, even if the
// window is full of lower classes.
func (s *Share) Room(now time.Time, c scheduler.Class) int {
	room := s.afterCut(now, c)
	if c == scheduler.Critical {
		room = max(room, s.unused(now, s.reservation()))
	}
	return room
}

// RepeatRoom is Room for duplicates, which leave half of the reservation to originals.
func (s *Share) RepeatRoom(now time.Time) int {
	if s.Silent() || s.Shaper.Held(scheduler.Critical) {
		return 0
	}
	return s.unused(now, s.reservation()/2)
}

// afterCut charges a cut to the lowest classes. While the flight exceeds the new
// window, a class goes on replacing what is acknowledged, until with those above it
// it has the four fifths that the shaper would give it. The flight drains as those
// below wait, and never exceeds the old window.
func (s *Share) afterCut(now time.Time, c scheduler.Class) int {
	window, mss := s.sender.Window(), s.sender.MTU.Size()
	if s.ceiling <= window {
		return 0
	}
	room := min(window-window/5-s.sender.InFlightFrom(c), s.ceiling-s.sender.InFlight())
	return min(room-mss+1, s.sender.Paced(now))
}

func (s *Share) reservation() int {
	mss := s.sender.MTU.Size()
	if s.Silent() {
		return minReserved * mss
	}
	return min(max(s.sender.Window()/reservedPart, minReserved*mss), maxReserved*mss)
}

// unused returns what the critical class leaves of reserved bytes. They wait for
// neither window nor pacer but count in both, so the other classes pay for them.
func (s *Share) unused(now time.Time, reserved int) int {
	if s.sender.PacerDebt(now) > maxPacerDebt*s.sender.RTT().Smoothed() {
		return 0
	}
	return reserved - s.sender.InFlightFrom(scheduler.Critical)
}

// Renew keeps the critical class moving on a silent path, where no acknowledgment
// frees its reservation: each round trip, without backoff, what it has in flight is
// written off and queued again.
func (s *Share) Renew(now time.Time) {
	if s.Silent() && !now.Before(s.renewAt) {
		s.renewAt = now.Add(max(s.sender.RTT().Smoothed(), minRenewal))
		s.sender.WriteOff(scheduler.Critical)
	}
}

// RenewAt returns when Renew next has something to do, or the zero time.
func (s *Share) RenewAt() time.Time {
	if s.sender.InFlightFrom(scheduler.Critical) == 0 {
		return time.Time{}
	}
	return s.renewAt
}
