package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/transport"
)

const (
	// stopTimeout is how long an interrupted command waits for its end to be delivered.
	stopTimeout = 2 * time.Second
	// redialPause precedes each attempt to replace a lost session.
	redialPause = 250 * time.Millisecond
)

// sessionFlags are what pub and sub have in common.
type sessionFlags struct {
	namespace string
	paths     *pathFlag
	tls       *clientTLSFlags
	token     *tokenFlags
	endpoint  *endpointFlags
}

func addSessionFlags(cmd *cobra.Command) *sessionFlags {
	f := &sessionFlags{paths: addPathFlag(cmd), tls: addClientTLSFlags(cmd), token: addTokenFlags(cmd), endpoint: addEndpointFlags(cmd)}
	requiredFlag(cmd, &f.namespace, "namespace", "the broadcast's `NAMESPACE`, such as live/cam")
	return f
}

func requiredFlag(cmd *cobra.Command, value *string, name, usage string) {
	cmd.Flags().StringVar(value, name, "", usage+" (required)")
	_ = cmd.MarkFlagRequired(name) // it fails only for a flag that does not exist
}

// A client runs one job in a session with a relay.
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
	c.config.Transport.Paths, err = f.paths.parse()
	return c, err
}

// A job is a command's work. Its functions run on the session's loop.
type job struct {
	// connect opens the session with the handler that it is given, and sees to
	// it that done is called when the work has ended.
	connect func(loop *transport.Loop, addr netip.AddrPort, h moqt.Handler, done func(error)) (*moqt.Session, error)
	// ready is called when the session is.
	ready func(*moqt.Session)
	// stop makes the work end early.
	stop func()
	// reconnect is how long to keep calling connect again after a session is lost.
	reconnect time.Duration
}

// run does a job and closes the session. It returns the paths that were used.
func (c *client) run(cmd *cobra.Command, j job) ([]transport.PathInfo, error) {
	ctx, log := cmd.Context(), logger(cmd)
	stopProfiler, err := c.flags.endpoint.startProfiler(log)
	if err != nil {
		return nil, err
	}
	defer stopProfiler()
	relay := net.JoinHostPort(c.url.Host, strconv.Itoa(int(c.url.Port)))
	addr, err := c.resolve(ctx)
	if err != nil {
		return nil, explainDial(relay, err)
	}
	endpoint, err := transport.NewEndpoint(transport.EndpointConfig{Loops: 1})
	if err != nil {
		return nil, err
	}
	defer endpoint.Close()

	var (
		loop    = endpoint.Loops()[0]
		session *moqt.Session
		ready   bool
		result  error
	)
	working, done := context.WithCancel(context.Background())
	defer done()
	finish := func(err error) {
		if working.Err() == nil {
			result = err
			done()
		}
	}
	var (
		closed   = make(chan error, 1)
		redial   *transport.Timer
		outage   error // while redial is set
		giveUpAt time.Time
	)
	onClose := func(err error) {
		wanted := ready && j.reconnect > 0 && working.Err() == nil
		if wanted && giveUpAt.IsZero() {
			giveUpAt = loop.Now().Add(j.reconnect)
			log.Warn("lost the relay; reconnecting", "error", cmp.Or(err, moqt.ErrClosed))
		}
		if wanted && loop.Now().Before(giveUpAt) {
			outage = cmp.Or(err, moqt.ErrClosed)
			redial.Reset(loop.Now().Add(redialPause))
			return
		}
		closed <- err
		finish(cmp.Or(err, moqt.ErrClosed))
	}
	handler := moqt.Handler{
		OnReady:  func(s *moqt.Session) { ready, giveUpAt = true, time.Time{}; j.ready(s) },
		OnGoAway: func(_ string, timeout time.Duration) { log.Warn("the relay is shutting down", "within", timeout) },
		OnClose:  onClose,
	}
	loop.Do(func() {
		redial = loop.NewTimer(func() {
			outage = nil
			if next, err := j.connect(loop, addr, handler, finish); err != nil {
				onClose(err)
			} else {
				session = next
			}
		})
		session, err = j.connect(loop, addr, handler, finish)
	})
	if err != nil {
		return nil, explainDial(relay, err)
	}
	select {
	case <-working.Done():
	case <-ctx.Done():
		loop.Do(j.stop)
		select {
		case <-working.Done():
		case <-time.After(stopTimeout):
		}
	}

	var paths []transport.PathInfo
	loop.Do(func() {
		finish(ctx.Err())
		paths = session.Conn().Stats().Paths
		session.Close(moqt.SessionNoError, "")
		if redial.Stop(); outage != nil {
			closed <- outage
		}
	})
	switch lost := <-closed; {
	case result == nil || ctx.Err() != nil && !ready:
		return paths, nil
	case lost != nil && !ready:
		return nil, explainDial(relay, lost)
	case lost != nil:
		return paths, fmt.Errorf("lost the connection to %s: %w", relay, lost)
	case errors.Is(result, moqt.ErrClosed):
		return paths, fmt.Errorf("%s closed the session", relay)
	default:
		return paths, explainRefusal(result)
	}
}

func (c *client) resolve(ctx context.Context) (netip.AddrPort, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	return c.url.Resolve(ctx)
}
