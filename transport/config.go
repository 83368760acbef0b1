package transport

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/netip"
	"slices"
	"time"

	"github.com/plait-quic/plait/congestion"
	"github.com/plait-quic/plait/congestion/cubic"
	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/internal/dgram"
	"github.com/plait-quic/plait/transport/internal/engine"
	"github.com/plait-quic/plait/transport/internal/paths"
	"github.com/plait-quic/plait/transport/internal/stream"
	"github.com/plait-quic/plait/transport/internal/trace"
)

// Config configures connections. Nil, and each zero field, means the default.
type Config struct {
	// Controller makes each path's congestion controller, and may choose by the
	// path's addresses and labels. The default is Cubic.
	Controller congestion.Factory
	// Scheduler makes each connection's scheduler. The default follows directives.
	Scheduler scheduler.Factory

	// DisableDuplication keeps small critical messages from being sent again in
	// advance while their path shows loss.
	DisableDuplication bool

	// Paths are a client's. Dialling races them and succeeds if any works. The rest
	// are opened after the handshake, and each is opened again whenever it fails,
	// or its interface comes back. Without multipath the connection moves to the
	// next when its path goes silent.
	Paths []PathConfig
	// Labels gives this end's labels to paths that have none from a PathConfig.
	Labels func(local, remote netip.AddrPort) scheduler.Labels
	// MaxPaths bounds the paths that are open at once: 8, and at most 64.
	MaxPaths         int
	DisableMultipath bool
	// PreferredAddresses, at most one of each family, are where a server asks its
	// clients to move after the handshake. It must listen there too.
	PreferredAddresses []netip.AddrPort

	// HandshakeTimeout is 10 s, and IdleTimeout 30 s or the peer's if that is shorter.
	HandshakeTimeout, IdleTimeout time.Duration
	// KeepAlive, if set, is the longest that a path goes without a packet.
	KeepAlive time.Duration
	// AckPatience, if set, is how long the peer is asked to hold back the ACKs of a
	// steady trickle on a single path without loss or classes, up to a second. That
	// saves both ends work. The price is that a lost packet which no other follows
	// is repaired that much later.
	AckPatience time.Duration

	// MaxBidiStreams and MaxUniStreams bound those that the peer has open: 256
	// each. A negative number allows none.
	MaxBidiStreams, MaxUniStreams int
	// StreamWindow and ConnWindow bound the received bytes that wait to be read:
	// 16 MiB and 24 MiB. The windows start at 1 and 1.5 MiB, and grow as needed.
	StreamWindow, ConnWindow int
	// SendBuffer is how many unacknowledged bytes a stream invites: 32 MiB.
	SendBuffer int
	// MaxPacketSize is where MTU discovery stops: 1452, and from 1200 to 9000.
	MaxPacketSize int

	// Versions are in order of preference. A client starts with the first, and a
	// server moves its clients to the first that they offer. By default both
	// versions are spoken, a client starts with 1 and a server moves nobody.
	Versions []packet.Version
	// EarlyData allows 0-RTT, whose data an attacker can replay. The connection is
	// then established before its handshake is complete. A client also needs a
	// ClientSessionCache, one application protocol and at most one path.
	EarlyData bool

	// Qlog returns where to write a new connection's trace. See package qlog.
	Qlog func(id []byte, client bool) (io.WriteCloser, error)
}

const (
	initialStreamWindow = 1 << 20
	maxPaths            = 64
)

// resolve checks a configuration and fills in its defaults.
func (c *Config) resolve(tlsConfig *tls.Config, logger *slog.Logger) (*engine.Config, error) {
	c = cmp.Or(c, &Config{})
	if err := c.check(tlsConfig); err != nil {
		return nil, err
	}
	tlsConfig = tlsConfig.Clone()
	tlsConfig.MinVersion = max(tlsConfig.MinVersion, tls.VersionTLS13)
	window, connWindow := uint64(cmp.Or(c.StreamWindow, 16<<20)), uint64(cmp.Or(c.ConnWindow, 24<<20))
	idle := cmp.Or(c.IdleTimeout, 30*time.Second)
	cfg := &engine.Config{
		TLS: tlsConfig,
		Streams: stream.Config{
			MaxBidi: uint64(max(cmp.Or(c.MaxBidiStreams, 256), 0)), MaxUni: uint64(max(cmp.Or(c.MaxUniStreams, 256), 0)),
			InitialWindow: min(window, initialStreamWindow), InitialConnWindow: min(connWindow, initialStreamWindow*3/2),
			Window: window, ConnWindow: connWindow, SendBuffer: cmp.Or(c.SendBuffer, 32<<20),
		},
		Paths: paths.Config{
			MaxPaths: cmp.Or(c.MaxPaths, 8), MaxPacketSize: cmp.Or(c.MaxPacketSize, 1452),
			Controller: c.Controller, Labels: c.Labels, KeepAlive: c.KeepAlive, AbandonAfter: idle,
		},
		Scheduler: c.Scheduler, Versions: slices.Clone(c.Versions), Upgrade: len(c.Versions) > 0,
		HandshakeTimeout: cmp.Or(c.HandshakeTimeout, 10*time.Second), IdleTimeout: idle, AckPatience: c.AckPatience,
		EarlyData: c.EarlyData, DisableDuplication: c.DisableDuplication, PreferredAddresses: slices.Clone(c.PreferredAddresses),
	}
	if c.DisableMultipath {
		cfg.Paths.MaxPaths = 1
	}
	if c.Controller == nil {
		cfg.Paths.Controller = cubic.New
	}
	if c.Scheduler == nil {
		cfg.Scheduler = scheduler.Directed
	}
	if !cfg.Upgrade {
		cfg.Versions = []packet.Version{packet.Version1, packet.Version2}
	}
	if open := c.Qlog; open != nil {
		cfg.Trace = func(now time.Time, id []byte, client bool) engine.Tracer {
			w, err := open(id, client)
			if err != nil {
				logger.Warn("a connection goes without its qlog", "error", err)
				return nil
			}
			return trace.New(w, now, id, client, logger)
		}
	}
	return cfg, nil
}

func (c *Config) check(tlsConfig *tls.Config) error {
	switch {
	case tlsConfig == nil || len(tlsConfig.NextProtos) == 0 && tlsConfig.GetConfigForClient == nil:
		return errors.New("QUIC needs a tls.Config with an application protocol in NextProtos")
	case c.MaxPaths < 0 || c.MaxPaths > maxPaths:
		return fmt.Errorf("MaxPaths is %d, not between 1 and %d", c.MaxPaths, maxPaths)
	case len(c.Paths) > cmp.Or(c.MaxPaths, 8):
		return fmt.Errorf("%d paths are more than MaxPaths allows", len(c.Paths))
	case c.MaxPacketSize != 0 && (c.MaxPacketSize < packet.MinDatagramSize || c.MaxPacketSize > dgram.MaxSize):
		return fmt.Errorf("MaxPacketSize is %d, not between %d and %d", c.MaxPacketSize, packet.MinDatagramSize, dgram.MaxSize)
	case min(c.HandshakeTimeout, c.IdleTimeout, c.KeepAlive) < 0:
		return errors.New("HandshakeTimeout, IdleTimeout and KeepAlive cannot be negative")
	case c.AckPatience < 0 || c.AckPatience > time.Second:
		return fmt.Errorf("AckPatience is %v, not between zero and a second", c.AckPatience)
	case min(c.StreamWindow, c.ConnWindow, c.SendBuffer) < 0:
		return errors.New("StreamWindow, ConnWindow and SendBuffer cannot be negative")
	}
	for _, v := range c.Versions {
		if !v.Known() {
			return fmt.Errorf("QUIC version %#x is not supported", uint32(v))
		}
	}
	return nil
}
