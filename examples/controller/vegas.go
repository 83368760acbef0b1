// Package vegas is a small controller in the manner of TCP Vegas: it keeps a few
// packets in the bottleneck's queue, and no more.
package vegas

import (
	"time"

	"github.com/plait-quic/plait/congestion"
)

func init() { congestion.Register("vegas", New) }

// The window holds still while this many of its packets are queued.
const fewest, most = 4, 8

type vegas struct {
	path      *congestion.Path
	window    int
	slowStart bool
	round     time.Time     // when this round trip began
	lowest    time.Duration // its lowest sample
	reduced   time.Time
}

// New is a congestion.Factory.
func New(path *congestion.Path) congestion.Controller {
	return &vegas{path: path, window: path.InitialWindow(), slowStart: true}
}

func (v *vegas) Window() int                 { return v.window }
func (v *vegas) PacingRate() congestion.Rate { return 0 } // the default
func (v *vegas) OnSent(time.Time, int)       {}

func (v *vegas) OnAck(ack *congestion.Ack) {
	if ack.RTT > 0 && (v.lowest == 0 || ack.RTT < v.lowest) {
		v.lowest = ack.RTT
	}
	if v.lowest == 0 || ack.NewestSent.Before(v.round) {
		return // Decide once a round trip.
	}
	mss := v.path.MSS
	queued := congestion.RateOf(v.window, v.lowest).Bytes(v.lowest - v.path.RTT.Min())
	v.round, v.lowest = ack.Now, 0
	switch {
	case !ack.WindowLimited || ack.PriorInFlight < v.window/2: // An unused window has not been tested.
	case queued > most*mss:
		v.window, v.slowStart = v.window-max(mss, queued/4), false
	case v.slowStart:
		v.window += v.window / 2
	case queued < fewest*mss:
		v.window += mss
	}
}

func (v *vegas) OnLoss(loss *congestion.Loss) {
	if loss.NewestSent.After(v.reduced) { // Older packets saw the old window.
		v.window = max(v.window*7/10, 2*v.path.MSS)
		v.reduced, v.slowStart = loss.Now, false
	}
}
