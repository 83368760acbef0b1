package fec

import (
	"encoding/binary"
	"sync"

	"github.com/klauspost/reedsolomon"
)

// A gathering is what has arrived of one block.
type gathering struct {
	seen [MaxSymbols / 64]uint64
	// Zero is not known yet.
	sources, repairSize int
	// leastSources and leastSize are what the source symbols so far imply.
	leastSources, leastSize int
	store                   *store // nil once finished or given up
}

func (g *gathering) has(index int) bool { return g.seen[index/64]>>(index%64)&1 != 0 }
func (g *gathering) mark(index int)     { g.seen[index/64] |= 1 << (index % 64) }

// admit checks a symbol against the others, and notes it if it is fresh.
func (g *gathering) admit(s Symbol) (fresh bool, err error) {
	next, agrees := *g, true
	if s.Sources > 0 {
		next.sources, agrees = s.Sources, g.sources == 0 || g.sources == s.Sources
	}
	if s.IsRepair() {
		next.repairSize = len(s.Data)
		agrees = agrees && (g.repairSize == 0 || g.repairSize == len(s.Data))
	} else {
		next.leastSources = max(g.leastSources, s.Index+1)
		next.leastSize = max(g.leastSize, lengthSize+len(s.Data))
	}
	if !agrees || next.sources > 0 && next.sources < next.leastSources || next.repairSize > 0 && next.repairSize < next.leastSize {
		return false, ErrMalformed
	}
	if g.has(s.Index) {
		return false, nil
	}
	*g = next
	g.mark(s.Index)
	return true, nil
}

// restore delivers the missing sources, given as many symbols as there are sources.
func (g *gathering) restore(deliver func([]byte)) (restored int, err error) {
	// There are more only if every source came before their number was known.
	if g.repairSize == 0 || len(g.store.entries) > g.sources {
		return 0, nil
	}
	shards, padded := make([][]byte, MaxSymbols), make([]byte, g.sources*g.repairSize)
	for _, e := range g.store.entries {
		shards[e.index], padded = padded[:g.repairSize:g.repairSize], padded[g.repairSize:]
		copy(shards[e.index], g.store.coded[e.start:e.end])
	}
	code, err := codeFor(g.sources)
	if err != nil || code.ReconstructData(shards) != nil {
		return 0, ErrMalformed
	}
	for i, coded := range shards[:g.sources] {
		if g.has(i) {
			continue
		}
		end := lengthSize + int(binary.BigEndian.Uint16(coded))
		if end > len(coded) {
			return restored, ErrMalformed
		}
		g.mark(i)
		restored++
		deliver(coded[lengthSize:end])
	}
	return restored, nil
}

// codes has the code for each number of sources, shared by all decoders.
var codes [MaxSources + 1]struct {
	once sync.Once
	code reedsolomon.Encoder
	err  error
}

func codeFor(sources int) (reedsolomon.Encoder, error) {
	c := &codes[sources]
	c.once.Do(func() {
		// A cache of inverses would grow with each pattern of loss that a peer invents.
		c.code, c.err = reedsolomon.New(sources, MaxSymbols-sources,
			reedsolomon.WithCauchyMatrix(), reedsolomon.WithInversionCache(false), reedsolomon.WithMaxGoroutines(1))
	})
	return c.code, c.err
}

// A store holds a block's symbols as they are coded, without padding.
type store struct {
	coded   []byte
	entries []entry
}

type entry struct{ index, start, end int32 }

const entrySize = 12

func (st *store) size() int { return cap(st.coded) + cap(st.entries)*entrySize }
func (st *store) reset()    { st.coded, st.entries = st.coded[:0], st.entries[:0] }

func (st *store) add(s Symbol) {
	start := len(st.coded)
	if s.IsRepair() {
		st.coded = append(st.coded, s.Data...)
	} else {
		st.coded = appendCoded(st.coded, s.Data)
	}
	st.entries = append(st.entries, entry{int32(s.Index), int32(start), int32(len(st.coded))})
}
