package loop

import (
	"time"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport/internal/engine"
	"github.com/plait-quic/plait/transport/internal/paths"
	"github.com/plait-quic/plait/transport/internal/sendq"
	"github.com/plait-quic/plait/transport/internal/stream"
)

// A Conn is a connection on a loop.
type Conn struct {
	// Engine may be used on the loop, followed by Touch.
	Engine *engine.Conn

	loop     *Loop
	serial   uint64
	observer engine.Observer // nil until a server's application accepts it
	timer    Timer
	dialer   *dialer // nil at a server

	initialDest       packet.ConnID
	halfOpen, working bool

	active, ready, congested, gone bool
}

func (l *Loop) newConn() *Conn {
	l.table.serial++
	c := &Conn{loop: l, serial: l.table.serial}
	c.timer = Timer{loop: l, fire: c.onTimer}
	l.table.bySerial[c.serial] = c
	l.group.conns.Add(1)
	return c
}

// Loop returns the connection's loop.
func (c *Conn) Loop() *Loop { return c.loop }

// Touch has the connection attended to before the loop is left.
func (c *Conn) Touch() {
	if !c.active && !c.gone {
		c.active = true
		c.loop.active.Push(c)
	}
}

func (c *Conn) onTimer() {
	c.Engine.Advance(c.loop.now)
	if c.dialer != nil {
		c.dialer.releaseUnused()
	}
	c.Touch()
}

// attend runs the handshake and the application.
func (c *Conn) attend() {
	l := c.loop
	for w := c.Engine.TakeWork(); w != nil; w = c.Engine.TakeWork() {
		if w.Cheap() || !c.offload(w) {
			w.Run()
			c.Engine.FinishWork(l.now, w)
		}
	}
	c.endHandshake()
	c.Engine.Dispatch(l.now, (*observer)(c))
	if c.active = false; !c.ready {
		c.ready = true
		l.ready.Push(c)
	}
}

// endHandshake frees the connection's half-open slot. It keeps that while a step
// of TLS is out, so that the slots bound those too.
func (c *Conn) endHandshake() {
	if c.halfOpen && !c.working && (!c.Engine.Handshaking() || c.Engine.Done()) {
		c.halfOpen = false
		c.loop.stats.Handshakes--
	}
}

func (c *Conn) offload(w *engine.Work) bool {
	l := c.loop
	c.working = l.driver.Offload(func() {
		w.Run()
		l.Post(func() {
			c.working = false
			c.Engine.FinishWork(l.now, w)
			c.endHandshake()
			c.Touch()
		})
	})
	return c.working
}

func (c *Conn) send() {
	l := c.loop
	c.ready = false
	for more := true; more; {
		if l.batch.Full() {
			l.flush()
		}
		l.senders = append(l.senders, c)
		more = c.Engine.Send(l.now, l.batch)
	}
	switch {
	case c.Engine.Pending():
		c.Touch()
	case c.Engine.Done():
		c.remove()
	default:
		c.setTimer(c.Engine.Deadline())
	}
}

// setTimer lets the timer lag behind a deadline that recedes, as most do with
// every packet. It catches up before the timer would wake the loop for nothing.
func (c *Conn) setTimer(at time.Time) {
	t := &c.timer
	if ahead := at.Sub(t.at); t.index == 0 || ahead < 0 || ahead > t.at.Sub(c.loop.now) {
		t.Reset(at)
	}
}

func (c *Conn) remove() {
	if c.gone {
		return
	}
	l := c.loop
	c.gone = true
	c.timer.Stop()
	delete(l.table.bySerial, c.serial)
	if c.dialer != nil {
		c.dialer.close()
	} else {
		delete(l.table.byInitial, c.initialDest)
	}
	l.group.onConnGone()
}

// An observer stands between a connection's engine and its application, which a
// server has only once the connection is established.
type observer Conn

func (o *observer) Established() {
	c := (*Conn)(o)
	if server := c.loop.group.server.Load(); c.dialer == nil && server != nil {
		c.observer = server.Accept(c)
	}
	if c.observer == nil {
		c.Engine.Refuse(c.loop.now, packet.ConnectionRefused.Because("the server takes no connections now"))
		return
	}
	if c.dialer != nil {
		c.dialer.claim()
		c.dialer.review()
	}
	c.observer.Established()
}

func (o *observer) Path(info paths.Info) {
	if o.dialer != nil {
		o.dialer.onPath(&info)
	}
	o.observer.Path(info)
}

func (o *observer) Closed(err error) {
	if o.observer != nil {
		o.observer.Closed(err)
	}
}

func (o *observer) StreamOpened(s *stream.Stream) { o.observer.StreamOpened(s) }
func (o *observer) StreamCredit()                 { o.observer.StreamCredit() }
func (o *observer) Datagram(p []byte)             { o.observer.Datagram(p) }
func (o *observer) DatagramRoom()                 { o.observer.DatagramRoom() }
func (o *observer) Receipt(r sendq.Receipt)       { o.observer.Receipt(r) }
