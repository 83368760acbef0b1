package lab_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/plait-quic/plait/bench/lab"
	"github.com/plait-quic/plait/congestion"
)

// fixedWindow is a controller that never changes its mind.
type fixedWindow struct{}

func (fixedWindow) OnSent(time.Time, int)       {}
func (fixedWindow) OnAck(*congestion.Ack)       {}
func (fixedWindow) OnLoss(*congestion.Loss)     {}
func (fixedWindow) Window() int                 { return 26_000 }
func (fixedWindow) PacingRate() congestion.Rate { return 0 }

func init() {
	congestion.Register("fixed", func(*congestion.Path) congestion.Controller { return fixedWindow{} })
}

// A controller of one's own runs beside the built-in ones.
func ExampleRun() {
	scenario, err := lab.Builtin("controllers")
	if err != nil {
		log.Fatal(err)
	}
	scenario.Duration, scenario.Warmup = 2*time.Second, time.Second
	scenario.Configs = append(scenario.Configs, lab.Config{Name: "mine", Controller: "fixed"})

	report, err := lab.Run(context.Background(), scenario, lab.Options{Configs: []string{"cubic", "mine"}})
	if err != nil {
		log.Fatal(err)
	}
	for _, result := range report.Results {
		fmt.Printf("%s fills the link: %v\n", result.Config, result.Flows[0].Goodput > 40)
	}
	// Output:
	// cubic fills the link: true
	// mine fills the link: false
}
