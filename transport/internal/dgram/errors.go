package dgram

import "errors"

// The two reasons for which a driver refuses to send a message. It wraps them
// together with the system's own error.
var (
	// ErrTooLarge means that the route works, but only for smaller datagrams.
	ErrTooLarge = errors.New("datagram too large for the route")
	// ErrUnreachable means that the route carries nothing for now: its
	// interface is down, its address is gone or a firewall forbids it.
	ErrUnreachable = errors.New("route unreachable")
)
