package congestion

import (
	"math/rand/v2"
	"net/netip"
	"time"
)

// A Controller decides how much one path may have in flight, and how fast it
// may be sent. Its methods are called from one goroutine at a time, and must
// not keep the events that they are given.
//
// A controller may also implement [Undoer], [TimeoutObserver], [Quantizer],
// [Prober], [Estimator] and [Conservative].
type Controller interface {
	// OnSent reports a packet of size bytes, before Path.InFlight counts it.
	OnSent(now time.Time, size int)
	// OnAck reports an ACK frame that acknowledged something new. The losses
	// that the same frame revealed are reported first.
	OnAck(ack *Ack)
	// OnLoss reports lost packets, or a congestion mark.
	OnLoss(loss *Loss)
	// Window returns the most bytes that may be in flight. The transport
	// raises it to two packets.
	Window() int
	// PacingRate returns the rate to send at. Zero asks for the default,
	// 1.25 windows per round trip.
	PacingRate() Rate
}

// A Factory makes the controller of a path. It is called again when the path
// moves to another address.
type Factory func(path *Path) Controller

// Path is the live state of the path that a controller governs. The transport
// updates it before each event; a controller only reads it, except to call
// Delivery.MarkAppLimited.
type Path struct {
	Local, Remote netip.AddrPort
	// Labels are those that this end configured for the path, never the peer's.
	Labels map[string]string
	// MSS is the size of a full packet. It changes as the path's MTU is found.
	MSS int
	// InFlight counts the bytes sent and neither acknowledged nor lost.
	InFlight int
	RTT      RTT
	Delivery Delivery
	// Rand is the only randomness that a controller should use, so that a
	// simulation repeats.
	Rand *rand.Rand
}

// InitialWindow returns the window that a path starts with.
// https://www.rfc-editor.org/rfc/rfc9002#section-7.2
func (p *Path) InitialWindow() int {
	return min(10*p.MSS, max(14720, 2*p.MSS))
}

// An Ack is what one ACK frame acknowledged for the first time.
type Ack struct {
	Now            time.Time
	Bytes, Packets int
	// LostBytes were declared lost because of this frame.
	LostBytes int
	// PriorInFlight is Path.InFlight before the frame arrived.
	PriorInFlight int
	// NewestSent is when the newest of the packets was sent.
	NewestSent time.Time
	// RTT is the round trip that the frame measured, with the peer's reported
	// delay taken out where that is plausible. It is zero without a sample.
	RTT time.Duration
	// Delay is how long the peer says that it held the acknowledgment.
	Delay time.Duration
	// WindowLimited reports whether, in the round trip since these packets
	// left, the window or the pacer held data back. A window that was not the
	// limit has not been tested, and should not grow. Bursts always wait for the
	// pacer, so a controller should also hold its window near what is in flight.
	WindowLimited bool
	Sample        Sample
}

// A Loss is a set of packets declared lost together, or a congestion mark.
type Loss struct {
	Now time.Time
	// Packets are in the order sent. They are empty for a mark.
	Packets []LostPacket
	Bytes   int
	// NewestSent is when the newest lost or marked packet was sent.
	NewestSent time.Time
	// Marked counts the packets that the network newly marked with ECN-CE.
	Marked int
	// Persistent reports that everything sent over several round trips was lost.
	// https://www.rfc-editor.org/rfc/rfc9002#section-7.6
	Persistent bool
}

// A LostPacket is one packet of a [Loss].
type LostPacket struct {
	Size  int
	Stamp Stamp
}

// An Undoer is a [Controller] that can take back its response to a loss.
type Undoer interface {
	// OnSpuriousLoss reports that every packet declared lost in the latest
	// round trip with losses has been acknowledged after all.
	OnSpuriousLoss(now time.Time)
}

// A TimeoutObserver is a [Controller] that wants to know of probe timeouts.
type TimeoutObserver interface {
	// OnTimeout reports the count-th probe timeout since the last acknowledgment.
	OnTimeout(now time.Time, count int)
}

// A Quantizer is a [Controller] that chooses the size of its bursts. The
// default is a millisecond's worth, between two packets and 64 KiB.
type Quantizer interface {
	SendQuantum() int
}

// A Prober is a [Controller] that needs a steady flow of acknowledgments.
type Prober interface {
	// ProbeInterval returns the longest that the path should go without a
	// packet that is acknowledged at once, or zero. The transport fills gaps
	// with PINGs for as long as the connection has recently sent data.
	ProbeInterval() time.Duration
}

// An Estimator is a [Controller] with a model of the path's capacity, which
// schedulers then use instead of the window per round trip.
type Estimator interface {
	// Bandwidth returns the estimate, or zero while there is none.
	Bandwidth() Rate
}

// A Conservative is a [Controller] that knows what one round trip surely
// carries. That is the unit of the interleaving budget; for other controllers
// it is the window.
type Conservative interface {
	ConservativeWindow() int
}
