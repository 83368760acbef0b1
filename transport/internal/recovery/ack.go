package recovery

import (
	"slices"
	"time"

	"github.com/plait-quic/plait/congestion"
	"github.com/plait-quic/plait/packet"
)

// newlyAcked sums up the packets that one ACK frame settles.
type newlyAcked struct {
	largest        uint64
	largestSentAt  time.Time // zero if there are none
	newestInFlight time.Time
	bytes, packets int
	ecnMarked      uint64
}

// OnAck processes an ACK frame.
// https://www.rfc-editor.org/rfc/rfc9002#appendix-A.7
func (s *Sender) OnAck(now time.Time, level Level, f *packet.Ack) error {
	sp := s.spaces[level]
	if err := sp.check(f); err != nil {
		return err
	}
	largest := f.Ranges[0].Largest
	newest := largest >= sp.firstUnacked
	sp.firstUnacked = max(sp.firstUnacked, largest+1)
	if level == Application {
		s.findSpurious(now, f)
	}

	priorInFlight := s.path.InFlight
	var got newlyAcked
	for _, span := range slices.Backward(f.Ranges) {
		for i := sp.index(span.Smallest); i < sp.records.Len(); i++ {
			r := sp.records.At(i)
			if r.number > span.Largest {
				break
			}
			if !r.resolved {
				s.settle(now, level, r, &got)
			}
		}
	}
	if got.largestSentAt.IsZero() {
		return nil
	}

	ack := &s.shared.ack
	*ack = congestion.Ack{
		Now: now, Bytes: got.bytes, Packets: got.packets, PriorInFlight: priorInFlight,
		NewestSent: got.newestInFlight, Delay: s.ackDelay(level, f),
		WindowLimited: !s.limitedAt.Before(got.newestInFlight),
	}
	// An acknowledgment that the peer repeats after an outage measures the outage.
	stale := s.peer.Confirmed && s.timeouts > 0 && ack.Delay > s.PTO()
	if s.peer.Confirmed {
		ack.Delay = min(ack.Delay, s.peer.MaxAckDelay)
	}
	if got.packets > 0 && got.largest == largest && !stale {
		ack.RTT = s.sample(now, now.Sub(got.largestSentAt), ack.Delay)
	}
	if level == Application && newest {
		if marked := s.ecn.onAck(f, got.ecnMarked, sp.next); marked > 0 {
			s.shared.loss = congestion.Loss{Now: now, NewestSent: got.largestSentAt, Marked: marked, Packets: s.shared.loss.Packets[:0]}
			s.controller.OnLoss(&s.shared.loss)
		}
	}
	ack.LostBytes = s.detectLoss(now, level)
	if got.packets > 0 {
		ack.Sample = s.path.Delivery.TakeSample(now, s.path.RTT.Min())
		if ack.RTT > 0 {
			s.SmoothedInFlight += (ack.Sample.Stamp.InFlight - s.SmoothedInFlight) / 8
		}
		s.controller.OnAck(ack)
	}
	if !s.peer.MayBeBlocked {
		s.timeouts = 0
	}
	s.ackedAt = now
	sp.timerBase, sp.timerRunning, sp.probes = sp.lastSentAt, false, 0
	s.retune(now)
	return nil
}

func (s *Sender) settle(now time.Time, level Level, r *record, got *newlyAcked) {
	sp := s.spaces[level]
	s.leave(sp, r)
	r.acked = true
	got.largest, got.largestSentAt = r.number, r.sentAt
	if r.ecn {
		got.ecnMarked++
	}
	if r.inFlight {
		got.bytes += int(r.size)
		got.packets++
		got.newestInFlight = r.sentAt
		s.path.Delivery.OnAcked(&r.stamp, int(r.size))
		s.Loss -= s.Loss * lossGain
		if level == Application {
			s.MTU.onAcked(r)
		}
	}
	for i := range r.refCount {
		s.owner.Acked(now, level, sp.ref(r, i))
	}
}

// https://www.rfc-editor.org/rfc/rfc9002#section-5.3
func (s *Sender) ackDelay(level Level, f *packet.Ack) time.Duration {
	if level == Initial {
		return 0
	}
	const ceiling = 1 << 30 // keeps the arithmetic from overflowing
	return time.Duration(min(f.Delay, ceiling)<<s.peer.AckDelayExponent) * time.Microsecond
}

// sample takes a measured round trip, and returns it less the peer's delay.
func (s *Sender) sample(now time.Time, rtt, delay time.Duration) time.Duration {
	if !s.path.RTT.Measured() {
		s.firstSample = now
	}
	return s.path.RTT.Update(rtt, delay)
}

// Seed gives a new path its first round trip, measured without an ACK frame.
func (s *Sender) Seed(now time.Time, rtt time.Duration) {
	if !s.path.RTT.Measured() {
		s.sample(now, rtt, 0)
		s.retune(now)
	}
}
