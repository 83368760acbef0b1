package packet

// A Parser decodes frames into storage of its own, so that parsing allocates
// nothing. The zero value is ready.
type Parser struct {
	padding         Padding
	ack             Ack
	crypto          Crypto
	newToken        NewToken
	close           ConnectionClose
	datagram        Datagram
	ackFrequency    AckFrequency
	stream          Stream
	reset           ResetStream
	stop            StopSending
	maxData         MaxData
	maxStreamData   MaxStreamData
	maxStreams      MaxStreams
	dataBlocked     DataBlocked
	streamBlocked   StreamDataBlocked
	streamsBlocked  StreamsBlocked
	newID           NewConnectionID
	retireID        RetireConnectionID
	challenge       PathChallenge
	response        PathResponse
	abandon         PathAbandon
	status          PathStatus
	maxPathID       MaxPathID
	pathsBlocked    PathsBlocked
	pathCIDsBlocked PathCIDsBlocked
}

// Parse decodes the frame that b starts with, and returns it with its type and
// what follows it. The frame is valid until the next call.
func (p *Parser) Parse(b []byte) (f Frame, t FrameType, rest []byte, err error) {
	c := cursor{rest: b}
	t = FrameType(c.varint())
	if !c.bad && len(b)-len(c.rest) != VarintLen(uint64(t)) {
		// https://www.rfc-editor.org/rfc/rfc9000#section-12.4-18
		return nil, t, nil, &Error{Code: ProtocolViolation, Frame: t, Reason: "overlong frame type"}
	}
	if t&^7 == TypeStream {
		p.stream.parse(&c, t)
		f = &p.stream
	} else if f = p.parseOther(&c, t); f == nil {
		return nil, t, nil, &Error{Code: FrameEncodingError, Frame: t, Reason: "unknown frame type"}
	}
	if c.bad {
		return nil, t, nil, &Error{Code: FrameEncodingError, Frame: t, Reason: "malformed frame"}
	}
	return f, t, c.rest, nil
}

func (p *Parser) parseOther(c *cursor, t FrameType) Frame {
	odd := t&1 != 0
	switch t {
	case TypePadding:
		n := 0
		for n < len(c.rest) && c.rest[n] == 0 {
			n++
		}
		c.rest = c.rest[n:]
		return keep(&p.padding, Padding{1 + n})
	case TypePing:
		return &Ping{}
	case TypeImmediateAck:
		return &ImmediateAck{}
	case TypeHandshakeDone:
		return &HandshakeDone{}
	case TypeAck, TypeAck + 1, TypePathAck, TypePathAck + 1:
		p.ack.parse(c, t)
		return &p.ack
	case TypeAckFrequency:
		return keep(&p.ackFrequency, AckFrequency{c.varint(), c.varint(), c.varint(), c.varint()})
	case TypeCrypto:
		p.crypto = Crypto{c.varint(), c.prefixed()}
		c.require(p.crypto.Offset+uint64(len(p.crypto.Data)) <= MaxVarint)
		return &p.crypto
	case TypeNewToken:
		p.newToken = NewToken{c.prefixed()}
		c.require(len(p.newToken.Token) > 0)
		return &p.newToken
	case TypeConnectionClose:
		return keep(&p.close, ConnectionClose{false, c.varint(), FrameType(c.varint()), c.prefixed()})
	case TypeConnectionClose + 1:
		return keep(&p.close, ConnectionClose{true, c.varint(), 0, c.prefixed()})
	case TypeDatagram:
		return keep(&p.datagram, Datagram{c.remainder(), true})
	case TypeDatagram + 1:
		return keep(&p.datagram, Datagram{c.prefixed(), false})

	case TypeResetStream:
		return keep(&p.reset, ResetStream{c.varint(), c.varint(), c.varint(), 0})
	case TypeResetStreamAt:
		p.reset = ResetStream{c.varint(), c.varint(), c.varint(), c.varint()}
		c.require(p.reset.ReliableSize <= p.reset.FinalSize)
		return &p.reset
	case TypeStopSending:
		return keep(&p.stop, StopSending{c.varint(), c.varint()})
	case TypeMaxData:
		return keep(&p.maxData, MaxData{c.varint()})
	case TypeMaxStreamData:
		return keep(&p.maxStreamData, MaxStreamData{c.varint(), c.varint()})
	case TypeMaxStreams, TypeMaxStreams + 1:
		return keep(&p.maxStreams, MaxStreams{odd, c.streamCount()})
	case TypeDataBlocked:
		return keep(&p.dataBlocked, DataBlocked{c.varint()})
	case TypeStreamDataBlocked:
		return keep(&p.streamBlocked, StreamDataBlocked{c.varint(), c.varint()})
	case TypeStreamsBlocked, TypeStreamsBlocked + 1:
		return keep(&p.streamsBlocked, StreamsBlocked{odd, c.streamCount()})

	case TypeNewConnectionID, TypePathNewConnectionID:
		p.newID.parse(c, t)
		return &p.newID
	case TypeRetireConnectionID:
		return keep(&p.retireID, RetireConnectionID{false, 0, c.varint()})
	case TypePathRetireConnectionID:
		return keep(&p.retireID, RetireConnectionID{true, c.varint(), c.varint()})
	case TypePathChallenge:
		copy(p.challenge.Data[:], c.bytes(8))
		return &p.challenge
	case TypePathResponse:
		copy(p.response.Data[:], c.bytes(8))
		return &p.response
	case TypePathAbandon:
		return keep(&p.abandon, PathAbandon{c.varint(), ErrorCode(c.varint())})
	case TypePathStatus, TypePathStatus + 1:
		return keep(&p.status, PathStatus{c.varint(), c.varint(), !odd})
	case TypeMaxPathID:
		return keep(&p.maxPathID, MaxPathID{c.varint()})
	case TypePathsBlocked:
		return keep(&p.pathsBlocked, PathsBlocked{c.varint()})
	case TypePathCIDsBlocked:
		return keep(&p.pathCIDsBlocked, PathCIDsBlocked{c.varint(), c.varint()})
	}
	return nil
}

func keep[F any](slot *F, frame F) *F {
	*slot = frame
	return slot
}

func (c *cursor) streamCount() uint64 {
	n := c.varint()
	c.require(n <= MaxStreamCount)
	return n
}
