package channel

import (
	"slices"
	"sync"
)

// What a fragment and a message are charged, with their bookkeeping.
const (
	pieceCost   = fragmentSize + 52
	partialCost = 256
)

// A reassembly joins the fragments of a connection's messages. Beyond its memory
// it gives up the oldest, which is also how those that lost a fragment go.
type reassembly struct {
	byKey          map[messageKey]*partial
	oldest, newest *partial
	held           int
	joined         []byte
}

type messageKey struct{ channel, message uint64 }

// A partial message grows as its fragments come, so a claimed size costs nothing.
type partial struct {
	key          messageKey
	older, newer *partial
	count, have  uint64
	seen         [(maxFragments + 63) / 64]uint64
	pieces       *piece
}

// A piece is the copy of a fragment.
type piece struct {
	next         *piece
	offset, size int
	data         [fragmentSize]byte
}

var (
	partials = sync.Pool{New: func() any { return new(partial) }}
	pieces   = sync.Pool{New: func() any { return new(piece) }}
)

// add returns the message that f completes, if it does. That is valid until the next call.
func (r *reassembly) add(f fragment) (message []byte, whole bool, err error) {
	if f.count == 1 {
		return f.data, true, nil
	}
	p := r.find(messageKey{f.channel, f.message}, f.count)
	if p.count != f.count {
		return nil, false, ErrProtocol
	}
	word, bit := &p.seen[f.index/64], uint64(1)<<(f.index%64)
	if *word&bit != 0 {
		return nil, false, nil
	}
	*word |= bit
	c := pieces.Get().(*piece)
	c.next, c.offset, c.size = p.pieces, int(f.index)*fragmentSize, copy(c.data[:], f.data)
	p.pieces = c
	p.have++
	r.held += pieceCost
	if whole = p.have == p.count; whole {
		message = r.join(p)
		r.remove(p)
	}
	for r.held > reassemblyMemory {
		r.remove(r.oldest)
	}
	return message, whole, nil
}

func (r *reassembly) join(p *partial) []byte {
	most, size := int(p.count)*fragmentSize, 0
	r.joined = slices.Grow(r.joined[:0], most)[:most]
	for c := p.pieces; c != nil; c = c.next {
		size += copy(r.joined[c.offset:], c.data[:c.size])
	}
	return r.joined[:size]
}

func (r *reassembly) find(key messageKey, count uint64) *partial {
	if p := r.byKey[key]; p != nil {
		return p
	}
	if r.byKey == nil {
		r.byKey = map[messageKey]*partial{}
	}
	p := partials.Get().(*partial)
	p.key, p.count, p.older = key, count, r.newest
	if r.newest == nil {
		r.oldest = p
	} else {
		r.newest.newer = p
	}
	r.newest, r.byKey[key] = p, p
	r.held += partialCost
	return p
}

func (r *reassembly) remove(p *partial) {
	if p.older == nil {
		r.oldest = p.newer
	} else {
		p.older.newer = p.newer
	}
	if p.newer == nil {
		r.newest = p.older
	} else {
		p.newer.older = p.older
	}
	for p.pieces != nil {
		c := p.pieces
		p.pieces, c.next = c.next, nil
		pieces.Put(c)
	}
	delete(r.byKey, p.key)
	r.held -= partialCost + int(p.have)*pieceCost
	*p = partial{}
	partials.Put(p)
}
