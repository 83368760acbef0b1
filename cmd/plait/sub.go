package main

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/plait-quic/plait/internal/terminal"
	"github.com/plait-quic/plait/momq"
	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/media"
)

func init() { register(newSubCommand) }

type subFlags struct {
	*sessionFlags
	output, rules string
	resume        time.Duration
	asJSON        *bool
}

type subReport struct {
	Objects int          `json:"objects"` // frames received
	Skips   int          `json:"skips"`   // to a keyframe
	Paths   []pathReport `json:"paths"`
}

func newSubCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sub URL --namespace a/b --output FILE|-",
		Short: "Receive a broadcast over one or more paths",
		Long: `Wait for a broadcast, and write it in its publisher's container until it ends.
Rules tell the relay which frames to send on which path. If the publisher or
a relay is restarted, the output goes on from a keyframe. On a terminal,
standard error shows what each path carries.`,
		Example: `  plait sub moqt://127.0.0.1:4443 --insecure --namespace live/cam --output - | ffplay -
  plait sub moqt://127.0.0.1:4443 --insecure --namespace live/cam --output copy.mp4 \
    --path 127.0.0.2,cost_class=free --path 127.0.0.3,cost_class=metered --rules paper`,
		Args: cobra.ExactArgs(1),
	}
	f := &subFlags{sessionFlags: addSessionFlags(cmd), asJSON: jsonFlag(cmd)}
	requiredFlag(cmd, &f.output, "output", "the `FILE` to write, or - for standard output")
	cmd.Flags().StringVar(&f.rules, "rules", "", "MoMQ `RULES`: a TOML file, or one of "+strings.Join(momq.RuleSets(), ", "))
	cmd.Flags().DurationVar(&f.resume, "resume", 30*time.Second, "how long to wait for a broadcast that the relay has given up; 0 gives up with it")
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) }
	return cmd
}

func (f *subFlags) run(cmd *cobra.Command, url string) error {
	if f.output == "-" && *f.asJSON {
		return usagef("--json and --output - both need standard output")
	}
	if f.output == "-" && isTerminal(cmd.OutOrStdout()) {
		return usagef("--output -: standard output is a terminal; pipe it into a player, as in | ffplay -")
	}
	c, err := f.client(url)
	if err != nil {
		return err
	}
	steering, err := f.steering(c.config)
	if err != nil {
		return err
	}
	// Standard output is only ever appended to, whatever it is.
	var output io.Writer = struct{ io.Writer }{cmd.OutOrStdout()}
	closeOutput := func() error { return nil }
	if f.output == "-" {
		signal.Ignore(syscall.SIGPIPE) // so that the session is closed when a player quits
	} else {
		file, err := interruptibly(cmd.Context(), func() (*outputFile, error) { return openOutput(f.output) })
		if err != nil {
			return usagef("--output: %w", err)
		}
		output, closeOutput = file, file.Close
	}
	report, err := f.receive(cmd, c, steering, output)
	if err := cmp.Or(err, closeOutput()); readerHasLeft(err) {
		return nil // the player has quit
	} else if err != nil {
		return err
	}
	if *f.asJSON {
		return printJSON(cmd.OutOrStdout(), report)
	}
	if f.output == "-" {
		return report.print(cmd.ErrOrStderr())
	}
	return report.print(cmd.OutOrStdout())
}

func (f *subFlags) steering(session *moqt.Config) (*momq.ClientConfig, error) {
	for i, path := range session.Transport.Paths {
		if err := momq.CheckLabels(path.Labels); err != nil {
			return nil, usagef("--path %s: %w", f.paths.specs[i], err)
		}
	}
	config := &momq.ClientConfig{Session: session}
	if f.rules != "" {
		var err error
		if config.Rules, err = momq.LoadRules(f.rules); err != nil {
			return nil, usagef("%w", err)
		}
	}
	return config, nil
}

func (f *subFlags) receive(cmd *cobra.Command, c *client, steering *momq.ClientConfig, output io.Writer) (subReport, error) {
	r := &receiver{
		config:   media.SubscriberConfig{Namespace: c.namespace, Output: output, Resume: cmp.Or(f.resume, -1), Reconnect: f.reconnect > 0},
		steering: steering,
		log:      logger(cmd),
		stderr:   cmd.ErrOrStderr(),
		report:   subReport{Paths: []pathReport{}},
	}
	if terminal.Width(r.stderr) > 0 {
		r.screen, r.view.Palette = terminal.NewScreen(r.stderr), terminal.DefaultPalette()
		r.log = slog.New(slog.NewTextHandler(r.screen, nil))
		if f.output == "-" {
			r.hold = 4 // a player prints the stream's description first
		}
	}
	err := c.run(cmd.Context(), r.log, r)
	if r.screen != nil {
		r.screen.Draw(nil) // the summary takes its place
		r.screen.Close()
	}
	if r.subscriber != nil {
		err = cmp.Or(err, r.subscriber.Close())
	}
	return r.report, err
}

func (r subReport) print(w io.Writer) error {
	var total int64
	for _, path := range r.Paths {
		total += path.Bytes
	}
	text := fmt.Sprintf("%d objects, %d skips\n", r.Objects, r.Skips)
	for _, path := range r.Paths {
		share := 100 * float64(path.Bytes) / float64(max(total, 1))
		text += strings.TrimSpace(fmt.Sprintf("%-15s %12d bytes %5.1f%% %s", path.Local, path.Bytes, share, path.labels())) + "\n"
	}
	_, err := io.WriteString(w, text)
	return err
}
