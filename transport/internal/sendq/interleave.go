package sendq

import "github.com/plait-quic/plait/scheduler"

// A transmission is a message that takes a path several rounds.
type transmission struct {
	entry   *Entry
	message scheduler.MessageID
	budget  int
	// admitted is the last message let through, which is paid for in full.
	admitted scheduler.MessageID
	// held are the messages of its track that do not fit the budget.
	held Lane
}

// underway reports whether the transmission has bytes waiting for l's path.
func (q *Queue) underway(t *transmission, l *Lane) bool {
	e := t.entry
	return e.message == t.message && (e.lane == l || e.lane == &q.fresh)
}

// Admit reports whether e's next bytes may take l's path, which surely carries
// window bytes in a round. A later message of a track overtakes a transmission
// of several rounds only within the budget; otherwise it is held until that has
// been sent.
func (q *Queue) Admit(e *Entry, h *Head, l *Lane, window int) bool {
	track := e.rank.Order.Track
	if track == 0 || h.Message == 0 || h.Kind != scheduler.NewData {
		return true
	}
	t := l.large
	if t == nil || !q.underway(t, l) {
		if h.Size == h.Total && h.Total > window {
			q.release(l)
			if t == nil {
				t = new(transmission)
			}
			*t = transmission{entry: e, message: h.Message, budget: scheduler.Budget(h.Total, window), held: t.held}
			l.large = t
		}
		return true
	}
	if track != t.entry.rank.Order.Track || h.Message <= t.message || h.Size < h.Total || h.Message == t.admitted {
		return true
	}
	if h.Total <= t.budget {
		t.budget -= h.Total
		t.admitted = h.Message
		return true
	}
	q.move(e, &t.held)
	return false
}

func (q *Queue) release(l *Lane) {
	if l.large != nil {
		q.moveAll(&l.large.held, &q.fresh)
	}
}
