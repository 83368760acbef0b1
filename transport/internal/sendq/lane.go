package sendq

// A Lane is a heap of entries that wait for the same thing. The zero value is empty.
type Lane struct {
	heap []*Entry
	// settled holds once an entry has been told to wait here in this round.
	settled bool
	queued  int
	large   *transmission
}

// Len returns the number of entries.
func (l *Lane) Len() int { return len(l.heap) }

// Queued returns the bytes that are bound to the lane's path, apart from e's.
func (l *Lane) Queued(e *Entry) int {
	if e != nil && e.lane == l {
		return l.queued - e.bound
	}
	return l.queued
}

// better returns the lane's head if that is to be considered before best.
func (l *Lane) better(best *Entry) *Entry {
	if l.settled || len(l.heap) == 0 || best != nil && best.before(l.heap[0]) {
		return best
	}
	return l.heap[0]
}

func (l *Lane) push(e *Entry) {
	e.lane, e.index = l, len(l.heap)
	l.heap = append(l.heap, e)
	l.up(e.index)
}

func (l *Lane) remove(e *Entry) {
	i, last := e.index, len(l.heap)-1
	l.swap(i, last)
	l.heap[last] = nil
	l.heap = l.heap[:last]
	if i < last {
		l.up(i)
		l.down(i)
	}
	l.queued -= e.bound
	e.lane, e.bound = nil, 0
}

func (l *Lane) up(i int) {
	for ; i > 0 && l.heap[i].before(l.heap[(i-1)/2]); i = (i - 1) / 2 {
		l.swap(i, (i-1)/2)
	}
}

func (l *Lane) down(i int) {
	for child := 2*i + 1; child < len(l.heap); i, child = child, 2*child+1 {
		if child+1 < len(l.heap) && l.heap[child+1].before(l.heap[child]) {
			child++
		}
		if !l.heap[child].before(l.heap[i]) {
			return
		}
		l.swap(i, child)
	}
}

func (l *Lane) swap(i, j int) {
	l.heap[i], l.heap[j] = l.heap[j], l.heap[i]
	l.heap[i].index, l.heap[j].index = i, j
}
