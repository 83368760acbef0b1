package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/plait-quic/plait/bench/lab"
	"github.com/plait-quic/plait/internal/terminal"
	"github.com/plait-quic/plait/internal/textfile"
)

const maxLabRuns = 10_000

func init() { register(newLabCommand) }

func newLabCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lab SCENARIO",
		Short: "Compare controllers, schedulers and rules on a simulated network",
		Long: `Run the real stack on a simulated network, in virtual time, under each of a
scenario's configs. The same scenario and seed give the same figures.

SCENARIO is a TOML file (see docs/lab.md) or one of the built-in scenarios:
  ` + strings.Join(lab.Builtins(), "\n  "),
		Example: "  plait lab controllers\n  plait lab starlink-wifi --config minrtt --config momq --html report.html",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("name one scenario: a file, or one of %s", strings.Join(lab.Builtins(), ", "))
			}
			return nil
		},
	}
	var options lab.Options
	cmd.Flags().StringArrayVar(&options.Configs, "config", nil, "run only the config of this `name` (repeatable)")
	cmd.Flags().IntVar(&options.Runs, "runs", 10, "runs of each config")
	cmd.Flags().Uint64Var(&options.Seed, "seed", 1, "seed of the first run")
	html := cmd.Flags().String("html", "", "also write a report with plots to this `file`")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if options.Runs < 1 || options.Runs > maxLabRuns {
			return usagef("--runs must be between 1 and %d", maxLabRuns)
		}
		if err := checkReportPath(*html, args[0]); err != nil {
			return usagef("--html: %w", err)
		}
		report, err := runLab(cmd, args[0], options)
		switch {
		case textfile.IsError(err):
			return usagef("%w", err)
		case cmd.Context().Err() != nil:
			return errors.New("interrupted before the runs were complete")
		case err != nil:
			return err
		case *asJSON:
			err = printJSON(cmd.OutOrStdout(), report)
		default:
			err = report.WriteTable(cmd.OutOrStdout())
		}
		if *html != "" {
			err = cmp.Or(err, writeLabReport(*html, report))
		}
		return err
	}
	return cmd
}

func runLab(cmd *cobra.Command, name string, options lab.Options) (*lab.Report, error) {
	scenario, err := lab.Load(name)
	if err != nil {
		return nil, err
	}
	if w := cmd.ErrOrStderr(); terminal.Width(w) > 0 {
		const steps = 1000
		bar := labProgressBar(w, scenario.Name, steps)
		defer func() { _ = bar.Clear() }() // a progress bar is not worth an error
		options.Progress = func(done, total time.Duration) { _ = bar.Set(int(steps * done.Seconds() / total.Seconds())) }
	}
	return lab.Run(cmd.Context(), scenario, options)
}

func labProgressBar(w io.Writer, name string, steps int) *progressbar.ProgressBar {
	return progressbar.NewOptions(steps,
		progressbar.OptionSetWriter(w),
		progressbar.OptionSetDescription(oneLine(name)),
		progressbar.OptionSetWidth(30),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionClearOnFinish(),
	)
}

// checkReportPath finds, before minutes of runs, what would keep their report
// from being written or would have it replace the scenario.
func checkReportPath(path, scenario string) error {
	if path == "" {
		return nil
	}
	info, err := os.Stat(path)
	if err != nil {
		_, err = os.Stat(filepath.Dir(path))
		return err
	}
	if info.IsDir() {
		return fmt.Errorf("%s is a directory", path)
	}
	if source, err := os.Stat(scenario); err == nil && os.SameFile(info, source) {
		return fmt.Errorf("%s is the scenario itself", path)
	}
	return nil
}

func writeLabReport(path string, report *lab.Report) error {
	var page strings.Builder
	if err := report.WriteHTML(&page); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(page.String()), 0o666)
}
