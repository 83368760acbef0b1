package channel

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
