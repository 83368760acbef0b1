package channel

import (
	"errors"
	"time"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/fec"
)

// A channel keeps few datagrams waiting in the transport, whose queue all share,
// so that a backlog stays where the channel's policy applies. Receipts top them
// up, so their number grows with that in flight.
const (
	leastUnsent = 32
	mostUnsent  = 256
)

// A sentSymbol is a datagram whose receipt has yet to come.
type sentSymbol struct {
	sender *EventSender
	block  *block // nil without coding
	index  int
}

// A datagramSender cuts a channel's messages into fragments, and sends them bare
// or as the source symbols of blocks.
type datagramSender struct {
	*EventSender

	// fragment is the next of the message being sent, whose bytes left are rest.
	fragment      fragment
	message, rest []byte
	directive     scheduler.Directive
	scratch       []byte

	// next waits for room in the transport if it has any data.
	next struct {
		sentSymbol
		data      []byte
		directive scheduler.Directive
	}
	unsent    fifo[scheduler.MessageID]
	unsettled int

	open      *block
	timer     *transport.Timer // closes it
	repairing fifo[*block]
	spare     []*block
	loss      fec.Estimator
}

func newDatagramSender(s *EventSender) *datagramSender {
	d := &datagramSender{EventSender: s, fragment: fragment{channel: idOf(s.stream)}}
	d.timer = s.session.conn.Loop().NewTimer(func() {
		d.closeBlock()
		s.wake()
	})
	return d
}

// idle reports, after pump, that the fate of every symbol is known.
func (d *datagramSender) idle() bool { return d.unsettled == 0 && len(d.next.data) == 0 }

func (d *datagramSender) pump() error {
	for len(d.next.data) > 0 || d.hasRoom() && d.prepare() {
		id, err := d.session.conn.SendDatagram(d.next.data, scheduler.Order{}, d.next.directive)
		if errors.Is(err, transport.ErrDatagramQueueFull) {
			return nil
		} else if err != nil {
			return err
		}
		d.session.inFlight[id] = d.next.sentSymbol
		d.unsent.push(id)
		d.unsettled++
		d.next.data = d.next.data[:0]
	}
	return nil
}

func (d *datagramSender) hasRoom() bool {
	for ; d.unsent.len() > 0; d.unsent.pop() {
		_, unsettled := d.session.inFlight[d.unsent.front()]
		if _, placed := d.session.conn.MessagePath(d.unsent.front()); unsettled && !placed {
			break
		}
	}
	return d.unsent.len() < min(max(d.unsettled-d.unsent.len(), leastUnsent), mostUnsent)
}

// prepare fills in next, if there is anything to send. Repair is older, so it goes first.
func (d *datagramSender) prepare() bool {
	if d.prepareRepair() {
		return true
	}
	if !d.hasFragment() {
		if d.closing {
			d.closeBlock()
		}
		return d.prepareRepair()
	}
	f := &d.fragment
	size := min(len(d.rest), fragmentSize)
	f.data, d.rest = d.rest[:size], d.rest[size:]
	d.stats.SourceSymbols++
	if d.policy.Delivery == Datagram {
		d.next.sentSymbol, d.next.directive = sentSymbol{sender: d.EventSender}, d.directive
		d.next.data = f.append(append(d.next.data, kindFragment))
	} else {
		d.scratch = f.append(d.scratch[:0])
		d.prepareSource(d.scratch)
	}
	f.index++
	return true
}

// hasFragment moves on to the first message that is unfinished and still in time.
func (d *datagramSender) hasFragment() bool {
	for f := &d.fragment; ; {
		if f.index < f.count {
			if !expired(d.directive, d.session.now()) {
				return true
			}
			d.stats.Expired++
			f.index = f.count
		}
		if d.queue.len() == 0 {
			return false
		}
		var p []byte
		p, d.directive = d.queue.pop()
		d.message = append(d.message[:0], p...)
		d.rest = d.message
		f.message++
		f.index, f.count = 0, uint64(max((len(p)+fragmentSize-1)/fragmentSize, 1))
	}
}

func expired(d scheduler.Directive, now time.Time) bool {
	return !d.Deadline.IsZero() && now.After(d.Deadline)
}

func (d *datagramSender) prepareSource(data []byte) {
	if d.open == nil {
		d.openBlock()
	}
	b := d.open
	index := b.add(data, d.directive)
	if b.Len() == d.policy.Sources {
		d.closeBlock()
	}
	d.prepareSymbol(b, index, d.directive)
}

func (d *datagramSender) prepareRepair() bool {
	for d.repairing.len() > 0 {
		b := d.repairing.front()
		if b.owed > 0 && !expired(b.directive, d.session.now()) {
			d.stats.RepairSymbols++
			d.prepareSymbol(b, b.nextRepair(), b.directive)
			return true
		}
		d.repairing.pop()
		b.owed, b.queued = 0, false
		d.recycle(b)
	}
	return false
}

func (d *datagramSender) prepareSymbol(b *block, index int, directive scheduler.Directive) {
	d.next.sentSymbol, d.next.directive = sentSymbol{d.EventSender, b, index}, directive
	d.next.data = b.Symbol(index).Append(append(d.next.data, kindSymbol))
}

func (d *datagramSender) openBlock() {
	if last := len(d.spare) - 1; last >= 0 {
		d.open, d.spare = d.spare[last], d.spare[:last]
	} else {
		d.open = new(block)
	}
	d.open.reset(d.session.nextBlock)
	d.session.nextBlock++
	d.timer.Reset(d.session.now().Add(d.policy.BlockTimeout))
}

// closeBlock settles the repair that the open block gets up front.
func (d *datagramSender) closeBlock() {
	b := d.open
	if b == nil {
		return
	}
	d.open = nil
	d.timer.Stop()
	b.Close()
	switch p := &d.policy; p.Delivery {
	case FixedFEC:
		d.owe(b, (p.Repairs*b.Len()+p.Sources-1)/p.Sources)
	case AdaptiveFEC:
		d.owe(b, fec.Parity(b.Len(), d.loss.Loss()))
	default:
		d.recycle(b)
	}
}

func (d *datagramSender) owe(b *block, repairs int) {
	if b.owed += repairs; !b.queued {
		b.queued = true
		d.repairing.push(b)
	}
}

// settle takes the transport's verdict on a datagram.
func (d *datagramSender) settle(sent sentSymbol, r transport.Receipt) {
	d.unsettled--
	if r.Lost {
		d.stats.LostSymbols++
	}
	// One that expired unsent says nothing about any path.
	if d.policy.Delivery == AdaptiveFEC && !r.FirstSent.IsZero() {
		d.loss.Observe(r.Path, r.Lost)
	}
	b := sent.block
	if b == nil {
		return
	}
	b.settle(sent.index, r.Lost)
	if r.Lost && d.policy.Delivery == Rateless {
		if d.owe(b, 1); b == d.open {
			d.closeBlock()
		}
	}
	d.recycle(b)
}

// recycle keeps a block's memory for another, if nothing refers to it any more.
func (d *datagramSender) recycle(b *block) {
	const maxSpare = 8
	if b != d.open && !b.queued && b.unsettled == 0 && len(d.spare) < maxSpare {
		d.spare = append(d.spare, b)
	}
}
