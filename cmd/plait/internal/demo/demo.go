package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/plait-quic/plait/bench/lab"
	"github.com/plait-quic/plait/moqt/media"
)

const (
	// Warmup is the time that the figures leave out.
	Warmup = 2 * time.Second

	// The run starts eight seconds past the minute, and the satellite link
	// reconfigures at twelve.
	clock         = 8 * time.Second
	firstOutage   = 12*time.Second - clock
	outageSpacing = 15 * time.Second
	seed          = 1
)

// subscribers are the scenario's configs, in the order of the report.
var subscribers = []struct{ config, title, policy string }{
	{"minrtt", "MinRTT", "fills the path with the lowest RTT first"},
	{"momq", "MoMQ", "steers each frame by the MoMQ paper's four rules"},
}

// Options says what to play, and where to show it.
type Options struct {
	// Duration must exceed [Warmup].
	Duration time.Duration
	// Media, if set, replaces the MoMQ paper's stream. The demo ends with it.
	Media *media.Source
	// Progress, if set, gets the introduction and the live progress.
	Progress io.Writer
	// Columns is the width of the terminal that Progress is. With zero, or too
	// few, the progress is a plain line for each second.
	Columns int
	// Color allows colours on a terminal.
	Color bool
}

// Run plays the demo. If ctx ends, the report covers the time until then.
func Run(ctx context.Context, options Options) (*lab.Report, error) {
	scenario, err := lab.Builtin("starlink-wifi")
	if err != nil {
		return nil, err
	}
	scenario.Duration, scenario.Warmup, scenario.Clock = options.Duration, Warmup, clock
	emulate := lab.EmulateOptions{Seed: seed, Media: options.Media}
	for _, s := range subscribers {
		emulate.Configs = append(emulate.Configs, s.config)
	}
	if options.Progress != nil {
		introduce(options)
		view := newView(options)
		defer view.close()
		emulate.Watch = view.update
	}
	return lab.Emulate(ctx, scenario, emulate)
}

func introduce(options Options) {
	stream := "1080p SVC video (50 frames a second, 5.8 Mbit/s)"
	if options.Media != nil {
		stream = "your file"
	}
	fmt.Fprintf(options.Progress, `A publisher sends %s to a relay.
Two subscribers receive it over loopback UDP, each on its own emulated links:

  starlink  80 Mbit/s  40 ms  free     brief outage at %g s, then every %g s
  wifi      50 Mbit/s  15 ms  metered

`, stream, firstOutage.Seconds(), outageSpacing.Seconds())
}

// Check returns an error if a connection or a track of the demo ended early.
func Check(report *lab.Report) error {
	for _, result := range report.Results {
		if len(result.Failures) > 0 {
			return errors.New(result.Config + ", " + result.Failures[0])
		}
	}
	return nil
}
