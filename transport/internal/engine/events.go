package engine

import (
	"bytes"
	"time"

	"github.com/plait-quic/plait/transport/internal/datagram"
	"github.com/plait-quic/plait/transport/internal/paths"
	"github.com/plait-quic/plait/transport/internal/ring"
	"github.com/plait-quic/plait/transport/internal/sendq"
	"github.com/plait-quic/plait/transport/internal/stream"
)

// An Observer is the application, as a connection sees it. Its methods may call
// the connection's.
type Observer interface {
	// Established comes first, unless the handshake fails. With 0-RTT it comes
	// before the handshake completes.
	Established()
	StreamOpened(*stream.Stream)
	StreamCredit()
	// Datagram is given bytes that are valid during the call.
	Datagram([]byte)
	// DatagramRoom follows a full queue.
	DatagramRoom()
	Receipt(sendq.Receipt)
	Path(paths.Info)
	// Closed comes last.
	Closed(error)
}

// maxEarlyDatagrams bounds those that wait for the connection to be established.
const maxEarlyDatagrams = 32

// events holds what the application has yet to hear, where no other part does.
type events struct {
	established, toldEstablished, toldClosed bool
	wantDatagramRoom                         bool
	// datagrams point into the driver's receive buffers.
	datagrams ring.Queue[[]byte]
}

func (e *events) onDatagram(data []byte) {
	if e.established {
		e.datagrams.Push(data)
	} else if e.datagrams.Len() < maxEarlyDatagrams {
		e.datagrams.Push(bytes.Clone(data))
	}
}

// Dispatch tells o of everything that has happened. It must run before the bytes
// that were given to Receive are reused.
func (c *Conn) Dispatch(now time.Time, o Observer) {
	for more := true; more && !c.events.toldClosed; {
		more = c.dispatchOne(now, o)
	}
}

// Pending reports whether sending may have given the application something to hear.
func (c *Conn) Pending() bool {
	e := &c.events
	return !e.toldClosed && (c.end.err != nil || e.established &&
		(c.streams.Signaled() || c.queue.History.Receipts.Len() > 0 || c.datagramRoomIsBack()))
}

func (c *Conn) datagramRoomIsBack() bool {
	return c.events.wantDatagramRoom && c.datagrams.Len() <= datagram.Capacity/2
}

func (c *Conn) dispatchOne(now time.Time, o Observer) bool {
	e := &c.events
	switch {
	case e.established && !e.toldEstablished:
		e.toldEstablished = true
		o.Established()
	case e.established && !c.end.local && (c.dispatchData(o) || c.dispatchProgress(now, o)):
	case c.end.err != nil:
		e.toldClosed, e.datagrams = true, ring.Queue[[]byte]{}
		o.Closed(c.end.err)
	default:
		return false
	}
	return true
}

func (c *Conn) dispatchData(o Observer) bool {
	if s, happened := c.streams.NextEvent(); s != nil {
		if happened&stream.Opened != 0 {
			o.StreamOpened(s)
		}
		if s.Observer != nil && !c.end.local {
			s.Observer.Notify(happened)
		}
		return true
	}
	if c.events.datagrams.Len() > 0 {
		o.Datagram(c.events.datagrams.Pop())
		return true
	}
	return false
}

func (c *Conn) dispatchProgress(now time.Time, o Observer) bool {
	switch receipts := &c.queue.History.Receipts; {
	case receipts.Len() > 0:
		o.Receipt(receipts.Pop())
	case c.streams.Unblocked():
		o.StreamCredit()
	case c.datagramRoomIsBack():
		c.events.wantDatagramRoom = false
		o.DatagramRoom()
	default:
		p := c.paths.NextChange(now)
		if p == nil {
			return false
		}
		info := p.Info(now)
		if c.tracer != nil {
			c.tracer.Path(now, new(info))
		}
		o.Path(info)
	}
	return true
}
