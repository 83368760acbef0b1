package fec

// window is how many blocks, back from the newest, a decoder remembers.
const window = 4096

// A Decoder restores the source symbols of a series of blocks, which may arrive
// interleaved and in any order. It delivers each at most once.
type Decoder struct {
	limit, held int
	blocks      map[uint64]*gathering
	// Blocks below floor are forgotten, and those below kept hold no data.
	floor, kept uint64
	spare       []*store
	recovered   int64
}

// maxSpare is how many blocks' buffers wait to be used again.
const maxSpare = 4

// NewDecoder returns a decoder that keeps at most limit bytes for unfinished
// blocks. Beyond that the oldest lose their chance of repair, though their source
// symbols still pass.
func NewDecoder(limit int) *Decoder {
	return &Decoder{limit: limit, blocks: map[uint64]*gathering{}}
}

// Recovered counts the source symbols that were delivered without having arrived.
func (d *Decoder) Recovered() int64 { return d.recovered }

// Add takes a symbol, and calls deliver with each source symbol that is new: s
// itself, and those that s lets it restore. Their data is valid during the call,
// which must not use the decoder. Symbols that are repeated, or 4096 blocks
// behind the newest, are ignored. The only error is [ErrMalformed].
func (d *Decoder) Add(s Symbol, deliver func(data []byte)) error {
	if !s.valid() {
		return ErrMalformed
	}
	if s.Block < d.floor {
		return nil
	}
	g := d.block(s.Block)
	if fresh, err := g.admit(s); !fresh {
		return err
	}
	if !s.isRepair() {
		deliver(s.Data)
	}
	if g.store == nil {
		return nil
	}
	d.held -= g.store.size()
	g.store.add(s)
	d.held += g.store.size()
	if g.sources == 0 || len(g.store.entries) < g.sources {
		d.shed()
		return nil
	}
	restored, err := g.restore(deliver)
	d.recovered += int64(restored)
	d.release(g)
	return err
}

func (d *Decoder) block(number uint64) *gathering {
	if g := d.blocks[number]; g != nil {
		return g
	}
	g := d.slideTo(number)
	if g == nil {
		g = new(gathering)
	}
	*g = gathering{}
	d.blocks[number] = g
	if number >= d.kept {
		if last := len(d.spare) - 1; last >= 0 {
			g.store, d.spare = d.spare[last], d.spare[:last]
		} else {
			g.store = new(store)
		}
		d.held += g.store.size()
	}
	return g
}

// slideTo makes the window reach a block, and returns one that fell out, if any.
func (d *Decoder) slideTo(number uint64) (forgotten *gathering) {
	if number < d.floor+window {
		return nil
	}
	floor := number - window + 1
	for old := d.floor; old < min(floor, d.floor+window) && len(d.blocks) > 0; old++ {
		if g := d.blocks[old]; g != nil {
			d.release(g)
			delete(d.blocks, old)
			forgotten = g
		}
	}
	d.floor, d.kept = floor, max(d.kept, floor)
	return forgotten
}

// shed gives up the oldest blocks until the rest are within the limit.
func (d *Decoder) shed() {
	for ; d.held > max(d.limit, 0); d.kept++ {
		if g := d.blocks[d.kept]; g != nil {
			d.release(g)
		}
	}
}

func (d *Decoder) release(g *gathering) {
	if g.store == nil {
		return
	}
	d.held -= g.store.size()
	if len(d.spare) < maxSpare {
		g.store.reset()
		d.spare = append(d.spare, g.store)
	}
	g.store = nil
}
