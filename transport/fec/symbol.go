package fec

import (
	"errors"

	"github.com/plait-quic/plait/packet"
)

const (
	// MaxSymbols is how many different symbols a block has, source and repair
	// together: one for each element of GF(2^8).
	MaxSymbols = 256
	// MaxSources bounds a block's source symbols, and with them the work of decoding.
	MaxSources = 128
	// MaxSymbolSize bounds a source symbol's data.
	MaxSymbolSize = 9000

	// A source symbol is coded behind its length, so that the sizes in a block may
	// differ. A repair symbol is that much longer than the longest.
	lengthSize = 2
)

// ErrMalformed means that no encoder made a symbol: its numbers are out of
// range, or contradict the rest of its block.
var ErrMalformed = errors.New("fec: malformed symbol")

// A Symbol is one datagram's worth of a block.
type Symbol struct {
	// Block numbers rise, and are never used again.
	Block uint64
	// Index is below Sources for a source symbol, and from there on for repair.
	Index int
	// Sources is the block's number of source symbols. In a source symbol it may
	// be zero, since that leaves before its block is closed.
	Sources int
	Data    []byte
}

func (s Symbol) isRepair() bool { return s.Sources > 0 && s.Index >= s.Sources }

// Append appends the symbol's wire form: Block as a QUIC varint, Index and
// Sources in a byte each, and Data.
func (s Symbol) Append(b []byte) []byte {
	b = append(packet.AppendVarint(b, s.Block), byte(s.Index), byte(s.Sources))
	return append(b, s.Data...)
}

// ParseSymbol reads what Append wrote. The symbol's Data is part of b.
func ParseSymbol(b []byte) (Symbol, error) {
	block, n := packet.ReadVarint(b)
	if n <= 0 || len(b) < n+2 {
		return Symbol{}, ErrMalformed
	}
	s := Symbol{Block: block, Index: int(b[n]), Sources: int(b[n+1]), Data: b[n+2:]}
	if !s.valid() {
		return Symbol{}, ErrMalformed
	}
	return s, nil
}

func (s Symbol) valid() bool {
	switch {
	case s.Block > packet.MaxVarint || s.Index < 0 || s.Sources < 0 || s.Sources > MaxSources:
		return false
	case s.isRepair():
		return s.Index < MaxSymbols && len(s.Data) >= lengthSize && len(s.Data) <= lengthSize+MaxSymbolSize
	}
	return s.Index < MaxSources && len(s.Data) <= MaxSymbolSize
}
