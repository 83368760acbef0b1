package engine

import (
	"github.com/plait-quic/plait/crypto"
	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport/internal/recovery"
)

// earlyLimits identifies what a server promises to those who come back with 0-RTT.
func (c *Conn) earlyLimits() []byte {
	if c.client || !c.cfg.EarlyData {
		return nil
	}
	p := packet.DefaultParams()
	c.cfg.Streams.Advertise(&p)
	return p.Append(nil)
}

// startEarlyData lets the application in before the handshake is complete.
// https://www.rfc-editor.org/rfc/rfc9001#section-4.6
func (c *Conn) startEarlyData(key *crypto.Key) {
	h := c.handshake
	if c.client {
		if h.remembered == nil {
			return
		}
		c.applyLimits(h.remembered)
	}
	h.early, c.tls.earlyAccepted, c.events.established = key, !c.client, true
}

// rejectEarlyData has all 0-RTT data sent again once the handshake is complete.
func (c *Conn) rejectEarlyData() {
	c.handshake.early = nil
	c.handshake.path.Sender.GiveUp(recovery.Application)
}

// endEarlyData checks that the server's limits still cover what a client may
// have done under those it remembered.
// https://www.rfc-editor.org/rfc/rfc9000#section-7.4.1
func (c *Conn) endEarlyData() error {
	h := c.handshake
	c.tls.earlyAccepted, h.early = h.early != nil, nil
	if !c.events.established {
		return nil
	}
	was, is := h.remembered, h.peer
	lower := is.MaxData < was.MaxData || is.MaxStreamsBidi < was.MaxStreamsBidi || is.MaxStreamsUni < was.MaxStreamsUni ||
		is.MaxStreamDataBidiLocal < was.MaxStreamDataBidiLocal || is.MaxStreamDataBidiRemote < was.MaxStreamDataBidiRemote ||
		is.MaxStreamDataUni < was.MaxStreamDataUni || is.ActiveConnIDLimit < was.ActiveConnIDLimit ||
		is.MaxDatagramFrameSize < was.MaxDatagramFrameSize || was.ResetStreamAt && !is.ResetStreamAt
	switch {
	case !lower:
		return nil
	case c.tls.earlyAccepted:
		return packet.ProtocolViolation.Because("the server accepted 0-RTT data but lowered its limits")
	}
	return ErrEarlyData
}
