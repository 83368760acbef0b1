package h3

import (
	"encoding/binary"
	"strings"
	"unicode/utf8"

	"github.com/plait-quic/plait/packet"
)

// The types of capsules.
const (
	CapsuleDatagram = 0x00
	CapsuleClose    = 0x2843
	CapsuleDrain    = 0x78ae

	capsuleMaxStreamData     = 0x190b4d3e
	capsuleStreamDataBlocked = 0x190b4d42
)

const maxReason, maxDatagramCapsule = 1024, 64 << 10

// CapsuleMode says what to do with a capsule. Those of flow control count as
// unknown, since that is never enabled.
func CapsuleMode(kind, size uint64) (Mode, *Error) {
	switch {
	case kind == CapsuleClose && (size < 4 || size > 4+maxReason), kind == CapsuleDrain && size > 0:
		return Skip, malformed("a capsule has the wrong size")
	case kind == capsuleMaxStreamData, kind == capsuleStreamDataBlocked:
		// https://datatracker.ietf.org/doc/html/draft-ietf-webtrans-http3#name-data-limits
		return Skip, malformed("a capsule is HTTP/2's")
	case kind == CapsuleClose, kind == CapsuleDrain, kind == CapsuleDatagram && size <= maxDatagramCapsule:
		return Whole, nil
	}
	return Skip, nil
}

// AppendCapsule appends a DATA frame with one capsule.
func AppendCapsule(b []byte, kind uint64, body []byte) []byte {
	return AppendRecord(b, FrameData, AppendRecord(nil, kind, body))
}

// CloseBody returns that of WT_CLOSE_SESSION, with as much of the reason as fits.
// https://datatracker.ietf.org/doc/html/draft-ietf-webtrans-http3#name-session-termination
func CloseBody(code uint32, reason string) []byte {
	reason = strings.ToValidUTF8(reason, "\uFFFD")
	reason = strings.ToValidUTF8(reason[:min(len(reason), maxReason)], "")
	return append(binary.BigEndian.AppendUint32(nil, code), reason...)
}

// ParseClose parses a body whose size CapsuleMode has passed.
func ParseClose(p []byte) (code uint32, reason string, err *Error) {
	if !utf8.Valid(p[4:]) {
		return 0, "", malformed("the reason for closing is not UTF-8")
	}
	return binary.BigEndian.Uint32(p), string(p[4:]), nil
}

// ParseDatagram splits an HTTP/3 datagram into its request's stream and its payload.
// https://www.rfc-editor.org/rfc/rfc9297#section-2.1
func ParseDatagram(p []byte) (stream uint64, payload []byte, err *Error) {
	quarter, n := packet.ReadVarint(p)
	if n == 0 || quarter >= 1<<60 {
		return 0, nil, DatagramError.Because("a datagram names no stream")
	}
	return 4 * quarter, p[n:], nil
}
