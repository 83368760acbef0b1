package transport

import (
	"errors"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport/internal/datagram"
	"github.com/plait-quic/plait/transport/internal/engine"
	"github.com/plait-quic/plait/transport/internal/paths"
	"github.com/plait-quic/plait/transport/internal/stream"
)

type (
	// An ApplicationError ends a connection that an application closed. It has the
	// fields Code, Reason and Remote. A local one matches net.ErrClosed.
	ApplicationError = engine.ApplicationError
	// A TransportError ends a connection that broke the protocol or failed its
	// handshake. A local one unwraps to its cause, such as a certificate's error.
	TransportError = packet.Error //nolint:revive // the name of RFC 9000, beside ApplicationError
	// A StreamError ends one direction of a stream that was reset or stopped. It has
	// the fields Code and Remote.
	StreamError = stream.Error
)

// The other ways in which a connection ends.
var (
	ErrIdleTimeout      = engine.ErrIdleTimeout
	ErrHandshakeTimeout = engine.ErrHandshakeTimeout
	ErrStatelessReset   = engine.ErrStatelessReset
	ErrNoVersion        = engine.ErrNoVersion
	// ErrEarlyData means that 0-RTT data could not be sent again. Dial anew.
	ErrEarlyData = engine.ErrEarlyData
)

// The refusals, after which a connection goes on.
var (
	// ErrStreamLimit passes with [Handler.OnStreamCredit].
	ErrStreamLimit = stream.ErrLimit
	ErrNoResetAt   = stream.ErrNoResetAt

	ErrNoDatagrams       = datagram.ErrUnsupported
	ErrDatagramTooLarge  = datagram.ErrTooLarge
	ErrDatagramQueueFull = datagram.ErrFull

	ErrNoMultipath = paths.ErrNoMultipath
	ErrPathLimit   = paths.ErrLimit
	ErrUnknownPath = paths.ErrUnknown
	ErrLastPath    = paths.ErrLast
	// ErrPathFailed means that the server did not answer on a new path.
	ErrPathFailed = errors.New("no answer on the new path")
)
