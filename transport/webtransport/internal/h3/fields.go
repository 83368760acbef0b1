package h3

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/quic-go/qpack"
)

// MaxFieldSection bounds a section, both encoded and as RFC 9114 counts it. It
// leaves room for the largest token in a query.
const MaxFieldSection = 32 << 10

// ErrTooLarge refuses a section beyond that.
var ErrTooLarge = ExcessiveLoad.OnStream("a header section is too large")

// maxIntegerSize is that of a QPACK integer of 62 bits.
const maxIntegerSize = 10

// fields are the values of a section by name.
type fields map[string][]string

// one returns the first value of a field, if any.
func (f fields) one(name string) string {
	if len(f[name]) == 0 {
		return ""
	}
	return f[name][0]
}

// AppendHeaders appends a HEADERS frame with names and values in turn.
func AppendHeaders(b []byte, pairs ...string) []byte {
	var section bytes.Buffer
	encoder := qpack.NewEncoder(&section)
	for pair := range slices.Chunk(pairs, 2) {
		_ = encoder.WriteField(qpack.HeaderField{Name: pair[0], Value: pair[1]}) // a Buffer takes all
	}
	return AppendRecord(b, FrameHeaders, section.Bytes())
}

// parseFields decodes a section that may have the given pseudo-header fields.
// https://www.rfc-editor.org/rfc/rfc9114#section-4.2
func parseFields(p []byte, pseudo ...string) (fields, *Error) {
	p, ok := withZeroBase(p)
	if !ok {
		return nil, DecompressionFailed.Because("a header section has a bad prefix")
	}
	f, size, regular := fields{}, 0, false
	var fault *Error // waits, since a failure to decode weighs more
	for next := qpack.NewDecoder().Decode(p); ; {
		field, err := next()
		if errors.Is(err, io.EOF) {
			return f, fault
		} else if err != nil {
			return nil, DecompressionFailed.Because("a header section cannot be decoded")
		}
		if size += len(field.Name) + len(field.Value) + 32; size > MaxFieldSection {
			return nil, ErrTooLarge
		}
		switch {
		case !validValue(field.Value):
			fault = malformed("a field's value has a control character")
		case !field.IsPseudo():
			if regular = true; !validField(field) {
				fault = malformed("a field is not allowed in HTTP/3")
			}
		case regular || f[field.Name] != nil || !slices.Contains(pseudo, field.Name):
			fault = malformed("a pseudo-header field is out of place")
		}
		f[field.Name] = append(f[field.Name], field.Value)
	}
}

// withZeroBase checks a section's prefix, and replaces it with the only one that
// the library takes. Without a table any base is valid that is not negative.
// https://www.rfc-editor.org/rfc/rfc9204#section-4.5.1.2
func withZeroBase(p []byte) ([]byte, bool) {
	if len(p) < 2 || p[0] != 0 || p[1] >= 0x80 {
		return nil, false
	}
	size := 1
	if p[1] == 0x7f {
		size = 2 + slices.IndexFunc(p[2:], func(b byte) bool { return b < 0x80 })
		if size < 2 || size > maxIntegerSize {
			return nil, false
		}
	}
	return append([]byte{0, 0}, p[1+size:]...), true
}

func validField(f qpack.HeaderField) bool {
	switch f.Name {
	case "connection", "keep-alive", "proxy-connection", "transfer-encoding", "upgrade":
		return false
	case "te":
		return strings.EqualFold(f.Value, "trailers")
	}
	return isToken(f.Name) && f.Name == strings.ToLower(f.Name)
}

// https://www.rfc-editor.org/rfc/rfc9110#section-5.6.2
func isToken(s string) bool {
	return s != "" && isVisible(s) && !strings.ContainsAny(s, `"(),/:;<=>?@[\]{}`)
}

func isVisible(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' })
}

// https://www.rfc-editor.org/rfc/rfc9114#section-10.3
func validValue(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f })
}
