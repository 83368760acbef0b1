package recovery

import (
	"math"
	"time"

	"github.com/plait-quic/plait/congestion"
)

const (
	minWindowPackets = 2
	maxWindow        = 1 << 30
	maxQuantum       = 64 << 10
	maxRate          = 1e12
)

// A gate decides how much may be sent now. It holds the controller's answers
// within bounds, so that no controller can stall or overflow the path.
type gate struct {
	path       congestion.Path
	controller congestion.Controller
	pacer      congestion.Pacer
	window     int
	rate       congestion.Rate

	// limitedAt is when data last waited for the window or the pacer.
	limitedAt time.Time

	limit      Limit
	limitSince time.Time
	limitTime  [limitCount]time.Duration
}

// A Limit is what keeps a sender from sending more.
type Limit uint8

// The limits.
const (
	ByApplication Limit = iota
	ByFlowControl
	ByWindow
	ByPacer
	BySocket
	limitCount
)

func (g *gate) start(now time.Time, path congestion.Path, factory congestion.Factory) {
	g.path, g.pacer = path, congestion.Pacer{}
	g.controller = factory(&g.path)
	if g.limitSince.IsZero() {
		g.limitSince = now
	}
	g.tune(now)
}

// retune follows an event that the controller has seen.
func (s *Sender) retune(now time.Time) {
	s.path.MSS = s.MTU.Size()
	s.tune(now)
}

func (g *gate) tune(now time.Time) {
	mss, rtt := g.path.MSS, g.path.RTT.Smoothed()
	g.window = min(max(g.controller.Window(), minWindowPackets*mss), maxWindow)
	g.rate = g.controller.PacingRate()
	if g.rate <= 0 || math.IsNaN(float64(g.rate)) {
		g.rate = 1.25 * congestion.RateOf(g.window, rtt)
	}
	g.rate = min(max(g.rate, congestion.RateOf(mss, rtt)), maxRate)
	quantum := g.rate.Bytes(time.Millisecond)
	if quantizer, ok := g.controller.(congestion.Quantizer); ok {
		quantum = quantizer.SendQuantum()
	}
	g.pacer.Set(now, g.rate, min(max(quantum, mss), maxQuantum), g.path.InitialWindow())
}

// RTT returns the path's estimator.
func (g *gate) RTT() *congestion.RTT { return &g.path.RTT }

// Window returns the congestion window.
func (g *gate) Window() int { return g.window }

// InFlight returns the bytes in flight.
func (g *gate) InFlight() int { return g.path.InFlight }

// ConservativeWindow returns what one round trip surely carries.
func (g *gate) ConservativeWindow() int {
	if c, ok := g.controller.(congestion.Conservative); ok {
		if window := c.ConservativeWindow(); window > 0 {
			return min(max(window, minWindowPackets*g.path.MSS), maxWindow)
		}
	}
	return g.window
}

// Rate returns what the path is thought to deliver.
func (g *gate) Rate() congestion.Rate {
	if e, ok := g.controller.(congestion.Estimator); ok {
		if rate := e.Bandwidth(); rate >= 1 {
			return min(rate, maxRate)
		}
	}
	return congestion.RateOf(g.window, g.path.RTT.Smoothed())
}

// ProbeInterval returns how often the controller wants an acknowledgment, or zero.
func (g *gate) ProbeInterval() time.Duration {
	if p, ok := g.controller.(congestion.Prober); ok {
		if interval := p.ProbeInterval(); interval > 0 {
			return max(interval, granularity)
		}
	}
	return 0
}

// HasWindow reports whether the window admits a full packet.
func (g *gate) HasWindow() bool { return g.path.InFlight+g.path.MSS <= g.window }

// Room returns how many bytes of packets may be begun now.
func (g *gate) Room(now time.Time) int {
	if !g.HasWindow() {
		return 0
	}
	return min(g.window-g.path.InFlight-g.path.MSS+1, g.pacer.Allowance(now))
}

// Rest ends a round of sending that stopped because of limit.
// For [ByWindow] it works out whether the pacer is to blame instead, and then
// returns when that relents.
func (g *gate) Rest(now time.Time, limit Limit) (wake time.Time) {
	switch {
	case limit == ByWindow && g.HasWindow():
		// https://www.rfc-editor.org/rfc/rfc9002#section-7.8
		limit, wake, g.limitedAt = ByPacer, g.pacer.Next(), now
	case !g.HasWindow():
		g.limitedAt = now
	case limit != BySocket:
		g.path.Delivery.MarkAppLimited(g.path.InFlight)
	}
	if limit != g.limit {
		g.limitTime[g.limit] += now.Sub(g.limitSince)
		g.limit, g.limitSince = limit, now
	}
	return wake
}

// Limited returns for how long, in all, limit has held the sender back.
func (g *gate) Limited(now time.Time, limit Limit) time.Duration {
	if limit == g.limit {
		return g.limitTime[limit] + now.Sub(g.limitSince)
	}
	return g.limitTime[limit]
}
