package moqbench

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"runtime"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/transport"
)

const (
	maxClients       = 100_000
	maxSubscriptions = 2_000_000
	maxLoops         = 1024
)

// A Config describes a run. It has either Subscribers, or Meetings and their Size.
type Config struct {
	Profile *Profile
	URL     moqt.URL
	TLS     *tls.Config
	// Session configures each client's session, and may be nil.
	Session *moqt.Config

	// Subscribers all receive the tracks of one publisher.
	Subscribers int
	// Each member of a meeting publishes the tracks, and receives the others'.
	Meetings, Size int
	// Instance is the first publisher's number. Runs that share a relay at the
	// same time need different numbers.
	Instance int

	// Loops is how many event loops share the clients. The default is
	// one per processor.
	Loops int
	// RelayPID names the relay's process, if it is on this host and that runs
	// Linux, so that the report has its CPU and memory.
	RelayPID int
	// Progress gets the figures so far every second, in which objects on their
	// way count as lost. It runs on a loop, and must not block.
	Progress func(*Report)
	// Logger is told what this host lacks. Nil discards that.
	Logger *slog.Logger
}

// Check says what is wrong with the config, without touching the network.
func (c *Config) Check() error {
	switch {
	case c.Profile == nil || len(c.Profile.Tracks) == 0 || len(c.Profile.Tracks) > maxTracks:
		return fmt.Errorf("a profile needs 1 to %d tracks", maxTracks)
	case c.Subscribers != 0 && (c.Meetings != 0 || c.Size != 0):
		return errors.New("a run has subscribers or meetings, not both")
	case c.load() < 1:
		return errors.New("a run needs at least one subscriber or meeting")
	case c.Meetings > 0 && c.Size < 2:
		return errors.New("a meeting's size is at least 2")
	case c.load() > c.maxLoad():
		return fmt.Errorf("a run has at most %d clients and %d subscriptions", maxClients, maxSubscriptions)
	case c.Loops < 0 || c.Loops > maxLoops:
		return fmt.Errorf("a run has at most %d loops, and no negative number", maxLoops)
	case c.Instance < 0 || c.Instance > 1<<30:
		return fmt.Errorf("the instance is a number from 0 to %d", 1<<30)
	}
	for i, t := range c.Profile.Tracks {
		if key, err := t.check(); err != nil {
			return fmt.Errorf("[%s] %s: %w", t.Title, key, err)
		}
		if other := t.clash(c.Profile.Tracks[:i]); other != nil {
			return fmt.Errorf("[%s] and [%s] have the same namespace and name", other.Title, t.Title)
		}
		if c.Meetings > 0 && !t.numbered() {
			return fmt.Errorf("[%s] needs %s in its namespace or name, or a meeting's members all publish one track", t.Title, placeholder)
		}
	}
	if c.RelayPID != 0 {
		if _, err := processUsage(c.RelayPID); err != nil {
			return fmt.Errorf("cannot watch the relay's process: %w", err)
		}
	}
	return nil
}

// load is the number of subscribers or of meetings.
func (c *Config) load() int { return cmp.Or(c.Subscribers, c.Meetings) }

func (c *Config) maxLoad() int {
	if c.Meetings == 0 {
		return min(maxClients, maxSubscriptions/len(c.Profile.Tracks))
	}
	return min(maxClients, maxSubscriptions/len(c.Profile.Tracks)/(c.Size-1)) / c.Size
}

func (c *Config) publishers() int { return max(c.Meetings*c.Size, 1) }

// A ConnectError says that not even one session with the relay came about.
type ConnectError struct{ Err error }

func (e *ConnectError) Error() string { return "cannot connect to the relay: " + e.Err.Error() }

func (e *ConnectError) Unwrap() error { return e.Err }

// Run measures the relay once. Loss and failed subscribers are results, not
// errors. If the context ends once all have subscribed, the tracks complete
// early, and the report says so.
func Run(ctx context.Context, config Config) (*Report, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	addr, err := config.URL.Resolve(ctx)
	if err != nil {
		return nil, &ConnectError{err}
	}
	processors := runtime.GOMAXPROCS(0)
	loops := cmp.Or(config.Loops, processors)
	endpoint, err := transport.NewEndpoint(transport.EndpointConfig{Loops: loops, Logger: config.Logger})
	if err != nil {
		return nil, err
	}
	defer endpoint.Close()

	var report *Report
	ended := make(chan error, 1)
	m := &meter{read: func() (own, relay usage) { return ownUsage(), relayUsage(config.RelayPID) }}
	r := start(endpoint.Loops(), addr, config, m, func(result *Report, err error) {
		report = result
		ended <- err
	})
	defer context.AfterFunc(ctx, r.interrupt)()
	if err := <-ended; err != nil {
		return nil, err
	}
	stats := endpoint.Stats()
	report.Generator.Drops = stats.KernelDrops + stats.SendDrops
	report.Generator.SharedSockets = !hasSpareAddresses(addr)
	report.Generator.judge(min(loops, processors))
	return report, nil
}
