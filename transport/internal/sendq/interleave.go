package sendq

import "github.com/plait-quic/plait/scheduler"

// A transmission is a message that takes a path several rounds.
type transmission struct {
	entry   *Entry
	message scheduler.MessageID
	// What may yet overtake it: budget by the conservative window, and slack by
	// what a round really carries.
	budget, slack int
	// admitted is the last message let through, which is paid for in full.
	admitted scheduler.MessageID
	// held are the messages of its track that may not.
	held Lane
}

// A Round is what one round trip of a path carries.
type Round struct {
	// Sure is the conservative window, and Full the messages' bytes in the real one.
	Sure, Full int
}

// admit spends the budget on a message, if that fits. Frames come whole, so the
// first may overdraw a budget that is not zero, but none may add a round.
func (t *transmission) admit(h *Head) bool {
	if h.Total > t.slack || h.Total > t.budget && (t.admitted != 0 || t.budget == 0) {
		return false
	}
	t.budget, t.slack, t.admitted = t.budget-h.Total, t.slack-h.Total, h.Message
	return true
}

// underway reports whether the transmission has bytes waiting for l's path.
func (q *Queue) underway(t *transmission, l *Lane) bool {
	e := t.entry
	return e.message == t.message && (e.lane == l || e.lane == &q.fresh)
}

// Admit reports whether e's next bytes may take l's path. A later message of a
// track overtakes a transmission of several rounds only within the budget;
// otherwise it is held until that has been sent.
func (q *Queue) Admit(e *Entry, h *Head, l *Lane, round Round) bool {
	track := e.rank.Order.Track
	if track == 0 || h.Message == 0 || h.Kind != scheduler.NewData {
		return true
	}
	t := l.large
	if t == nil || !q.underway(t, l) {
		if h.Size == h.Total && h.Total > round.Sure {
			q.release(l)
			if t == nil {
				t = new(transmission)
			}
			*t = transmission{
				entry: e, message: h.Message, held: t.held,
				budget: scheduler.Budget(h.Total, round.Sure), slack: scheduler.Budget(h.Total, round.Full),
			}
			l.large = t
		}
		return true
	}
	if track != t.entry.rank.Order.Track || h.Message <= t.message || h.Size < h.Total || h.Message == t.admitted {
		return true
	}
	if t.admit(h) {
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
