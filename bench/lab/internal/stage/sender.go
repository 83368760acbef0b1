package stage

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/channel"
)

// A datagram begins with its flow, in one byte, and its number, in four. The
// largest fits the smallest packet that QUIC has.
const (
	MinDatagram = 5
	MaxDatagram = 1150
)

const bulkPiece = 16 << 10

// A sender is the server's end of a connection with bulk and message flows.
// Messages fall due on time whether or not the connection is there to take them.
type sender struct {
	transport.NopHandler
	loop     *transport.Loop
	trial    *trial
	conn     *transport.EventConn // nil until established, and once closed
	flows    []*outflow
	datagram []byte
	session  *channel.Session // nil unless a flow is coded
}

// An outflow is one flow at the sender.
type outflow struct {
	transport.NopStreamHandler
	sender  *sender
	log     *flowLog
	index   int
	stream  *transport.EventStream // nil unless reliable
	channel *channel.EventSender   // nil unless the flow takes one
	offset  int64
	sent    int // messages
}

// newSender is called on the loop.
func newSender(loop *transport.Loop, c *client) *sender {
	s := &sender{loop: loop, trial: c.trial}
	for i, log := range c.flows {
		f := &outflow{sender: s, log: log, index: i}
		s.flows = append(s.flows, f)
		if log.Kind == Bulk {
			log.timeline.every(loop, log.timeline.end(), func(time.Duration) { f.send() })
			continue
		}
		log.timeline.every(loop, log.Interval, func(due time.Duration) {
			log.add(due, false)
			f.send()
		})
	}
	return s
}

// OnEstablished opens the streams in the order of the flows, which is how the
// receiver knows them.
func (s *sender) OnEstablished(conn *transport.EventConn) {
	for _, f := range s.flows {
		if f.log.Delivery != channel.Reliable {
			continue
		}
		var err error
		if f.stream, err = conn.OpenUniStream(f); err != nil {
			s.trial.fail(f.log.Name, err)
			return
		}
		f.stream.SetClass(f.log.Class)
	}
	if !s.openChannels(conn) {
		return
	}
	s.conn = conn
	for _, f := range s.flows {
		f.send()
	}
}

func (s *sender) OnClosed(conn *transport.EventConn, err error) {
	if s.conn = nil; s.session != nil {
		s.session.OnClosed(conn, err)
	}
	s.trial.fail("the server's connection", err)
}

func (f *outflow) OnWritable(*transport.EventStream) { f.send() }

// send hands the transport all that is due.
func (f *outflow) send() {
	if f.sender.conn == nil {
		return
	}
	var err error
	if f.log.Kind == Bulk {
		err = f.fill()
	}
	for due := f.log.count(); f.sent < due && err == nil; f.sent++ {
		err = f.sendMessage(f.sent)
	}
	if err != nil {
		f.sender.trial.fail(f.log.Name, err)
		f.sender.conn = nil
	}
}

// fill keeps a bulk flow's stream as full as the transport asks.
func (f *outflow) fill() error {
	tl := f.log.timeline
	now := tl.since(f.sender.loop)
	for now >= tl.late && now < tl.end() && f.stream.Room() > 0 {
		if err := f.write(bulkPiece); err != nil {
			return err
		}
		f.log.wroteBulk(bulkPiece, now)
	}
	return nil
}

func (f *outflow) write(size int) error {
	for size > 0 {
		piece := payload(f.offset, min(size, maxPiece))
		if err := f.stream.WriteShared(piece); err != nil {
			return err
		}
		f.offset, size = f.offset+int64(len(piece)), size-len(piece)
	}
	return nil
}

func (f *outflow) sendMessage(i int) error {
	s, log := f.sender, f.log
	// Like bytes without a directive, a message may take any paths.
	d := scheduler.Directive{Class: log.Class, Balancing: scheduler.MultiPath}
	if log.Deadline > 0 {
		d.Deadline = log.timeline.start.Add(log.item(i).Due + log.Deadline)
	}
	if f.stream != nil {
		f.stream.StartMessage(log.Size, d)
		return f.write(log.Size)
	}
	s.datagram = binary.BigEndian.AppendUint32(append(s.datagram[:0], byte(f.index)), uint32(i))
	s.datagram = appendPayload(s.datagram, int64(i), log.Size-MinDatagram)
	if f.channel != nil {
		defer f.countSymbols()
		return f.channel.SendMessage(s.datagram, d)
	}
	_, err := s.conn.SendDatagram(s.datagram, scheduler.Order{}, d)
	if errors.Is(err, transport.ErrDatagramQueueFull) {
		return nil // it counts as sent, and is never delivered
	}
	return err
}
