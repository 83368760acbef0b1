package moqt

import (
	"errors"
	"fmt"
	"slices"

	"github.com/plait-quic/plait/moqt/internal/wire"
	"github.com/plait-quic/plait/scheduler"
	"github.com/plait-quic/plait/transport"
)

// An Extension adds to one session. None of its funcs is called unless it is
// active, and any may be nil.
type Extension struct {
	// Option is an even setup option, sent with Value. The extension is active
	// once both SETUPs have carried it. With no Option it always is.
	Option, Value uint64
	// Messages are the types that it takes from the control stream. Without an
	// active extension to take it, a message is a protocol violation.
	Messages []uint64

	// OnStart comes before the handler's OnReady.
	OnStart func(peerValue uint64)
	// OnMessage receives a message's body. An error closes the session: a
	// [*SessionError] with its code, any other as a protocol violation.
	OnMessage func(typ uint64, body []byte) error
	OnPath    func(transport.PathInfo)

	// Direct edits the directive of an object that is about to go to the
	// transport, after the extensions before it have. OnQueued then learns the
	// outcome, unless the transport refused a datagram. Neither may keep the
	// pointers, or write to a track.
	Direct   func(o *Outgoing, d *scheduler.Directive)
	OnQueued func(o *Outgoing, d *scheduler.Directive, id scheduler.MessageID)
	// OnReceipt hears every receipt, whichever extension asked for it.
	OnReceipt func(transport.Receipt)

	OnClose func()
}

// An Outgoing is an object on its way to the peer, of which Payload may be only
// the start.
type Outgoing struct {
	Name FullName
	// Track numbers the session's subscriptions and fetches from 1. It is the
	// Track of the object's [scheduler.Order].
	Track uint64
	Object
}

// SendControl sends a message of an active extension on the control stream.
func (s *Session) SendControl(typ uint64, body []byte) error {
	switch {
	case s.closing:
		return ErrClosed
	case !s.ready:
		return errors.New("moqt: no extension is active before SETUP")
	case len(body) > wire.MaxMessageSize:
		return fmt.Errorf("moqt: a message of %d bytes exceeds %d", len(body), wire.MaxMessageSize)
	}
	s.control.send(&wire.Extension{Type: typ, Body: slices.Clone(body)})
	return nil
}

type extensions struct {
	offered, active []Extension
	// The object being directed lives here so that it need not be allocated.
	outgoing  Outgoing
	directive scheduler.Directive
}

// offer makes the session's extensions and returns their setup options.
func (x *extensions) offer(s *Session) (options []wire.Pair) {
	for _, create := range s.config.Extensions {
		e := create(s)
		if x.offered = append(x.offered, e); e.Option != 0 {
			options = append(options, wire.Pair{Type: e.Option, Value: e.Value})
		}
	}
	return options
}

func (x *extensions) negotiate(peer []wire.Pair) {
	for _, e := range x.offered {
		var value uint64
		if e.Option != 0 {
			i := slices.IndexFunc(peer, func(p wire.Pair) bool { return p.Type == e.Option })
			if i < 0 {
				continue
			}
			value = peer[i].Value
		}
		x.active = append(x.active, e)
		call(e.OnStart, value)
	}
	x.offered = nil
}

func (x *extensions) receive(m *wire.Extension) error {
	for i := range x.active {
		if e := &x.active[i]; e.OnMessage != nil && slices.Contains(e.Messages, m.Type) {
			return e.OnMessage(m.Type, m.Body)
		}
	}
	return wire.Violation("message type %#x is unknown on the control stream", m.Type)
}

// direct returns the directive of an object, which holds until the next call.
func (x *extensions) direct(from *sender, o *Object) *scheduler.Directive {
	x.directive = scheduler.Directive{}
	if len(x.active) > 0 {
		x.outgoing = Outgoing{from.name, from.number, *o}
	}
	for i := range x.active {
		if direct := x.active[i].Direct; direct != nil {
			direct(&x.outgoing, &x.directive)
		}
	}
	return &x.directive
}

// queued reports the ID that the object last directed has got.
func (x *extensions) queued(id scheduler.MessageID) {
	for i := range x.active {
		if queued := x.active[i].OnQueued; queued != nil {
			queued(&x.outgoing, &x.directive, id)
		}
	}
}

func (s *Session) receipt(r transport.Receipt) {
	for i := range s.extensions.active {
		call(s.extensions.active[i].OnReceipt, r)
	}
}

func (x *extensions) close() {
	for i := range x.active {
		if closed := x.active[i].OnClose; closed != nil {
			closed()
		}
	}
}
