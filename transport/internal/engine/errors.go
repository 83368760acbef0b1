package engine

import (
	"errors"
	"fmt"
	"net"
)

// An ApplicationError ends a connection at an application's request.
type ApplicationError struct {
	Code   uint64
	Reason string
	// Remote reports that it was the peer's application.
	Remote bool
}

func (e *ApplicationError) Error() string {
	who := "connection closed"
	if e.Remote {
		who = "peer closed the connection"
	}
	if e.Reason == "" {
		return fmt.Sprintf("%s with code %d", who, e.Code)
	}
	return fmt.Sprintf("%s with code %d: %q", who, e.Code, e.Reason)
}

// Is makes a local close match [net.ErrClosed].
func (e *ApplicationError) Is(target error) bool { return target == net.ErrClosed && !e.Remote }

// The other ways in which a connection ends.
var (
	ErrIdleTimeout      = errors.New("connection timed out: nothing heard from the peer")
	ErrHandshakeTimeout = errors.New("handshake timed out")
	ErrStatelessReset   = errors.New("connection reset: the peer has no record of it")
	ErrNoVersion        = errors.New("the server speaks no version of QUIC that this end does")
	ErrEarlyData        = errors.New("the server rejected 0-RTT data and now allows less")
)

// ErrNotReady refuses what has to wait for the end of the handshake.
var ErrNotReady = errors.New("the handshake is not complete")
