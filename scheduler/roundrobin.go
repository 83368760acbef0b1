package scheduler

// RoundRobin returns the scheduler that deals packets to the paths in turn,
// passing over those without room. It ignores directives.
func RoundRobin() Scheduler { return new(roundRobin) }

type roundRobin struct{ last int }

func (r *roundRobin) Pick(paths []Path, item *Item) Choice {
	for step := range paths {
		if i := (r.last + 1 + step) % len(paths); paths[i].Room > 0 && !item.avoids(i) {
			r.last = i
			return Choice{Path: i, Bytes: 1}
		}
	}
	return minRTT{}.Pick(paths, item)
}
