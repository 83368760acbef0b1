package udp

import (
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"runtime"
	"time"

	"github.com/plait-quic/plait/transport/internal/dgram"
)

// maxLoops is as many as one byte of a connection ID can tell apart.
const maxLoops = 256

// Config says which sockets to open.
type Config struct {
	// Addrs are listened on. An empty host and [::] take IPv4 too, unless
	// 0.0.0.0 is listed with the same port.
	Addrs []string
	// PacketConns select the portable driver, which leaves their options alone
	// and closes them when it closes. [Driver.Bind] picks among them.
	PacketConns []net.PacketConn
	// Loops defaults to one for each processor with Addrs, and to one without.
	// The portable driver always runs one.
	Loops int

	DisableGSO, DisableGRO bool
	// Logger gets one line for each thing that this host lacks. Nil discards them.
	Logger *slog.Logger
}

// A Driver gives one loop its clock and sockets. Except for Start, Interrupt
// and Close, its methods are called with the loop's lock held, from any goroutine.
type Driver interface {
	// Start launches the goroutine that calls run with each batch received, or
	// with nil when there is other work. The batch is valid during the call.
	Start(run func([]dgram.Message))
	Now() time.Time
	// Bind returns a route to remote from an address, an interface, both or
	// neither. Routes from one source share a socket.
	Bind(local netip.Addr, iface string, remote netip.AddrPort) (dgram.Route, error)
	// Release undoes one Bind.
	Release(dgram.Route)
	// Send keeps nothing of msgs. Before it returns it calls fail with each part
	// of a message that the system refused, and an error that is
	// [dgram.ErrTooLarge] or [dgram.ErrUnreachable].
	Send(msgs []dgram.Message, fail func(*dgram.Message, error))
	// Congested reports whether datagrams wait for room in the socket's send
	// buffer. The driver calls run when that ends.
	Congested(dgram.SocketID) bool
	// Wake has run called at or soon after at, or with the zero time never. It
	// replaces any earlier request.
	Wake(at time.Time)
	// Interrupt has run called soon.
	Interrupt()
	// Offload runs work on a pool that the loops share. Once one of their
	// drivers is closed it returns false instead.
	Offload(work func()) bool
	Stats() dgram.Stats
	// Close waits for run and for offloaded work, so neither may call it.
	Close() error
}

// Open returns a driver for each loop, and the addresses of Addrs and then of
// PacketConns. The socket of bound[i] has the ID i+1 in every loop. A datagram
// goes to the loop numbered by the first byte of its destination connection ID,
// modulo the number of loops, as far as the system can arrange that.
func Open(cfg Config) (drivers []Driver, bound []netip.AddrPort, err error) {
	switch {
	case cfg.Loops < 0 || cfg.Loops > maxLoops:
		return nil, nil, fmt.Errorf("%d loops: want 1 to %d, or 0 for the default", cfg.Loops, maxLoops)
	case cfg.Loops == 0 && len(cfg.Addrs) == 0:
		cfg.Loops = 1
	case cfg.Loops == 0:
		cfg.Loops = min(runtime.GOMAXPROCS(0), maxLoops)
	}
	if len(cfg.PacketConns) > 0 {
		return openPortable(cfg)
	}
	return openNative(cfg)
}
