package cctest

import "time"

// An app cuts a flow's messages into chunks, and notes when each is whole at
// the receiver.
type app struct {
	Flow
	clock *clock

	messages []Message
	missing  []int // bytes of each message that have not arrived
	// Messages before next, and offset bytes of that one, have been sent.
	next, offset int
	lost         []*chunk
}

// A chunk is the part of a message that one packet carries, however often it is sent.
type chunk struct {
	message, size  int
	arrived, acked bool
}

func (a *app) running(at time.Duration) bool { return a.Stop == 0 || at < a.Stop }

// produce schedules the source's next message, and a call of wake with it.
func (a *app) produce(wake func()) {
	due, size := a.Source(len(a.messages))
	due += a.Start
	if n := len(a.messages); n > 0 && due <= a.messages[n-1].Due {
		panic("cctest: a source's times must increase")
	}
	if !a.running(due) {
		return
	}
	a.clock.at(due, func() {
		a.messages = append(a.messages, Message{Due: due, Size: size})
		a.missing = append(a.missing, max(size, 1))
		a.produce(wake)
		wake()
	})
}

// pending reports whether there is data to send.
func (a *app) pending() bool {
	if a.Source == nil {
		return a.running(a.clock.now)
	}
	for len(a.lost) > 0 && a.lost[0].acked {
		a.lost = a.lost[1:]
	}
	return len(a.lost) > 0 || a.next < len(a.messages)
}

// take returns the next pending data. Bulk data is all alike, and has no chunk.
func (a *app) take(mss int) (c *chunk, size int) {
	switch {
	case a.Source == nil:
		return nil, mss
	case len(a.lost) > 0:
		c, a.lost = a.lost[0], a.lost[1:]
	default:
		left := max(a.messages[a.next].Size, 1) - a.offset
		c = &chunk{message: a.next, size: min(left, mss)}
		if a.offset += c.size; c.size == left {
			a.next, a.offset = a.next+1, 0
		}
	}
	return c, c.size
}

func (a *app) resend(c *chunk) {
	if c != nil {
		a.lost = append(a.lost, c)
	}
}

func (a *app) receive(c *chunk) {
	if c == nil || c.arrived {
		return
	}
	c.arrived = true
	if a.missing[c.message] -= c.size; a.missing[c.message] == 0 {
		m := &a.messages[c.message]
		m.Latency = a.clock.now - m.Due
	}
}
