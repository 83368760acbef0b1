package aimd_test

import (
	"testing"

	"github.com/plait-quic/plait/congestion"
	"github.com/plait-quic/plait/congestion/cubic"
	"github.com/plait-quic/plait/congestion/internal/script"
	"github.com/plait-quic/plait/congestion/newreno"
)

// both runs a script for each loss-based controller. It starts in slow start with
// a window of 80 packets, which a loss takes to reduced.
func both(t *testing.T, test func(t *testing.T, s *script.Script, reduced float64)) {
	for _, c := range []struct {
		name    string
		factory congestion.Factory
		reduced float64
	}{{"newreno", newreno.New, 40}, {"cubic", cubic.New, 56}} {
		t.Run(c.name, func(t *testing.T) {
			s := script.New(t, c.factory)
			s.Rounds(3, 64)
			s.Want("after three doublings", 80, 80)
			test(t, s, c.reduced)
		})
	}
}

func TestOneReductionPerRound(t *testing.T) {
	both(t, func(_ *testing.T, s *script.Script, reduced float64) {
		s.Lose(congestion.Loss{})
		s.Lose(congestion.Loss{})
		s.Lose(congestion.Loss{Marked: 1})
		s.Ack(20)
		s.Want("in recovery", reduced, reduced)
		s.Rounds(1, 2)
		s.Want("after recovery", reduced+0.4, reduced+3)
		s.Lose(congestion.Loss{Marked: 1})
		s.Want("after a mark in the next round", reduced/2, 0.75*reduced)
	})
}

func TestUndo(t *testing.T) {
	both(t, func(_ *testing.T, s *script.Script, _ float64) {
		s.Lose(congestion.Loss{Persistent: true})
		s.Undo()
		s.Want("after the undo", 80, 80)
		s.Rounds(1, 2)
		s.Want("back in slow start", 160, 160)
	})
}

func TestMarkIsNotUndone(t *testing.T) {
	both(t, func(_ *testing.T, s *script.Script, reduced float64) {
		s.Lose(congestion.Loss{})
		s.Lose(congestion.Loss{Marked: 1})
		s.Undo()
		s.Want("after the undo", reduced, reduced)
	})
}

func TestPersistentCongestion(t *testing.T) {
	both(t, func(_ *testing.T, s *script.Script, reduced float64) {
		s.Lose(congestion.Loss{Persistent: true})
		s.Want("after the collapse", 2, 2)
		s.Rounds(4, 64)
		s.Want("in slow start", 32, 32)
		s.Rounds(1, 64)
		s.Want("at the threshold", reduced, reduced+1)
	})
}

func TestUnusedWindowStays(t *testing.T) {
	both(t, func(_ *testing.T, s *script.Script, _ float64) {
		s.AppLimited = true
		s.Rounds(50, 2)
		s.Want("limited by the application", 80, 80)
		for range 1000 {
			s.OnAck(&congestion.Ack{Now: s.Now, Bytes: script.MSS, PriorInFlight: 50 * script.MSS, WindowLimited: true})
		}
		s.Want("limited by the pacer, with at most 70 in flight", 100, 160)
	})
}

func TestPacingRate(t *testing.T) {
	both(t, func(t *testing.T, s *script.Script, reduced float64) {
		if got, want := s.PacingRate(), 2*congestion.RateOf(80*script.MSS, s.RTT); got != want {
			t.Errorf("slow start paces at %v, want %v", got, want)
		}
		s.Lose(congestion.Loss{})
		if got, want := s.PacingRate(), 1.25*congestion.RateOf(int(reduced)*script.MSS, s.RTT); got != want {
			t.Errorf("congestion avoidance paces at %v, want %v", got, want)
		}
	})
}

func TestPacketSizeChanges(t *testing.T) {
	fresh := script.New(t, newreno.New)
	fresh.Path.MSS = 1400
	fresh.Want("the initial window of larger packets", 14, 14)
	both(t, func(_ *testing.T, s *script.Script, _ float64) {
		s.Path.MSS = 9000
		s.Want("a grown window", 80, 80)
		s.Lose(congestion.Loss{Persistent: true})
		s.Want("the smallest window", 18, 18)
	})
}
