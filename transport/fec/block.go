package fec

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/klauspost/reedsolomon"
)

// The reasons for which a block refuses a source symbol.
var (
	ErrBlockClosed = errors.New("fec: the block is closed")
	ErrTooLarge    = errors.New("fec: symbol too large")
)

// A Block is the sender's copy of some source symbols, from which it makes repair
// symbols one at a time, as many as turn out to be needed. The zero value is an
// open block with number zero. One that is used again allocates nothing.
type Block struct {
	number  uint64
	closed  bool
	coded   []byte // the sources end to end, each behind its length
	starts  []int
	longest int
	repair  []byte
}

// Reset empties and opens the block, under a new number.
func (b *Block) Reset(number uint64) {
	*b = Block{number: number, coded: b.coded[:0], starts: b.starts[:0], repair: b.repair}
}

// Len counts the source symbols.
func (b *Block) Len() int { return len(b.starts) }

// Add copies data as the next source symbol, whose index is the Len before. The
// block closes by itself at [MaxSources].
func (b *Block) Add(data []byte) error {
	switch {
	case b.closed:
		return ErrBlockClosed
	case len(data) > MaxSymbolSize:
		return ErrTooLarge
	}
	b.starts = append(b.starts, len(b.coded))
	b.coded = appendCoded(b.coded, data)
	b.longest = max(b.longest, lengthSize+len(data))
	b.closed = b.Len() == MaxSources
	return nil
}

// Close fixes the number of source symbols. Symbols taken afterwards carry it,
// which lets a decoder release the block as soon as it has them all.
func (b *Block) Close() { b.closed = true }

// Symbol returns the symbol with an index below [MaxSymbols]. From Len on that is
// a repair symbol, and asking for one closes the block, which must not be empty.
// The data is valid until the block's next use. Any other index panics.
func (b *Block) Symbol(index int) Symbol {
	if index < 0 || index >= MaxSymbols || b.Len() == 0 {
		panic("fec: the block has no such symbol")
	}
	s := Symbol{Block: b.number, Index: index}
	if index < b.Len() {
		s.Data = b.source(index)[lengthSize:]
	} else {
		b.Close()
		s.Data = b.encode(index)
	}
	if b.closed {
		s.Sources = b.Len()
	}
	return s
}

func (b *Block) source(i int) []byte {
	coded := b.coded[b.starts[i]:]
	return coded[:lengthSize+int(binary.BigEndian.Uint16(coded))]
}

// encode applies one row of the Cauchy matrix 1/(row+column). A row does not
// depend on how many others there are, and the padding adds nothing to the sum.
func (b *Block) encode(row int) []byte {
	b.repair = slices.Grow(b.repair[:0], b.longest)[:b.longest]
	clear(b.repair)
	var field reedsolomon.LowLevel
	for column := range b.starts {
		source := b.source(column)
		field.GalMulSliceXor(reedsolomon.Inv(byte(row^column)), source, b.repair[:len(source)])
	}
	return b.repair
}

func appendCoded(b, data []byte) []byte {
	return append(binary.BigEndian.AppendUint16(b, uint16(len(data))), data...)
}
