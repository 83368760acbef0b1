package copa

import (
	"cmp"
	"time"

	"github.com/plait-quic/plait/congestion"
)

func init() { congestion.Register("copa", New) }

const (
	// defaultBacklog is 1/δ: the packets that the flow aims to keep queued.
	defaultBacklog = 2
	minRTTSpan     = 10 * time.Second
	maxRTTRounds   = 4
	// A queue is nearly empty below this share of its recent peak. Copa alone
	// gets there every emptyRounds round trips.
	nearlyEmpty = 0.1
	emptyRounds = 5
	// steadyRounds in one direction let the velocity double.
	steadyRounds = 3
	// A full window is halved for a round this often, which refreshes RTTmin
	// before it expires. It then rests until the round trips show its own size again.
	drainInterval = minRTTSpan - time.Second
	drainRounds   = 3
)

type controller struct {
	path      *congestion.Path
	window    float64 // in bytes
	slowStart bool

	longTerm, recent, latest extremes
	// lowest is RTTmin, and standing the lowest round trip of the last half of one.
	lowest, standing time.Duration
	// spacing has the time between packets delivered.
	spacing extremes

	round, lastRound round
	velocity         float64
	rising           bool
	steady           int // rounds in that direction

	backlog   float64
	busy      int // rounds since the queue was nearly empty
	reducedAt time.Time

	drainedAt time.Time
	draining  int // rounds left
}

// A round is what one round trip has seen so far.
type round struct {
	start   time.Time
	window  float64 // at the start
	flight  int     // the most in flight
	ackSize int     // the most that one ACK covered
}

// New returns a Copa controller for path.
func New(path *congestion.Path) congestion.Controller {
	return &controller{
		path:      path,
		window:    float64(path.InitialWindow()),
		slowStart: true,
		velocity:  1,
		backlog:   defaultBacklog,
	}
}

func (c *controller) OnSent(time.Time, int) {}

func (c *controller) Window() int {
	if c.draining == drainRounds {
		return max(int(c.window/2), 2*c.path.MSS)
	}
	return max(int(c.window), 2*c.path.MSS)
}

func (c *controller) PacingRate() congestion.Rate {
	rate := congestion.RateOf(int(c.window), cmp.Or(c.standing, c.path.RTT.Smoothed()))
	if c.draining > 0 {
		return rate // Any faster, the refill would overflow a shallow queue.
	}
	return 2 * rate
}

func (c *controller) OnAck(ack *congestion.Ack) {
	if !ack.NewestSent.Before(c.round.start) {
		c.endRound(ack.Now)
	}
	c.round.flight = max(c.round.flight, ack.PriorInFlight)
	c.round.ackSize = max(c.round.ackSize, ack.Bytes)
	if ack.RTT == 0 {
		return
	}
	delay := c.queueDelay(ack)
	// The pacer holds back every large message, so the flight must bear it out.
	if c.draining > 0 || !ack.WindowLimited || 2*max(c.round.flight, c.lastRound.flight) < c.Window() {
		return
	}

	// The target rate is 1/(δ·delay) packets a second.
	mss, acked := float64(c.path.MSS), float64(ack.Bytes)
	below := c.window/mss*delay.Seconds() <= c.backlog*c.standing.Seconds()
	if c.slowStart = c.slowStart && below; c.slowStart {
		c.window += acked
		return
	}
	// The delay is a round old: a window that is down to the pipe has drained it.
	drained := !below && c.Window() < ack.Sample.Rate.Bytes(c.lowest)
	if c.velocity > 1 && (below != c.rising || drained) {
		c.velocity, c.rising, c.steady = 1, below, 0
	}
	// However high the velocity, the window moves no faster than in slow start.
	step := acked * min(c.velocity*c.backlog*mss/c.window, 1)
	if below {
		c.window += step
	} else {
		c.window = max(c.window-step, 2*mss)
	}
}

// queueDelay takes a sample, and returns the delay of the standing queue.
func (c *controller) queueDelay(ack *congestion.Ack) time.Duration {
	smoothed := c.path.RTT.Smoothed()
	c.lowest, _ = c.longTerm.add(ack.Now, ack.RTT, minRTTSpan)
	_, highest := c.recent.add(ack.Now, ack.RTT, maxRTTRounds*smoothed)
	c.standing, _ = c.latest.add(ack.Now, ack.RTT, smoothed/2)

	// An ACK times the last packet of a burst, which queued behind the others.
	burst := float64(max(c.round.ackSize, c.lastRound.ackSize, c.path.MSS) - c.path.MSS)
	own := time.Duration(min(burst/c.window, 0.25) * float64(c.standing))
	delay := max(c.standing-c.lowest-own, 0)

	// In a pipe of a few packets Copa's swings are too damped to empty the queue,
	// and it would go on to compete with itself.
	var packetTime time.Duration
	if rate := ack.Sample.Rate; rate > 0 {
		packetTime, _ = c.spacing.add(ack.Now, rate.Time(c.path.MSS), minRTTSpan)
	}
	if float64(delay) <= nearlyEmpty*float64(highest-c.lowest) || delay <= defaultBacklog*packetTime {
		c.busy, c.backlog = 0, defaultBacklog
	}
	return delay
}

func (c *controller) endRound(now time.Time) {
	moved := c.window != c.round.window
	switch rising := c.window > c.round.window; {
	case c.slowStart || !moved || rising != c.rising:
		c.velocity, c.rising, c.steady = 1, rising, 0
	case c.steady < steadyRounds:
		c.steady++
	default:
		c.velocity = min(2*c.velocity, c.window/float64(c.path.MSS))
	}
	// A queue that never empties is another flow's, and Copa then claims its
	// share as Reno would.
	if c.busy++; c.competing() && moved {
		c.backlog++
	}
	c.draining = max(c.draining-1, 0)
	if 2*c.round.flight < c.Window() {
		c.drainedAt = now // The application did it.
	} else if now.Sub(c.drainedAt) > drainInterval {
		c.drainedAt, c.draining = now, drainRounds
	}
	c.lastRound, c.round = c.round, round{start: now, window: c.window}
}

func (c *controller) competing() bool { return c.busy > emptyRounds }

func (c *controller) OnLoss(loss *congestion.Loss) {
	if c.competing() && loss.NewestSent.After(c.reducedAt) {
		c.backlog, c.reducedAt = max(c.backlog/2, defaultBacklog), loss.Now
	}
	if loss.Persistent {
		c.window, c.slowStart = float64(2*c.path.MSS), true
	}
}
