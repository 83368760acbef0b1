package recovery

import (
	"time"

	"github.com/plait-quic/plait/scheduler"
)

// classes is what a sender tracks for a connection that uses them.
type classes struct {
	// inFlight starts at Critical. Packets without a class are left out.
	inFlight [scheduler.Bulk - scheduler.Critical + 1]int
	burst    time.Duration
}

func (c *classes) add(r *record) { c.inFlight[r.class-scheduler.Critical] += int(r.size) }

func (c *classes) remove(r *record) {
	c.inFlight[r.class-scheduler.Critical] -= int(r.size)
	r.class = 0
}

// TrackClasses must come once, before any packet has a class or the methods below are used.
func (s *Sender) TrackClasses() { s.classes = new(classes) }

// InFlightFrom returns the bytes in flight of class c and those above it.
func (s *Sender) InFlightFrom(c scheduler.Class) (bytes int) {
	for _, n := range s.classes.inFlight[:c-scheduler.Critical+1] {
		bytes += n
	}
	return bytes
}

// WriteOff has the frames of class c that are in flight sent again, while they may
// yet arrive. Their packets still count toward the window, but not toward the class.
func (s *Sender) WriteOff(c scheduler.Class) {
	sp := s.spaces[Application]
	for i := 0; i < sp.records.Len() && s.classes.inFlight[c-scheduler.Critical] > 0; i++ {
		if r := sp.records.At(i); r.class == c {
			s.classes.remove(r)
			s.handOff(Application, r, true)
		}
	}
}

// Burst returns the time from the first to the last packet of the latest run of losses.
func (s *Sender) Burst() time.Duration { return s.classes.burst }

// Paced returns how many bytes the pacer admits now, whatever the window says.
func (g *gate) Paced(now time.Time) int { return g.pacer.Allowance(now) }

// PacerDebt returns how long the pacer will hold packets back.
func (g *gate) PacerDebt(now time.Time) time.Duration { return g.pacer.Next().Sub(now) }
