package scheduler_test

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/plait-quic/plait/scheduler"
)

// serve sends a packet of the first busy class that is not held, and returns that class.
func serve(s *scheduler.Shaper, busy []scheduler.Class, size int) scheduler.Class {
	for _, c := range busy[:len(busy)-1] {
		if !s.Held(c) {
			s.Sent(c, size, true)
			return c
		}
	}
	s.Sent(busy[len(busy)-1], size, false)
	return busy[len(busy)-1]
}

func ExampleShaper() {
	var s scheduler.Shaper
	for range 2 {
		turn := s.Turn(scheduler.Critical)
		s.Sent(scheduler.Critical, turn, true)
		fmt.Println("critical sends", turn, "and is held:", s.Held(scheduler.Critical))
		turn = s.Turn(scheduler.Bulk)
		s.Sent(scheduler.Bulk, turn, false)
		fmt.Println("bulk sends", turn)
	}
	// Output:
	// critical sends 32768 and is held: true
	// bulk sends 8192
	// critical sends 32768 and is held: true
	// bulk sends 8192
}

func TestEachBusyClassTakesFourFifthsOfWhatIsLeft(t *testing.T) {
	var s scheduler.Shaper
	busy := []scheduler.Class{scheduler.Critical, scheduler.High, scheduler.Normal, scheduler.Low, scheduler.Bulk}
	sent, left := map[scheduler.Class]int{}, 1_000_000
	for range left {
		sent[serve(&s, busy, 1024)]++
	}
	for _, c := range busy[:len(busy)-1] {
		if share := float64(sent[c]) / float64(left); share < 0.79 || share > 0.81 {
			t.Errorf("class %d has %.3f of what those above leave", c, share)
		}
		left -= sent[c]
	}
}

func TestNeitherOfTwoClassesWaitsLong(t *testing.T) {
	const packet = 1500
	rapid.Check(t, func(t *rapid.T) {
		var s scheduler.Shaper
		high := scheduler.Class(rapid.IntRange(int(scheduler.Critical), int(scheduler.Low)).Draw(t, "class"))
		limits := map[scheduler.Class]int{high: 32<<10 + packet, scheduler.Bulk: 8<<10 + packet}
		last, run := high, 0
		for _, size := range rapid.SliceOfN(rapid.IntRange(500, packet), 200, 200).Draw(t, "sizes") {
			if c := serve(&s, []scheduler.Class{high, scheduler.Bulk}, size); c != last {
				last, run = c, 0
			}
			if run += size; run > limits[last] {
				t.Fatalf("class %d has sent %d bytes in a row", last, run)
			}
		}
	})
}

func TestWhatTheShaperNeverHolds(t *testing.T) {
	var s scheduler.Shaper
	for range 100 {
		s.Sent(scheduler.Control, 30_000, true)
		s.Sent(scheduler.Critical, 30_000, true)
		s.Sent(scheduler.Normal, 30_000, false)
		s.Sent(200, 30_000, false)
		for c := range scheduler.Class(255) {
			if s.Held(c) {
				t.Fatalf("class %d is held", c)
			}
		}
	}
}
