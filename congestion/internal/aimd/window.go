// Package aimd holds what the loss-based controllers share: a window in bytes,
// its recovery periods and its pacing. It imports only congestion.
package aimd

import (
	"math"
	"time"

	"github.com/plait-quic/plait/congestion"
)

// A Window is a congestion window that shrinks at most once a round trip. It is
// a plain value, so a copy is a snapshot to return to.
type Window struct {
	Path *congestion.Path
	// Size and Threshold are cwnd and ssthresh, in bytes.
	Size, Threshold float64

	reducedAt time.Time
	// peak is the most that was in flight since reducedAt.
	peak int
}

// New returns a window in slow start.
func New(path *congestion.Path) Window {
	return Window{Path: path, Size: float64(path.InitialWindow()), Threshold: math.Inf(1)}
}

// Bytes returns the window for the path's current packet size.
// https://www.rfc-editor.org/rfc/rfc9002#section-7.2
func (w *Window) Bytes() int {
	if w.reducedAt.IsZero() {
		return max(int(w.Size), w.Path.InitialWindow())
	}
	return max(int(w.Size), 2*w.Path.MSS)
}

// SlowStart reports whether the window is below its threshold.
func (w *Window) SlowStart() bool { return w.Size < w.Threshold }

// PacingRate leaves room for the next round's growth.
// https://www.rfc-editor.org/rfc/rfc9002#section-7.7
func (w *Window) PacingRate() congestion.Rate {
	rate := congestion.RateOf(w.Bytes(), w.Path.RTT.Smoothed())
	if w.SlowStart() {
		return 2 * rate
	}
	return 1.25 * rate
}

// Recovering reports whether a packet left before the latest reduction, so that
// its fate says nothing of the present window.
// https://www.rfc-editor.org/rfc/rfc9002#section-7.3.2
func (w *Window) Recovering(sent time.Time) bool {
	return !w.reducedAt.IsZero() && !sent.After(w.reducedAt)
}

// Acked notes an acknowledgment and reports whether it may grow the window.
// https://www.rfc-editor.org/rfc/rfc9002#section-7.8
func (w *Window) Acked(ack *congestion.Ack) bool {
	w.Size = max(w.Size, float64(w.Bytes()))
	if w.Recovering(ack.NewestSent) {
		return false
	}
	w.peak = max(w.peak, ack.PriorInFlight)
	// The pacer holds back every large message, however wide the window is, so
	// being limited is not proof enough that the window was tested.
	return ack.WindowLimited && w.Size < 2*float64(w.peak)
}

// Reduce multiplies the window by beta and starts a recovery period.
func (w *Window) Reduce(now time.Time, beta float64) {
	w.Size = max(float64(w.Bytes())*beta, w.floor())
	w.Threshold, w.reducedAt, w.peak = w.Size, now, 0
}

// Collapse answers persistent congestion with the smallest window, from which
// slow start begins again.
// https://www.rfc-editor.org/rfc/rfc9002#section-7.6.2
func (w *Window) Collapse() { w.Size = w.floor() }

func (w *Window) floor() float64 { return float64(2 * w.Path.MSS) }
