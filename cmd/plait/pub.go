package main

import (
	"errors"
	"net/netip"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/media"
	"github.com/plait-quic/plait/transport"
)

func init() { register(newPubCommand) }

type pubFlags struct {
	*sessionFlags
	input, layers string
	reconnect     time.Duration
}

func newPubCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pub URL --namespace a/b --input FILE|-",
		Short: "Publish a fragmented MP4 or an IVF stream",
		Long: `Publish a fragmented MP4, or an IVF stream of VP8 or VP9, through a relay.
A file plays in real time, once it is subscribed to. Standard input is live.
If the relay is lost, a file pauses until it is back, and live input goes on.`,
		Example: `  plait pub moqt://127.0.0.1:4443 --insecure --namespace live/cam --input clip.mp4
  plait pub moqt://127.0.0.1:4443 --insecure --namespace live/cam --input clip.ivf --layers 0,2,1,2`,
		Args: cobra.ExactArgs(1),
	}
	f := &pubFlags{sessionFlags: addSessionFlags(cmd)}
	requiredFlag(cmd, &f.input, "input", "the `FILE` to play, or - for standard input")
	cmd.Flags().StringVar(&f.layers, "layers", "", "the encoder's temporal `PATTERN`, such as 0,2,1,2; each layer gets a subgroup")
	cmd.Flags().DurationVar(&f.reconnect, "reconnect", 30*time.Second, "how long to try to reach a lost relay again; 0 gives up at once")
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
	}
	if config.Reconnect { // a relay that is killed says nothing, so only silence tells
		c.config.Transport.KeepAlive, c.config.Transport.IdleTimeout = time.Second, 5*time.Second
	}
	if f.layers != "" {
		if config.Layers, err = media.ParseLayers(f.layers); err != nil {
			return usagef("--layers: %w", err)
		}
	}
	open, input := media.OpenLive, cmd.InOrStdin()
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

	var publisher *media.Publisher
	_, err = c.run(cmd, job{
		connect: func(loop *transport.Loop, addr netip.AddrPort, h moqt.Handler, done func(error)) (*moqt.Session, error) {
			if publisher == nil {
				config.OnDone = done
				publisher = media.NewPublisher(loop, source, config)
			}
			h.Tracks = publisher.Track
			return moqt.Connect(loop, addr, c.url, c.tls, c.config, h)
		},
		ready:     func(s *moqt.Session) { publisher.Announce(s) },
		stop:      func() { publisher.Stop() },
		reconnect: f.reconnect,
	})
	if err == nil {
		log.Info("published", "objects", frames)
	}
	return err
}
