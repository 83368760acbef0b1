// Package thrifty is a scheduler that pays for a metered path only when the
// free ones would keep data waiting.
package thrifty

import (
	"time"

	"github.com/plait-quic/plait/scheduler"
)

func init() { scheduler.Register("thrifty", New) }

// patience is how much sooner a metered path must deliver to be worth its price.
const patience = 100 * time.Millisecond

var metered = scheduler.Label{Key: "cost_class", Value: "metered"}

type thrifty struct{}

// New is a scheduler.Factory.
func New() scheduler.Scheduler { return thrifty{} }

func (thrifty) Pick(paths []scheduler.Path, item *scheduler.Item) scheduler.Choice {
	cost := func(i int) time.Duration {
		delay := paths[i].Delay(item.Size)
		if paths[i].Labels.Has(metered) {
			delay += patience
		}
		return delay
	}
	best := 0
	for i := range paths {
		if cost(i) < cost(best) {
			best = i
		}
	}
	return scheduler.Choice{Path: best}
}
