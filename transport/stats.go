package transport

import (
	"github.com/plait-quic/plait/transport/internal/engine"
	"github.com/plait-quic/plait/transport/internal/loop"
	"github.com/plait-quic/plait/transport/internal/paths"
	"github.com/plait-quic/plait/transport/internal/sendq"
)

// The fields of these types are described in docs/transport.md.
type (
	// EndpointStats count an endpoint's datagrams, system calls, batches, kernel
	// drops, connections and stateless replies.
	EndpointStats = loop.Stats
	// ConnStats count a connection's packets and datagrams, and list its paths.
	ConnStats = engine.Stats
	// PathInfo is a snapshot of a path: its state, addresses, labels, estimates
	// and counters.
	PathInfo = paths.Info
	// Limits divide a path's life by what kept it from sending more: Window, Pacer,
	// FlowControl, Application or Socket.
	Limits = paths.Limits
	// A Receipt tells when a message was FirstSent, on which Path, and when it was
	// Acked, or that it was Lost.
	Receipt = sendq.Receipt
	// A PathState is how a path is doing.
	PathState = paths.State
)

// The states of a path.
const (
	// PathValidating waits for the peer's first answer.
	PathValidating = paths.Validating
	PathActive     = paths.Active
	// PathDegraded has gone silent. It is probed, and is active again once it answers.
	PathDegraded = paths.Degraded
	PathClosed   = paths.Closed
)
