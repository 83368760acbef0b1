package packet

import (
	"encoding/binary"
	"errors"
)

// A Version is a version of QUIC.
type Version uint32

// The versions that Plait speaks.
const (
	Version1 Version = 1
	Version2 Version = 0x6b3343cf // RFC 9369
)

// Known reports whether this package can parse v's packets.
func (v Version) Known() bool { return v == Version1 || v == Version2 }

// A Type is a kind of packet.
type Type uint8

// The packet types. The first four are in the order of version 1's type bits.
const (
	Initial Type = iota
	ZeroRTT
	Handshake
	Retry
	OneRTT
	VersionNegotiation
	// UnknownVersion is a long header of which only the connection IDs can be read.
	UnknownVersion
)

// MinDatagramSize is what every path must carry, and what datagrams with
// Initial packets or path probes are padded to.
// https://www.rfc-editor.org/rfc/rfc9000#section-14
const MinDatagramSize = 1200

const (
	longBit     = 0x80
	fixedBit    = 0x40
	keyPhaseBit = 0x04
	retryTagLen = 16
)

// ErrHeader reports bytes that are not a packet header.
var ErrHeader = errors.New("malformed packet header")

// A Header is what can be read of a packet before its protection is removed.
// https://www.rfc-editor.org/rfc/rfc9000#section-17
type Header struct {
	Type         Type
	Version      Version
	Dest, Source []byte
	// Token is an Initial's or a Retry's.
	Token []byte
	// Offset is where the packet number starts, or else a Retry's integrity tag
	// or the list of versions.
	Offset int
	// Len is the size of the packet. More may follow it in the datagram.
	Len int
}

// IsLong reports whether a packet that starts with first has a long header.
func IsLong(first byte) bool { return first&longBit != 0 }

// Parse reads the header that b starts with. A short header's connection ID is
// destLen bytes long.
func (h *Header) Parse(b []byte, destLen int) error {
	if len(b) == 0 || IsLong(b[0]) {
		c := cursor{rest: b}
		first := byte(c.uint(1))
		*h = Header{Len: len(b), Version: Version(c.uint(4)), Dest: c.bytes(c.uint(1)), Source: c.bytes(c.uint(1))}
		if h.parseLong(&c, first); c.bad {
			return ErrHeader
		}
		return nil
	}
	offset := 1 + destLen
	if len(b) < offset || b[0]&fixedBit == 0 {
		return ErrHeader
	}
	*h = Header{Type: OneRTT, Dest: b[1:offset:offset], Offset: offset, Len: len(b)}
	return nil
}

func (h *Header) parseLong(c *cursor, first byte) {
	h.Offset = h.Len - len(c.rest)
	switch {
	case h.Version == 0:
		h.Type = VersionNegotiation
		c.require(len(c.rest)%4 == 0)
		return
	case !h.Version.Known():
		h.Type = UnknownVersion
		return
	}
	c.require(first&fixedBit != 0 && len(h.Dest) <= MaxConnIDLen && len(h.Source) <= MaxConnIDLen)
	h.Type = Type(first>>4-h.Version.typeShift()) & 3
	switch h.Type {
	case Retry:
		h.Token = c.bytes(uint64(max(len(c.rest)-retryTagLen, 0)))
		h.Offset += len(h.Token)
		c.require(len(h.Token) > 0)
		return
	case Initial:
		h.Token = c.prefixed()
	}
	length := c.varint()
	h.Offset = h.Len - len(c.rest)
	h.Len = h.Offset + len(c.bytes(length))
}

// typeShift is how far v rotates the type bits.
// https://www.rfc-editor.org/rfc/rfc9369#section-3.2
func (v Version) typeShift() byte {
	if v == Version2 {
		return 1
	}
	return 0
}

// Append appends a long header, of a Retry up to its tag, and of any other type
// up to and including number, with a length for [SetLength] to fill in.
func (h *Header) Append(b []byte, number uint64, numberLen int) []byte {
	first := longBit | fixedBit | (byte(h.Type)+h.Version.typeShift())&3<<4
	if h.Type == Retry {
		return append(h.appendInvariants(b, first), h.Token...)
	}
	b = h.appendInvariants(b, first|byte(numberLen-1))
	if h.Type == Initial {
		b = appendPrefixed(b, h.Token)
	}
	return appendNumber(append(b, 0, 0), number, numberLen)
}

func (h *Header) appendInvariants(b []byte, first byte) []byte {
	b = binary.BigEndian.AppendUint32(append(b, first), uint32(h.Version))
	return appendShortPrefixed(appendShortPrefixed(b, h.Dest), h.Source)
}

// SetLength completes the long header of a packet of size bytes, under 16 KiB,
// whose number starts at offset.
func SetLength(header []byte, offset, size int) {
	binary.BigEndian.PutUint16(header[offset-2:], 0x4000|uint16(size-offset))
}

// AppendShortHeader appends the header of a 1-RTT packet.
func AppendShortHeader(b, dest []byte, keyPhase bool, number uint64, numberLen int) []byte {
	first := fixedBit | byte(numberLen-1)
	if keyPhase {
		first |= keyPhaseBit
	}
	return appendNumber(append(append(b, first), dest...), number, numberLen)
}

// KeyPhase returns the key phase in the unprotected first byte of a 1-RTT packet.
func KeyPhase(first byte) bool { return first&keyPhaseBit != 0 }

// ReservedBitsSet reports whether an unprotected first byte breaks the protocol.
func ReservedBitsSet(first byte) bool {
	if IsLong(first) {
		return first&0x0c != 0
	}
	return first&0x18 != 0
}

// AppendVersionNegotiation appends the answer to a packet with header h.
// https://www.rfc-editor.org/rfc/rfc9000#section-17.2.1
func AppendVersionNegotiation(b []byte, h *Header, versions []Version) []byte {
	reply := Header{Dest: h.Source, Source: h.Dest}
	return appendVersions(reply.appendInvariants(b, longBit|fixedBit), versions)
}

// ParseVersions decodes a list of versions.
func ParseVersions(b []byte) []Version {
	versions := make([]Version, len(b)/4)
	for i := range versions {
		versions[i] = Version(binary.BigEndian.Uint32(b[4*i:]))
	}
	return versions
}

func appendVersions(b []byte, versions []Version) []byte {
	for _, v := range versions {
		b = binary.BigEndian.AppendUint32(b, uint32(v))
	}
	return b
}
