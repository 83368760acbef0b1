package loop

import (
	"net/netip"
	"time"

	"github.com/plait-quic/plait/transport/internal/dgram"
)

// A Driver gives a loop its clock and sockets, real or simulated. Except for
// Interrupt and Close, its methods are called on the loop.
type Driver interface {
	Now() time.Time
	// Bind returns a route for a client's path, from an address, an interface or
	// neither. Release undoes one Bind.
	Bind(local netip.Addr, iface string, remote netip.AddrPort) (dgram.Route, error)
	Release(dgram.Route)
	// Send keeps nothing of msgs, and calls fail with those that the system refuses.
	Send(msgs []dgram.Message, fail func(*dgram.Message, error))
	// Wake asks for [Loop.Run] at or soon after at, in place of any earlier
	// request. The zero time is never.
	Wake(at time.Time)
	// Interrupt asks for [Loop.Run] soon.
	Interrupt()
	// Offload runs work away from the loop, or returns false.
	Offload(work func()) bool
	Stats() dgram.Stats
	Close() error
}

// A backpressure is a [Driver] whose sockets can be full.
type backpressure interface {
	// Congested reports that one is. The driver runs the loop when that ends.
	Congested(dgram.SocketID) bool
}
