package recovery

import (
	"time"

	"github.com/plait-quic/plait/congestion"
)

// maxProbeGap caps the backoff, so that a path that returns is soon found.
const maxProbeGap = 2 * time.Second

// PTO returns the probe timeout, without backoff.
// https://www.rfc-editor.org/rfc/rfc9002#section-6.2.1
func (s *Sender) PTO() time.Duration { return s.pto(Application) }

func (s *Sender) pto(level Level) time.Duration {
	pto := s.path.RTT.Smoothed() + max(4*s.path.RTT.Variation(), granularity)
	if level == Application {
		pto += s.peer.MaxAckDelay
	}
	return pto
}

// Timeouts counts the probe timeouts since the last acknowledgment.
func (s *Sender) Timeouts() int { return s.timeouts }

// Probes returns how many ack-eliciting packets are owed at a level, whatever
// the window says.
func (s *Sender) Probes(level Level) int { return s.spaces[level].probes }

// Deadline returns when to call [Sender.OnTimeout], or the zero time. A sender
// that is muted by the amplification limit has no use for probes.
func (s *Sender) Deadline(muted bool) time.Time {
	if at, _ := s.lossTimer(); !at.IsZero() || muted {
		return at
	}
	at, _ := s.probeTimer()
	return at
}

func (s *Sender) lossTimer() (at time.Time, level Level) {
	for l, sp := range s.spaces {
		if sp != nil && !sp.lossAt.IsZero() && (at.IsZero() || sp.lossAt.Before(at)) {
			at, level = sp.lossAt, Level(l)
		}
	}
	return at, level
}

// probeTimer counts from the first packet after an acknowledgment, where the
// RFC counts from the last: a trickle of new packets would put that off for
// good, and hide that the path has gone silent.
// https://www.rfc-editor.org/rfc/rfc9002#appendix-A.8
func (s *Sender) probeTimer() (at time.Time, level Level) {
	for l, sp := range s.spaces {
		if sp == nil || sp.inFlight == 0 || Level(l) == Application && !s.peer.Confirmed {
			continue
		}
		if t := sp.timerBase.Add(s.backoff(Level(l))); at.IsZero() || t.Before(at) {
			at, level = t, Level(l)
		}
	}
	if at.IsZero() && s.peer.MayBeBlocked {
		// https://www.rfc-editor.org/rfc/rfc9002#section-6.2.2.1
		for l, sp := range s.spaces[:Application] {
			if sp != nil && !sp.timerBase.IsZero() {
				at, level = sp.timerBase.Add(s.backoff(Level(l))), Level(l)
			}
		}
	}
	return at, level
}

func (s *Sender) backoff(level Level) time.Duration {
	pto := s.pto(level)
	return min(pto<<min(s.timeouts, 16), max(maxProbeGap, 2*pto))
}

// OnTimeout declares losses, or else asks for probes and reports the level that
// timed out.
// https://www.rfc-editor.org/rfc/rfc9002#appendix-A.9
func (s *Sender) OnTimeout(now time.Time) (level Level, timedOut bool) {
	if at, level := s.lossTimer(); !at.IsZero() {
		s.detectLoss(now, level)
		s.retune(now)
		return level, false
	}
	_, level = s.probeTimer()
	s.timeouts++
	for _, sp := range s.spaces {
		if sp != nil && (sp.inFlight > 0 || sp == s.spaces[level]) {
			sp.timerBase, sp.timerRunning = now, true
		}
	}
	s.ask(level, 2)
	if observer, ok := s.controller.(congestion.TimeoutObserver); ok {
		observer.OnTimeout(now, s.timeouts)
		s.retune(now)
	}
	return level, true
}

// OverdueAt returns when the path, if it stays silent, is late with data that has
// a deadline, or the zero time. The peer was asked to acknowledge that at once,
// so this comes well before the probe timeout.
func (s *Sender) OverdueAt() time.Time {
	sp, rtt := s.spaces[Application], &s.path.RTT
	if sp.timely == 0 {
		return time.Time{}
	}
	for i := sp.index(sp.firstTimely); ; i++ {
		if r := sp.records.At(i); r.timely && !r.resolved {
			sp.firstTimely = r.number
			expected := r.sentAt.Add(rtt.Smoothed())
			if expected.Before(s.ackedAt) {
				expected = s.ackedAt // a queue delays acknowledgments, but keeps them coming
			}
			return expected.Add(max(rtt.Smoothed()/4+2*rtt.Variation(), granularity))
		}
	}
}

// Ask asks for a probe at once.
func (s *Sender) Ask(level Level) { s.ask(level, 1) }

func (s *Sender) ask(level Level, probes int) {
	if sp := s.spaces[level]; sp != nil {
		if sp.probesInFlight >= maxProbesInFlight {
			s.clearFlight(level)
		}
		sp.probes = max(sp.probes, probes)
	}
}

// Prompt is Ask for when there is reason to think that the path works again. It
// also ends the backoff.
func (s *Sender) Prompt(level Level) {
	s.Ask(level)
	s.timeouts = min(s.timeouts, 1)
}

// Requeue has the frames of the oldest packets in flight at a level sent again,
// up to count packets, while those packets may yet arrive.
func (s *Sender) Requeue(level Level, count int) {
	sp := s.spaces[level]
	if sp == nil {
		return
	}
	for i := 0; i < sp.records.Len() && count > 0; i++ {
		if r := sp.records.At(i); r.inFlight && !r.resolved && !r.handedOff && r.refCount > 0 {
			s.handOff(level, r, true)
			count--
		}
	}
}
