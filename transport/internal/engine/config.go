package engine

import (
	"crypto/tls"
	"math/rand/v2"
	"net/netip"
	"time"

	"github.com/plait-quic/plait/crypto"
	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport/internal/cid"
	"github.com/plait-quic/plait/transport/internal/dgram"
	"github.com/plait-quic/plait/transport/internal/paths"
	"github.com/plait-quic/plait/transport/internal/recovery"
	"github.com/plait-quic/plait/transport/internal/sendq"
	"github.com/plait-quic/plait/transport/internal/stream"
)

// Config is a complete configuration, which many connections may share.
type Config struct {
	TLS       *tls.Config
	Streams   stream.Config
	Paths     paths.Config
	Scheduler scheduler.Factory

	// Versions are in order of preference. A client starts with the first. With
	// Upgrade, a server moves its clients to the first that they offer.
	Versions []packet.Version
	Upgrade  bool

	HandshakeTimeout, IdleTimeout time.Duration
	EarlyData, DisableDuplication bool
	AckPatience                   time.Duration
	// PreferredAddresses are where a server asks its clients to move.
	PreferredAddresses []netip.AddrPort
	// Trace returns the tracer of a new connection, or nil. It may be nil.
	Trace func(now time.Time, id []byte, client bool) Tracer
}

// A Host is a connection's view of whatever drives it.
type Host interface {
	cid.Registry
	// Congested reports whether a socket takes no more datagrams for now.
	Congested(dgram.SocketID) bool
	// OnToken gives a client a token for a later connection to the same server.
	OnToken(version packet.Version, token []byte)
}

// Shared is what the connections of one loop have in common. Most of it is
// scratch space, which keeps connections small and the packet path free of
// allocation.
type Shared struct {
	// Rand must be unpredictable, outside simulations.
	Rand   *rand.Rand
	Tokens *crypto.Tokens

	recovery recovery.Shared
	parser   packet.Parser
	builder  builder
	head     sendq.Head
	item     scheduler.Item
	views    []scheduler.Path
}

// A Tracer records what a connection does. It must not keep its arguments.
type Tracer interface {
	Params(now time.Time, local bool, p *packet.Params)
	Packet(now time.Time, sent bool, path scheduler.PathID, t packet.Type, number uint64, size int, payload []byte)
	PacketLost(now time.Time, path scheduler.PathID, level recovery.Level, number uint64)
	// Metrics follows each acknowledgment, and Path each change of state.
	Metrics(now time.Time, info *paths.Info)
	Path(now time.Time, info *paths.Info)
	Close(now time.Time, err error)
}
