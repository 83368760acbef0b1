package schedtest

import (
	"slices"
	"testing"

	"github.com/plait-quic/plait/scheduler"
)

type pickFunc func([]scheduler.Path, *scheduler.Item) int

func (f pickFunc) Pick(paths []scheduler.Path, item *scheduler.Item) scheduler.Choice {
	return scheduler.Choice{Path: f(paths, item)}
}

func TestEachFaultFailsItsCheck(t *testing.T) {
	var calls int
	var kept []scheduler.Path
	faults := map[string]pickFunc{
		"names a path that exists":    func(paths []scheduler.Path, _ *scheduler.Item) int { return int(paths[1].ID) },
		"leaves its arguments alone":  func(paths []scheduler.Path, _ *scheduler.Item) int { paths[0].Room = 0; return 0 },
		"repeats its choices":         func([]scheduler.Path, *scheduler.Item) int { calls++; return calls % 2 },
		"allocates nothing":           func(paths []scheduler.Path, _ *scheduler.Item) int { kept = slices.Clone(paths); return len(kept) - 1 },
		"keeps up with the best path": func([]scheduler.Path, *scheduler.Item) int { return 0 },
	}
	for _, c := range checks {
		if fault := faults[c.name]; fault != nil && c.run(func() scheduler.Scheduler { return fault }) == nil {
			t.Errorf("a scheduler made to fail %q passes", c.name)
		}
	}
}
