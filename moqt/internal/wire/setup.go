package wire

import (
	"cmp"
	"slices"
)

// https://www.ietf.org/archive/id/draft-ietf-moq-transport-19.html#name-setup-options
const (
	optionPath           = 0x01
	optionMaxRequestID   = 0x02 // until draft 16
	optionToken          = 0x03
	optionAuthority      = 0x05
	optionMaxRanges      = 0x06 // from draft 19 on
	optionImplementation = 0x07
	optionMaxUpdates     = 0x08 // from draft 19 on

	// optionEndpointID is libquicr's own, and so that of LAPS.
	optionEndpointID = 0xf1
)

// limit returns the field of a numeric option, or nil if the draft has no such option.
func (m *Setup) limit(d Draft, option uint64) *uint64 {
	switch {
	case option == optionMaxRequestID && d == Draft16:
		return &m.MaxRequestID
	case option == optionMaxRanges && d >= Draft19:
		return &m.MaxRanges
	case option == optionMaxUpdates && d >= Draft19:
		return &m.MaxUpdates
	}
	return nil
}

// IgnoresRequestLimits reports whether the sender is libquicr, which neither
// grants request IDs nor counts them. Waiting for a grant would be for good.
func (m *Setup) IgnoresRequestLimits() bool {
	return slices.ContainsFunc(m.Others, func(p Pair) bool { return p.Type == optionEndpointID })
}

func (b builder) setup(m *Setup) builder {
	options := slices.Clone(m.Others)
	if m.Path.Set {
		options = append(options, Pair{Type: optionPath, Bytes: []byte(m.Path.Value)})
	}
	if m.Authority.Set {
		options = append(options, Pair{Type: optionAuthority, Bytes: []byte(m.Authority.Value)})
	}
	if m.Implementation != "" {
		options = append(options, Pair{Type: optionImplementation, Bytes: []byte(m.Implementation)})
	}
	for i := range m.Tokens {
		options = append(options, Pair{Type: optionToken, Bytes: builder{draft: b.draft}.token(&m.Tokens[i]).b})
	}
	for _, option := range []uint64{optionMaxRequestID, optionMaxRanges, optionMaxUpdates} {
		if limit := m.limit(b.draft, option); limit != nil && *limit > 0 {
			options = append(options, Pair{Type: option, Value: *limit})
		}
	}
	slices.SortStableFunc(options, func(a, b Pair) int { return cmp.Compare(a.Type, b.Type) })
	if b.draft == Draft16 {
		b = b.varint(uint64(len(options)))
	}
	return b.pairs(options)
}

func (r *Reader) setup() *Setup {
	m := &Setup{}
	var announced, count, previous uint64
	if r.draft == Draft16 {
		announced = r.Varint()
	}
	for p := (Pair{}); r.Pair(&p); count, previous = count+1, p.Type {
		switch limit := m.limit(r.draft, p.Type); {
		case p.Type == optionToken:
			m.Tokens = r.appendToken(m.Tokens, p.Bytes)
			continue
		case p.Type == optionPath:
			m.Path = Some(string(p.Bytes))
		case p.Type == optionAuthority:
			m.Authority = Some(string(p.Bytes))
		case p.Type == optionImplementation:
			m.Implementation = string(p.Bytes)
		case limit != nil:
			*limit = p.Value
		default:
			m.Others = append(m.Others, p)
			continue
		}
		if p.Type == previous {
			r.Fail(Violation("setup option %#x is repeated", p.Type))
		}
	}
	if r.draft == Draft16 && count != announced {
		r.Fail(Violation("SETUP announces %d options and has %d", announced, count))
	}
	return m
}
