package wire

import "math"

// unparsable stands for properties that could not be transcoded. It is as
// malformed as they were, and so meets the same checks.
var unparsable = []byte{PropertyImmutable}

// transcode appends the pairs of r, immutable ones included, with the builder's
// integers. It leaves out what those cannot say, and in a track's properties a
// timeout of zero, which means none. Draft 16 forbids it, yet LAPS sends it.
func (b builder) transcode(r Reader, track, nested bool) (_ builder, wellFormed bool) {
	var previous uint64
	for p := (Pair{}); r.Pair(&p); {
		switch {
		case max(p.Type-previous, p.Value) > b.draft.MaxInt(), track && p.Type == PropertyObjectTimeout && p.Value == 0:
			continue
		case p.Type != PropertyImmutable || nested:
			b = b.pair(&p, previous)
		default:
			start := b.varint(p.Type - previous)
			end, ok := start.transcode(Reader{B: p.Bytes, draft: r.draft}, track, true)
			if !ok {
				return b, false
			}
			if len(end.b)-len(start.b) > math.MaxUint16 {
				continue
			}
			b = end.sized(len(start.b))
		}
		previous = p.Type
	}
	return b, r.Err == nil
}

// own appends properties that have been checked.
func (b builder) own(properties []byte, track bool) builder {
	b, _ = b.transcode(Reader{B: properties}, track, false)
	return b
}

// adopted returns the properties of a peer of draft 16.
func adopted(properties []byte, track bool) []byte {
	if properties == nil {
		return nil
	}
	b, ok := builder{b: make([]byte, 0, len(properties))}.transcode(Reader{B: properties, draft: Draft16}, track, false)
	switch {
	case !ok:
		return unparsable
	case len(b.b) == 0:
		return nil
	}
	return b.b
}

func (b builder) trackProperties(properties []byte) builder {
	if b.draft != Draft16 {
		return b.raw(properties)
	}
	return b.own(properties, true)
}

// trackProperties takes the properties that end a message.
func (r *Reader) trackProperties() []byte {
	properties := r.Rest()
	if r.draft == Draft16 {
		properties = adopted(properties, true)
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
	return b.own(properties, false).sized(len(b.b))
}

// hasProperties reports whether any of the properties would be sent.
func (b builder) hasProperties(properties []byte) bool {
	if b.draft != Draft16 {
		return len(properties) > 0
	}
	return len(b.own(properties, false).b) > len(b.b)
}

func (r *Reader) objectProperties() []byte {
	const what = "an object's properties"
	if r.draft != Draft16 {
		return r.Bytes(what, MaxPropertiesSize)
	}
	// No integer is more than twice as long in draft 16.
	properties := adopted(r.Bytes(what, 2*MaxPropertiesSize), false)
	if len(properties) > MaxPropertiesSize {
		r.Fail(Violation("%s of %d bytes exceed %d", what, len(properties), MaxPropertiesSize))
	}
	return properties
}
