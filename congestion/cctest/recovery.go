package cctest

import (
	"time"

	"github.com/plait-quic/plait/congestion"
)

// https://www.rfc-editor.org/rfc/rfc9002#appendix-A.2
const (
	packetThreshold     = 3
	granularity         = time.Millisecond
	persistentThreshold = 3
)

// recovery is the state of a sender's loss detection.
// https://www.rfc-editor.org/rfc/rfc9002#section-6
type recovery struct {
	outstanding []*packet // from the oldest in flight on
	nextNumber  int
	lastSent    time.Duration
	timeouts    int

	heard, marked int // of the receiver's arrivals and marks
	largest       *packet
	lossTime      time.Duration // zero if no packet is suspect

	// An episode is a round trip with losses: those of the packets numbered from
	// episodeStart up to episodeEnd, of which stillLost have not turned up.
	episodeStart, episodeEnd, stillLost int
	unreportedLoss                      int
}

func (s *sender) onAck(frame ackFrame) {
	ack := congestion.Ack{Now: s.clock.wall(), PriorInFlight: s.path.InFlight, Delay: frame.delay}
	var newest *packet
	spurious := false
	for _, p := range frame.arrivals[s.heard:] {
		p.acked = true
		if p.chunk != nil {
			p.chunk.acked = true
		}
		if p.lost {
			if p.number >= s.episodeStart {
				s.stillLost--
				spurious = s.stillLost == 0
			}
			continue
		}
		s.path.InFlight -= p.size
		s.path.Delivery.OnAcked(&p.stamp, p.size)
		ack.Bytes, ack.Packets = ack.Bytes+p.size, ack.Packets+1
		if newest == nil || p.number > newest.number {
			newest = p
		}
	}
	s.heard, s.largest = len(frame.arrivals), frame.largest
	if u, ok := s.controller.(congestion.Undoer); ok && spurious {
		u.OnSpuriousLoss(ack.Now)
	}
	if newest != nil {
		s.reportAck(&ack, newest, frame.marked)
	}
	s.poll()
}

func (s *sender) reportAck(ack *congestion.Ack, newest *packet, marked int) {
	s.timeouts = 0
	ack.NewestSent, ack.WindowLimited = epoch.Add(newest.sent), s.limitedAt >= newest.sent
	if newest == s.largest {
		ack.RTT = s.path.RTT.Update(s.clock.now-newest.sent, ack.Delay)
	}
	if marked > s.marked {
		s.controller.OnLoss(&congestion.Loss{Now: ack.Now, NewestSent: ack.NewestSent, Marked: marked - s.marked})
		s.marked = marked
	}
	ack.LostBytes = s.detectLoss()
	ack.Sample = s.path.Delivery.TakeSample(ack.Now, s.path.RTT.Min())
	point := Point{At: s.clock.now, Acked: ack.Bytes, Lost: s.unreportedLoss, Queued: newest.queued}
	s.controller.OnAck(ack)
	point.Window, point.InFlight, point.PacingRate = s.controller.Window(), s.path.InFlight, s.controller.PacingRate()
	s.points, s.unreportedLoss = append(s.points, point), 0
}

// detectLoss reports the packets that are overdue, and returns their bytes.
// https://www.rfc-editor.org/rfc/rfc9002#section-6.1
func (s *sender) detectLoss() int {
	patience := max(max(s.path.RTT.Smoothed(), s.path.RTT.Latest())*9/8, granularity)
	loss := congestion.Loss{Now: s.clock.wall()}
	var first *packet // of a run of losses
	for s.lossTime = 0; len(s.outstanding) > 0; s.outstanding = s.outstanding[1:] {
		p := s.outstanding[0]
		if p.acked {
			first = nil
			continue
		}
		if p.number > s.largest.number {
			break
		}
		if s.largest.number-p.number < packetThreshold && s.clock.now < p.sent+patience {
			s.lossTime = p.sent + patience
			break
		}
		if first == nil {
			first = p
		}
		loss.Persistent = loss.Persistent || p.sent-first.sent > persistentThreshold*s.probeTimeout()
		loss.Packets = append(loss.Packets, congestion.LostPacket{Size: p.size, Stamp: p.stamp})
		loss.Bytes, loss.NewestSent = loss.Bytes+p.size, epoch.Add(p.sent)
		s.lose(p)
	}
	if loss.Bytes > 0 {
		report := loss // Only a real loss escapes to the heap.
		s.controller.OnLoss(&report)
	}
	return loss.Bytes
}

func (s *sender) lose(p *packet) {
	p.lost = true
	s.path.InFlight -= p.size
	s.path.Delivery.OnLost(p.size)
	s.unreportedLoss += p.size
	s.app.resend(p.chunk)
	if p.number >= s.episodeEnd {
		s.episodeStart, s.episodeEnd, s.stillLost = p.number, s.nextNumber, 0
	}
	s.stillLost++
}

// https://www.rfc-editor.org/rfc/rfc9002#section-6.2.1
func (s *sender) probeTimeout() time.Duration {
	return s.path.RTT.Smoothed() + max(4*s.path.RTT.Variation(), granularity) + maxAckDelay
}

func (s *sender) recoveryDeadline() time.Duration {
	switch {
	case s.lossTime > 0:
		return s.lossTime
	case s.path.InFlight > 0:
		return s.lastSent + s.probeTimeout()<<min(s.timeouts, 16)
	}
	return never
}

// https://www.rfc-editor.org/rfc/rfc9002#section-6.2.4
func (s *sender) onRecoveryTimer() {
	if s.lossTime > 0 {
		s.detectLoss()
		return
	}
	s.timeouts++
	if o, ok := s.controller.(congestion.TimeoutObserver); ok {
		o.OnTimeout(s.clock.wall(), s.timeouts)
	}
	for range 2 {
		c, size := (*chunk)(nil), pingSize
		if s.app.pending() {
			c, size = s.app.take(s.path.MSS)
		}
		s.send(c, size, true)
	}
}
