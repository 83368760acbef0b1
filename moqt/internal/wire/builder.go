package wire

import (
	"slices"
	"strings"
)

// A builder appends fields in the order of a message's definition.
type builder struct {
	b     []byte
	draft Draft
}

func (b builder) varint(v uint64) builder {
	if b.draft == Draft16 {
		return builder{appendQUICVarint(b.b, v), b.draft}
	}
	return builder{AppendVarint(b.b, v), b.draft}
}

func (b builder) uint8(v uint8) builder       { return builder{append(b.b, v), b.draft} }
func (b builder) raw(p []byte) builder        { return builder{append(b.b, p...), b.draft} }
func (b builder) bytes(p []byte) builder      { return b.varint(uint64(len(p))).raw(p) }
func (b builder) text(s string) builder       { return b.bytes([]byte(s)) }
func (b builder) flag(set bool) builder       { return b.uint8(uint8(bit(set, 1))) }
func (b builder) location(l Location) builder { return b.varint(l.Group).varint(l.Object) }
func (b builder) head(h *RequestHead) builder { return b.varint(h.ID).namespace(h.Namespace) }

// end appends the end of a fetch: the last object plus one, or zero for all.
func (b builder) end(l Location) builder {
	if limit := b.draft.MaxInt(); l.Object >= limit || l.Group > limit {
		return b.varint(l.Group).varint(0)
	}
	return b.varint(l.Group).varint(l.Object + 1)
}

// insert puts an integer at an offset, for a length or a count that precedes
// what it measures.
func (b builder) insert(at int, v uint64) builder {
	var room [9]byte
	return builder{slices.Insert(b.b, at, builder{room[:0], b.draft}.varint(v).b...), b.draft}
}

// sized puts the length of what follows an offset before it.
func (b builder) sized(from int) builder { return b.insert(from, uint64(len(b.b)-from)) }

func (b builder) reason(s string) builder {
	if len(s) > MaxReasonSize {
		s = strings.ToValidUTF8(s[:MaxReasonSize], "")
	}
	return b.text(s)
}

func (b builder) namespace(fields []string) builder {
	b = b.varint(uint64(len(fields)))
	for _, field := range fields {
		b = b.text(field)
	}
	return b
}

func bit(set bool, mask uint64) uint64 {
	if set {
		return mask
	}
	return 0
}
