package udp

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/plait-quic/plait/transport/internal/dgram"
)

const (
	receiveSlots = 32
	// groSlotSize takes whatever GRO coalesces. The odd cache line keeps the
	// slots' first bytes out of one cache set.
	groSlotSize = 1<<16 + 64
	// receiveBudget is about how many bytes a batch should have, to stay in the
	// processor's cache between the kernel's copy and decryption.
	receiveBudget = 1 << 18
)

// A receiver gathers batches from the sockets that are ready. It belongs to the
// driver's goroutine.
type receiver struct {
	ready     []*socket // take turns
	slots     int       // how many the next batch may use
	slotSize  int
	buf       []byte
	headers   [receiveSlots]header
	envelopes [receiveSlots]envelope
	batch     []dgram.Message
	zones     zones
}

func newReceiver(gro bool) *receiver {
	r := &receiver{slots: receiveSlots, slotSize: dgram.MaxSize, batch: make([]dgram.Message, 0, receiveSlots)}
	if gro {
		r.slotSize = groSlotSize
	}
	r.buf = make([]byte, receiveSlots*r.slotSize)
	link(r.headers[:], r.envelopes[:])
	for i := range r.headers {
		r.envelopes[i].data.Base = &r.buf[i*r.slotSize]
		r.envelopes[i].data.SetLen(r.slotSize)
		r.reset(i)
	}
	return r
}

// reset restores the lengths that the kernel overwrites.
func (r *receiver) reset(slot int) {
	r.headers[slot].Namelen = unix.SizeofSockaddrInet6
	r.headers[slot].SetControllen(len(r.envelopes[slot].control))
}

// expect notes that s may have datagrams.
func (r *receiver) expect(s *socket) {
	if !s.queued {
		s.queued = true
		r.ready = append(r.ready, s)
	}
}

func (r *receiver) forget(s *socket) {
	r.ready = slices.DeleteFunc(r.ready, func(other *socket) bool { return other == s })
}

// receive returns the next batch, or nil.
func (r *receiver) receive(stats *dgram.Stats) []dgram.Message {
	r.batch = r.batch[:0]
	used, bytes := 0, 0
	for turns := len(r.ready); turns > 0 && used < r.slots; turns-- {
		s := r.ready[0]
		r.ready, s.queued = slices.Delete(r.ready, 0, 1), false
		n, errno := transfer(unix.SYS_RECVMMSG, s.fd, r.headers[used:r.slots])
		stats.ReceiveCalls++
		for range n {
			bytes += r.take(s, used, stats)
			used++
		}
		// A short count shows that the socket is empty, without another call
		// to see EAGAIN. A pending error comes once, ahead of any datagrams.
		if used == r.slots || isPendingError(errno) {
			r.expect(s)
		}
	}
	if len(r.batch) == 0 {
		return nil
	}
	r.slots = min(max(receiveBudget/(bytes/used+1), 4), receiveSlots)
	return r.batch
}

func isPendingError(errno unix.Errno) bool {
	switch errno {
	case unix.ECONNREFUSED, unix.ECONNABORTED, unix.EHOSTUNREACH, unix.ENETUNREACH, unix.EMSGSIZE:
		return true
	}
	return false
}

// take adds a filled slot to the batch and returns its size.
func (r *receiver) take(s *socket, slot int, stats *dgram.Stats) int {
	h, e := &r.headers[slot], &r.envelopes[slot]
	size, control := int(h.length), e.control[:h.Controllen]
	r.reset(slot)
	if size == 0 || h.Flags&(unix.MSG_TRUNC|unix.MSG_CTRUNC) != 0 {
		return 0
	}
	m := dgram.Message{
		Route:   dgram.Route{Socket: s.id, Local: s.local, Remote: e.remote(&r.zones)},
		Segment: size,
		Data:    r.buf[slot*r.slotSize:][:size:size],
	}
	before := s.drops
	readControl(control, &m, &s.drops, &r.zones)
	stats.KernelDrops += int64(s.drops - before)
	if m.Segment > dgram.MaxSize {
		return 0
	}
	r.batch = append(r.batch, m)
	count := int64(m.Count())
	stats.DatagramsReceived += count
	stats.BytesReceived += int64(size)
	if count > 1 {
		stats.GROSegments += count
	}
	return size
}
