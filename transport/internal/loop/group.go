package loop

import (
	"cmp"
	cryptorand "crypto/rand"
	"encoding/binary"
	"errors"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/plait-quic/plait/crypto"
	"github.com/plait-quic/plait/transport/internal/dgram"
	"github.com/plait-quic/plait/transport/internal/engine"
)

// MaxLoops is what the first byte of a connection ID can tell apart.
const MaxLoops = 256

// Config configures a [Group].
type Config struct {
	// Seed makes a simulation repeat. Zero means real randomness.
	Seed uint64
	// Secret makes the tokens. Zero means a random one.
	Secret [32]byte
	Logger *slog.Logger
	// Addrs are those listened on.
	Addrs []netip.AddrPort
	// MaxHandshakes bounds those in progress on each loop. From a quarter of it,
	// or always with RequireRetry, clients must first prove their address.
	MaxHandshakes int
	RequireRetry  bool
}

// A Group is the loops of one endpoint.
type Group struct {
	cfg    Config
	loops  []*Loop
	next   atomic.Uint32
	server atomic.Pointer[Server]
	tokens tokenCache

	conns atomic.Int64
	// transient makes the group close once it has no connections.
	transient atomic.Bool
	closeOnce sync.Once
	closeErr  error
}

// A Server is how a group accepts connections.
type Server struct {
	Config *engine.Config
	// Accept is called on a new connection's loop when that is established. It
	// returns nil to refuse it.
	Accept func(*Conn) engine.Observer
	// Stopped, if not nil, is called when the group closes.
	Stopped func()
}

// NewGroup returns a group with a loop for each driver.
func NewGroup(cfg Config, drivers []Driver) *Group {
	var seed [32]byte
	if binary.BigEndian.PutUint64(seed[:], cfg.Seed); cfg.Seed == 0 {
		cryptorand.Read(seed[:])
	}
	random := rand.NewChaCha8(seed)
	if cfg.Secret == [32]byte{} {
		_, _ = random.Read(cfg.Secret[:]) // it cannot fail
	}
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	cfg.MaxHandshakes = cmp.Or(cfg.MaxHandshakes, 1024)
	g := &Group{cfg: cfg}
	tokens := crypto.NewTokens(cfg.Secret)
	for i, driver := range drivers {
		_, _ = random.Read(seed[:])
		g.loops = append(g.loops, newLoop(g, i, driver, rand.New(rand.NewChaCha8(seed)), tokens))
	}
	return g
}

// Loops returns the loops, which the caller must not change.
func (g *Group) Loops() []*Loop { return g.loops }

// NextLoop returns the loops in turn.
func (g *Group) NextLoop() *Loop { return g.loops[int(g.next.Add(1)-1)%len(g.loops)] }

// Addrs returns the addresses listened on, which the caller must not change.
func (g *Group) Addrs() []netip.AddrPort { return g.cfg.Addrs }

// Logger returns the group's logger.
func (g *Group) Logger() *slog.Logger { return g.cfg.Logger }

// Serve starts accepting connections.
func (g *Group) Serve(s *Server) error {
	if len(g.cfg.Addrs) == 0 {
		return errors.New("the endpoint listens on no address")
	}
	if !g.server.CompareAndSwap(nil, s) {
		return errors.New("the endpoint is serving already")
	}
	return nil
}

// StopServing refuses further connections.
func (g *Group) StopServing() { g.server.Store(nil) }

// Stats are the counters of an endpoint.
type Stats struct {
	dgram.Stats
	// Connections counts those that exist, and Handshakes those among them that
	// clients have yet to complete.
	Connections, Handshakes int64
	// The answers to datagrams that belong to no connection.
	Retries, Refusals, VersionNegotiations, StatelessResets int64
	// HandOvers are datagrams that arrived on another loop than their connection's.
	HandOvers int64
}

// Stats sums the loops' counters. It must not be called on one.
func (g *Group) Stats() Stats {
	sum := Stats{Connections: g.conns.Load()}
	for _, l := range g.loops {
		l.mu.Lock()
		sum.Add(l.driver.Stats())
		sum.Handshakes += l.stats.Handshakes
		sum.Retries += l.stats.Retries
		sum.Refusals += l.stats.Refusals
		sum.VersionNegotiations += l.stats.VersionNegotiations
		sum.StatelessResets += l.stats.StatelessResets
		sum.HandOvers += l.stats.HandOvers
		l.mu.Unlock()
	}
	return sum
}

// CloseWhenIdle closes the group as soon as it has no connections. It must not
// be called on a loop.
func (g *Group) CloseWhenIdle() error {
	if g.transient.Store(true); g.conns.Load() == 0 {
		return g.Close()
	}
	return nil
}

func (g *Group) onConnGone() {
	if g.conns.Add(-1) == 0 && g.transient.Load() {
		go g.Close()
	}
}

// Close closes every connection, and then the drivers. It must not be called on a loop.
func (g *Group) Close() error {
	g.closeOnce.Do(func() {
		g.transient.Store(false)
		if s := g.server.Swap(nil); s != nil && s.Stopped != nil {
			s.Stopped()
		}
		for _, l := range g.loops {
			l.shutDown()
		}
		for _, l := range g.loops {
			g.closeErr = errors.Join(g.closeErr, l.driver.Close())
		}
		for _, l := range g.loops {
			l.Run(nil) // takes back the handshake steps that were running
		}
	})
	return g.closeErr
}
