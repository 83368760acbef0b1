package schedtest

import (
	"testing"

	"github.com/plait-quic/plait/scheduler"
)

// Run runs every check as a subtest. It takes a fraction of a second, all in
// virtual time, and has the same outcome each time.
func Run(t *testing.T, factory scheduler.Factory) {
	for _, c := range checks {
		t.Run(c.name, func(t *testing.T) {
			if err := c.run(factory); err != nil {
				t.Error(err)
			}
		})
	}
}

var checks = []struct {
	name string
	run  func(scheduler.Factory) error
}{
	{"names a path that exists", namesAPath},
	{"leaves its arguments alone", leavesArgumentsAlone},
	{"repeats its choices", repeats},
	{"allocates nothing", allocatesNothing},
	{"keeps up with the best path", keepsUp},
	{"delivers through loss", deliversThroughLoss},
	{"outlives a path", outlivesAPath},
}
