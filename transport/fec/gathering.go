package fec

import (
	"encoding/binary"
	"slices"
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
	if s.isRepair() {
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
	w := workspaces.Get().(*workspace)
	defer workspaces.Put(w)
	shards := w.layOut(g)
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

// A workspace is a block in the shape that the code takes.
type workspace struct {
	shards [MaxSymbols][]byte
	padded []byte
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// layOut pads the symbols that have arrived. A missing source is empty, with room
// to be restored in.
func (w *workspace) layOut(g *gathering) (shards [][]byte) {
	size := g.repairSize
	w.padded = slices.Grow(w.padded[:0], 2*g.sources*size)
	free := w.padded[:2*g.sources*size]
	clear(w.shards[:])
	for i := range g.sources {
		w.shards[i], free = free[:0:size], free[size:]
	}
	for _, e := range g.store.entries {
		if int(e.index) >= g.sources {
			w.shards[e.index], free = free[:0:size], free[size:]
		}
		shard := w.shards[e.index][:size]
		clear(shard[copy(shard, g.store.coded[e.start:e.end]):])
		w.shards[e.index] = shard
	}
	return w.shards[:]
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
	if s.isRepair() {
		st.coded = append(st.coded, s.Data...)
	} else {
		st.coded = appendCoded(st.coded, s.Data)
	}
	st.entries = append(st.entries, entry{int32(s.Index), int32(start), int32(len(st.coded))})
}
