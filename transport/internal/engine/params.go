package engine

import (
	"slices"
	"time"

	"github.com/plait-quic/plait/packet"
	"github.com/plait-quic/plait/transport/internal/cid"
	"github.com/plait-quic/plait/transport/internal/dgram"
	"github.com/plait-quic/plait/transport/internal/recovery"
)

// advertise returns the function that gives TLS this end's transport
// parameters. That runs within a step, so it must not touch the connection.
func (c *Conn) advertise(now time.Time, run *tlsRun) func(peer []byte) []byte {
	h, versions := c.handshake, c.cfg.Versions
	p := packet.DefaultParams()
	p.MaxIdleTimeout = uint64(c.cfg.IdleTimeout.Milliseconds())
	p.MaxUDPPayloadSize = dgram.MaxSize
	p.AckDelayExponent = recovery.AckDelayExponent
	p.MaxAckDelay, p.MinAckDelay = uint64(maxAckDelay.Milliseconds()), new(uint64(minAckDelay.Microseconds()))
	p.MaxDatagramFrameSize = maxDatagramFrame
	p.InitialSourceID = new(h.source)
	p.Versions = append([]packet.Version{c.version}, versions...)
	c.cfg.Streams.Advertise(&p)
	c.paths.Advertise(&p)
	if !c.client {
		c.advertiseAsServer(&p)
	}
	if c.tracer != nil {
		c.tracer.Params(now, true, &p)
	}
	return func(peer []byte) []byte {
		if run.mayUpgrade && peer != nil {
			if theirs, err := packet.ParseParams(peer, false); err == nil && firstCommon(versions, theirs.Versions) != 0 {
				run.version = firstCommon(versions, theirs.Versions)
				p.Versions[0] = run.version
			}
		}
		return p.Append(nil)
	}
}

func (c *Conn) advertiseAsServer(p *packet.Params) {
	h := c.handshake
	p.OriginalDestID = new(h.originalDest)
	p.ResetToken = new(c.host.Token(cid.Parse(h.source.Bytes())))
	if h.retried {
		p.RetrySourceID = new(h.initialDest)
	}
	if h.path.Active.Dest.ID.Len() == 0 {
		// https://datatracker.ietf.org/doc/html/draft-ietf-quic-multipath-21#section-2.1
		p.MaxPathID = nil
	}
	if len(c.cfg.PreferredAddresses) == 0 {
		return
	}
	id := c.paths.IssueEarly()
	p.PreferredAddress = &packet.PreferredAddress{ID: id.ConnID(), Token: c.host.Token(id)}
	for _, a := range c.cfg.PreferredAddresses {
		if a.Addr().Is4() {
			p.PreferredAddress.IPv4 = a
		} else {
			p.PreferredAddress.IPv6 = a
		}
	}
}

func (c *Conn) onPeerParams(now time.Time, data []byte) error {
	h := c.handshake
	p, err := packet.ParseParams(data, c.client)
	if err != nil {
		return err
	}
	if c.tracer != nil {
		c.tracer.Params(now, false, &p)
	}
	if err := c.checkConnIDs(&p); err != nil {
		return err
	}
	if !c.client && len(p.Versions) > 0 && !slices.Contains(p.Versions[1:], p.Versions[0]) {
		return packet.TransportParameterError.Because("the chosen version is not among those available")
	}
	if !c.versionsAgree(p.Versions) {
		return packet.VersionNegotiationError.Because("the handshake's version differs from its packets'")
	}
	if h.peer = &p; !c.client {
		// A client waits until TLS has shown who sent them.
		c.applyParams(&p)
	}
	return nil
}

// https://www.rfc-editor.org/rfc/rfc9000#section-7.3
func (c *Conn) checkConnIDs(p *packet.Params) error {
	h := c.handshake
	is := func(got *packet.ConnID, want packet.ConnID) bool { return got != nil && *got == want }
	ok := is(p.InitialSourceID, h.peerSource)
	if c.client {
		ok = ok && is(p.OriginalDestID, h.originalDest) &&
			(h.retried && is(p.RetrySourceID, h.initialDest) || !h.retried && p.RetrySourceID == nil)
	}
	switch anonymous := h.peerSource.Len() == 0; {
	case !ok:
		return packet.TransportParameterError.Because("the handshake's connection IDs differ from its packets'")
	case anonymous && p.PreferredAddress != nil:
		return packet.TransportParameterError.Because("a preferred address without a connection ID")
	case anonymous && p.MaxPathID != nil && c.cfg.Paths.MaxPaths > 1:
		return packet.ProtocolViolation.Because("multipath without a connection ID")
	}
	return nil
}

// versionsAgree guards against a downgrade by forged packets.
// https://www.rfc-editor.org/rfc/rfc9368#section-4
func (c *Conn) versionsAgree(theirs []packet.Version) bool {
	h := c.handshake
	switch {
	case len(theirs) == 0:
		// A server that speaks only version 1 need not know of all this.
		return !c.client || c.version == h.firstVersion && (!h.negotiated || c.version == packet.Version1)
	case !c.client:
		return theirs[0] == h.firstVersion
	}
	return theirs[0] == c.version && (!h.negotiated || len(theirs) > 1 && firstCommon(c.cfg.Versions, theirs) == h.firstVersion)
}

func (c *Conn) applyParams(p *packet.Params) {
	c.applyLimits(p)
	c.paths.SetPeer(p)
	c.acks.setPeer(p)
	if theirs := p.MaxIdleTimeout; theirs > 0 && theirs < uint64(c.idle.timeout.Milliseconds()) {
		c.idle.timeout = time.Duration(theirs) * time.Millisecond
	}
	c.paths.KeepAliveWithin(c.idle.timeout / 2)
}

// applyLimits applies the parameters that can be remembered for 0-RTT.
func (c *Conn) applyLimits(p *packet.Params) {
	c.streams.SetPeer(p)
	c.peerDatagramLimit = int(min(p.MaxDatagramFrameSize, maxDatagramFrame))
	c.sizeDatagrams()
}
