package scheduler_test

import (
	"fmt"
	"testing"

	"github.com/plait-quic/plait/scheduler"
)

func prefer(pairs ...string) *scheduler.Directive {
	d := new(scheduler.Directive)
	for i := 0; i < len(pairs); i += 2 {
		d.Prefer = append(d.Prefer, scheduler.Label{Key: pairs[i], Value: pairs[i+1]})
	}
	return d
}

func TestDirectedWeighsAffinityThenPreferenceThenDelay(t *testing.T) {
	paths := []scheduler.Path{path(60*ms, 10), path(10*ms, 0), path(30*ms, 0)}
	paths[0].Labels = scheduler.Labels{"cost": "free", "link": "satellite"}
	paths[1].Labels = scheduler.Labels{"cost": "metered"}
	paths[2].Labels = scheduler.Labels{"cost": "free"}
	for what, c := range map[string]struct {
		directive       *scheduler.Directive
		affinity, bound int
		want            int
	}{
		"no preference":             {prefer(), scheduler.None, scheduler.None, 1},
		"the sooner of two":         {prefer("cost", "free"), scheduler.None, scheduler.None, 2},
		"a full path is waited for": {prefer("cost", "free", "link", "satellite"), scheduler.None, scheduler.None, 0},
		"the weightier label":       {prefer("cost", "metered", "link", "satellite"), scheduler.None, scheduler.None, 1},
		"a label that none has":     {prefer("link", "wifi", "cost", "free"), scheduler.None, scheduler.None, 2},
		"affinity":                  {prefer("cost", "metered"), 0, scheduler.None, 0},
		"begun elsewhere":           {prefer("cost", "metered"), 0, 2, 2},
	} {
		it := item(2)
		it.Directive, it.Affinity, it.Bound = c.directive, c.affinity, c.bound
		wantPath(t, what, scheduler.Directed().Pick(paths, it), c.want)
	}
}

func TestDirectedCountsAPathsQueue(t *testing.T) {
	paths, it := []scheduler.Path{path(10*ms, 10), path(30*ms, 0)}, item(2)
	it.Directive = prefer()
	wantPath(t, "a full window", scheduler.Directed().Pick(paths, it), 0)
	paths[0].Queued = 50 * mss
	wantPath(t, "a long queue", scheduler.Directed().Pick(paths, it), 1)
}

func TestDirectedKeepsATailOffTheSlowPath(t *testing.T) {
	paths := []scheduler.Path{path(10*ms, 10), path(100*ms, 0)}
	wantPath(t, "a few packets", scheduler.Directed().Pick(paths, item(5)), 0)
	wantPath(t, "many packets", scheduler.Directed().Pick(paths, item(500)), 1)
}

func ExampleBudget() {
	// A keyframe of 230 kB takes three rounds of 80 kB.
	fmt.Println(scheduler.Budget(230_000, 80_000), scheduler.Budget(240_000, 80_000))
	// Output: 10000 0
}

func ExampleLookup() {
	_, err := scheduler.Lookup("fastest")
	fmt.Println(err)
	// Output: unknown scheduler "fastest" (have blest, directive, ecf, minrtt, redundant, roundrobin)
}
