package netsim

import (
	"cmp"
	"strconv"
)

// A Link attaches hosts to the core. All that crosses it shares its queues.
type Link struct {
	network *Network
	config  LinkConfig
	pipes   [2]pipe
	outages outageSchedule
	nat     nat
}

// LinkStats counts what became of the datagrams in one direction.
type LinkStats struct {
	// Sent were offered to the link, and SentBytes is their size as IP packets.
	Sent, SentBytes int64
	// Delivered came out of the other end, duplicates included.
	Delivered, DeliveredBytes int64
	// Lost fell to loss or an outage, Overflowed found the queue full,
	// Oversized exceeded the MTU, and Filtered were refused by the filter.
	Lost, Overflowed, Oversized, Filtered int64
	// Marked were given the codepoint CE.
	Marked int64
	// Queued is the number of bytes in the queue now.
	Queued int
}

// NewLink adds a link, for [Network.NewHost] or another link's Via.
func (n *Network) NewLink(config LinkConfig) *Link {
	config.Name = cmp.Or(config.Name, "link"+strconv.Itoa(n.links))
	n.links++
	l := &Link{network: n, config: config}
	l.outages = l.newOutageSchedule()
	l.pipes[Up].init(l, Up)
	l.pipes[Down].init(l, Down)
	for _, change := range config.Changes {
		n.After(change.At-n.now, func() { l.apply(change) })
	}
	return l
}

func (l *Link) apply(change Change) {
	if change.Edit != nil {
		l.Update(change.Edit)
	}
	if change.Rebind {
		l.Rebind()
	}
}

// Name returns the link's name.
func (l *Link) Name() string { return l.config.Name }

// Update lets edit change the link's configuration, except for Name, Via,
// Outages and Changes. Datagrams that have left the queue are not affected.
func (l *Link) Update(edit func(*LinkConfig)) {
	old := l.config
	edit(&l.config)
	l.config.Name, l.config.Via, l.config.Outages, l.config.Changes = old.Name, old.Via, old.Outages, old.Changes
	l.pipes[Up].configure()
	l.pipes[Down].configure()
}

// SetLoss sets the loss of both directions. A loss of 1 silences the link.
func (l *Link) SetLoss(loss float64) { l.Update(func(c *LinkConfig) { c.Loss = loss }) }

// SetUnplugged takes the interfaces on the link down, or brings them back.
func (l *Link) SetUnplugged(unplugged bool) { l.config.Unplugged = unplugged }

// Filter shows keep every datagram that enters one direction, and drops those
// for which it returns false. It may edit the datagram, and call [Network.Send]
// or [Network.Inject]. It runs inside the sender's event loop. A nil keep removes
// the filter.
func (l *Link) Filter(dir Direction, keep func(*Datagram) bool) { l.pipes[dir].filter = keep }

// Stats returns the counters of one direction.
func (l *Link) Stats(dir Direction) LinkStats { return l.pipes[dir].stats }

// leave passes on a packet that has crossed the link.
func (l *Link) leave(dir Direction, p *packet) {
	n := l.network
	switch {
	case dir == Up && l.config.Via != nil:
		l.config.Via.enter(Up, p)
	case dir == Up:
		n.crossCore(p)
	case l.nat.inbound(p):
		n.descend(p, l)
	default:
		n.packets.release(p)
	}
}

func (l *Link) enter(dir Direction, p *packet) {
	if dir == Up {
		l.nat.outbound(l.network, p)
	}
	l.pipes[dir].enter(p)
}
