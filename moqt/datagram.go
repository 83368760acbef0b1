package moqt

import (
	"cmp"
	"slices"
	"time"

	"github.com/plait-quic/plait/scheduler"
)

// datagrams is a publication's account of its own. The transport sends those of
// equal priority as they came, which is ascending group order. For descending
// order it gets a few at a time, and the rest wait here, where they can be overtaken.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-scheduling-algorithm
type datagrams struct {
	// queued counts those that the transport may still hold. The last of them to
	// leave has this ID and order, and is not waited for after giveUp.
	queued int
	last   scheduler.MessageID
	order  scheduler.Order
	giveUp time.Time

	waiting []queuedPiece // the most urgent last
	poll    alarm
	pause   time.Duration
}

const (
	datagramWindow      = 16
	maxWaitingDatagrams = 1024
	// The transport announces no departures, so it is asked, and less often while there are none.
	minDatagramPause, maxDatagramPause = time.Millisecond, 16 * time.Millisecond
)

func (p *Publication) sendDatagram(o *Object) {
	s, q := p.session, &p.datagrams
	if !s.ready { // only a PUBLISH gets here, and a datagram does not wait
		return
	}
	var deadline time.Time
	if timeout := sooner(p.objectTimeout, p.subgroupTimeout); timeout > 0 {
		deadline = s.loop.Now().Add(timeout)
	}
	if !p.descending || len(q.waiting) == 0 && (q.queued < datagramWindow || p.datagramsLeft()) {
		p.transmitDatagram(o, deadline)
		return
	}
	if len(o.Payload)+len(o.Properties) > s.Conn().MaxDatagramSize() {
		return
	}
	at, _ := slices.BinarySearchFunc(q.waiting, o, func(a queuedPiece, b *Object) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Group, b.Group), cmp.Compare(b.ID, a.ID))
	})
	if q.waiting = slices.Insert(q.waiting, at, queuedPiece{*o, deadline}); len(q.waiting) > maxWaitingDatagrams {
		q.waiting = slices.Delete(q.waiting, 0, 1)
	}
	p.watchDatagrams()
}

func (p *Publication) transmitDatagram(o *Object, deadline time.Time) {
	s, q := p.session, &p.datagrams
	b := append(s.draft.AppendDatagram(s.out.scratch[:0], p.number, s.out.headerOf(o)), o.Payload...)
	s.out.scratch = b
	d := s.extensions.direct(&p.sender, o)
	if d.Deadline.IsZero() || !deadline.IsZero() && deadline.Before(d.Deadline) {
		d.Deadline = deadline
	}
	order := p.orderOf(o.Priority, 0)
	id, err := s.link.sendDatagram(b, order, *d)
	if err != nil { // one that is too large, or finds the queue full, is as good as lost
		return
	}
	if s.out.datagrams++; q.queued == 0 || order.Major >= q.order.Major {
		q.last, q.order, q.giveUp = id, order, d.Deadline
	}
	q.queued++
	s.extensions.queued(id)
}

// datagramsLeft reports whether the transport holds none of the publication's.
func (p *Publication) datagramsLeft() bool {
	s, q := p.session, &p.datagrams
	if q.queued == 0 {
		return true
	}
	now := s.loop.Now()
	if q.giveUp.IsZero() {
		q.giveUp = now.Add(drainTimeout)
	}
	if _, sent := s.Conn().MessagePath(q.last); !sent && !now.After(q.giveUp) {
		// It may also have been dropped, or sent too long ago to be remembered.
		if stats := s.Conn().Stats(); stats.DatagramsSent+stats.DatagramsDropped < s.out.datagrams {
			return false
		}
	}
	q.queued = 0
	return true
}

func (p *Publication) watchDatagrams() {
	if q := &p.datagrams; !q.poll.isSet() {
		q.poll.set(p.session.loop, max(q.pause, minDatagramPause), p.pollDatagrams)
	}
}

func (p *Publication) pollDatagrams() {
	q := &p.datagrams
	if !p.datagramsLeft() {
		q.pause = min(max(2*q.pause, minDatagramPause), maxDatagramPause)
	} else {
		q.pause /= 2
		for now := p.session.loop.Now(); len(q.waiting) > 0 && q.queued < datagramWindow; {
			n := len(q.waiting) - 1
			if next := &q.waiting[n]; next.deadline.IsZero() || !now.After(next.deadline) {
				p.transmitDatagram(&next.Object, next.deadline)
			}
			q.waiting = slices.Delete(q.waiting, n, n+1)
		}
	}
	if len(q.waiting) > 0 {
		p.watchDatagrams()
	} else {
		p.streamChanged()
	}
}

// followsDatagrams reports whether PUBLISH_DONE, if sent now, would leave after
// the datagrams. If not, streamChanged is called when it may.
func (p *Publication) followsDatagrams() bool {
	switch q := &p.datagrams; {
	case len(q.waiting) > 0:
		return false
	case p.datagramsLeft():
	case p.stream == nil: // a shared stream cannot queue up behind them
		p.watchDatagrams()
		return false
	default:
		p.stream.SetClass(scheduler.Normal)
		p.stream.SetOrder(scheduler.Order{Major: q.order.Major, Minor: q.order.Minor + 1, Track: q.order.Track})
	}
	return true
}

func (q *datagrams) drop() {
	q.waiting = nil
	q.poll.stop()
}
