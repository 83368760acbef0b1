package engine

import (
	"bytes"
	"errors"
	"slices"
	"time"

	"github.com/plait-quic/plait/crypto"
	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport/internal/cid"
	"github.com/plait-quic/plait/transport/internal/dgram"
	"github.com/plait-quic/plait/transport/internal/paths"
	"github.com/plait-quic/plait/transport/internal/recovery"
)

// An arrival is a datagram being read, and the packet in it that has its turn.
type arrival struct {
	now   time.Time
	route *dgram.Route
	ecn   dgram.ECN

	header packet.Header
	path   *paths.Path
	link   *paths.Link
	via    cid.Local

	// What the packet's frames turn out to be.
	eliciting, steering, urgent, data bool
}

// Receive processes a datagram, decrypting it in place. It reports whether that
// had a valid packet; if not, it may be a stateless reset.
func (c *Conn) Receive(now time.Time, route *dgram.Route, ecn dgram.ECN, data []byte) (valid bool) {
	if h := c.handshake; h != nil && h.path.LinkOf(route) != nil {
		h.path.Active.OnReceived(len(data))
	}
	if c.end.err != nil {
		c.end.onLateDatagram()
		return false
	}
	return c.receivePackets(&arrival{now: now, route: route, ecn: ecn}, data)
}

// https://www.rfc-editor.org/rfc/rfc9000#section-12.2
func (c *Conn) receivePackets(in *arrival, data []byte) (valid bool) {
	h, size := &in.header, len(data)
	var dest []byte
	for len(data) > 0 && c.end.err == nil && h.Parse(data, cid.Len) == nil {
		if len(data) == size {
			dest = h.Dest
		}
		ok := false
		switch p := data[:h.Len]; {
		case !bytes.Equal(h.Dest, dest):
		case h.Type == packet.OneRTT:
			ok = c.receiveShort(in, p)
		case h.Type == packet.Initial && !c.client && size < packet.MinDatagramSize:
			// https://www.rfc-editor.org/rfc/rfc9000#section-14.1-4
		case c.handshake != nil:
			ok = c.receiveLong(in, p)
		}
		if valid = valid || ok; !ok {
			c.dropped++
		}
		data = data[h.Len:]
	}
	return valid
}

func (c *Conn) receiveShort(in *arrival, p []byte) bool {
	if !c.tls.done || !c.keys.CanRead() {
		return c.handshake != nil && c.handshake.hold(in, p)
	}
	in.via = cid.Parse(in.header.Dest)
	id, path, ok := c.paths.Lookup(in.via)
	if !ok {
		return false
	}
	phase, expected := new(crypto.Phase), uint64(0)
	if path != nil {
		phase, expected = &path.Phase, path.Acks.Expected()
	}
	if c.keys.HasOld() {
		c.keys.DropOld(in.now, c.paths.PTO())
	}
	payload, number, err := c.keys.Open(in.now, p, in.header.Offset, uint32(id), expected, phase)
	if err != nil {
		if !errors.Is(err, crypto.ErrOpen) {
			c.fail(in.now, err)
		}
		return false
	}
	if path == nil {
		if path = c.paths.Accept(in.now, id, in.route); path == nil {
			return false
		}
		path.Phase = *phase
	}
	if path.Acks.Duplicate(number) {
		return false
	}
	if in.path, in.link = path, c.paths.Arrive(in.now, path, in.route, in.via, len(p)); in.link == nil {
		return false
	}
	if c.process(in, p, payload, number, &path.Acks, &c.acks.policy) && in.steering {
		c.paths.Steer(in.now, path, in.link, number)
	}
	return true
}

func (c *Conn) receiveLong(in *arrival, p []byte) bool {
	h, header := c.handshake, &in.header
	switch {
	case c.client && (!bytes.Equal(header.Dest, h.source.Bytes()) || !c.admit(in.now, in.route)):
		return false
	case header.Type == packet.Retry:
		return c.client && c.onRetry(header, p)
	case header.Type == packet.VersionNegotiation:
		return c.client && c.onVersionNegotiation(in.now, header, p)
	case header.Type == packet.UnknownVersion, h.answered && !bytes.Equal(header.Source, h.peerSource.Bytes()):
		return false
	case c.client && (header.Type == packet.ZeroRTT || len(header.Token) > 0):
		return false
	}
	key, acks, policy, wait := c.longKey(header)
	if key == nil {
		return wait && h.hold(in, p)
	}
	payload, number, err := key.Open(p, header.Offset, 0, acks.Expected())
	if err != nil || acks.Duplicate(number) {
		return false
	}
	c.onLongPacket(header)
	in.path, in.link, in.via = h.path, h.path.Active, 0
	c.process(in, p, payload, number, acks, policy)
	return true
}

// longKey returns what opens and acknowledges a long-header packet. Without a
// key it says whether one may yet come.
func (c *Conn) longKey(header *packet.Header) (key *crypto.Key, acks *recovery.Receiver, policy *recovery.AckPolicy, wait bool) {
	h := c.handshake
	if header.Type == packet.ZeroRTT {
		if header.Version != h.firstVersion {
			return nil, nil, nil, false
		}
		return h.early, &h.path.Acks, &c.acks.policy, c.tls.level == recovery.Initial
	}
	space := h.spaces[levelOf(header.Type)]
	switch {
	case space == nil:
		return nil, nil, nil, false
	case header.Version == c.version:
		key = space.read
	case header.Type != packet.Initial:
	case !c.client && header.Version == h.firstVersion:
		key = h.firstRead
	case c.client && c.version == h.firstVersion && c.tls.level == recovery.Initial && slices.Contains(c.cfg.Versions, header.Version):
		// The server has chosen another of the versions on offer.
		_, key = crypto.InitialKeys(header.Version, h.initialDest.Bytes())
	}
	return key, &space.acks, &atOnce, header.Type == packet.Handshake && space.read == nil
}

var atOnce recovery.AckPolicy

// onLongPacket draws the conclusions from an authentic long-header packet.
func (c *Conn) onLongPacket(header *packet.Header) {
	h := c.handshake
	if !h.answered {
		// https://www.rfc-editor.org/rfc/rfc9000#section-7.2
		h.answered, h.peerSource = true, packet.NewConnID(header.Source)
		h.path.Active.Dest.ID = h.peerSource
	}
	switch {
	case c.client && header.Version != c.version:
		c.version = header.Version
		c.deriveInitialKeys()
	case !c.client && header.Type == packet.Handshake:
		h.path.Active.Trust()
		h.discard(recovery.Initial)
	}
}

// process handles the frames of an authentic packet, and reports whether the
// connection is still open.
func (c *Conn) process(in *arrival, p, payload []byte, number uint64, acks *recovery.Receiver, policy *recovery.AckPolicy) bool {
	in.path.PacketsReceived++
	in.path.BytesReceived += int64(len(p))
	if c.tracer != nil {
		c.tracer.Packet(in.now, false, in.path.ID, in.header.Type, number, len(p), payload)
	}
	if packet.ReservedBitsSet(p[0]) || len(payload) == 0 {
		c.fail(in.now, packet.ProtocolViolation.Because("packet with reserved bits set, or without frames"))
		return false
	}
	if c.fail(in.now, c.receiveFrames(in, payload)); c.end.err != nil {
		return false
	}
	acks.OnPacket(in.now, number, in.ecn, in.eliciting, policy)
	if in.urgent || in.path.Closed() {
		acks.Hurry(in.now)
	}
	if in.data {
		c.paths.OnData(in.now, false)
		in.path.OnTrusted()
	}
	c.idle.onReceived(in.now)
	return true
}
