package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plait-quic/plait/bench/moqbench"
	"github.com/plait-quic/plait/internal/textfile"
)

func init() { register(newBenchCommand) }

type benchFlags struct {
	*testerFlags
	config               moqbench.Config
	duration, startDelay textfile.Duration
	search, verbose      bool
	asJSON               *bool
}

func newBenchCommand() *cobra.Command {
	profiles := strings.Join(moqbench.Builtins(), ", ")
	cmd := &cobra.Command{
		Use:   "bench PROFILE --relay URL",
		Short: "Measure how many subscribers or meetings a relay carries",
		Long: `Publish a profile's tracks through any MoQT relay, to subscribers or within
meetings, and report what arrived and when. Each client has its own connection.
Loss is a result; the command fails only if a subscriber does.

PROFILE is an INI file (see docs/relay-benchmark.md) or one of ` + profiles + ".",
		Example: `  plait bench audio-video --relay moqt://127.0.0.1:4443 --insecure --subscribers 100
  plait bench meeting --relay moqt://127.0.0.1:4443 --insecure --size 5 --search --duration 10s`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("name one profile: a file, or one of %s", profiles)
			}
			return nil
		},
	}
	f := &benchFlags{testerFlags: addTesterFlags(cmd), asJSON: jsonFlag(cmd)}
	flags := cmd.Flags()
	requiredFlag(cmd, &f.relay, "relay", "the relay's `URL`")
	flags.IntVar(&f.config.Subscribers, "subscribers", 1, "subscribers of one publisher")
	flags.IntVar(&f.config.Meetings, "meetings", 1, "meetings, whose members each publish to the others")
	flags.IntVar(&f.config.Size, "size", 5, "members of a meeting")
	flags.BoolVar(&f.search, "search", false, "find the most subscribers or meetings without loss, starting from the number given")
	flags.Var(&f.duration, "duration", "send data for this long, instead of the profile's total_transmit_time")
	flags.Var(&f.startDelay, "start-delay", "send START for this long, instead of the profile's start_delay")
	flags.IntVar(&f.config.Instance, "instance", 0, "the first publisher's `number`, which replaces {} in the profile")
	flags.IntVar(&f.config.Loops, "loops", 0, "event loops that share the clients (default one per processor)")
	flags.IntVar(&f.config.RelayPID, "relay-pid", 0, "also report the CPU and memory of the relay with this `PID` on this host (Linux)")
	flags.BoolVarP(&f.verbose, "verbose", "v", false, "log the running metrics every second, not every ten")
	cmd.MarkFlagsMutuallyExclusive("subscribers", "meetings")
	cmd.MarkFlagsMutuallyExclusive("subscribers", "size")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := f.configure(cmd, args[0]); err != nil {
			return err
		}
		err := f.run(cmd)
		if unreached, ok := errors.AsType[*moqbench.ConnectError](err); ok {
			return explainDial(net.JoinHostPort(f.config.URL.Host, strconv.Itoa(int(f.config.URL.Port))), unreached.Err)
		}
		return explainRefusal(err)
	}
	return cmd
}

// configure checks the flags and the profile. It touches no network.
func (f *benchFlags) configure(cmd *cobra.Command, profile string) (err error) {
	c, given := &f.config, cmd.Flags().Changed
	if c.Profile, err = moqbench.Load(profile); err != nil {
		return usagef("%w", err)
	}
	for i := range c.Profile.Tracks {
		if given("duration") {
			c.Profile.Tracks[i].Duration = f.duration.Std()
		}
		if given("start-delay") {
			c.Profile.Tracks[i].StartDelay = f.startDelay.Std()
		}
	}
	if given("meetings") || given("size") || c.Profile.Name == "meeting" && !given("subscribers") {
		c.Subscribers = 0
	} else {
		c.Meetings, c.Size = 0, 0
	}
	if err := c.Check(); err != nil {
		return usagef("%w", err)
	}
	c.URL, c.TLS, c.Session, err = f.target()
	return err
}

func (f *benchFlags) run(cmd *cobra.Command) error {
	log, out := logger(cmd), cmd.OutOrStdout()
	stopProfiler, err := f.endpoint.startProfiler(log)
	if err != nil {
		return err
	}
	defer stopProfiler()
	var stopLogging func()
	f.config.Logger = log
	f.config.Progress, stopLogging = logBenchProgress(log, f.verbose)
	defer stopLogging()

	if f.search {
		result, err := moqbench.Search(cmd.Context(), f.config, func(r *moqbench.Report) { logBenchTrial(log, r) })
		switch {
		case result == nil || err != nil && len(result.Trials) == 0:
			return err
		case *f.asJSON:
			return cmp.Or(err, printJSON(out, result))
		default:
			return cmp.Or(err, printBenchSearch(out, result, f.config.Size))
		}
	}
	report, err := moqbench.Run(cmd.Context(), f.config)
	if err != nil {
		return err
	}
	if *f.asJSON {
		err = printJSON(out, report)
	} else {
		err = printBenchReport(out, report)
	}
	if report.FailedSubscribers > 0 {
		return fmt.Errorf("%d of %d subscribers failed: %s", report.FailedSubscribers, report.Subscribers, report.Failures[0].Reason)
	}
	return err
}
