package cubic

import (
	"math"
	"time"

	"github.com/plait-quic/plait/congestion"
	"github.com/plait-quic/plait/congestion/internal/aimd"
)

func init() { congestion.Register("cubic", New) }

// https://www.rfc-editor.org/rfc/rfc9438#section-4.1.1
const (
	scale     = 0.4 // C, in packets per second cubed
	beta      = 0.7
	renoAlpha = 3 * (1 - beta) / (1 + beta)
)

// state is all that a spurious congestion event restores. Sizes are in bytes,
// so that a new packet size changes the growth and not the window.
// https://www.rfc-editor.org/rfc/rfc9438#section-4.9
type state struct {
	window  aimd.Window
	hystart hystart

	plateau    float64 // W_max, or zero if there is none to return to
	beforeLoss float64 // cwnd_prior
	reno       float64 // W_est, or zero until congestion avoidance begins
	k, t       float64 // seconds from the start of the epoch: to the plateau, and so far
}

type controller struct {
	state
	// prior is the state before the latest reduction, or zero if that
	// reduction cannot have been a mistake.
	prior state
	// ticked is the time up to which t is accounted for.
	ticked time.Time
}

// New returns a CUBIC controller for path. It is also a [congestion.Undoer].
func New(path *congestion.Path) congestion.Controller {
	return &controller{state: state{window: aimd.New(path)}}
}

func (c *controller) Window() int                 { return c.window.Bytes() }
func (c *controller) PacingRate() congestion.Rate { return c.window.PacingRate() }

// OnSent keeps idle time off the curve's clock.
// https://www.rfc-editor.org/rfc/rfc9438#section-5.8
func (c *controller) OnSent(now time.Time, _ int) {
	if c.window.Path.InFlight == 0 && now.Sub(c.ticked) > c.window.Path.RTT.Smoothed() {
		c.ticked = now
	}
}

func (c *controller) OnAck(ack *congestion.Ack) {
	elapsed := ack.Now.Sub(c.ticked)
	c.ticked = ack.Now
	w := &c.window
	if !w.Acked(ack) {
		return
	}
	acked := float64(ack.Bytes)
	switch {
	case !w.SlowStart():
		c.avoidCongestion(acked, elapsed)
	case !math.IsInf(w.Threshold, 1):
		// Later slow starts know where to stop.
		// https://www.rfc-editor.org/rfc/rfc9406#section-4.3
		w.Size = min(w.Size+acked, w.Threshold)
	default:
		gain, done := c.hystart.onAck(ack)
		w.Size += gain * acked
		if done {
			// https://www.rfc-editor.org/rfc/rfc9438#section-4.10
			w.Threshold, c.beforeLoss = w.Size, w.Size
		}
	}
}

// https://www.rfc-editor.org/rfc/rfc9438#section-4.2
func (c *controller) avoidCongestion(acked float64, elapsed time.Duration) {
	w := &c.window
	mss := float64(w.Path.MSS)
	if c.reno == 0 {
		c.plateau = max(c.plateau, w.Size)
		c.reno, c.k, c.t = w.Size, math.Cbrt((c.plateau-w.Size)/mss/scale), 0
	} else {
		c.t += elapsed.Seconds()
	}

	// https://www.rfc-editor.org/rfc/rfc9438#section-4.3
	alpha := renoAlpha
	if c.reno >= c.beforeLoss {
		alpha = 1
	}
	c.reno += alpha * mss * acked / w.Size
	if c.curve(c.t) < c.reno {
		w.Size = max(w.Size, c.reno)
		return
	}

	// https://www.rfc-editor.org/rfc/rfc9438#section-4.4
	target := min(max(c.curve(c.t+w.Path.RTT.Smoothed().Seconds()), w.Size), 1.5*w.Size)
	w.Size += (target - w.Size) * min(acked/w.Size, 1)
}

// curve is W_cubic.
func (c *controller) curve(t float64) float64 {
	d := t - c.k
	return scale*d*d*d*float64(c.window.Path.MSS) + c.plateau
}

// https://www.rfc-editor.org/rfc/rfc9438#section-4.6
func (c *controller) OnLoss(loss *congestion.Loss) {
	w := &c.window
	if !w.Recovering(loss.NewestSent) {
		c.prior = c.state
		if w.Size < c.plateau {
			// A sinking plateau means a new flow: make room for it.
			// https://www.rfc-editor.org/rfc/rfc9438#section-4.7
			c.plateau = w.Size * (1 + beta) / 2
		} else {
			c.plateau = w.Size
		}
		c.beforeLoss, c.reno = w.Size, 0
		w.Reduce(loss.Now, beta)
	}
	if loss.Marked > 0 {
		c.prior = state{}
	}
	if loss.Persistent {
		// https://www.rfc-editor.org/rfc/rfc9438#section-4.8
		c.plateau, c.reno = 0, 0
		w.Collapse()
	}
}

func (c *controller) OnSpuriousLoss(time.Time) {
	if c.window.Size < c.prior.window.Size {
		c.state = c.prior
	}
	c.prior = state{}
}
