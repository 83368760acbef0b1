// Plait publishes, relays and receives media over multipath QUIC, and measures it.
//
// This package holds flags and printing only. Run "plait --help" for its commands.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/plait-quic/plait/cmd/plait/internal/logs"
)

// errTerminated is the cause of a context that SIGTERM ended, at which a relay drains.
var errTerminated = errors.New("terminated")

func main() {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		first := <-signals
		signal.Stop(signals) // the first signal asks for a clean end; a second one kills
		if first == syscall.SIGTERM {
			cancel(errTerminated)
		}
		cancel(nil)
	}()
	os.Exit(run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// commands holds a constructor for each subcommand, added by the file that defines it.
var commands []func() *cobra.Command

func register(newCommand func() *cobra.Command) { commands = append(commands, newCommand) }

// run executes one command line and returns its exit status.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:           "plait",
		Short:         "Multipath QUIC whose scheduler knows what the bytes mean",
		Example:       "  plait demo",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	for _, newCommand := range commands {
		cmd := newCommand()
		addCompletions(cmd)
		hideZeroDefaults(cmd)
		root.AddCommand(cmd)
	}
	root.SetArgs(append([]string{}, args...)) // nil would mean os.Args
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	started := watchStart(root)

	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !*started {
		err = usagef("%w (see %s --help)", err, cmd.CommandPath())
	}
	status := exitStatus(ctx, err)
	if status != exitOK {
		fmt.Fprintf(stderr, "%s: %s\n", cmd.CommandPath(), oneLine(logs.Redact(err.Error())))
	}
	return status
}

// hideZeroDefaults keeps the help from showing as a default the zero that stands
// for a flag not given. pflag does that only for its own types.
func hideZeroDefaults(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if flag.DefValue == "0s" || flag.DefValue == "0B" {
			flag.DefValue = "0"
		}
	})
	for _, sub := range cmd.Commands() {
		hideZeroDefaults(sub)
	}
}

// watchStart returns a flag that is set when a command's own code begins.
// Whatever fails before then is cobra's verdict on the command line.
func watchStart(root *cobra.Command) *bool {
	started := new(bool)
	var watch func(*cobra.Command)
	watch = func(cmd *cobra.Command) {
		if runE := cmd.RunE; runE != nil {
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				*started = true
				return runE(cmd, args)
			}
		} else if cmd.HasParent() && !cmd.Runnable() {
			// Left alone, a group of commands answers an unknown one with its help and success.
			cmd.Args = cobra.NoArgs
			cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		}
		for _, sub := range cmd.Commands() {
			watch(sub)
		}
	}
	watch(root)
	return started
}

// logger returns a logger that writes to the command's standard error.
func logger(cmd *cobra.Command) *slog.Logger {
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
}
