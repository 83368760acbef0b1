package scheduler

import "time"

// A PathID names a path for the life of its connection. The first path is 0.
type PathID uint32

// A Path is a scheduler's read-only view of one path.
type Path struct {
	ID     PathID
	Labels Labels

	// RTT is smoothed, and RTTVariation its mean deviation.
	RTT, RTTVariation, MinRTT time.Duration
	// Window is the congestion window, InFlight the part in use, and MSS the
	// size of a full packet, all in bytes.
	Window, InFlight, MSS int
	// SmoothedInFlight is what was in flight when the packets that measured RTT
	// left, smoothed alike. With more than that in flight, RTT is out of date.
	SmoothedInFlight int
	// SinceAck is the time since an acknowledgment last lowered InFlight.
	SinceAck time.Duration
	// Rate is what the path is thought to deliver, in bytes per second. It is
	// always positive.
	Rate float64
	// Loss is the smoothed share of packets lost.
	Loss float64
	// Room is how many bytes the window and the pacer admit now, of the item's class.
	Room int
	// Queued counts the unsent bytes of messages that are bound to the path,
	// but not those of lower classes than the item's.
	Queued int
	// Timeouts counts the probe timeouts since the last acknowledgment.
	Timeouts int
}

// HasWindow reports whether the congestion window admits another packet, which
// the pacer may still hold back for a moment.
func (p *Path) HasWindow() bool { return p.InFlight+p.MSS <= p.Window }

// Delay estimates how long the peer would wait for the last of size bytes that
// joined the path's queue now.
func (p *Path) Delay(size int) time.Duration {
	// Bytes beyond the window wait for the acknowledgments of earlier ones,
	// a window per round trip; no byte leaves faster than the path's rate.
	ahead := p.Queued + size
	byWindow := float64(p.InFlight+ahead-p.Window) / float64(p.Window) * float64(p.RTT)
	byRate := float64(ahead) / p.Rate * float64(time.Second)
	return p.RTT/2 + time.Duration(max(byWindow, byRate))
}
