package packet

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
)

// Params are one endpoint's transport parameters. Start from [DefaultParams]:
// those with a default are not sent while they have it, and those held by
// pointer are not sent while nil.
// https://www.rfc-editor.org/rfc/rfc9000#section-18.2
type Params struct {
	MaxIdleTimeout    uint64 // milliseconds
	MaxUDPPayloadSize uint64
	AckDelayExponent  uint64
	MaxAckDelay       uint64 // milliseconds
	ActiveConnIDLimit uint64

	MaxData                 uint64
	MaxStreamDataBidiLocal  uint64
	MaxStreamDataBidiRemote uint64
	MaxStreamDataUni        uint64
	MaxStreamsBidi          uint64
	MaxStreamsUni           uint64

	DisableActiveMigration bool
	InitialSourceID        *ConnID

	// Only a server sends these.
	OriginalDestID   *ConnID
	RetrySourceID    *ConnID
	ResetToken       *ResetToken
	PreferredAddress *PreferredAddress

	// Extensions.
	MaxDatagramFrameSize uint64
	MaxPathID            *uint64
	MinAckDelay          *uint64 // microseconds
	ResetStreamAt        bool
	// Versions is the chosen version followed by the available ones (RFC 9368).
	Versions []Version
}

// A PreferredAddress is where a server asks its client to move after the
// handshake. Either address may be missing.
type PreferredAddress struct {
	IPv4, IPv6 netip.AddrPort
	ID         ConnID
	Token      ResetToken
}

// DefaultParams returns the parameters of an endpoint that sent none.
func DefaultParams() Params {
	return Params{MaxUDPPayloadSize: 65527, AckDelayExponent: 3, MaxAckDelay: 25, ActiveConnIDLimit: 2}
}

const (
	paramOriginalDestID   = 0x00
	paramResetToken       = 0x02
	paramDisableMigration = 0x0c
	paramPreferredAddress = 0x0d
	paramInitialSourceID  = 0x0f
	paramRetrySourceID    = 0x10
	paramVersions         = 0x11
	paramResetStreamAt    = 0x1d
	paramMaxPathID        = 0x3e
	paramMinAckDelay      = 0xff04de1b
)

// An intParam is a parameter that is one integer with a default.
type intParam struct {
	id       uint64
	value    *uint64
	min, max uint64
}

func (p *Params) integers() [12]intParam {
	return [...]intParam{
		{0x01, &p.MaxIdleTimeout, 0, MaxVarint},
		{0x03, &p.MaxUDPPayloadSize, MinDatagramSize, MaxVarint},
		{0x04, &p.MaxData, 0, MaxVarint},
		{0x05, &p.MaxStreamDataBidiLocal, 0, MaxVarint},
		{0x06, &p.MaxStreamDataBidiRemote, 0, MaxVarint},
		{0x07, &p.MaxStreamDataUni, 0, MaxVarint},
		{0x08, &p.MaxStreamsBidi, 0, MaxStreamCount},
		{0x09, &p.MaxStreamsUni, 0, MaxStreamCount},
		{0x0a, &p.AckDelayExponent, 0, 20},
		{0x0b, &p.MaxAckDelay, 0, 1<<14 - 1},
		{0x0e, &p.ActiveConnIDLimit, 2, MaxVarint},
		{0x20, &p.MaxDatagramFrameSize, 0, MaxVarint},
	}
}

// Append appends the parameters' encoding.
func (p *Params) Append(b []byte) []byte {
	add := func(id uint64, value []byte) { b = appendPrefixed(AppendVarint(b, id), value) }
	addInt := func(id uint64, v *uint64) {
		if v != nil {
			b = appendVarints(b, id, uint64(VarintLen(*v)), *v)
		}
	}
	addID := func(id uint64, connID *ConnID) {
		if connID != nil {
			add(id, connID.Bytes())
		}
	}
	defaults := DefaultParams()
	unsent := defaults.integers()
	for i, param := range p.integers() {
		if *param.value != *unsent[i].value {
			addInt(param.id, param.value)
		}
	}
	addInt(paramMaxPathID, p.MaxPathID)
	addInt(paramMinAckDelay, p.MinAckDelay)
	addID(paramOriginalDestID, p.OriginalDestID)
	addID(paramInitialSourceID, p.InitialSourceID)
	addID(paramRetrySourceID, p.RetrySourceID)
	if p.ResetToken != nil {
		add(paramResetToken, p.ResetToken[:])
	}
	if p.DisableActiveMigration {
		add(paramDisableMigration, nil)
	}
	if p.PreferredAddress != nil {
		add(paramPreferredAddress, p.PreferredAddress.encode())
	}
	if p.ResetStreamAt {
		add(paramResetStreamAt, nil)
	}
	if len(p.Versions) > 0 {
		add(paramVersions, appendVersions(nil, p.Versions))
	}
	return b
}

// ParseParams decodes the parameters of a server or of a client.
func ParseParams(b []byte, fromServer bool) (Params, error) {
	p := DefaultParams()
	seen := map[uint64]bool{}
	for c := (cursor{rest: b}); len(c.rest) > 0; {
		id := c.varint()
		value := cursor{rest: c.prefixed()}
		p.parse(id, &value)
		if c.bad || value.bad || len(value.rest) > 0 || seen[id] {
			return p, TransportParameterError.Because(fmt.Sprintf("bad or repeated transport parameter %#x", id))
		}
		seen[id] = true
	}
	if !fromServer && (seen[paramOriginalDestID] || seen[paramRetrySourceID] ||
		seen[paramResetToken] || seen[paramPreferredAddress]) {
		return p, TransportParameterError.Because("a client sent a server's transport parameter")
	}
	if p.MinAckDelay != nil && *p.MinAckDelay > 1000*p.MaxAckDelay {
		return p, TransportParameterError.Because("min_ack_delay exceeds max_ack_delay")
	}
	return p, nil
}

func (p *Params) parse(id uint64, c *cursor) {
	switch id {
	case paramOriginalDestID:
		p.OriginalDestID = new(c.connID(uint64(len(c.rest))))
	case paramInitialSourceID:
		p.InitialSourceID = new(c.connID(uint64(len(c.rest))))
	case paramRetrySourceID:
		p.RetrySourceID = new(c.connID(uint64(len(c.rest))))
	case paramResetToken:
		p.ResetToken = new(ResetToken)
		copy(p.ResetToken[:], c.bytes(uint64(len(p.ResetToken))))
	case paramDisableMigration:
		p.DisableActiveMigration = true
	case paramResetStreamAt:
		p.ResetStreamAt = true
	case paramPreferredAddress:
		p.PreferredAddress = parsePreferredAddress(c)
	case paramVersions:
		// https://www.rfc-editor.org/rfc/rfc9368#section-4
		c.require(len(c.rest) > 0 && len(c.rest)%4 == 0)
		p.Versions = ParseVersions(c.remainder())
		c.require(!slices.Contains(p.Versions, 0))
	case paramMaxPathID:
		p.MaxPathID = new(c.varint())
		c.require(*p.MaxPathID <= PathIDLimit)
	case paramMinAckDelay:
		p.MinAckDelay = new(c.varint())
	default:
		for _, param := range p.integers() {
			if param.id == id {
				*param.value = c.varint()
				c.require(param.min <= *param.value && *param.value <= param.max)
				return
			}
		}
		c.remainder()
	}
}

func (a *PreferredAddress) encode() []byte {
	b := appendAddress(appendAddress(nil, a.IPv4, 4), a.IPv6, 16)
	return append(appendShortPrefixed(b, a.ID.Bytes()), a.Token[:]...)
}

func appendAddress(b []byte, a netip.AddrPort, size int) []byte {
	ip := make([]byte, size)
	copy(ip, a.Addr().AsSlice())
	return binary.BigEndian.AppendUint16(append(b, ip...), a.Port())
}

func parsePreferredAddress(c *cursor) *PreferredAddress {
	a := &PreferredAddress{IPv4: c.address(4), IPv6: c.address(16), ID: c.connID(c.uint(1))}
	copy(a.Token[:], c.bytes(uint64(len(a.Token))))
	c.require(a.ID.Len() > 0)
	return a
}

func (c *cursor) address(size uint64) netip.AddrPort {
	ip, _ := netip.AddrFromSlice(c.bytes(size))
	port := uint16(c.uint(2))
	if ip.IsUnspecified() || port == 0 {
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(ip, port)
}
