package stage

import (
	"slices"
	"strconv"

	"github.com/plait-quic/plait/transport"
	"github.com/plait-quic/plait/transport/channel"
)

// Coded flows take channels. Those own all of a connection's datagrams, so beside
// a coded flow a datagram flow takes a channel too.
func isCoded(l *flowLog) bool { return l.Delivery > channel.Datagram }

// openChannels reports whether every flow that needs a channel has one.
func (s *sender) openChannels(conn *transport.EventConn) bool {
	if !slices.ContainsFunc(s.flows, func(f *outflow) bool { return isCoded(f.log) }) {
		return true
	}
	s.session = channel.NewSession(nil, channel.NopHandler{})
	s.session.OnEstablished(conn)
	for _, f := range s.flows {
		if f.log.Delivery == channel.Reliable {
			continue
		}
		// Messages fall due whether or not there is room. A channel that ends
		// fails the next of them.
		policy := channel.Policy{Delivery: f.log.Delivery, Class: f.log.Class, DropOldest: true}
		var err error
		if f.channel, err = s.session.Open(strconv.Itoa(f.index), policy); err != nil {
			s.trial.fail(f.log.Name, err)
			return false
		}
	}
	return true
}

func (s *sender) OnReceipt(conn *transport.EventConn, r transport.Receipt) {
	if s.session == nil {
		return
	}
	s.session.OnReceipt(conn, r)
	for _, f := range s.flows {
		if f.channel != nil {
			f.countSymbols()
		}
	}
}

func (s *sender) OnDatagramRoom(conn *transport.EventConn) {
	if s.session != nil {
		s.session.OnDatagramRoom(conn)
	}
}

func (f *outflow) countSymbols() {
	f.log.sentSymbols(f.channel.Stats(), f.log.timeline.since(f.sender.loop))
}

func (r *receiver) OnEstablished(conn *transport.EventConn) {
	if slices.ContainsFunc(r.flows, isCoded) {
		r.session = channel.NewSession(&channel.Config{MaxChannels: len(r.flows)}, channelReader{receiver: r})
		r.session.OnEstablished(conn)
	}
}

type channelReader struct {
	channel.NopHandler
	receiver *receiver
}

func (c channelReader) OnReadable(r *channel.EventReceiver) {
	for p, ok := r.Next(); ok; p, ok = r.Next() {
		c.receiver.onMessage(p)
	}
}
