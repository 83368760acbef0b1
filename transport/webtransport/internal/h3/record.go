package h3

import "github.com/plait-quic/plait/packet"

// A Varint reads a variable-length integer that may come in pieces.
type Varint struct {
	Value      uint64
	size, have uint8
}

// Feed consumes what p has of the integer.
func (v *Varint) Feed(p []byte) (n int) {
	for ; n < len(p) && !v.Done(); n++ {
		if v.have++; v.size == 0 {
			v.size, v.Value = 1<<(p[n]>>6), uint64(p[n]&0x3f)
		} else {
			v.Value = v.Value<<8 | uint64(p[n])
		}
	}
	return n
}

// Begun reports whether any of the integer has been read.
func (v *Varint) Begun() bool { return v.size > 0 }

// Done reports whether all of it has.
func (v *Varint) Done() bool { return v.size > 0 && v.have == v.size }

// A Head is the two integers that begin a frame, a capsule or a stream of a
// session: a type, and then a length or the session's ID.
type Head struct{ Type, Size Varint }

// Feed consumes what p has of the head.
func (h *Head) Feed(p []byte) int {
	n := h.Type.Feed(p)
	return n + h.Size.Feed(p[n:])
}

// Done reports whether the head is complete.
func (h *Head) Done() bool { return h.Size.Done() }

// A Mode says what to do with the body of a record.
type Mode uint8

// The modes. Whoever asks for Whole has bounded the size.
const (
	Skip Mode = iota
	Whole
	Pieces
)

// A Visitor takes the records that a [Splitter] finds.
type Visitor interface {
	Begin(kind, size uint64) (Mode, *Error)
	// Body is given bytes that are valid during the call.
	Body(kind uint64, p []byte) *Error
}

// A Splitter cuts a stream into frames or capsules, which have one form.
// https://www.rfc-editor.org/rfc/rfc9114#section-7.1
// https://www.rfc-editor.org/rfc/rfc9297#section-3.2
type Splitter struct {
	// Head may be set to what has been read elsewhere.
	Head Head

	inBody bool
	mode   Mode
	left   uint64
	body   []byte // grows with what arrives, since a size is declared for free
}

// Feed consumes p up to the end of one record. After an error it must not be
// called again.
func (s *Splitter) Feed(p []byte, v Visitor) (n int, err *Error) {
	if !s.inBody {
		if n = s.Head.Feed(p); !s.Head.Done() {
			return n, nil
		}
		if s.mode, err = v.Begin(s.Head.Type.Value, s.Head.Size.Value); err != nil {
			return n, err
		}
		s.inBody, s.left = true, s.Head.Size.Value
	}
	kind, mode := s.Head.Type.Value, s.mode
	piece := p[n : n+int(min(s.left, uint64(len(p)-n)))]
	n += len(piece)
	s.left -= uint64(len(piece))
	if mode == Whole && (s.left > 0 || s.body != nil) {
		s.body = append(s.body, piece...)
		piece = s.body
	}
	last := s.left == 0
	if last {
		*s = Splitter{}
	}
	if mode == Whole && last || mode == Pieces && len(piece) > 0 {
		err = v.Body(kind, piece)
	}
	return n, err
}

// Between reports whether the stream may end here.
func (s *Splitter) Between() bool { return !s.Head.Type.Begun() }

// AppendRecord appends a frame or a capsule.
func AppendRecord(b []byte, kind uint64, body []byte) []byte {
	return append(AppendHead(b, kind, uint64(len(body))), body...)
}

// AppendHead appends a [Head].
func AppendHead(b []byte, kind, size uint64) []byte {
	return packet.AppendVarint(packet.AppendVarint(b, kind), size)
}
