package scheduler

import (
	"math/bits"
	"time"
)

// Directed returns the default scheduler, named "directive". A message takes
// the path of its affinity, else a path with its preferred labels, else the
// path that delivers it soonest. Bytes outside any message are placed burst by
// burst on that last rule, so one stream fills every path.
func Directed() Scheduler { return directed{} }

type directed struct{}

// fewBytes are no load on any path: the end of a stream, or a control message.
const fewBytes = 256

// A pathSet has bit i set for paths[i].
type pathSet uint64

func all(paths []Path) pathSet { return 1<<len(paths) - 1 }

func (s pathSet) has(i int) bool { return i != None && s&(1<<i) != 0 }

// narrow keeps the paths that pass, unless none does.
func (s pathSet) narrow(pass func(int) bool) pathSet {
	var kept pathSet
	for rest := s; rest != 0; rest &= rest - 1 {
		if i := bits.TrailingZeros64(uint64(rest)); pass(i) {
			kept |= 1 << i
		}
	}
	if kept == 0 {
		return s
	}
	return kept
}

func (directed) Pick(paths []Path, item *Item) Choice {
	set := all(paths).narrow(func(i int) bool { return !item.avoids(i) })
	d := item.Directive
	switch {
	case item.Kind == ControlFrames || d == nil && item.Size < fewBytes:
		return spread(paths, set, item, asMeasured)
	case d == nil:
		return spread(paths, set, item, underLoad)
	case item.Kind == Retransmission || item.Kind == Reinjection:
		// The message is late already, and what it lacks is little.
		return Choice{Path: soonest(paths, set, item.Size, asMeasured)}
	}
	choice := advised(paths, set, item)
	if d.Deadline.IsZero() || item.Kind != NewData {
		return choice
	}
	return inTime(paths, set, item, choice)
}

// advised follows the directive's affinity and preferences.
func advised(paths []Path, set pathSet, item *Item) Choice {
	switch {
	case set.has(item.Bound):
		return Choice{Path: item.Bound, Bind: true}
	case set.has(item.Affinity):
		return Choice{Path: item.Affinity, Bind: true}
	}
	for _, label := range item.Directive.Prefer {
		set = set.narrow(func(i int) bool { return paths[i].Labels.Has(label) })
	}
	// A datagram keeps to one path anyhow, and those behind it need not share that.
	if item.Directive.Balancing == MultiPath || item.Kind == Datagram {
		return spread(paths, set, item, underLoad)
	}
	return Choice{Path: soonest(paths, set, item.Size, underLoad), Bind: true}
}

// inTime gives other paths as much of a message as the advised one would
// deliver too late for a lost packet to be mended before the deadline. It
// overrules a preference, so it goes by what was measured and not by a forecast.
func inTime(paths []Path, set pathSet, item *Item, advice Choice) Choice {
	p := &paths[advice.Path]
	repair := p.RTT/2 + paths[fastest(paths, set.has)].RTT/2
	if item.Now.Add(p.Delay(item.Size) + repair).Before(item.Directive.Deadline) {
		return advice
	}
	if p.Room > 0 && soonest(paths, set, item.Size, asMeasured) == advice.Path {
		return advice
	}
	choice := spread(paths, set, item, asMeasured)
	if choice.Path == advice.Path {
		return advice
	}
	return choice
}

// An estimate says how long the peer would wait for size more bytes on a path.
type estimate func(p *Path, size int) time.Duration

func asMeasured(p *Path, size int) time.Duration { return p.Delay(size) }

// underLoad is for choices that decide a path's load. The RTT shows a queue only a
// round trip after it has formed, so a flow that follows the RTT alone swings
// between full queues. This moves the measured queue by the change in load since,
// and puts all of it on the way out, where Delay has half.
func underLoad(p *Path, size int) time.Duration {
	const (
		// A Rate that comes from a loss-based window is too high once the queue is
		// short, and too gentle a response lets the swinging return.
		rateMargin = 2
		// A queue varies where a path's own delay does not, so at equal means the
		// path without one has the shorter tail.
		queueWeight = 1.25
		// maxClump is the share of a flight that one acknowledgment is taken to cover at most.
		maxClump = 1.0 / 8
	)
	measured := max(p.RTT-p.MinRTT, 0).Seconds()
	queue, load, before := measured, float64(p.InFlight+p.MSS), float64(p.SmoothedInFlight)
	// Acknowledgments come in clumps. Counting what has arrived since the last keeps
	// each from drawing a burst.
	load -= float64(p.InFlight) * min(float64(p.SinceAck)/float64(p.RTT+1), maxClump)
	if load < before {
		queue *= load / before // which also lets an idle path outlive a stall
	} else if before > 0 {
		queue += rateMargin * (load - before) / p.Rate
	}
	return p.Delay(size) + time.Duration((queueWeight*queue-measured/2)*float64(time.Second))
}

// soonest returns the path of the set that would deliver size bytes first.
func soonest(paths []Path, set pathSet, size int, delay estimate) int {
	best := None
	for i := range paths {
		if set.has(i) && (best == None || delay(&paths[i], size) < delay(&paths[best], size)) {
			best = i
		}
	}
	return best
}

// spread places the next burst of data that may be split. A path with room gets
// it unless the best path, busy as it is, would deliver all that waits sooner.
func spread(paths []Path, set pathSet, item *Item, delay estimate) Choice {
	ready := soonest(paths, set.narrow(func(i int) bool { return paths[i].Room > 0 }), 0, delay)
	if item.endless() {
		return Choice{Path: ready}
	}
	waiting := item.Size + item.Following
	best := soonest(paths, set, waiting, delay)
	lead := delay(&paths[best], waiting) - delay(&paths[ready], paths[ready].MSS)
	if ready == best || lead <= 0 {
		return Choice{Path: best}
	}
	// Give it only the share with which both paths finish together.
	a, b := paths[ready].Rate, paths[best].Rate
	return Choice{Path: ready, Bytes: max(1, int(lead.Seconds()*a*b/(a+b)))}
}
