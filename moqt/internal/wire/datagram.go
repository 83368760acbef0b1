package wire

// The bits of a datagram's type.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-object-datagram
const (
	datagramProperties      = 0x01
	datagramEndOfGroup      = 0x02
	datagramZeroID          = 0x04
	datagramDefaultPriority = 0x08
	datagramStatus          = 0x20

	datagramBits = 0x2f
)

// AppendDatagram appends what precedes the payload.
func (d Draft) AppendDatagram(to []byte, alias uint64, o *Object) []byte {
	b := builder{to, d}
	hasProperties := b.hasProperties(o.Properties)
	hasStatus := o.Size == 0 && (o.Status != Normal || !o.EndOfGroup)
	typ := bit(hasProperties, datagramProperties) | bit(o.EndOfGroup && !hasStatus, datagramEndOfGroup) |
		bit(o.ID == 0, datagramZeroID) | bit(o.DefaultPriority, datagramDefaultPriority) | bit(hasStatus, datagramStatus)
	b = b.varint(typ).varint(alias).varint(o.Group)
	if o.ID != 0 {
		b = b.varint(o.ID)
	}
	if !o.DefaultPriority {
		b = b.uint8(o.Priority)
	}
	if hasProperties {
		b = b.objectProperties(o.Properties)
	}
	if hasStatus {
		b = b.varint(uint64(o.Status))
	}
	return b.b
}

// ParseDatagram fills in o, whose payload is the last o.Size bytes of b, and
// returns the alias. It returns [ErrPadding] for a datagram without an object.
func (d Draft) ParseDatagram(b []byte, o *Object) (uint64, error) {
	r := Reader{B: b, draft: d}
	typ := r.Varint()
	switch {
	case typ == datagramPadding && d >= Draft18:
		return 0, ErrPadding
	case typ&^datagramBits != 0 || typ&datagramStatus != 0 && typ&datagramEndOfGroup != 0:
		return 0, Violation("datagram type %#x is unknown", typ)
	}
	alias := r.Varint()
	*o = Object{
		Group: r.Varint(), Datagram: true,
		EndOfGroup: typ&datagramEndOfGroup != 0, DefaultPriority: typ&datagramDefaultPriority != 0,
	}
	if typ&datagramZeroID == 0 {
		o.ID = r.Varint()
	}
	if !o.DefaultPriority {
		o.Priority = r.Uint8()
	}
	if typ&datagramProperties != 0 {
		if o.Properties = r.objectProperties(); o.Properties == nil {
			r.Fail(Violation("a datagram announces properties and has none"))
		}
	}
	if typ&datagramStatus != 0 {
		r.status(o)
	} else {
		o.Size = uint64(len(r.Rest()))
	}
	return alias, r.finish(ProtocolViolation, "a datagram")
}
