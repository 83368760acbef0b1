//go:build linux

// Compare measures Plait beside quic-go, picoquic and the limit that sockets
// and encryption set without any protocol, on loopback.
//
//	go run ./cmd/compare
//	go run ./cmd/compare -workloads bulk -stacks plait -profiles /tmp/profiles
//
// Each end of each run is a fresh process. Stacks take turns within a round, so
// that a busy spell of the machine meets them all, and the report has medians.
//
// The Go stacks run the same application code with the same certificate, in
// packets of at most 1452 bytes. Plait has its defaults; quic-go has 16 MB
// windows. Loopback flatters GSO and GRO, as the kernel never splits a batch.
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
	"strings"
	"syscall"
	"time"

	"github.com/plait-quic/plait/bench/peers/internal/picoquic"
	"github.com/plait-quic/plait/internal/textfile"
)

// The stacks.
const (
	plaitName    = "plait"
	quicGoName   = "quic-go"
	picoquicName = "picoquic"
	limitName    = "limit"
)

var stackNames = []string{plaitName, quicGoName, picoquicName, limitName}

// options are the command line.
type options struct {
	workloads, stacks []string
	rounds            int
	size              textfile.Size
	duration          time.Duration
	idle              int
	picoquicdemo      string
	profiles          string
}

func main() {
	runIfWorker()
	opts, err := parse(os.Args[1:], os.Stderr)
	if errors.Is(err, flag.ErrHelp) {
		return
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = compare(ctx, opts, os.Stdout, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(1)
	}
}

func parse(args []string, help io.Writer) (*options, error) {
	var workloadNames []string
	for _, w := range workloads {
		workloadNames = append(workloadNames, w.name)
	}
	o := &options{workloads: workloadNames, stacks: stackNames, size: 1e9}
	flags := flag.NewFlagSet("compare", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.Func("workloads", "a `LIST` out of "+strings.Join(workloadNames, ","), subset(&o.workloads, "workload"))
	flags.Func("stacks", "a `LIST` out of "+strings.Join(stackNames, ","), subset(&o.stacks, "stack"))
	flags.IntVar(&o.rounds, "rounds", 5, "runs of each workload on each stack")
	flags.Var(&o.size, "size", "`BYTES` in a bulk transfer")
	flags.DurationVar(&o.duration, "duration", 2*time.Second, "length of a run of datagrams, round trips or handshakes")
	flags.IntVar(&o.idle, "idle", 10_000, "number of idle connections")
	flags.StringVar(&o.picoquicdemo, "picoquicdemo", os.Getenv(picoquic.Env), "`FILE` of picoquicdemo; the default is $"+picoquic.Env)
	flags.StringVar(&o.profiles, "profiles", "", "write CPU profiles of Plait's two ends to `DIR`")
	err := flags.Parse(args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		flags.SetOutput(help)
		flags.Usage()
		return nil, err
	case err != nil:
		return nil, err
	case flags.NArg() > 0:
		return nil, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case o.rounds <= 0 || o.size <= 0 || o.duration <= 0 || o.idle <= 0:
		return nil, errors.New("-rounds, -size, -duration and -idle must be positive")
	}
	return o, nil
}

// subset returns a flag's parser that narrows *names to those listed.
func subset(names *[]string, what string) func(string) error {
	all := *names
	return func(list string) error {
		*names = nil
		for word := range strings.SplitSeq(list, ",") {
			i, err := textfile.Choose(what, word, all...)
			if err != nil {
				return err
			}
			if !slices.Contains(*names, all[i]) {
				*names = append(*names, all[i])
			}
		}
		return nil
	}
}

// compare reports the runs that worked even if others fail or it is interrupted.
func compare(ctx context.Context, o *options, report, progress io.Writer) error {
	if o.picoquicdemo == "" && slices.Contains(o.stacks, picoquicName) {
		fmt.Fprintln(progress, "leaving out picoquic: no -picoquicdemo")
		o.stacks = slices.DeleteFunc(slices.Clone(o.stacks), func(s string) bool { return s == picoquicName })
	}
	r, err := newRunner(o)
	if err != nil {
		return err
	}
	all, failed := results{}, 0
	for round := range o.rounds {
		for _, w := range workloads {
			for turn := range o.stacks {
				stack := o.stacks[(turn+round)%len(o.stacks)] // no stack always goes first
				if !slices.Contains(o.workloads, w.name) || !slices.Contains(w.stacks, stack) || ctx.Err() != nil {
					continue
				}
				fmt.Fprintf(progress, "round %d of %d, %s, %s: ", round+1, o.rounds, w.name, stack)
				s, err := r.run(ctx, w, stack, round)
				if err != nil {
					failed++
					fmt.Fprintln(progress, "FAILED:", err)
					continue
				}
				fmt.Fprintln(progress, format(w.metrics[0].of(s)), w.metrics[0].name)
				all.add(w.name, stack, s)
			}
		}
	}
	if len(all) > 0 {
		all.print(report, o)
	}
	switch {
	case ctx.Err() != nil:
		return errors.New("interrupted: the medians are of fewer rounds")
	case failed > 0:
		return fmt.Errorf("%d runs failed and are not in the medians", failed)
	case len(all) == 0:
		return errors.New("none of these stacks can run these workloads")
	}
	return nil
}
