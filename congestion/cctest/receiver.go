package cctest

import "time"

const maxAckDelay = 25 * time.Millisecond

// A receiver decides when to acknowledge.
// https://www.rfc-editor.org/rfc/rfc9000#section-13.2
type receiver struct {
	net   *network
	onAck func(ackFrame)

	// arrivals only grows, so a prefix of it is all that an ACK need carry.
	arrivals  []*packet
	reported  int
	largest   *packet
	largestAt time.Duration
	marked    int

	deadline time.Duration
	armed    bool
}

// An ackFrame is cumulative: the next one makes up for a lost one.
type ackFrame struct {
	arrivals []*packet
	largest  *packet
	delay    time.Duration
	marked   int
}

func (r *receiver) receive(p *packet) {
	now := r.net.clock.now
	inOrder := r.largest != nil && p.number == r.largest.number+1
	if r.largest == nil || p.number > r.largest.number {
		r.largest, r.largestAt = p, now
	}
	if p.marked {
		r.marked++
	}
	r.arrivals = append(r.arrivals, p)
	switch waiting := len(r.arrivals) - r.reported; {
	case waiting >= r.net.AckEvery || !inOrder || p.marked || p.immediate:
		r.acknowledge()
	case waiting == 1:
		r.deadline = now + maxAckDelay
		if !r.armed {
			r.onTimer()
		}
	}
}

func (r *receiver) onTimer() {
	waiting := len(r.arrivals) > r.reported
	r.armed = waiting && r.net.clock.now < r.deadline
	if r.armed {
		r.net.clock.at(r.deadline, r.onTimer)
	} else if waiting {
		r.acknowledge()
	}
}

func (r *receiver) acknowledge() {
	r.reported = len(r.arrivals)
	frame := ackFrame{r.arrivals, r.largest, r.net.clock.now - r.largestAt, r.marked}
	if arrival, ok := r.net.back(); ok {
		r.net.clock.at(arrival, func() { r.onAck(frame) })
	}
}
