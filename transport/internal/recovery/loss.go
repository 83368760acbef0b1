package recovery

import (
	"time"

	"github.com/plait-quic/plait/congestion"
	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport/internal/rangeset"
)

// https://www.rfc-editor.org/rfc/rfc9002#section-6.1
const (
	packetThreshold = 3
	granularity     = time.Millisecond
	// persistentSpan is in probe timeouts.
	persistentSpan = 3

	maxExtraPackets = 256
	maxExtraEighths = 7
	maxLostRanges   = 64
)

// reordering learns from losses that were none how far a path reorders.
type reordering struct {
	// The thresholds grow by so many packets, and eighths of a round trip.
	extraPackets uint64
	extraEighths int

	// lost holds the losses of the latest round trip that had any, which began
	// at since. It is incomplete if there were too many.
	lost       rangeset.Set
	since      time.Time
	incomplete bool
}

func (o *reordering) onLost(now time.Time, r *record) {
	if r.sentAt.After(o.since) {
		o.lost, o.since, o.incomplete = o.lost[:0], now, false
	}
	if len(o.lost) < maxLostRanges {
		o.lost.Add(r.number, r.number+1)
	} else {
		o.incomplete = true
	}
}

// findSpurious looks in an ACK frame for packets that were declared lost.
func (s *Sender) findSpurious(now time.Time, f *packet.Ack) {
	o := &s.reorder
	if len(o.lost) == 0 {
		return
	}
	before := o.lost.Size()
	for _, span := range f.Ranges {
		if i := o.lost.After(span.Smallest); i < len(o.lost) && o.lost[i].Start <= span.Largest {
			distance := f.Ranges[0].Largest - max(o.lost[i].Start, span.Smallest)
			o.extraPackets = min(max(o.extraPackets, distance), maxExtraPackets)
			o.lost.Remove(span.Smallest, span.Largest+1)
		}
	}
	s.SpuriousLosses += int64(before - o.lost.Size())
	if len(o.lost) == 0 && !o.incomplete {
		o.extraEighths = min(o.extraEighths+1, maxExtraEighths)
		if undoer, ok := s.controller.(congestion.Undoer); ok {
			undoer.OnSpuriousLoss(now)
			s.retune(now)
		}
	}
}

// detectLoss declares lost what later packets have overtaken for too long, and
// returns the bytes that this reports to the controller.
// https://www.rfc-editor.org/rfc/rfc9002#appendix-A.10
func (s *Sender) detectLoss(now time.Time, level Level) int {
	sp, rtt := s.spaces[level], &s.path.RTT
	patience := max(max(rtt.Latest(), rtt.Smoothed())*time.Duration(9+s.reorder.extraEighths)/8, granularity)
	loss := &s.shared.loss
	*loss = congestion.Loss{Now: now, Packets: loss.Packets[:0]}
	sp.lossAt = time.Time{}
	suspect := false
	for i := 0; i < sp.records.Len() && sp.records.At(i).number < sp.firstUnacked; i++ {
		r := sp.records.At(i)
		if r.resolved {
			if r.acked {
				s.lostSince = time.Time{}
			}
			continue
		}
		overtakenBy := sp.firstUnacked - 1 - r.number
		if r.number < sp.skipped && sp.skipped < sp.firstUnacked {
			overtakenBy--
		}
		if at := r.sentAt.Add(patience); at.After(now) && overtakenBy < packetThreshold+s.reorder.extraPackets {
			sp.lossAt = at
			break
		}
		suspect = s.lose(now, level, r, loss) || suspect
	}
	sp.trim()
	if suspect {
		s.MTU.onSuspectLoss()
	}
	if loss.Bytes > 0 {
		if loss.Persistent {
			rtt.ForgetMin()
			s.lostSince = time.Time{}
		}
		s.controller.OnLoss(loss)
	}
	return loss.Bytes
}

// lose adds r to loss, and reports whether its size may be to blame.
func (s *Sender) lose(now time.Time, level Level, r *record, loss *congestion.Loss) (suspect bool) {
	s.leave(s.spaces[level], r)
	s.handOff(level, r, false)
	if !r.inFlight {
		return false
	}
	if r.mtuProbe {
		// https://www.rfc-editor.org/rfc/rfc9000#section-14.4
		s.MTU.onProbeLost(now)
		return false
	}
	s.PacketsLost++
	s.owner.PacketLost(now, level, r.number)
	s.Loss += (1 - s.Loss) * lossGain
	s.path.Delivery.OnLost(int(r.size))
	loss.Packets = append(loss.Packets, congestion.LostPacket{Size: int(r.size), Stamp: r.stamp})
	loss.Bytes += int(r.size)
	loss.NewestSent = r.sentAt
	if level != Application {
		return false
	}
	if r.ecn {
		s.ecn.onLost()
	}
	s.reorder.onLost(now, r)
	loss.Persistent = s.persists(r) || loss.Persistent
	return s.MTU.doubts(r)
}

// persists extends the run of losses by r, and reports whether it is now long
// enough to mean persistent congestion.
// https://www.rfc-editor.org/rfc/rfc9002#section-7.6.2
func (s *Sender) persists(r *record) bool {
	if s.firstSample.IsZero() || !r.sentAt.After(s.firstSample) {
		return false
	}
	if s.lostSince.IsZero() {
		s.lostSince = r.sentAt
	}
	run := r.sentAt.Sub(s.lostSince)
	if s.classes != nil {
		s.classes.burst = run
	}
	return run > persistentSpan*s.PTO()
}
