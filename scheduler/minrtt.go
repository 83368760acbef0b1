package scheduler

// MinRTT returns the scheduler that fills the window of the path with the
// lowest RTT, then that of the next. It ignores directives.
func MinRTT() Scheduler { return minRTT{} }

type minRTT struct{}

func (minRTT) Pick(paths []Path, item *Item) Choice {
	_, choice := overflow(paths, item)
	return choice
}

// overflow returns the path with the lowest RTT, and MinRTT's choice: that path,
// or the next with room for what does not fit its window. Waiting for the pacer
// to fill the window first would only send the same bytes later.
func overflow(paths []Path, item *Item) (fast int, choice Choice) {
	fast = fastest(paths, func(i int) bool { return !item.avoids(i) })
	excess := item.Size + item.Following
	if f := &paths[fast]; f.HasWindow() {
		excess -= f.Window - f.InFlight
	}
	slow := fastest(paths, func(i int) bool { return paths[i].Room > 0 && !item.avoids(i) })
	switch {
	case slow == None || slow == fast:
		return fast, Choice{Path: fast}
	case item.endless():
		return fast, Choice{Path: slow}
	case excess > 0:
		return fast, Choice{Path: slow, Bytes: excess}
	}
	return fast, Choice{Path: fast}
}

// fastest returns the eligible path with the lowest RTT, or None.
func fastest(paths []Path, eligible func(int) bool) int {
	best := None
	for i := range paths {
		if eligible(i) && (best == None || paths[i].RTT < paths[best].RTT) {
			best = i
		}
	}
	return best
}
