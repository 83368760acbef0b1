package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/plait-quic/plait/cmd/plait/internal/daemon"
	"github.com/plait-quic/plait/internal/textfile"
)

func init() { register(newRelayCommand) }

type relayFlags struct {
	daemon.Options
	anonymous bool
	drain     textfile.Duration
	trust     *clientTLSFlags
	token     *tokenFlags
	endpoint  *endpointFlags
}

func newRelayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "relay",
		Short: "Forward tracks from publishers to subscribers",
		Long: `Run a MoQT relay, for native QUIC (moqt://) and WebTransport (https://) on one port.
Subscribers may steer objects over their paths with MoMQ rules.
Beyond loopback it needs --token-key or --allow-anonymous.

Flags override the configuration file. --ca, --fingerprint, --insecure, --token and
--token-file are for the upstream. SIGHUP reloads, SIGTERM drains, and Ctrl-C closes.`,
		Example: `  plait relay --listen 127.0.0.1:4443 --http 127.0.0.1:8080
  plait relay --listen :4443 --cert cert.pem --key key.pem --token-key issuer.key.pub
  plait relay --config relay.toml`,
		Args: cobra.NoArgs,
	}
	f := &relayFlags{trust: addClientTLSFlags(cmd), token: addTokenFlags(cmd), endpoint: addEndpointFlags(cmd)}
	addCertificateFlags(cmd, &f.Cert, &f.Key)
	flags := cmd.Flags()
	flags.StringVar(&f.File, "config", "", "TOML `FILE` with the configuration")
	flags.StringArrayVar(&f.Listen, "listen", nil, "UDP `ADDR` to listen on (repeatable; default "+daemon.DefaultListen+")")
	flags.StringArrayVar(&f.Upstreams, "upstream", nil, "`URL` of a relay to get tracks from (repeatable)")
	flags.StringVar(&f.HTTP, "http", "", "serve the player, /healthz, /certificate.sha256 and, on loopback, /metrics at this `ADDR`")
	flags.StringVar(&f.HTTPS, "https", "", "serve the same over TLS at this `ADDR`")
	flags.StringVar(&f.Metrics, "metrics", "", "serve /metrics at this `ADDR`, and nowhere else")
	flags.StringArrayVar(&f.TokenKeys, "token-key", nil, "require tokens, verified by the public key in this `FILE` (repeatable)")
	flags.BoolVar(&f.anonymous, "allow-anonymous", false, "let anyone publish and subscribe, on any address")
	flags.StringArrayVar(&f.Origins, "origin", nil, "admit web pages only from this `ORIGIN`, such as https://example.com (repeatable)")
	flags.StringVar(&f.LogLevel, "log-level", "", "`LEVEL`: debug, info (the default), warn or error")
	flags.StringVar(&f.LogFormat, "log-format", "", "`FORMAT`: text (the default) or json")
	flags.Var(&f.drain, "drain-timeout", "the `TIME` that SIGTERM gives sessions to leave (default 5s)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return f.run(cmd) }
	return cmd
}

func (f *relayFlags) load(cmd *cobra.Command) (config *daemon.Config, err error) {
	if cmd.Flags().Changed("allow-anonymous") {
		f.AllowAnonymous = &f.anonymous
	}
	if cmd.Flags().Changed("drain-timeout") {
		f.DrainTimeout = new(f.drain.Std())
	}
	f.Trust = f.trust.Trust
	if f.Token, err = f.token.read(); err != nil {
		return nil, err
	}
	if config, err = daemon.Load(f.Options); err != nil {
		return nil, usagef("%w", err)
	}
	return config, nil
}

func (f *relayFlags) run(cmd *cobra.Command) error {
	config, err := f.load(cmd)
	if err != nil {
		return err
	}
	base, err := f.endpoint.config()
	if err != nil {
		return err
	}
	signal.Ignore(syscall.SIGPIPE) // the relay outlives the reader of its log
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)

	relay, err := daemon.Start(config, *base, cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	defer relay.Close()
	stopProfiler, err := f.endpoint.startProfiler(relay.Logger())
	if err != nil {
		return err
	}
	defer stopProfiler()
	for ctx := cmd.Context(); ; {
		select {
		case <-hangups:
			relay.Reload()
		case <-ctx.Done():
			if errors.Is(context.Cause(ctx), errTerminated) {
				relay.Drain()
			}
			return nil
		}
	}
}
