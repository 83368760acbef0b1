package scheduler

// Redundant returns the scheduler that sends all stream data on every path, each
// at its own pace, skipping what has been acknowledged meanwhile. Datagrams go
// once, as a receiver cannot tell their copies apart. It ignores directives.
func Redundant() Scheduler { return redundant{} }

type redundant struct{}

func (redundant) Pick(paths []Path, item *Item) Choice {
	first := fastest(paths, func(i int) bool { return paths[i].Room > 0 && !item.avoids(i) })
	if first == None {
		first = minRTT{}.Pick(paths, item).Path
	}
	return Choice{Path: first, Copies: uint64(all(paths))}
}
