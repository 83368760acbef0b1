package packet

// A Frame is a pointer to one of this package's frame structs.
type Frame interface {
	// Append appends the frame's encoding.
	Append(b []byte) []byte
}

// A FrameType is the integer that a frame starts with.
type FrameType uint64

// The frame types. Where variants of a frame have consecutive types, only the
// first is named.
const (
	TypePadding            FrameType = 0x00
	TypePing               FrameType = 0x01
	TypeAck                FrameType = 0x02
	TypeResetStream        FrameType = 0x04
	TypeStopSending        FrameType = 0x05
	TypeCrypto             FrameType = 0x06
	TypeNewToken           FrameType = 0x07
	TypeStream             FrameType = 0x08
	TypeMaxData            FrameType = 0x10
	TypeMaxStreamData      FrameType = 0x11
	TypeMaxStreams         FrameType = 0x12
	TypeDataBlocked        FrameType = 0x14
	TypeStreamDataBlocked  FrameType = 0x15
	TypeStreamsBlocked     FrameType = 0x16
	TypeNewConnectionID    FrameType = 0x18
	TypeRetireConnectionID FrameType = 0x19
	TypePathChallenge      FrameType = 0x1a
	TypePathResponse       FrameType = 0x1b
	TypeConnectionClose    FrameType = 0x1c
	TypeHandshakeDone      FrameType = 0x1e
	TypeImmediateAck       FrameType = 0x1f
	TypeResetStreamAt      FrameType = 0x24
	TypeDatagram           FrameType = 0x30
	TypeAckFrequency       FrameType = 0xaf

	TypePathAck                FrameType = 0x3e
	TypePathAbandon            FrameType = 0x3e75
	TypePathStatus             FrameType = 0x3e76
	TypePathNewConnectionID    FrameType = 0x3e78
	TypePathRetireConnectionID FrameType = 0x3e79
	TypeMaxPathID              FrameType = 0x3e7a
	TypePathsBlocked           FrameType = 0x3e7b
	TypePathCIDsBlocked        FrameType = 0x3e7c
)

// Multipath reports whether t belongs to the multipath extension.
func (t FrameType) Multipath() bool {
	return t&^1 == TypePathAck || t >= TypePathAbandon && t <= TypePathCIDsBlocked
}

// AckEliciting reports whether a packet with such a frame must be acknowledged.
func (t FrameType) AckEliciting() bool {
	return t != TypePadding && t&^1 != TypeAck && t&^1 != TypePathAck && t&^1 != TypeConnectionClose
}

// Probing reports whether such a frame can arrive from a new address without
// moving the path there.
// https://www.rfc-editor.org/rfc/rfc9000#section-9.1
func (t FrameType) Probing() bool {
	return t == TypePadding || t == TypePathChallenge || t == TypePathResponse ||
		t == TypeNewConnectionID || t == TypePathNewConnectionID
}

// AllowedIn reports whether a packet of type p may carry such a frame.
// https://www.rfc-editor.org/rfc/rfc9000#section-12.4
func (t FrameType) AllowedIn(p Type) bool {
	if p == OneRTT {
		return true
	}
	switch t {
	case TypePadding, TypePing, TypeConnectionClose:
		return true
	case TypeAck, TypeAck + 1, TypeCrypto:
		return p != ZeroRTT
	case TypeNewToken, TypePathResponse, TypeRetireConnectionID, TypeHandshakeDone,
		TypeAckFrequency, TypeImmediateAck:
		return false
	}
	return p == ZeroRTT && !t.Multipath()
}

// appendFrame appends a frame type and the integers that follow it.
func appendFrame(b []byte, t FrameType, fields ...uint64) []byte {
	return appendVarints(AppendVarint(b, uint64(t)), fields...)
}

// plus returns the variant after t if next is set.
func (t FrameType) plus(next bool) FrameType {
	if next {
		return t + 1
	}
	return t
}
