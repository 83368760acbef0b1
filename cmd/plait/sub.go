package main

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/netip"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/plait-quic/plait/momq"
	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/media"
	"github.com/plait-quic/plait/transport"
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
an upstream relay is restarted, the output goes on from a keyframe.`,
		Example: `  plait sub moqt://127.0.0.1:4443 --insecure --namespace live/cam --output copy.mp4 \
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
	if err := cmp.Or(err, closeOutput()); err != nil {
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

func (f *subFlags) receive(cmd *cobra.Command, c *client, steering *momq.ClientConfig, output io.Writer) (report subReport, err error) {
	log := logger(cmd)
	config := media.SubscriberConfig{
		Namespace:     c.namespace,
		Output:        output,
		Resume:        cmp.Or(f.resume, -1),
		OnInterrupted: func(err error) { log.Warn("the broadcast is interrupted; waiting for it", "error", err) },
		OnSubscribed:  func(tracks []string) { log.Info("subscribed", "tracks", strings.Join(tracks, ",")) },
		OnArrival:     func(media.Frame) { report.Objects++ },
		OnSkip: func(track string, missing moqt.Location) {
			report.Skips++
			log.Warn("a frame will never come; skipping to the next keyframe", "track", track, "group", missing.Group, "object", missing.Object)
		},
	}
	var (
		steered    *momq.Client
		subscriber *media.Subscriber
	)
	paths, err := c.run(cmd, job{
		connect: func(loop *transport.Loop, addr netip.AddrPort, h moqt.Handler, done func(error)) (session *moqt.Session, err error) {
			config.OnDone = done
			if steered, err = momq.Connect(loop, addr, c.url, c.tls, steering, h); err != nil {
				return nil, err
			}
			return steered.Session(), nil
		},
		ready: func(s *moqt.Session) {
			if err := steered.Err(); err != nil {
				log.Warn("going on without all the rules", "error", err)
			}
			logPaths(log, s, len(steering.Session.Transport.Paths))
			log.Info("waiting for a publisher", "namespace", c.namespace.String())
			subscriber = media.Subscribe(s, config)
		},
		stop: func() {
			if subscriber == nil {
				config.OnDone(nil)
			} else {
				subscriber.Stop()
			}
		},
	})
	if subscriber != nil {
		err = cmp.Or(err, subscriber.Close())
	}
	report.Paths = pathReports(paths)
	return report, err
}

// logPaths warns if fewer paths are in use than were asked for.
func logPaths(log *slog.Logger, s *moqt.Session, wanted int) {
	var active []string
	for _, path := range s.Conn().AppendPaths(nil) {
		if path.State == transport.PathActive {
			active = append(active, path.Local.Addr().String())
		}
	}
	if len(active) < wanted {
		log.Warn("not every path is open", "open", strings.Join(active, ","), "multipath", s.Conn().Multipath())
	}
}

func (r subReport) print(w io.Writer) error {
	var total int64
	for _, path := range r.Paths {
		total += path.Bytes
	}
	text := fmt.Sprintf("%d objects, %d skips\n", r.Objects, r.Skips)
	for _, path := range r.Paths {
		text += fmt.Sprintf("%-15s %12d bytes %5.1f%%", path.Local, path.Bytes, 100*float64(path.Bytes)/float64(max(total, 1)))
		for _, key := range slices.Sorted(maps.Keys(path.Labels)) {
			text += " " + key + "=" + path.Labels[key]
		}
		text += "\n"
	}
	_, err := io.WriteString(w, text)
	return err
}
