package wire

import "math"

// unparsable stands for object properties that could not be transcoded. It is as
// malformed as they were, so the fault is the track's and not the session's.
var unparsable = []byte{PropertyImmutable}

// transcode appends the pairs of r, immutable ones included, with the builder's
// integers. It leaves out what those cannot say, and in a track's properties a
// timeout of zero, which means none. Draft 16 forbids it, yet LAPS sends it.
func (b builder) transcode(r *Reader, track, nested bool) builder {
	var previous uint64
	for p := (Pair{}); r.Pair(&p); {
		if max(p.Type-previous, p.Value) > b.draft.MaxInt() {
			continue
		}
		if track && p.Type == PropertyObjectTimeout && p.Value == 0 {
			continue
		}
		before := b
		if p.Type != PropertyImmutable || nested {
			b = b.pair(&p, previous)
		} else {
			inner := Reader{B: p.Bytes, draft: r.draft}
			b = b.varint(p.Type - previous)
			start := len(b.b)
			b = b.transcode(&inner, track, true)
			r.adopt(&inner, KeyValueFormatting, "an immutable property")
			if len(b.b)-start > math.MaxUint16 {
				b = before
				continue
			}
			b = b.sized(start)
		}
		previous = p.Type
	}
	return b
}

func (b builder) trackProperties(properties []byte) builder {
	if b.draft != Draft16 {
		return b.raw(properties)
	}
	return b.transcode(&Reader{B: properties}, true, false)
}

// trackProperties takes the properties that end a message.
func (r *Reader) trackProperties() []byte {
	var properties []byte
	if r.draft == Draft16 {
		properties = builder{}.transcode(r, true, false).b
	} else {
		properties = r.Rest()
	}
	if err := CheckTrackProperties(properties); err != nil {
		r.Fail(err)
	}
	return properties
}

// objectProperties appends properties after their length.
func (b builder) objectProperties(properties []byte) builder {
	if b.draft != Draft16 {
		return b.bytes(properties)
	}
	return b.transcode(&Reader{B: properties}, false, false).sized(len(b.b))
}

// hasProperties reports whether any of the properties would be sent.
func (b builder) hasProperties(properties []byte) bool {
	if b.draft != Draft16 {
		return len(properties) > 0
	}
	return len(b.transcode(&Reader{B: properties}, false, false).b) > len(b.b)
}

func (r *Reader) objectProperties() []byte {
	const what = "an object's properties"
	if r.draft != Draft16 {
		return r.Bytes(what, MaxPropertiesSize)
	}
	// No integer is more than twice as long in draft 16.
	in := Reader{B: r.Bytes(what, 2*MaxPropertiesSize), draft: Draft16}
	if in.B == nil {
		return nil
	}
	properties := builder{b: make([]byte, 0, len(in.B))}.transcode(&in, false, false).b
	switch {
	case in.Err != nil || len(properties) == 0:
		return unparsable
	case len(properties) > MaxPropertiesSize:
		r.Fail(Violation("%s of %d bytes exceed %d", what, len(properties), MaxPropertiesSize))
	}
	return properties
}
