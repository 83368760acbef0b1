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
	return func(*moqt.Session) momq.Annotator {
		armed := false
		return momq.Annotator{
			Key: "leo_state",
			OnPaths: func(paths []momq.Path) {
				armed = slices.ContainsFunc(paths, func(p momq.Path) bool { return p.Labels.Has(satellite) })
			},
			Annotate: func(now time.Time, _ *moqt.Outgoing) (string, bool) { return "reconf", armed && s.InZone(now) },
		}
	}
}

var satellite = scheduler.Label{Key: "link_type", Value: "satellite"}
