package model

import "github.com/plait-quic/plait/congestion"

// A Round is a packet-timed round trip: it ends when a packet sent after its
// start is acknowledged. The zero value ends with the first acknowledgment.
type Round struct {
	delivered int64
}

// Restart begins the round anew.
func (r *Round) Restart(path *congestion.Path) { r.delivered = path.Delivery.Delivered() }

// Advance reports whether ack ends the round, and if so begins the next.
func (r *Round) Advance(path *congestion.Path, ack *congestion.Ack) bool {
	if ack.Sample.Stamp.Delivered < r.delivered {
		return false
	}
	r.Restart(path)
	return true
}

// A Plateau tells that the pipe is full from three rounds in which the delivery
// rate grows by less than a quarter.
type Plateau struct {
	baseline congestion.Rate
	rounds   int
}

// Reset starts looking again, for growth over baseline.
func (p *Plateau) Reset(baseline congestion.Rate) { *p = Plateau{baseline: baseline} }

// Update takes the rate of a round that the application did not limit.
func (p *Plateau) Update(rate congestion.Rate) {
	if rate >= 1.25*p.baseline {
		p.Reset(rate)
	} else {
		p.rounds++
	}
}

// Reached reports whether the rate has stopped growing.
func (p *Plateau) Reached() bool { return p.rounds >= 3 }
