package netsim

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"
)

// An Outage interrupts both directions of a link: periodically if Every is set,
// at random if MeanGap is, and otherwise once, at Offset from the start.
type Outage struct {
	// Every and Offset are on the clock: the outage begins Offset after the top
	// of the minute in which the network starts, and at every multiple of Every
	// from there.
	Every, Offset time.Duration
	// StartJitter moves each periodic outage by up to this much either way.
	StartJitter time.Duration
	// MeanGap is the mean of the exponential time from the end of one outage to
	// the beginning of the next.
	MeanGap time.Duration
	Length  Distribution
	// Hold stops the transmitter, so that packets wait for as long as the queue
	// has room. Otherwise what is transmitted is lost.
	Hold bool
}

// A Distribution is given by quantiles in rising order, and is linear between them.
type Distribution []Quantile

// A Quantile says that the share P of all draws is at most Value.
type Quantile struct {
	P     float64
	Value time.Duration
}

// Exactly returns the distribution that is always d.
func Exactly(d time.Duration) Distribution { return Distribution{{P: 1, Value: d}} }

func (d Distribution) at(p float64) time.Duration {
	if len(d) == 0 {
		return 0
	}
	i := slices.IndexFunc(d, func(q Quantile) bool { return q.P >= p })
	switch i {
	case -1:
		return d[len(d)-1].Value
	case 0:
		return d[0].Value
	}
	low, high := d[i-1], d[i]
	return low.Value + time.Duration((p-low.P)/(high.P-low.P)*float64(high.Value-low.Value))
}

// A Span is one occurrence of an outage, in time since the network's start.
type Span struct {
	Start, End time.Duration
	Hold       bool
}

// Outages returns, in order, the link's outages that begin before end. It is
// for reports: asking changes nothing.
func (l *Link) Outages(end time.Duration) []Span {
	var spans []Span
	for _, series := range l.newOutageSchedule() {
		for ; series.Start < end; series.next() {
			spans = append(spans, series.Span)
		}
	}
	slices.SortStableFunc(spans, func(a, b Span) int { return cmp.Compare(a.Start, b.Start) })
	return spans
}

type outageSchedule []*outageSeries

func (l *Link) newOutageSchedule() outageSchedule {
	start := l.network.start
	clock := start.Sub(start.Truncate(time.Minute))
	var schedule outageSchedule
	for i, o := range l.config.Outages {
		s := &outageSeries{outage: o, rand: l.network.stream(l.config.Name + "/outage" + strconv.Itoa(i))}
		switch {
		case o.Every > 0:
			s.due = floorMod(o.Offset-clock, o.Every)
			s.next()
		case o.MeanGap > 0:
			s.next()
		default:
			s.begin(o.Offset)
		}
		schedule = append(schedule, s)
	}
	return schedule
}

// at returns the state of the link. The time never goes back between calls.
func (schedule outageSchedule) at(now time.Duration) (dropping bool, heldUntil time.Duration) {
	heldUntil = now
	for _, s := range schedule {
		for s.End <= now {
			s.next()
		}
		switch {
		case s.Start > now:
		case s.Hold:
			heldUntil = max(heldUntil, s.End)
		default:
			dropping = true
		}
	}
	return dropping, heldUntil
}

// An outageSeries is the current or coming occurrence of one Outage.
type outageSeries struct {
	Span
	outage Outage
	rand   *rand.Rand
	due    time.Duration // the next periodic one, before its jitter
}

func (s *outageSeries) next() {
	switch o := &s.outage; {
	case o.Every > 0:
		s.begin(s.due + time.Duration((2*s.rand.Float64()-1)*float64(o.StartJitter)))
		s.due += o.Every
	case o.MeanGap > 0:
		s.begin(s.End + exponential(s.rand, float64(o.MeanGap)))
	default:
		s.begin(forever)
	}
}

func (s *outageSeries) begin(start time.Duration) {
	s.Span = Span{Start: start, End: start + s.outage.Length.at(s.rand.Float64()), Hold: s.outage.Hold}
}

// floorMod returns a modulo m, from zero up to m even if a is negative.
func floorMod[T ~int64](a, m T) T { return (a%m + m) % m }
