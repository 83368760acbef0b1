package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/plait-quic/plait/moqt/media"
)

func init() { register(newPubCommand) }

type pubFlags struct {
	*sessionFlags
	input, layers string
}

func newPubCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pub URL --namespace a/b --input FILE|-",
		Short: "Publish an MP4 or an IVF stream",
		Long: `Publish an MP4, or an IVF stream of VP8 or VP9, through a relay.
A file plays in real time, once it is subscribed to. Standard input is live: give
ffmpeg -movflags cmaf+frag_every_frame, and -re if its own input is not live.
If the relay is lost, a file pauses until it is back, and live input goes on.`,
		Example: `  plait pub moqt://127.0.0.1:4443 --insecure --namespace live/cam --input clip.mp4
  ffmpeg -v error -re -i clip.mp4 -c copy -f mp4 -movflags cmaf+frag_every_frame - |
    plait pub moqt://127.0.0.1:4443 --insecure --namespace live/cam --input -
  plait pub moqt://127.0.0.1:4443 --insecure --namespace live/cam --input clip.ivf --layers 0,2,1,2`,
		Args: cobra.ExactArgs(1),
	}
	f := &pubFlags{sessionFlags: addSessionFlags(cmd)}
	requiredFlag(cmd, &f.input, "input", "the `FILE` to play, or - for standard input")
	cmd.Flags().StringVar(&f.layers, "layers", "", "the encoder's temporal `PATTERN`, such as 0,2,1,2; each layer gets a subgroup")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := f.run(cmd, args[0])
		if errors.As(err, new(*media.InputError)) {
			return usagef("%w", err)
		}
		return err
	}
	return cmd
}

func (f *pubFlags) run(cmd *cobra.Command, url string) error {
	c, err := f.client(url)
	if err != nil {
		return err
	}
	log, frames := logger(cmd), 0
	config := media.PublisherConfig{
		Namespace:   c.namespace,
		Reconnect:   f.reconnect > 0,
		OnAnnounced: func() { log.Info("waiting for a subscriber", "namespace", c.namespace.String()) },
		OnStart:     func() { log.Info("playing") },
		OnFrame:     func(media.Frame) { frames++ },
		OnWarning:   func(err error) { log.Warn(err.Error()) },
	}
	if f.layers != "" {
		if config.Layers, err = media.ParseLayers(f.layers); err != nil {
			return usagef("--layers: %w", err)
		}
	}
	open, input := media.OpenLive, cmd.InOrStdin()
	if f.input == "-" && isTerminal(input) {
		return usagef("--input -: standard input is a terminal; pipe ffmpeg's output into it")
	}
	if f.input != "-" {
		file, err := interruptibly(cmd.Context(), func() (*os.File, error) { return os.Open(f.input) })
		if err != nil {
			return usagef("--input: %w", err)
		}
		defer file.Close()
		open, input = media.Open, file
	}
	source, err := interruptibly(cmd.Context(), func() (*media.Source, error) { return open(f.input, input) })
	if err != nil {
		return usagef("%w", err)
	}

	err = c.run(cmd.Context(), log, &sender{source: source, config: config, session: c.config})
	if err == nil {
		log.Info("published", "objects", frames)
	}
	return err
}
