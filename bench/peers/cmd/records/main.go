//go:build linux

// Records compares Plait with the kernel's MPTCP under TLS, as the article "Beyond
// the byte stream: qlinq and MPTCP" does: paced 8 KiB records on one reliable
// stream, at a rate that neither of two paths can carry alone.
//
//	go build ./cmd/records && sudo ./records
//
// Each end of each run is a fresh process in a network namespace of its own. This
// process joins the two by TUN devices, and is the links between them. Stacks take
// turns within a round, and the report has medians.
//
// All stacks run the same application code. A record's delay lasts from when it
// was due until it has been read, so it includes any wait to be accepted.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"
)

const mbit = 1e6 / 8

// A network is two links, and the bytes a second that are offered to them.
type network struct {
	name    string
	offered float64
	links   [2]link
}

// The article gives no links for its unequal paths: these are the lab's, from the
// scenario "records".
var networks = []network{
	{"unequal", 100 * mbit, [2]link{{80 * mbit, 10 * time.Millisecond}, {50 * mbit, 60 * time.Millisecond}}},
	{"equal", 180 * mbit, [2]link{{100 * mbit, 20 * time.Millisecond}, {100 * mbit, 20 * time.Millisecond}}},
}

// options are the command line, and what to run it on.
type options struct {
	rounds           int
	warmup, duration time.Duration
	networks         []network
	stacks           []stack
}

func main() {
	runIfWorker()
	o, err := parse(os.Args[1:], os.Stderr)
	if errors.Is(err, flag.ErrHelp) {
		return
	} else if err != nil {
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	if o.stacks, err = availableStacks(os.Stderr); err == nil {
		err = compare(ctx, o, os.Stdout, os.Stderr)
	}
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "records:", err)
		os.Exit(1)
	}
}

// parse explains any error to usage.
func parse(args []string, usage io.Writer) (*options, error) {
	o := &options{networks: networks}
	flags := flag.NewFlagSet("records", flag.ContinueOnError)
	flags.SetOutput(usage)
	flags.IntVar(&o.rounds, "rounds", 3, "runs of each stack on each network")
	flags.DurationVar(&o.warmup, "warmup", 3*time.Second, "how long records flow before their delays count")
	flags.DurationVar(&o.duration, "duration", 8*time.Second, "how long they flow after that")
	flags.Func("paths", "run only on the `unequal` or the equal ones", func(name string) error {
		i := slices.IndexFunc(networks, func(n network) bool { return n.name == name })
		if i < 0 {
			return errors.New("want unequal or equal")
		}
		o.networks = networks[i : i+1]
		return nil
	})
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	if flags.NArg() > 0 || o.rounds <= 0 || o.duration <= 0 || o.warmup < 0 {
		err := errors.New("records: takes no arguments, a positive -rounds and -duration, and no negative -warmup")
		fmt.Fprintln(usage, err)
		return nil, err
	}
	return o, nil
}

// compare reports the runs that were finished, even if it fails or is interrupted.
func compare(ctx context.Context, o *options, report, progress io.Writer) error {
	all := results{}
	defer all.print(report, o)
	for round := range o.rounds {
		for _, n := range o.networks {
			for turn := range o.stacks {
				s := o.stacks[(turn+round)%len(o.stacks)] // no stack always goes first
				got, err := run(ctx, n, job{Stack: s, Rate: n.offered, Warmup: o.warmup, Duration: o.duration})
				if ctx.Err() != nil {
					return errors.New("interrupted: the medians are of fewer rounds")
				} else if err != nil {
					return fmt.Errorf("%s on %s paths: %w", s, n.name, err)
				}
				fmt.Fprintf(progress, "round %d of %d, %s, %s: P99 %.1f ms, stalled %.1f%%\n",
					round+1, o.rounds, n.name, s, millis(got.P99), 100*got.stalled)
				key := pairing{n.name, s}
				all[key] = append(all[key], got)
			}
		}
	}
	return nil
}
