package udp

import (
	"net/netip"

	"golang.org/x/sys/unix"

	"github.com/plait-quic/plait/transport/internal/dgram"
)

const (
	// sendSlots takes most of a batch even without GSO.
	sendSlots = 128
	// maxPlainRoutes bounds the memory of routes on which GSO fails.
	maxPlainRoutes = 4096
)

// A sender turns messages into system calls. It is used under the driver's lock.
type sender struct {
	sendmmsg  func(fd int, headers []header) (int, unix.Errno)
	headers   [sendSlots]header
	envelopes [sendSlots]envelope
	// plain holds the pairs of local and remote address whose device cannot segment.
	plain map[[2]netip.Addr]bool
	zones zones
	warn  *warnings

	// What has happened since the driver last collected it.
	stats    dgram.Stats
	failures []failure
}

type failure struct {
	message dgram.Message
	err     error
}

func newSender(warn *warnings) *sender {
	w := &sender{
		sendmmsg: func(fd int, headers []header) (int, unix.Errno) { return transfer(unix.SYS_SENDMMSG, fd, headers) },
		plain:    make(map[[2]netip.Addr]bool),
		warn:     warn,
	}
	link(w.headers[:], w.envelopes[:])
	return w
}

// write sends queue on s, consuming it in place, and returns what a full send
// buffer left over. No message is empty.
func (w *sender) write(s *socket, queue []dgram.Message) []dgram.Message {
	// After an error that segmentation may have caused, the first message goes
	// again as single datagrams. How those fare tells the cause.
	var suspect unix.Errno
	for len(queue) > 0 {
		first := &queue[0]
		// Only a call that sends nothing returns an error, which is then that of
		// its first header.
		sent, errno := w.sendmmsg(s.fd, w.fill(s, queue, suspect != 0))
		w.stats.SendCalls++
		size := int(w.envelopes[0].data.Len)
		switch {
		case errno == 0:
			if suspect == unix.EIO || suspect == unix.EINVAL {
				w.stopSegmenting(&first.Route, suspect)
			}
			queue = w.advance(queue, sent)
		case errno == unix.EAGAIN:
			return queue
		case errno == unix.ENOBUFS || errno == unix.ENOMEM:
			w.stats.SendDrops += int64(datagrams(size, first.Segment))
			queue = consume(queue, size)
		case size > first.Segment && (errno == unix.EIO || errno == unix.EINVAL):
			suspect = errno
			continue
		default:
			refused := refusedPart(first, errno)
			w.refuse(refused, refusal(errno))
			queue = consume(queue, len(refused.Data))
			clear(w.zones.indexes) // the interface may come back under another index
		}
		suspect = 0
	}
	return nil
}

// fill returns headers for the front of queue.
func (w *sender) fill(s *socket, queue []dgram.Message, splitFirst bool) []header {
	n := 0
	for i := range queue {
		m := &queue[i]
		step := len(m.Data)
		if !s.gso || splitFirst && i == 0 || len(w.plain) > 0 && w.plain[addresses(&m.Route)] {
			step = m.Segment
		}
		for rest := m.Data; len(rest) > 0; n++ {
			if n == sendSlots {
				return w.headers[:]
			}
			size := min(step, len(rest))
			w.address(n, s, m, rest[:size])
			rest = rest[size:]
		}
	}
	return w.headers[:n]
}

// address points a header at data, which is all or one datagram of m.
func (w *sender) address(slot int, s *socket, m *dgram.Message, data []byte) {
	h, e := &w.headers[slot], &w.envelopes[slot]
	e.data.Base = &data[0]
	e.data.SetLen(len(data))
	h.Namelen = e.setRemote(m.Route.Remote, s.local.Addr().Is4(), &w.zones)
	control := appendECN(e.control[:0], m.ECN, m.Route.Remote.Addr())
	if s.anyLocal {
		control = appendSource(control, m.Route.Local.Addr(), &w.zones)
	}
	if len(data) > m.Segment {
		control = appendControl(control, unix.IPPROTO_UDP, unix.UDP_SEGMENT, uint16(m.Segment))
	}
	h.SetControllen(len(control))
}

// advance counts the headers that were sent and takes them off queue.
func (w *sender) advance(queue []dgram.Message, sent int) []dgram.Message {
	for i := range sent {
		size := int(w.envelopes[i].data.Len)
		count := int64(datagrams(size, queue[0].Segment))
		w.stats.DatagramsSent += count
		w.stats.BytesSent += int64(size)
		if count > 1 {
			w.stats.GSOSegments += count
		}
		queue = consume(queue, size)
	}
	return queue
}

func (w *sender) refuse(m dgram.Message, err error) {
	w.stats.SendErrors++
	w.failures = append(w.failures, failure{m, err})
}

func (w *sender) stopSegmenting(route *dgram.Route, cause error) {
	if len(w.plain) == maxPlainRoutes {
		clear(w.plain) // each route that is still in use pays one more failed call
	}
	w.plain[addresses(route)] = true
	w.warn.once("GSO fails on a route: sending there costs more", "local", route.Local, "remote", route.Remote, "err", cause)
}

func addresses(r *dgram.Route) [2]netip.Addr { return [2]netip.Addr{r.Local.Addr(), r.Remote.Addr()} }

func datagrams(size, segment int) int { return (size + segment - 1) / segment }

// consume takes size bytes off the first message.
func consume(queue []dgram.Message, size int) []dgram.Message {
	if queue[0].Data = queue[0].Data[size:]; len(queue[0].Data) == 0 {
		return queue[1:]
	}
	return queue
}
