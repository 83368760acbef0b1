package scheduler

// ECF returns the scheduler of "ECF: An MPTCP Path Scheduler to Manage
// Heterogeneous Paths". It is MinRTT, except that it leaves a slower path idle if
// the fastest would complete the backlog first. It ignores directives.
func ECF() Scheduler { return new(ecf) }

// ecfHysteresis keeps a decision to wait from flapping.
const ecfHysteresis = 0.25

type ecf struct{ waiting bool }

func (e *ecf) Pick(paths []Path, item *Item) Choice {
	fast, choice := overflow(paths, item)
	if choice.Path == fast {
		return choice
	}
	f, s := &paths[fast], &paths[choice.Path]
	rounds := func(p *Path) float64 { return max(float64(max(item.Backlog, item.Size))/float64(p.Window), 1) }
	deviation := float64(max(f.RTTVariation, s.RTTVariation))
	patience := float64(s.RTT) + deviation
	if e.waiting {
		patience *= 1 + ecfHysteresis
	}
	switch {
	case (1+rounds(f))*float64(f.RTT) >= patience:
		e.waiting = false
	case rounds(s)*float64(s.RTT) >= 2*float64(f.RTT)+deviation:
		e.waiting = true
		return Choice{Path: fast}
	}
	// The backlog shrinks with every packet, and the answer may change with it.
	choice.Bytes = 1
	return choice
}
