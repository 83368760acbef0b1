package leocc

import (
	"time"

	"github.com/plait-quic/plait/congestion"
)

const (
	probeInterval = 10 * time.Millisecond
	// outageGap is the longest gap in the acknowledgments that is not an outage.
	outageGap = 45 * time.Millisecond
	// scheduleLead is how long before a scheduled reconfiguration the queue is drained.
	scheduleLead = 100 * time.Millisecond
)

// A gapDetector finds the outage of a reconfiguration in the acknowledgments.
type gapDetector struct {
	lastSent time.Time
	// lastAck is when the latest ACK came, and ackedSent when its newest packet left.
	lastAck, ackedSent time.Time
	// silences are the sender's latest, each of which leaves a gap of its own.
	silences [8]struct{ start, end time.Time }
	next     int
}

func (d *gapDetector) onSent(now time.Time) {
	if now.Sub(d.lastSent) > 2*probeInterval {
		s := &d.silences[d.next]
		s.start, s.end = d.lastSent, now
		d.next = (d.next + 1) % len(d.silences)
	}
	d.lastSent = now
}

// onAck reports whether ack ends a gap that neither end explains, nor the time
// that packets take to cross the bottleneck.
func (d *gapDetector) onAck(ack *congestion.Ack, serialization time.Duration) bool {
	lastAck, ackedSent := d.lastAck, d.ackedSent
	d.lastAck = ack.Now
	if ack.NewestSent.After(ackedSent) {
		d.ackedSent = ack.NewestSent
	}
	gap := ack.Now.Sub(lastAck)
	if lastAck.IsZero() || gap <= outageGap {
		return false
	}
	for _, s := range d.silences {
		// A silence that began once the ACKs had stopped is the outage's doing,
		// unless there was nothing left to acknowledge.
		idle := s.start.Before(lastAck) || s.start.Equal(ackedSent)
		if idle && !s.start.Before(ackedSent) && !s.end.After(ack.NewestSent) {
			gap -= s.end.Sub(s.start)
		}
	}
	return gap-ack.Delay-serialization > outageGap
}

// imminent reports whether the schedule has a reconfiguration just after now.
func (c Config) imminent(now time.Time) bool {
	if c.Period <= 0 {
		return false
	}
	since := (time.Duration(now.UnixNano()) - c.Offset) % c.Period
	return (c.Period-since)%c.Period <= scheduleLead
}
