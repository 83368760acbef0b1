package scheduler

// MinRTT returns the scheduler that fills the window of the path with the
// lowest RTT, then that of the next. It ignores directives.
func MinRTT() Scheduler { return minRTT{} }

type minRTT struct{}

func (minRTT) Pick(paths []Path, item *Item) Choice {
	open := func(i int) bool { return paths[i].HasWindow() && !item.avoids(i) }
	if i := fastest(paths, open); i != None {
		return Choice{Path: i}
	}
	return Choice{Path: fastest(paths, func(i int) bool { return !item.avoids(i) })}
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

// avoids reports whether the item is stuck on path i already.
func (it *Item) avoids(i int) bool { return it.Kind == Reinjection && it.Failed == i }
