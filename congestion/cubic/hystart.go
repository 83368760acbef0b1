package cubic

import (
	"time"

	"github.com/plait-quic/plait/congestion"
)

// https://www.rfc-editor.org/rfc/rfc9406#section-4.3
const (
	minRTTThreshold    = 4 * time.Millisecond
	maxRTTThreshold    = 16 * time.Millisecond
	rttDivisor         = 8
	conservativeGain   = 1.0 / 4
	conservativeRounds = 5
	// samplePackets stands for the RFC's eight samples: that many ACKs of two
	// packets each. Counting packets keeps it working when a round has few ACKs.
	samplePackets = 16
)

// hystart is HyStart++, which ends the first slow start when the round trip
// grows, before the queue overflows.
// https://www.rfc-editor.org/rfc/rfc9406#section-4.2
type hystart struct {
	roundStart           time.Time
	lastMinRTT, roundMin time.Duration // zero without a sample
	packets              int           // covered by this round's samples

	// baseline is the round trip that began conservative slow start, or zero outside it.
	baseline time.Duration
	rounds   int // of conservative slow start
}

// onAck returns the growth per byte acknowledged, and whether slow start is over.
func (h *hystart) onAck(ack *congestion.Ack) (gain float64, done bool) {
	if !ack.NewestSent.Before(h.roundStart) {
		h.roundStart, h.lastMinRTT, h.roundMin, h.packets = ack.Now, h.roundMin, 0, 0
		if h.baseline > 0 {
			if h.rounds++; h.rounds == conservativeRounds {
				return 0, true
			}
		}
	}
	if ack.RTT > 0 {
		h.sample(ack.RTT, ack.Packets)
	}
	if h.baseline > 0 {
		return conservativeGain, false
	}
	return 1, false
}

func (h *hystart) sample(rtt time.Duration, packets int) {
	if h.roundMin == 0 || rtt < h.roundMin {
		h.roundMin = rtt
	}
	if h.packets += packets; h.packets < samplePackets {
		return
	}
	threshold := min(max(h.lastMinRTT/rttDivisor, minRTTThreshold), maxRTTThreshold)
	switch {
	case h.roundMin < h.baseline:
		h.baseline, h.rounds = 0, 0 // The rise was jitter.
	case h.baseline == 0 && h.lastMinRTT > 0 && h.roundMin >= h.lastMinRTT+threshold:
		h.baseline = h.roundMin
	}
}
