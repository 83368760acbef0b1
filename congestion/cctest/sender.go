package cctest

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/plait-quic/plait/congestion"
)

const (
	never      = time.Duration(math.MaxInt64)
	pingSize   = 32
	maxQuantum = 64 << 10
	// maxWindow stands in for flow control, and bounds a runaway controller's work.
	maxWindow = 64 << 20
	// probeLinger is how long after its last data a sender serves a Prober.
	probeLinger = time.Second
)

// A packet is what the sender remembers of one, and what the receiver sees.
type packet struct {
	passage
	number, size int
	sent         time.Duration
	stamp        congestion.Stamp
	chunk        *chunk
	immediate    bool // asks to be acknowledged at once
	acked, lost  bool
}

// A sender sends what its controller allows, and tells it what came of that.
type sender struct {
	net      *network
	clock    *clock
	app      app
	receiver receiver
	points   []Point
	inspect  func(*sender)

	path       congestion.Path
	controller congestion.Controller
	pacer      congestion.Pacer
	recovery

	lastData, lastImmediate time.Duration
	limitedAt               time.Duration // when there last was more data than window
	wakeAt                  time.Duration
}

func newSender(flow Flow, net *network, random *rand.Rand) *sender {
	s := &sender{net: net, clock: net.clock, app: app{Flow: flow, clock: net.clock}, limitedAt: -1, wakeAt: never}
	s.receiver = receiver{net: net, onAck: s.onAck}
	s.clock.at(flow.Start, func() {
		// A connection's handshake measures the path before there is data.
		s.path = congestion.Path{MSS: net.MSS, Rand: random}
		s.controller = flow.Controller(&s.path)
		s.path.RTT.Update(net.RTT+net.Rate.Time(net.MSS), 0)
		s.lastData = s.clock.now
		if flow.Source != nil {
			s.app.produce(s.poll)
		}
		s.poll()
	})
	return s
}

// poll does all that is due, and arranges to be called when more will be.
func (s *sender) poll() {
	s.path.MSS = s.net.MSS
	if s.clock.now >= s.recoveryDeadline() {
		s.onRecoveryTimer()
	}
	s.inspect(s)
	next := min(s.sendData(), s.sendPing(), s.recoveryDeadline())
	if next < s.wakeAt {
		s.wakeAt = next
		s.clock.at(next, func() {
			if s.wakeAt == next {
				s.wakeAt = never
				s.poll()
			}
		})
	}
}

func (s *sender) window() int { return min(max(s.controller.Window(), 2*s.path.MSS), maxWindow) }

func (s *sender) pacingRate() congestion.Rate {
	if rate := s.controller.PacingRate(); rate > 0 && valid(rate) {
		return max(rate, congestion.RateOf(s.path.MSS, s.path.RTT.Smoothed()))
	}
	return 1.25 * congestion.RateOf(s.window(), s.path.RTT.Smoothed())
}

// sendData returns when the pacer next allows more, if that is what stopped it.
func (s *sender) sendData() time.Duration {
	now, rate := s.clock.wall(), s.pacingRate()
	quantum := max(rate.Bytes(time.Millisecond), 2*s.path.MSS)
	if q, ok := s.controller.(congestion.Quantizer); ok {
		quantum = max(q.SendQuantum(), s.path.MSS)
	}
	s.pacer.Set(now, rate, min(quantum, maxQuantum), s.path.InitialWindow())

	for allowance := s.pacer.Allowance(now); s.app.pending(); {
		if s.path.InFlight+s.path.MSS > s.window() {
			s.limitedAt = s.clock.now
			return never
		}
		if allowance < s.path.MSS {
			// https://www.rfc-editor.org/rfc/rfc9002#section-7.8
			s.limitedAt = s.clock.now
			return max(s.pacer.Next().Sub(epoch), s.clock.now+1)
		}
		c, size := s.app.take(s.path.MSS)
		s.lastData = s.clock.now
		s.send(c, size, s.pingDeadline() <= s.clock.now)
		s.pacer.Spend(size)
		allowance -= size
	}
	if s.path.InFlight < s.window() {
		s.path.Delivery.MarkAppLimited(s.path.InFlight)
	}
	return never
}

// sendPing fills a gap for a Prober, and returns when the next may be due.
func (s *sender) sendPing() time.Duration {
	if s.pingDeadline() <= s.clock.now {
		s.send(nil, pingSize, true)
	}
	return s.pingDeadline()
}

func (s *sender) pingDeadline() time.Duration {
	p, ok := s.controller.(congestion.Prober)
	if !ok || p.ProbeInterval() <= 0 || s.clock.now-s.lastData > probeLinger {
		return never
	}
	return s.lastImmediate + max(p.ProbeInterval(), time.Millisecond)
}

func (s *sender) send(c *chunk, size int, immediate bool) {
	now := s.clock.wall()
	p := &packet{number: s.nextNumber, size: size, sent: s.clock.now, chunk: c, immediate: immediate}
	s.controller.OnSent(now, size)
	p.stamp = s.path.Delivery.OnSent(now, size, s.path.InFlight)
	s.path.InFlight += size
	s.outstanding = append(s.outstanding, p)
	s.nextNumber, s.lastSent = s.nextNumber+1, p.sent
	if immediate {
		s.lastImmediate = p.sent
	}
	var ok bool
	if p.passage, ok = s.net.forward(size); ok {
		s.clock.at(p.arrival, func() {
			s.app.receive(c)
			s.receiver.receive(p)
		})
	}
}
