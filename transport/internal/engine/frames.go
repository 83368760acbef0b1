package engine

import (
	"bytes"
	"errors"
	"time"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport/internal/outbox"
	"github.com/plait-quic/plait/transport/internal/recovery"
)

func (c *Conn) receiveFrames(in *arrival, payload []byte) error {
	in.eliciting, in.steering, in.urgent, in.data = false, false, false, false
	for len(payload) > 0 && c.end.err == nil {
		frame, t, rest, err := c.shared.parser.Parse(payload)
		if err != nil {
			return err
		}
		if err := c.receiveFrame(in, frame, t); err != nil {
			return blame(err, t)
		}
		in.eliciting, in.steering = in.eliciting || t.AckEliciting(), in.steering || !t.Probing()
		payload = rest
	}
	return nil
}

// blame names the frame that caused an error.
func blame(err error, t packet.FrameType) error {
	if e, ok := errors.AsType[*packet.Error](err); ok {
		blamed := *e
		blamed.Frame = t
		return &blamed
	}
	return err
}

func (c *Conn) receiveFrame(in *arrival, frame packet.Frame, t packet.FrameType) error {
	switch {
	case !t.AllowedIn(in.header.Type):
		return packet.ProtocolViolation.Because("frame in the wrong kind of packet")
	case t.Multipath() && !c.paths.Multipath:
		return packet.FrameEncodingError.Because("multipath frame without multipath")
	}
	switch f := frame.(type) {
	case *packet.Stream:
		in.data = true
		return c.streams.OnStream(f)
	case *packet.Ack:
		return c.onAck(in.now, levelOf(in.header.Type), f)
	case *packet.Datagram:
		in.data = true
		c.events.onDatagram(f.Data)
	case *packet.Padding:
	case *packet.Ping:
		in.path.OnTrusted()
	case *packet.ImmediateAck:
		in.urgent = true
	case *packet.AckFrequency:
		return c.acks.onRequest(f)
	case *packet.Crypto:
		return c.onCrypto(levelOf(in.header.Type), f)
	case *packet.ConnectionClose:
		c.onPeerClose(in.now, f)
	case *packet.HandshakeDone, *packet.NewToken:
		return c.onServerFrame(in.now, frame)
	case *packet.PathChallenge:
		in.path.OnChallenge(in.link, f.Data)
	case *packet.PathResponse:
		c.paths.OnResponse(in.now, f.Data)
	case *packet.NewConnectionID, *packet.RetireConnectionID, *packet.PathAbandon, *packet.PathStatus,
		*packet.MaxPathID, *packet.PathsBlocked, *packet.PathCIDsBlocked:
		return c.paths.OnFrame(in.now, frame, in.via)
	default:
		return c.streams.OnControl(frame)
	}
	return nil
}

func (c *Conn) onServerFrame(now time.Time, frame packet.Frame) error {
	if !c.client {
		return packet.ProtocolViolation.Because("a client sent a server's frame")
	}
	if f, ok := frame.(*packet.NewToken); ok {
		c.host.OnToken(c.version, bytes.Clone(f.Token))
	} else if c.handshake != nil {
		return c.confirm(now)
	}
	return nil
}

func (c *Conn) onAck(now time.Time, level recovery.Level, f *packet.Ack) error {
	p, err := c.paths.Acknowledged(f)
	if p == nil {
		return err
	}
	if level == recovery.Handshake {
		c.paths.Peer.MayBeBlocked = false
	}
	flight := p.Sender.InFlight() / p.Sender.MTU.Size()
	if err := p.OnAck(now, level, f); err != nil {
		return err
	}
	if c.tracer != nil {
		c.tracer.Metrics(now, new(p.Info(now)))
	}
	if level == recovery.Application {
		c.keys.OnAck(now, f.Ranges[0].Largest, &p.Phase)
		if c.acks.observe(now, flight) && len(c.paths.Eligible) > 0 && c.acks.review(now, &c.paths, c.classed) {
			c.control.Push(outbox.Ref{Kind: outbox.AckFrequency, Offset: c.acks.request.Sequence})
		}
	}
	return nil
}
