package sendq

// A heap has the first of its entries in rank at the top.
type heap struct {
	entries []*Entry
	bound   int // the sum of the entries'
}

func (h *heap) push(e *Entry) {
	e.index = len(h.entries)
	h.entries = append(h.entries, e)
	h.up(e.index)
}

func (h *heap) remove(e *Entry) {
	i, last := e.index, len(h.entries)-1
	h.swap(i, last)
	h.entries[last] = nil
	h.entries = h.entries[:last]
	if i < last {
		h.up(i)
		h.down(i)
	}
	h.bound -= e.bound
	e.bound = 0
}

func (h *heap) up(i int) {
	for ; i > 0 && h.entries[i].before(h.entries[(i-1)/2]); i = (i - 1) / 2 {
		h.swap(i, (i-1)/2)
	}
}

func (h *heap) down(i int) {
	for child := 2*i + 1; child < len(h.entries); i, child = child, 2*child+1 {
		if child+1 < len(h.entries) && h.entries[child+1].before(h.entries[child]) {
			child++
		}
		if !h.entries[child].before(h.entries[i]) {
			return
		}
		h.swap(i, child)
	}
}

func (h *heap) swap(i, j int) {
	h.entries[i], h.entries[j] = h.entries[j], h.entries[i]
	h.entries[i].index, h.entries[j].index = i, j
}
