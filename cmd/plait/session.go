package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"time"

	"github.com/spf13/cobra"

	"github.com/plait-quic/plait/cmd/plait/internal/redial"
	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/transport"
)

const (
	// stopTimeout is how long an interrupted command waits for its end to be delivered.
	stopTimeout = 2 * time.Second

	// A relay that is killed says nothing, so only silence tells.
	keepAlive, lostAfter = time.Second, 5 * time.Second
	// redialTimeout bounds an attempt to reconnect. A new one finds a restarted
	// relay sooner than a handshake that has backed off.
	redialTimeout = 2 * time.Second
)

// sessionFlags are what pub and sub have in common.
type sessionFlags struct {
	namespace string
	reconnect time.Duration
	paths     *pathFlag
	tls       *clientTLSFlags
	token     *tokenFlags
	endpoint  *endpointFlags
}

func addSessionFlags(cmd *cobra.Command) *sessionFlags {
	f := &sessionFlags{paths: addPathFlag(cmd), tls: addClientTLSFlags(cmd), token: addTokenFlags(cmd), endpoint: addEndpointFlags(cmd)}
	requiredFlag(cmd, &f.namespace, "namespace", "the broadcast's `NAMESPACE`, such as live/cam")
	cmd.Flags().DurationVar(&f.reconnect, "reconnect", 30*time.Second, "how long to try to replace a relay that is lost or shutting down; 0 ends with it")
	return f
}

func requiredFlag(cmd *cobra.Command, value *string, name, usage string) {
	cmd.Flags().StringVar(value, name, "", usage+" (required)")
	_ = cmd.MarkFlagRequired(name) // it fails only for a flag that does not exist
}

// A client runs one job in sessions with a relay.
type client struct {
	flags     *sessionFlags
	url       moqt.URL
	namespace moqt.Namespace
	tls       *tls.Config
	config    *moqt.Config
}

// client checks the flags. It touches no network.
func (f *sessionFlags) client(url string) (c *client, err error) {
	c = &client{flags: f, config: new(moqt.Config)}
	if c.url, err = moqt.ParseURL(url); err != nil {
		return nil, usagef("%w", err)
	}
	if c.namespace, err = moqt.ParseNamespace(f.namespace); err != nil {
		return nil, usagef("--namespace: %w", err)
	}
	if c.tls, err = f.tls.config(c.url.Host); err != nil {
		return nil, err
	}
	if c.config.Token, err = f.token.read(); err != nil {
		return nil, err
	}
	if c.config.Transport, err = f.endpoint.config(); err != nil {
		return nil, err
	}
	if f.reconnect > 0 {
		c.config.Transport.KeepAlive, c.config.Transport.IdleTimeout = keepAlive, lostAfter
	}
	c.config.Transport.Paths, err = f.paths.parse()
	return c, err
}

// A job is a command's work. Its methods run on the loop, and are mostly those of a redial.Config.
type job interface {
	// start comes first. The job calls done when its work has ended.
	start(loop *transport.Loop, done func(error))
	connect(addr netip.AddrPort, url moqt.URL, tlsConfig *tls.Config, h moqt.Handler) (*moqt.Session, error)
	ready(*moqt.Session)
	busy(*moqt.Session) bool
	closed(*moqt.Session)
	// stop makes the work end early.
	stop()
}

// run does a job and closes its sessions.
func (c *client) run(ctx context.Context, log *slog.Logger, j job) error {
	stopProfiler, err := c.flags.endpoint.startProfiler(log)
	if err != nil {
		return err
	}
	defer stopProfiler()
	endpoint, err := transport.NewEndpoint(transport.EndpointConfig{Loops: 1})
	if err != nil {
		return err
	}
	defer endpoint.Close()

	var (
		loop   = endpoint.Loops()[0]
		keeper *redial.Keeper
		result error
		ended  = make(chan *redial.Failure, 1)
	)
	working, done := context.WithCancel(context.Background())
	defer done()
	finish := func(err error) {
		if working.Err() == nil {
			result = err
			done()
		}
	}
	loop.Do(func() {
		j.start(loop, finish)
		keeper = c.keep(loop, log, j, func(failure *redial.Failure) {
			ended <- failure
			finish(moqt.ErrClosed)
		})
	})
	select {
	case <-working.Done():
	case <-ctx.Done():
		loop.Do(j.stop)
		select {
		case <-working.Done():
		case <-time.After(stopTimeout):
		}
	}
	loop.Do(func() {
		finish(ctx.Err())
		keeper.Close()
	})
	if failure := <-ended; failure != nil && result != nil && !errors.Is(result, ctx.Err()) {
		return explainFailure(failure)
	}
	return explainRefusal(result)
}

// keep keeps a job supplied with a session.
func (c *client) keep(loop *transport.Loop, log *slog.Logger, j job, onEnd func(*redial.Failure)) *redial.Keeper {
	return redial.Start(loop, redial.Config{
		URL: c.url, Patience: c.flags.reconnect, Log: log,
		Connect: func(addr netip.AddrPort, url moqt.URL, h moqt.Handler) (*moqt.Session, error) {
			tlsConfig := c.tls.Clone()
			tlsConfig.ServerName = url.Host
			return j.connect(addr, url, tlsConfig, h)
		},
		OnReady: func(s *moqt.Session) {
			later := *c.config.Transport
			later.HandshakeTimeout = redialTimeout
			c.config.Transport = &later
			j.ready(s)
		},
		Busy: j.busy, OnClosed: j.closed, OnEnd: onEnd,
	})
}

func explainFailure(f *redial.Failure) error {
	waited := ""
	if f.Waited > 0 {
		waited = fmt.Sprintf(", and it was not back within %v", f.Waited)
	}
	switch {
	case f.Dialing:
		return explainDial(f.Relay, f.Err)
	case errors.Is(f.Err, moqt.ErrClosed):
		return fmt.Errorf("%s closed the session%s", f.Relay, waited)
	default:
		return fmt.Errorf("lost the connection to %s: %w%s", f.Relay, f.Err, waited)
	}
}
