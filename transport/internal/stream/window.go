package stream

import (
	"time"

	"github.com/plait-quic/plait/packet"
)

// A window is the credit that this end gives, for a stream or the connection.
// https://www.rfc-editor.org/rfc/rfc9000#section-4.2
type window struct {
	size     uint64
	limit    uint64 // as last announced
	received uint64
	consumed uint64

	raisedAt time.Time
	raisedBy uint64 // what was consumed then
}

func newWindow(size uint64) window { return window{size: size, limit: size} }

func (w *window) receive(n uint64) error {
	if w.received += n; w.received > w.limit {
		return packet.FlowControlError.Because("data beyond the flow-control limit")
	}
	return nil
}

// consume reports whether enough has been read to be worth more credit.
func (w *window) consume(n uint64) (due bool) {
	w.consumed += n
	return w.limit-w.consumed <= w.size-w.size/4
}

// raise returns the limit to announce. The window doubles, up to ceiling, while
// the reader would empty it within a few round trips.
func (w *window) raise(now time.Time, rtt time.Duration, ceiling uint64) uint64 {
	const roundTrips = 3
	if read := w.consumed - w.raisedBy; read >= w.size/4 {
		if float64(read)*float64(roundTrips*rtt) > float64(w.size)*float64(now.Sub(w.raisedAt)) {
			w.size = max(w.size, min(2*w.size, ceiling))
		}
		w.raisedAt, w.raisedBy = now, w.consumed
	}
	w.limit = w.consumed + w.size
	return w.limit
}
