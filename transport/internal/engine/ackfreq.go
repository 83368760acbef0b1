package engine

import (
	"math"
	"math/bits"
	"time"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport/internal/paths"
	"github.com/plait-quic/plait/transport/internal/recovery"
)

const (
	// This end promises to acknowledge within maxAckDelay, and aims for
	// ackDelay, which leaves room for a late timer.
	minAckDelay = time.Millisecond
	ackDelay    = 20 * time.Millisecond
	maxAckDelay = 25 * time.Millisecond

	// acksPerFlight keeps the sender's clock ticking, however few ACKs it asks for.
	acksPerFlight    = 8
	maxPacketsPerAck = 64
	minReviewPeriod  = 10 * time.Millisecond
)

// ackFrequency is both ends' say in how often packets are acknowledged.
// https://datatracker.ietf.org/doc/html/draft-ietf-quic-ack-frequency
type ackFrequency struct {
	// policy is this end's, after so many requests from the peer.
	policy   recovery.AckPolicy
	followed uint64

	// The peer takes requests if supported, within its delays.
	supported        bool
	peerMin, peerMax time.Duration
	request          packet.AckFrequency
	packetsPerAck    int
	peakFlight       int // in packets, since the last review
	reviewAt         time.Time
	patience         patience
}

func (a *ackFrequency) init(patience time.Duration) {
	a.patience.delay = patience
	a.policy = recovery.AckPolicy{Threshold: 1, MaxDelay: ackDelay, Reordering: 1}
	a.packetsPerAck = 2
}

func (a *ackFrequency) setPeer(p *packet.Params) {
	if a.supported = p.MinAckDelay != nil; a.supported {
		a.peerMin = time.Duration(*p.MinAckDelay) * time.Microsecond
		a.peerMax = time.Duration(p.MaxAckDelay) * time.Millisecond
	}
}

func (a *ackFrequency) onRequest(f *packet.AckFrequency) error {
	if f.MaxDelay < uint64(minAckDelay.Microseconds()) || f.MaxDelay >= 1000<<14 {
		return packet.ProtocolViolation.Because("ACK_FREQUENCY with an impossible delay")
	}
	if f.Sequence >= a.followed {
		a.followed = f.Sequence + 1
		delay := time.Duration(f.MaxDelay) * time.Microsecond
		a.policy = recovery.AckPolicy{
			Threshold: f.Threshold, Reordering: f.Reordering,
			MaxDelay: max(min(delay, ackDelay), delay-(maxAckDelay-ackDelay)),
		}
	}
	return nil
}

// observe notes how many packets a path had in flight when an ACK came, and
// reports whether it is time for a review.
func (a *ackFrequency) observe(now time.Time, flight int) bool {
	a.peakFlight = max(a.peakFlight, flight)
	return a.supported && !now.Before(a.reviewAt)
}

// review reports whether there is a new request to send. A connection with
// classes has no patience, since their delay bound counts the probe timeout.
func (a *ackFrequency) review(now time.Time, set *paths.Set, classed bool) bool {
	window, rtt := math.MaxInt, time.Hour
	for _, p := range set.Eligible {
		window, rtt = min(window, p.Sender.Window()/p.Sender.MTU.Size()), min(rtt, p.Sender.RTT().Smoothed())
	}
	want := min(max(min(a.peakFlight, window)/acksPerFlight, 2), maxPacketsPerAck)
	want = 1 << (bits.Len(uint(want)) - 1)
	patient := a.patience.calm(now, set.Live, want == 2 && !classed) && a.patience.delay > a.peerMax
	a.peakFlight, a.reviewAt = 0, now.Add(max(rtt, minReviewPeriod))
	if want == a.packetsPerAck && patient == a.patience.asked {
		return false
	}
	a.packetsPerAck, a.patience.asked = want, patient
	delay, reordering := a.peerMax, min(want-1, 3)
	if patient {
		want, delay = patientPackets, a.patience.delay
	} else if want > 2 {
		delay = min(max(rtt/4, a.peerMin), a.peerMax)
	}
	a.request = packet.AckFrequency{
		Sequence: a.request.Sequence + 1, Threshold: uint64(want - 1),
		MaxDelay: uint64(delay.Microseconds()), Reordering: uint64(reordering),
	}
	set.Peer.MaxAckDelay = max(set.Peer.MaxAckDelay, delay)
	return true
}

// onRequestAcked ends the wait for an earlier request's longer delay.
// https://datatracker.ietf.org/doc/html/draft-ietf-quic-ack-frequency#section-7
func (a *ackFrequency) onRequestAcked(sequence uint64, peer *recovery.Peer) {
	if sequence == a.request.Sequence && !a.patience.asked {
		peer.MaxAckDelay = a.peerMax
	}
}
