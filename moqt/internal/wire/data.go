package wire

// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-unidirectional-stream-types
const (
	streamFetch     = 0x05
	streamPadding   = 0x132b3e28
	datagramPadding = 0x132b3e29
)

// The bits of a subgroup stream's type.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-subgroup-header
const (
	subgroupProperties      = 0x01
	subgroupIDFromFirst     = 0x02
	subgroupIDPresent       = 0x04
	subgroupEndOfGroup      = 0x08
	subgroupAlways          = 0x10
	subgroupDefaultPriority = 0x20
	subgroupFirstObject     = 0x40

	subgroupIDReserved = subgroupIDFromFirst | subgroupIDPresent
)

// The serialization flags of a fetched object.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-fetch-header
const (
	fetchSameSubgroup    = 0x01
	fetchNextSubgroup    = 0x02
	fetchSubgroupPresent = 0x03
	fetchObjectID        = 0x04
	fetchGroupID         = 0x08
	fetchPriority        = 0x10
	fetchProperties      = 0x20
	fetchDatagram        = 0x40

	fetchEndOfGap     = 0x8c
	fetchEndOfUnknown = 0x10c
)

// AppendHeader appends the start of a data stream.
func (d Draft) AppendHeader(to []byte, s *Stream) []byte {
	b := builder{to, d}
	if s.Kind == FetchStream {
		return b.varint(streamFetch).varint(s.Request).b
	}
	typ := subgroupAlways | bit(!s.NoProperties, subgroupProperties) | bit(s.Subgroup != 0, subgroupIDPresent) |
		bit(s.EndOfGroup, subgroupEndOfGroup) | bit(s.DefaultPriority, subgroupDefaultPriority) |
		bit(s.FirstObject && d >= Draft18, subgroupFirstObject)
	b = b.varint(typ).varint(s.Alias).varint(s.Group)
	if s.Subgroup != 0 {
		b = b.varint(s.Subgroup)
	}
	if !s.DefaultPriority {
		b = b.uint8(s.Priority)
	}
	return b.b
}

// ParseHeader reads the start of a unidirectional stream. The control stream's
// type is part of its SETUP, so it is left in place.
func (d Draft) ParseHeader(b []byte, s *Stream) (int, error) {
	r := Reader{B: b, draft: d}
	var header Stream
	switch typ := r.Varint(); {
	case d == Draft16 && typ >= subgroupFirstObject:
		r.Fail(Violation("stream type %#x is unknown", typ))
	case typ == typeSetup:
		header.Kind, r.B = ControlStream, b
	case typ == streamPadding:
		header.Kind = PaddingStream
	case typ == streamFetch:
		header = Stream{Kind: FetchStream, Request: r.Varint()}
	case typ < 0x80 && typ&subgroupAlways != 0 && typ&subgroupIDReserved != subgroupIDReserved:
		header = Stream{
			Kind: SubgroupStream, Alias: r.Varint(), Group: r.Varint(),
			NoProperties:    typ&subgroupProperties == 0,
			idFromFirst:     typ&subgroupIDFromFirst != 0,
			EndOfGroup:      typ&subgroupEndOfGroup != 0,
			DefaultPriority: typ&subgroupDefaultPriority != 0,
			FirstObject:     typ&subgroupFirstObject != 0,
		}
		if typ&subgroupIDPresent != 0 {
			header.Subgroup = r.Varint()
		}
		if !header.DefaultPriority {
			header.Priority = r.Uint8()
		}
	case r.Err == nil:
		r.Fail(Violation("stream type %#x is unknown", typ))
	}
	if r.Err != nil {
		return 0, r.Err
	}
	*s = header
	return len(b) - len(r.B), nil
}

// AppendObject appends what precedes a payload on a data stream.
func (d Draft) AppendObject(to []byte, s *Stream, o *Object) []byte {
	b := builder{to, d}
	if s.Kind == FetchStream {
		return b.fetched(s, o).b
	}
	delta := o.ID
	if s.started {
		delta -= s.id + 1
	}
	s.id, s.started = o.ID, true
	if b = b.varint(delta); !s.NoProperties {
		b = b.objectProperties(o.Properties)
	}
	if b = b.varint(o.Size); o.Size == 0 {
		b = b.varint(uint64(o.Status))
	}
	return b.b
}

func (b builder) fetched(s *Stream, o *Object) builder {
	// The end of a range spells its location out: it has no flags with which to
	// say "the same group", and a delta cannot be zero groups.
	switch o.Status {
	case EndOfGap, Unknown:
		s.Group, s.id, s.started = o.Group, o.ID, true
		flags := bit(o.Status == EndOfGap, fetchEndOfGap) | bit(o.Status == Unknown, fetchEndOfUnknown)
		return b.varint(flags).varint(o.Group).varint(o.ID).varint(0)
	}
	newGroup := !s.started || o.Group != s.Group
	hasID := newGroup || o.ID != s.id+1
	hasSubgroup := !o.Datagram     // even when zero, since imquic reads one regardless
	absolute := b.draft == Draft16 // later drafts send deltas
	hasPriority := !s.hasPriority || o.Priority != s.Priority
	b = b.varint(bit(newGroup, fetchGroupID) | bit(hasID, fetchObjectID) | bit(hasSubgroup, fetchSubgroupPresent) |
		bit(hasPriority, fetchPriority) | bit(len(o.Properties) > 0, fetchProperties) | bit(o.Datagram, fetchDatagram))
	switch {
	case !s.started || newGroup && absolute:
		b = b.varint(o.Group)
	case newGroup && s.Descending:
		b = b.varint(s.Group - o.Group - 1)
	case newGroup:
		b = b.varint(o.Group - s.Group - 1)
	}
	if hasSubgroup {
		b = b.varint(o.Subgroup)
	}
	if newGroup || hasID && absolute {
		b = b.varint(o.ID)
	} else if hasID {
		b = b.varint(o.ID - s.id)
	}
	if hasPriority {
		b = b.uint8(o.Priority)
	}
	if len(o.Properties) > 0 {
		b = b.objectProperties(o.Properties)
	}
	s.Group, s.id, s.Priority, s.started, s.hasPriority = o.Group, o.ID, o.Priority, true, true
	return b.varint(o.Size)
}

// ParseObject reads what precedes a payload on a data stream. The properties may
// alias b.
func (d Draft) ParseObject(b []byte, s *Stream, o *Object) (int, error) {
	r, after := Reader{B: b, draft: d}, *s
	var object Object
	if s.Kind == FetchStream {
		object = r.fetched(&after)
	} else {
		object = r.subgroupObject(&after)
	}
	if r.Err != nil {
		return 0, r.Err
	}
	after.id, after.started = object.ID, true
	*s, *o = after, object
	return len(b) - len(r.B), nil
}

func (r *Reader) subgroupObject(s *Stream) Object {
	o := Object{Group: s.Group, ID: r.Varint(), Priority: s.Priority, DefaultPriority: s.DefaultPriority}
	if s.started {
		o.ID = r.add(r.add(s.id, 1), o.ID)
	} else if s.idFromFirst {
		s.Subgroup = o.ID
	}
	// Draft 16 has no other way to tell that nothing precedes.
	s.FirstObject = s.FirstObject || o.ID == 0
	o.Subgroup = s.Subgroup
	if !s.NoProperties {
		o.Properties = r.objectProperties()
	}
	if o.Size = r.Varint(); o.Size == 0 {
		r.status(&o)
	}
	return o
}

func (r *Reader) fetched(s *Stream) Object {
	flags := r.Varint()
	switch {
	case flags == fetchEndOfGap || flags == fetchEndOfUnknown:
		o := Object{Group: r.Varint(), ID: r.Varint(), Status: Unknown}
		if flags == fetchEndOfGap {
			o.Status = EndOfGap
		}
		if o.ID == r.draft.MaxInt() { // where it saturates
			o.ID = WholeGroup
		}
		if r.Varint() != 0 {
			r.Fail(Violation("the end of a range has a payload"))
		}
		s.Group = o.Group
		return o
	case flags >= 0x80:
		r.Fail(Violation("serialization flags %#x are unknown", flags))
	}
	o := Object{Datagram: flags&fetchDatagram != 0}
	subgroupMode := bit(!o.Datagram, flags&fetchSubgroupPresent)
	if !s.started && flags&(fetchGroupID|fetchObjectID) != fetchGroupID|fetchObjectID ||
		!s.hasPriority && flags&fetchPriority == 0 ||
		!s.hasSubgroup && (subgroupMode == fetchSameSubgroup || subgroupMode == fetchNextSubgroup) {
		r.Fail(Violation("a fetched object refers to a prior one, and there is none"))
	}
	if flags&fetchGroupID != 0 {
		s.Group = r.fetchedGroup(s)
	}
	switch subgroupMode {
	case fetchSameSubgroup:
		o.Subgroup = s.Subgroup
	case fetchNextSubgroup:
		o.Subgroup = r.add(s.Subgroup, 1)
	case fetchSubgroupPresent:
		o.Subgroup = r.Varint()
	}
	switch {
	case flags&fetchObjectID == 0:
		o.ID = r.add(s.id, 1)
	case flags&fetchGroupID == 0 && r.draft != Draft16:
		o.ID = r.add(s.id, r.Varint())
	default:
		o.ID = r.Varint()
	}
	if flags&fetchPriority != 0 {
		s.Priority = r.Uint8()
	}
	if flags&fetchProperties != 0 {
		o.Properties = r.objectProperties()
	}
	o.Group, o.Priority, o.Size = s.Group, s.Priority, r.Varint()
	s.Subgroup, s.hasSubgroup, s.hasPriority = o.Subgroup, true, true
	return o
}

func (r *Reader) fetchedGroup(s *Stream) uint64 {
	switch delta := r.Varint(); {
	case !s.started || r.draft == Draft16:
		return delta
	case !s.Descending:
		return r.add(r.add(s.Group, 1), delta)
	case delta < s.Group:
		return s.Group - delta - 1
	}
	r.Fail(Violation("a group ID falls below zero"))
	return 0
}

// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-object-status
func (r *Reader) status(o *Object) {
	switch v := r.Varint(); {
	case v == uint64(Normal):
	case v != uint64(EndOfGroup) && v != uint64(EndOfTrack):
		r.Fail(Violation("object status %#x is unknown", v))
	case len(o.Properties) > 0:
		r.Fail(Violation("an object with status %#x has properties", v))
	default:
		o.Status = Status(v)
	}
}
