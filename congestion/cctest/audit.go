package cctest

import (
	"fmt"

	"github.com/plait-quic/plait/congestion"
)

// audit returns an error if the controller's present answers make no sense, or
// if it has written to its path. The transport would survive either, but not
// do what the controller's author means.
func (s *sender) audit() error {
	fault := func(format string, args ...any) error {
		return fmt.Errorf("at %v: %s", s.clock.now, fmt.Sprintf(format, args...))
	}
	c := s.controller
	if w := c.Window(); w <= 0 {
		return fault("Window is %d", w)
	}
	if r := c.PacingRate(); !valid(r) {
		return fault("PacingRate is %v", r)
	}
	if e, ok := c.(congestion.Estimator); ok && !valid(e.Bandwidth()) {
		return fault("Bandwidth is %v", e.Bandwidth())
	}
	if q, ok := c.(congestion.Quantizer); ok && q.SendQuantum() <= 0 {
		return fault("SendQuantum is %d", q.SendQuantum())
	}
	if p, ok := c.(congestion.Prober); ok && p.ProbeInterval() < 0 {
		return fault("ProbeInterval is %v", p.ProbeInterval())
	}
	if v, ok := c.(congestion.Conservative); ok && (v.ConservativeWindow() <= 0 || v.ConservativeWindow() > c.Window()) {
		return fault("ConservativeWindow is %d with a Window of %d", v.ConservativeWindow(), c.Window())
	}
	inFlight := 0
	for _, p := range s.outstanding {
		if !p.acked {
			inFlight += p.size
		}
	}
	if s.path.InFlight != inFlight {
		return fault("the controller changed Path.InFlight from %d to %d", inFlight, s.path.InFlight)
	}
	return nil
}

// valid is false for a negative or infinite rate, and for NaN.
func valid(r congestion.Rate) bool { return r >= 0 && r < 1e18 }
