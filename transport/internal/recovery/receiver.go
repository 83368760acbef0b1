package recovery

import (
	"time"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport/internal/dgram"
	"github.com/plait-quic/plait/transport/internal/rangeset"
)

const (
	// maxSeenRanges bounds a receiver's memory. Packets older than the ranges
	// that it keeps are treated as duplicates.
	maxSeenRanges = 256
	// maxAckRanges keeps an ACK frame within half a packet.
	maxAckRanges = 32
	// maxAckRangeSize and ackOverhead are the most that a range, and the rest of
	// an ACK frame, take to encode.
	maxAckRangeSize = 16
	ackOverhead     = 48

	// AckDelayExponent scales the delays in this end's ACK frames.
	AckDelayExponent = 3
)

// An AckPolicy says when a receiver acknowledges. The zero value does so at once.
// https://datatracker.ietf.org/doc/html/draft-ietf-quic-ack-frequency#section-6
type AckPolicy struct {
	// Threshold is how many ack-eliciting packets may wait, for up to MaxDelay.
	Threshold uint64
	MaxDelay  time.Duration
	// Reordering is how far past a gap packets may run unreported. Zero is any distance.
	Reordering uint64
}

// A Receiver tracks the packets received in one number space. The zero value is ready.
// https://www.rfc-editor.org/rfc/rfc9000#section-13.2
type Receiver struct {
	seen      rangeset.Set
	floor     uint64 // numbers below it are forgotten
	largestAt time.Time
	ecn       packet.ECNCounts
	marked    bool // the last packet had ECN-CE

	// The peer knows of everything below known, and has been told of
	// everything below told.
	known, told uint64
	// oldestUntold is the lowest number received since the last ACK frame.
	oldestUntold uint64

	waiting uint64    // ack-eliciting packets since the last ACK frame
	due     time.Time // for the next one, if any are waiting
}

// Expected returns the number after the largest received.
func (r *Receiver) Expected() uint64 {
	if len(r.seen) == 0 {
		return 0
	}
	return r.seen[len(r.seen)-1].End
}

// Duplicate reports whether a packet may have been processed before.
func (r *Receiver) Duplicate(number uint64) bool {
	return number < r.Expected() && (number < r.floor || r.seen.Covers(number, number+1))
}

// OnPacket records a packet that has been processed.
func (r *Receiver) OnPacket(now time.Time, number uint64, ecn dgram.ECN, eliciting bool, policy *AckPolicy) {
	if number >= r.Expected() {
		r.largestAt = now
	}
	r.known, r.oldestUntold = min(r.known, number), min(r.oldestUntold, number)
	if r.seen.Add(number, number+1); len(r.seen) > maxSeenRanges {
		r.floor = r.seen[0].End
		r.seen.Remove(0, r.floor)
	}
	newlyMarked := r.countECN(ecn) && (!r.marked || policy.Threshold <= 1)
	r.marked = ecn == dgram.CE
	if !eliciting {
		return
	}
	if r.waiting++; r.waiting > policy.Threshold || newlyMarked || r.reordered(number, policy.Reordering) {
		r.due = now
	} else if r.waiting == 1 {
		r.due = now.Add(policy.MaxDelay)
	}
}

func (r *Receiver) countECN(ecn dgram.ECN) (marked bool) {
	switch ecn {
	case dgram.ECT0:
		r.ecn.ECT0++
	case dgram.ECT1:
		r.ecn.ECT1++
	case dgram.CE:
		r.ecn.CE++
	}
	return ecn == dgram.CE
}

// reordered reports whether the sender could now declare a packet lost that it
// could not before, or may have declared this one lost.
// https://datatracker.ietf.org/doc/html/draft-ietf-quic-ack-frequency#section-6.2
func (r *Receiver) reordered(number, threshold uint64) bool {
	if threshold == 0 {
		return false
	}
	unreported := r.told - min(r.told, threshold)
	if number < unreported {
		return true
	}
	if r.seen[len(r.seen)-1].Start <= unreported {
		return false
	}
	missing := unreported
	if next := r.seen[r.seen.After(missing)]; next.Start <= missing {
		missing = next.End
	}
	return r.Expected()-1-missing >= threshold
}

// Hurry makes the acknowledgment of the waiting packets due.
func (r *Receiver) Hurry(now time.Time) {
	if r.Waiting() {
		r.due = now
	}
}

// Waiting reports whether packets wait to be acknowledged.
func (r *Receiver) Waiting() bool { return r.waiting > 0 }

// Due reports whether an ACK frame must be sent.
func (r *Receiver) Due(now time.Time) bool { return r.Waiting() && !now.Before(r.due) }

// Deadline returns when an ACK frame falls due, or the zero time.
func (r *Receiver) Deadline() time.Time { return r.due }

// Report fills in an ACK frame of at most room bytes, and counts it as sent. It
// returns false if there is no room or nothing to acknowledge.
func (r *Receiver) Report(now time.Time, f *packet.Ack, room int) bool {
	limit := min((room-ackOverhead)/maxAckRangeSize, maxAckRanges)
	if limit <= 0 || len(r.seen) == 0 {
		return false
	}
	f.Ranges = f.Ranges[:0]
	for i := len(r.seen) - 1; i >= 0 && len(f.Ranges) < limit; i-- {
		if r.seen[i].End <= r.known && len(f.Ranges) > 0 {
			break
		}
		f.Ranges = append(f.Ranges, packet.Range{Smallest: r.seen[i].Start, Largest: r.seen[i].End - 1})
	}
	f.Delay = uint64(max(now.Sub(r.largestAt).Microseconds(), 0)) >> AckDelayExponent
	f.ECN, f.HasECN = r.ecn, r.ecn != packet.ECNCounts{}
	r.told, r.oldestUntold = r.Expected(), r.Expected()
	r.waiting, r.due = 0, time.Time{}
	return true
}

// OnReportAcked notes that the peer has an ACK frame that reached up to largest,
// so that older ranges need not be repeated.
// https://www.rfc-editor.org/rfc/rfc9000#section-13.2.4
func (r *Receiver) OnReportAcked(largest uint64) {
	r.known = max(r.known, min(largest+1, r.oldestUntold))
}
