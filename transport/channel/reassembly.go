package channel

import (
	"container/list"
	"slices"
)

// Besides its data, a fragment and a message are charged this for their bookkeeping.
const (
	fragmentCost = 64
	partialCost  = 512
)

// A reassembly joins the fragments of a connection's messages. Beyond its memory
// it gives up the oldest, which is also how those that lost a fragment go.
type reassembly struct {
	byKey map[messageKey]*list.Element
	order list.List
	held  int
}

type messageKey struct{ channel, message uint64 }

// A partial message grows as its fragments come, so a claimed size costs nothing.
type partial struct {
	key       messageKey
	count     uint64
	fragments map[uint64][]byte
	cost      int
}

// add returns the message that f completes, if it does.
func (r *reassembly) add(f fragment) (message []byte, whole bool, err error) {
	if f.count == 1 {
		return f.data, true, nil
	}
	e := r.find(messageKey{f.channel, f.message}, f.count)
	p := e.Value.(*partial)
	if p.count != f.count {
		return nil, false, ErrProtocol
	}
	if _, repeated := p.fragments[f.index]; repeated {
		return nil, false, nil
	}
	p.fragments[f.index] = slices.Clone(f.data)
	p.cost += fragmentCost + len(f.data)
	r.held += fragmentCost + len(f.data)
	if whole = uint64(len(p.fragments)) == p.count; whole {
		message = make([]byte, 0, p.count*fragmentSize)
		for i := range p.count {
			message = append(message, p.fragments[i]...)
		}
		r.remove(e)
	}
	for r.held > reassemblyMemory {
		r.remove(r.order.Front())
	}
	return message, whole, nil
}

func (r *reassembly) find(key messageKey, count uint64) *list.Element {
	if r.byKey == nil {
		r.byKey = map[messageKey]*list.Element{}
	}
	if r.byKey[key] == nil {
		r.byKey[key] = r.order.PushBack(&partial{key, count, map[uint64][]byte{}, partialCost})
		r.held += partialCost
	}
	return r.byKey[key]
}

func (r *reassembly) remove(e *list.Element) {
	p := r.order.Remove(e).(*partial)
	delete(r.byKey, p.key)
	r.held -= p.cost
}

// windowWords makes a window of about 65,000 messages.
const windowWords = 1024

// A window remembers which of a channel's latest messages were delivered. Older
// ones count as delivered, since it can no longer tell.
type window struct {
	newest uint64 // word
	words  []uint64
}

func (w *window) has(message uint64) bool {
	word := message / 64
	if w.words == nil || word > w.newest {
		return false
	}
	return w.newest-word >= windowWords || w.words[word%windowWords]>>(message%64)&1 != 0
}

func (w *window) add(message uint64) {
	if w.words == nil {
		w.words = make([]uint64, windowWords)
	}
	word := message / 64
	for next := w.newest + 1; next <= min(word, w.newest+windowWords); next++ {
		w.words[next%windowWords] = 0
	}
	w.newest = max(w.newest, word)
	w.words[word%windowWords] |= 1 << (message % 64)
}
