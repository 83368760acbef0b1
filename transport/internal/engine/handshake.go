package engine

import (
	"bytes"
	"time"

	"github.com/plait-quic/plait/crypto"
	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport/internal/dgram"
	"github.com/plait-quic/plait/transport/internal/paths"
	"github.com/plait-quic/plait/transport/internal/recovery"
	"github.com/plait-quic/plait/transport/internal/stream"
)

const (
	// maxUndecryptable bounds the packets that wait for their keys.
	maxUndecryptable = 32
	// maxEarlyRepeats bounds how often duplicates bring a retransmission forward.
	// https://www.rfc-editor.org/rfc/rfc9002#section-6.2.3
	maxEarlyRepeats = 2
)

// A handshake is what a connection needs only until that is confirmed.
type handshake struct {
	path     *paths.Path
	spaces   [recovery.Application]*longSpace // nil once discarded
	early    *crypto.Key                      // of 0-RTT, in this end's direction
	deadline time.Time

	// source is this end's connection ID. The client first wrote to originalDest,
	// and initialDest, which differs after a Retry, makes the Initial keys.
	source, originalDest, initialDest packet.ConnID
	retried                           bool
	token                             []byte
	// answered reports that the peer has sent a valid packet, from peerSource.
	answered   bool
	peerSource packet.ConnID

	// firstVersion is that of the client's first packets, which firstRead opens
	// at a server that has moved on to another.
	firstVersion packet.Version
	firstRead    *crypto.Key
	// negotiated reports that the client has followed a Version Negotiation packet.
	negotiated bool

	race          race
	remembered    *packet.Params // that 0-RTT data was sent under
	peer          *packet.Params
	undecryptable []heldPacket
	earlyRepeats  int
}

// A longSpace is the Initial or the Handshake packet number space.
type longSpace struct {
	read, write *crypto.Key
	acks        recovery.Receiver
	crypto      stream.Crypto
}

type heldPacket struct {
	route dgram.Route
	ecn   dgram.ECN
	data  []byte
}

func typeOf(level recovery.Level) packet.Type {
	return [...]packet.Type{packet.Initial, packet.Handshake, packet.OneRTT}[level]
}

func levelOf(t packet.Type) recovery.Level {
	switch t {
	case packet.Initial:
		return recovery.Initial
	case packet.Handshake:
		return recovery.Handshake
	}
	return recovery.Application
}

// An Opening is what a server knows of a client from its first Initial packet.
type Opening struct {
	Route  dgram.Route
	Header *packet.Header
	// OriginalDest is from the token of a Retry, or nil.
	OriginalDest []byte
	// Validated reports that a token vouches for the client's address.
	Validated bool
}

// Accept returns the server's end of a connection. The datagram that opens it
// is then to be given to Receive.
func Accept(now time.Time, cfg *Config, shared *Shared, host Host, o Opening) *Conn {
	c := newConn(now, cfg, shared, host, false, paths.Spec{Route: o.Route}, packet.NewConnID(o.Header.Source))
	h := c.handshake
	h.initialDest, h.originalDest = packet.NewConnID(o.Header.Dest), packet.NewConnID(o.Header.Dest)
	if h.retried = o.OriginalDest != nil; h.retried {
		h.originalDest = packet.NewConnID(o.OriginalDest)
	}
	if o.Validated {
		h.path.Active.Trust()
	}
	c.begin(now, o.Header.Version)
	return c
}

// begin starts the handshake in a version.
func (c *Conn) begin(now time.Time, version packet.Version) {
	h := c.handshake
	c.version, h.firstVersion = version, version
	h.spaces = [...]*longSpace{{}, {}}
	c.deriveInitialKeys()
	if c.cfg.Trace != nil && c.tracer == nil {
		c.tracer = c.cfg.Trace(now, h.originalDest.Bytes(), c.client)
	}
	c.startTLS(now)
}

func (c *Conn) deriveInitialKeys() {
	initial := c.handshake.spaces[recovery.Initial]
	initial.read, initial.write = crypto.InitialKeys(c.version, c.handshake.initialDest.Bytes())
	if c.client {
		initial.read, initial.write = initial.write, initial.read
	}
}

// hold keeps a packet until its keys arrive.
// https://www.rfc-editor.org/rfc/rfc9001#section-5.7
func (h *handshake) hold(in *arrival, data []byte) bool {
	if len(h.undecryptable) == maxUndecryptable || len(data) > dgram.MaxSize {
		return false
	}
	h.undecryptable = append(h.undecryptable, heldPacket{*in.route, in.ecn, bytes.Clone(data)})
	return true
}

// repeat queues all unacknowledged handshake data again.
func (h *handshake) repeat() {
	for _, space := range h.spaces {
		if space != nil {
			space.crypto.Repeat()
		}
	}
}

// onRepeatedHello answers a client that shows, by sending its hello again, that
// it lacks this end's.
func (h *handshake) onRepeatedHello() {
	if h.earlyRepeats < maxEarlyRepeats {
		h.earlyRepeats++
		h.repeat()
		h.path.Sender.Prompt(recovery.Initial)
	}
}

// discard forgets the keys of a level, and all that was sent with them.
// https://www.rfc-editor.org/rfc/rfc9001#section-4.9
func (h *handshake) discard(level recovery.Level) {
	if space := h.spaces[level]; space != nil {
		h.spaces[level] = nil
		space.crypto.Free()
		h.path.Sender.Discard(level)
	}
}

// confirm ends the handshake.
// https://www.rfc-editor.org/rfc/rfc9001#section-4.1.2
func (c *Conn) confirm(now time.Time) error {
	h := c.handshake
	h.discard(recovery.Initial)
	h.discard(recovery.Handshake)
	c.handshake = nil
	c.paths.Peer.Confirmed, c.paths.Peer.MayBeBlocked = true, false
	c.paths.Supply()
	if c.client && h.peer.PreferredAddress != nil {
		return c.paths.Prefer(now, h.peer.PreferredAddress)
	}
	return nil
}

// sendHandshake writes the Initial and Handshake packets that are due.
func (c *Conn) sendHandshake(b *builder) {
	h := c.handshake
	sender := &h.path.Sender
	for level := range recovery.Application {
		space := h.spaces[level]
		if space == nil || space.write == nil {
			continue
		}
		// What TLS is about to say can carry the acknowledgment.
		ack := space.acks.Waiting() && !c.tls.busy
		probes := sender.Probes(level)
		for ; ack || probes > 0 || space.crypto.Pending() && sender.HasWindow(); probes-- {
			if !b.open(h.path, typeOf(level)) {
				return
			}
			b.addAck(&space.acks, 0, minUsefulRoom)
			ack = false
			if space.crypto.Fill(&b.pkt); probes > 0 && !b.pkt.Eliciting {
				b.ping()
			}
			if c.client && level == recovery.Handshake {
				h.discard(recovery.Initial)
			}
		}
	}
}
