package leo

import (
	"slices"
	"time"

	"github.com/plait-quic/plait/momq"
	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/scheduler"
)

// A Schedule says when a constellation reconfigures, by the relay's clock.
type Schedule struct {
	// Reconfigurations fall at Offset past each multiple of Period since the
	// Unix epoch. Without a Period there are none.
	Period, Offset time.Duration
	// The danger zone reaches from Before each one until After it.
	Before, After time.Duration
}

// Starlink returns the schedule that the MoMQ paper measured: seconds 12, 27, 42
// and 57 of each minute, with a zone of 100 ms to either side.
func Starlink() Schedule {
	return Schedule{Period: 15 * time.Second, Offset: 12 * time.Second, Before: 100 * time.Millisecond, After: 100 * time.Millisecond}
}

// InZone reports whether t lies in a danger zone.
func (s Schedule) InZone(t time.Time) bool {
	if s.Period <= 0 {
		return false
	}
	sinceStart := (time.Duration(t.UnixNano()) - s.Offset + s.Before) % s.Period
	if sinceStart < 0 {
		sinceStart += s.Period
	}
	return sinceStart < s.Before+s.After
}

// Marker returns the annotator that says leo_state=reconf during the schedule's
// danger zones, in sessions that have a path labelled link_type=satellite.
func Marker(s Schedule) momq.AnnotatorFactory {
	return func(*moqt.Session) momq.Annotator { return &marker{schedule: s} }
}

type marker struct {
	schedule Schedule
	armed    bool
}

func (*marker) Key() string { return "leo_state" }

func (m *marker) OnPaths(paths []momq.Path) {
	satellite := scheduler.Label{Key: "link_type", Value: "satellite"}
	m.armed = slices.ContainsFunc(paths, func(p momq.Path) bool { return p.Labels.Has(satellite) })
}

func (m *marker) Annotate(now time.Time, _ *moqt.Outgoing) (string, bool) {
	if m.armed && m.schedule.InZone(now) {
		return "reconf", true
	}
	return "", false
}
