package transport

import (
	"crypto/tls"
	"errors"
	"net/netip"
	"time"

	"github.com/plait-quic/plait/transport/internal/loop"
)

// A Loop runs the connections and timers that it owns, one callback at a time.
// Code is on the loop while in such a callback, or in a function given to Post
// or Do. There it must not block, nor use the blocking face. What it writes
// leaves in one batch afterwards.
//
// Only Post and Do may be called from elsewhere.
type Loop loop.Loop

func (l *Loop) inner() *loop.Loop { return (*loop.Loop)(l) }

// Now returns the loop's time, which stands still during a batch of callbacks,
// and is virtual in a simulation.
func (l *Loop) Now() time.Time { return l.inner().Now() }

// Post has task run on the loop soon, after those posted earlier. It never
// blocks, so loops may post to each other.
func (l *Loop) Post(task func()) { l.inner().Post(task) }

// Do runs task on the loop, in the caller's goroutine. It must not be called
// on any loop.
func (l *Loop) Do(task func()) {
	l.inner().Lock()
	defer l.inner().Unlock()
	task()
}

// Dial starts a connection. The handler's OnEstablished or OnClosed follows.
// Without a ServerName in tlsConfig, the certificate must name remote's address.
func (l *Loop) Dial(remote netip.AddrPort, tlsConfig *tls.Config, config *Config, h Handler) (*EventConn, error) {
	return l.dial(remote, remote.Addr().WithZone("").String(), tlsConfig, config, h)
}

func (l *Loop) dial(remote netip.AddrPort, name string, tlsConfig *tls.Config, config *Config, h Handler) (*EventConn, error) {
	cfg, err := config.resolve(tlsConfig, l.inner().Group().Logger())
	if err != nil {
		return nil, err
	}
	if !remote.IsValid() || remote.Port() == 0 {
		return nil, errors.New("dialling needs an address and a port")
	}
	if cfg.TLS.ServerName == "" {
		cfg.TLS.ServerName = name
	}
	var paths []loop.PathConfig
	if config != nil {
		for _, path := range config.Paths {
			paths = append(paths, loop.PathConfig(path))
		}
	}
	c := &EventConn{handler: h}
	if c.conn, err = l.inner().Dial(remote, cfg, paths, (*connObserver)(c)); err != nil {
		return nil, err
	}
	return c, nil
}

// A Timer runs a function on its loop. It is used only there.
type Timer loop.Timer

// NewTimer returns a timer that is not set.
func (l *Loop) NewTimer(fire func()) *Timer { return (*Timer)(l.inner().NewTimer(fire)) }

// Reset sets the timer to fire once, at or soon after at. It allocates nothing.
func (t *Timer) Reset(at time.Time) { (*loop.Timer)(t).Reset(at) }

// Stop keeps the timer from firing.
func (t *Timer) Stop() { (*loop.Timer)(t).Stop() }
