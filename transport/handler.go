package transport

import (
	"github.com/plait-quic/plait/transport/internal/paths"
	"github.com/plait-quic/plait/transport/internal/sendq"
	"github.com/plait-quic/plait/transport/internal/stream"
)

// A Handler is told what happens to an [EventConn], on its loop. No method of a
// connection or stream calls a handler before it returns. Embed [NopHandler],
// which keeps a handler valid when events are added.
type Handler interface {
	// OnEstablished comes first, unless dialling fails.
	OnEstablished(c *EventConn)
	// OnStream announces a stream that the peer opened. Set its handler here.
	OnStream(s *EventStream)
	// OnStreamCredit follows [ErrStreamLimit] when the peer allows more.
	OnStreamCredit(c *EventConn)
	// OnDatagram is given bytes that are valid during the call.
	OnDatagram(c *EventConn, p []byte)
	// OnDatagramRoom follows a full datagram queue when half has drained.
	OnDatagramRoom(c *EventConn)
	// OnReceipt comes once for each message whose directive asked for a report,
	// unless the connection closes first.
	OnReceipt(c *EventConn, r Receipt)
	// OnPath announces a path, or a change in its state, addresses, status or MTU.
	OnPath(c *EventConn, info PathInfo)
	// OnClosed comes last.
	OnClosed(c *EventConn, err error)
}

// NopHandler ignores every event.
type NopHandler struct{}

// OnEstablished does nothing.
func (NopHandler) OnEstablished(*EventConn) {}

// OnStream does nothing.
func (NopHandler) OnStream(*EventStream) {}

// OnStreamCredit does nothing.
func (NopHandler) OnStreamCredit(*EventConn) {}

// OnDatagram does nothing.
func (NopHandler) OnDatagram(*EventConn, []byte) {}

// OnDatagramRoom does nothing.
func (NopHandler) OnDatagramRoom(*EventConn) {}

// OnReceipt does nothing.
func (NopHandler) OnReceipt(*EventConn, Receipt) {}

// OnPath does nothing.
func (NopHandler) OnPath(*EventConn, PathInfo) {}

// OnClosed does nothing.
func (NopHandler) OnClosed(*EventConn, error) {}

// A StreamHandler is told what happens to an [EventStream], except that its
// connection has closed. Embed [NopStreamHandler].
type StreamHandler interface {
	// OnReadable announces new bytes, the end or a reset. What is left unread is
	// not announced again.
	OnReadable(s *EventStream)
	// OnWritable announces that Room is back after it ran out, or that the
	// stream has been reset, as it is when the peer stops it.
	OnWritable(s *EventStream)
	// OnDrained announces that every byte written has been acknowledged.
	OnDrained(s *EventStream)
	// OnDone comes last, once what was sent is acknowledged or reset, and what
	// was received is read or stopped.
	OnDone(s *EventStream)
}

// NopStreamHandler ignores every event.
type NopStreamHandler struct{}

// OnReadable does nothing.
func (NopStreamHandler) OnReadable(*EventStream) {}

// OnWritable does nothing.
func (NopStreamHandler) OnWritable(*EventStream) {}

// OnDrained does nothing.
func (NopStreamHandler) OnDrained(*EventStream) {}

// OnDone does nothing.
func (NopStreamHandler) OnDone(*EventStream) {}

// A connObserver passes the engine's events to a connection's handler.
type connObserver EventConn

func (o *connObserver) Established()      { o.handler.OnEstablished((*EventConn)(o)) }
func (o *connObserver) StreamCredit()     { o.handler.OnStreamCredit((*EventConn)(o)) }
func (o *connObserver) Datagram(p []byte) { o.handler.OnDatagram((*EventConn)(o), p) }
func (o *connObserver) DatagramRoom()     { o.handler.OnDatagramRoom((*EventConn)(o)) }
func (o *connObserver) Closed(err error)  { o.handler.OnClosed((*EventConn)(o), err) }

func (o *connObserver) Receipt(r sendq.Receipt) { o.handler.OnReceipt((*EventConn)(o), Receipt(r)) }
func (o *connObserver) Path(info paths.Info)    { o.handler.OnPath((*EventConn)(o), newPathInfo(&info)) }

func (o *connObserver) StreamOpened(s *stream.Stream) {
	o.handler.OnStream((*EventConn)(o).wrap(s, nil))
}

// A streamObserver passes the engine's events to a stream's handler, which may
// replace itself between them.
type streamObserver EventStream

func (o *streamObserver) Notify(events stream.Events) {
	s := (*EventStream)(o)
	if events&stream.Readable != 0 {
		s.handler.OnReadable(s)
	}
	if events&stream.Writable != 0 {
		s.handler.OnWritable(s)
	}
	if events&stream.Drained != 0 && s.Buffered() == 0 {
		s.handler.OnDrained(s)
	}
	if events&stream.Done != 0 {
		s.handler.OnDone(s)
	}
}
