package share

import (
	"time"

	"github.com/plait-quic/plait/transport/internal/outbox"
	"github.com/plait-quic/plait/transport/internal/recovery"
	"github.com/plait-quic/plait/transport/internal/ring"
)

const (
	// lossMemory is how long a path counts as lossy after it lost a packet.
	lossMemory = 30 * time.Second
	// maxRepeats bounds the frames that wait. Further ones are not duplicated.
	maxRepeats = 64
	// The estimate of a burst follows a longer one at once, and each shorter one by a part.
	burstDecay = 8
)

// Repeats are the frames sent on a path that are to be sent twice more, in case a
// burst of loss takes them.
type Repeats struct {
	queue ring.Queue[Repeat]

	lost       int64 // the sender's count, when last seen
	lossyUntil time.Time
	burst      time.Duration
	spacing    time.Duration
}

// A Repeat is a stream frame that waits to be duplicated.
type Repeat struct {
	Ref outbox.Ref
	// Last reports that there has been one duplicate already.
	Last bool
	due  time.Time
}

func (r *Repeats) observe(now time.Time, sender *recovery.Sender) {
	if sender.PacketsLost != r.lost {
		r.lost, r.lossyUntil = sender.PacketsLost, now.Add(lossMemory)
		r.burst = max(sender.Burst(), r.burst-r.burst/burstDecay)
	}
	// After a round trip, the retransmission would be on its way.
	rtt := sender.RTT().Smoothed()
	r.spacing = min(max(r.burst, rtt/8), rtt/2)
}

// Lossy reports whether the path has lost a packet lately.
func (r *Repeats) Lossy(now time.Time) bool { return now.Before(r.lossyUntil) }

// Add takes a frame that has just been sent.
func (r *Repeats) Add(now time.Time, ref outbox.Ref) {
	if r.queue.Len() < maxRepeats {
		r.queue.Push(Repeat{Ref: ref, due: now.Add(r.spacing)})
	}
}

// Due returns the first frame whose time has come, or nil.
func (r *Repeats) Due(now time.Time) *Repeat {
	if r.queue.Len() == 0 || r.queue.At(0).due.After(now) {
		return nil
	}
	return r.queue.At(0)
}

// Sent follows the duplicate of the frame that was due.
func (r *Repeats) Sent(now time.Time) {
	if first := r.queue.Pop(); !first.Last {
		r.queue.Push(Repeat{Ref: first.Ref, Last: true, due: now.Add(r.spacing)})
	}
}

// Drop forgets the frame that was due.
func (r *Repeats) Drop() { r.queue.Drop() }

// NextAt returns when a frame falls due, or the zero time. One that is due already
// waits for room, and so for an acknowledgment.
func (r *Repeats) NextAt(now time.Time) time.Time {
	if r.queue.Len() == 0 || r.Due(now) != nil {
		return time.Time{}
	}
	return r.queue.At(0).due
}
