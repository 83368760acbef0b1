package main

import (
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/plait-quic/plait/cmd/plait/internal/demo"
	"github.com/plait-quic/plait/internal/terminal"
	"github.com/plait-quic/plait/internal/textfile"
	"github.com/plait-quic/plait/moqt/media"
)

func init() { register(newDemoCommand) }

func newDemoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo [FILE]",
		Short: "Play video over emulated Starlink and WiFi, with and without steering",
		Long: `Play video through a relay to two subscribers, each on its own emulated Starlink
and WiFi links. One uses the MinRTT scheduler, and the other MoMQ's rules.

Everything runs in this process on loopback sockets, and needs no root. FILE is an
MP4 or an IVF to play in place of the MoMQ paper's stream.`,
		Example: "  plait demo\n  plait demo talk.mp4 --duration 1m --json",
		Args:    cobra.MaximumNArgs(1),
	}
	duration := textfile.Duration(20 * time.Second)
	cmd.Flags().Var(&duration, "duration", "how long to play")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if duration.Std() <= demo.Warmup || duration.Std() > time.Hour {
			return usagef("--duration must be above %v, which the figures leave out, and at most 1h", demo.Warmup)
		}
		options := demo.Options{
			Duration: duration.Std(),
			Progress: cmd.ErrOrStderr(),
			Columns:  terminal.Width(cmd.ErrOrStderr()),
			Color:    bool(terminal.DefaultPalette()),
		}
		if len(args) == 1 {
			file, err := os.Open(args[0])
			if err != nil {
				return usagef("%w", err)
			}
			defer file.Close()
			if options.Media, err = media.Open(args[0], file); err != nil {
				return usagef("%w", err)
			}
		}
		report, err := demo.Run(cmd.Context(), options)
		switch {
		case err != nil:
			return err
		case *asJSON:
			err = printJSON(cmd.OutOrStdout(), report)
		default:
			err = demo.WriteSummary(cmd.OutOrStdout(), report)
		}
		if err != nil {
			return err
		}
		return demo.Check(report)
	}
	return cmd
}
