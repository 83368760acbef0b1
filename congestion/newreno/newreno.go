package newreno

import (
	"time"

	"github.com/plait-quic/plait/congestion"
	"github.com/plait-quic/plait/congestion/internal/aimd"
)

func init() { congestion.Register("newreno", New) }

// https://www.rfc-editor.org/rfc/rfc9002#section-7.3.2
const lossReduction = 0.5

type controller struct {
	window aimd.Window
	// prior is the window before the latest reduction, or zero if that
	// reduction cannot have been a mistake.
	prior aimd.Window
}

// New returns a NewReno controller for path. It is also a [congestion.Undoer].
func New(path *congestion.Path) congestion.Controller {
	return &controller{window: aimd.New(path)}
}

func (c *controller) Window() int                 { return c.window.Bytes() }
func (c *controller) PacingRate() congestion.Rate { return c.window.PacingRate() }
func (c *controller) OnSent(time.Time, int)       {}

func (c *controller) OnAck(ack *congestion.Ack) {
	w := &c.window
	if !w.Acked(ack) {
		return
	}
	acked := float64(ack.Bytes)
	if w.SlowStart() {
		// https://www.rfc-editor.org/rfc/rfc9002#section-7.3.1
		growth := min(acked, w.Threshold-w.Size)
		w.Size += growth
		acked -= growth
	}
	// https://www.rfc-editor.org/rfc/rfc9002#section-7.3.3
	w.Size += float64(w.Path.MSS) * acked / w.Size
}

func (c *controller) OnLoss(loss *congestion.Loss) {
	if !c.window.Recovering(loss.NewestSent) {
		c.prior = c.window
		c.window.Reduce(loss.Now, lossReduction)
	}
	if loss.Marked > 0 {
		c.prior = aimd.Window{}
	}
	if loss.Persistent {
		c.window.Collapse()
	}
}

func (c *controller) OnSpuriousLoss(time.Time) {
	if c.window.Size < c.prior.Size {
		c.window = c.prior
	}
	c.prior = aimd.Window{}
}
