package cctest

import (
	"slices"
	"time"

	"github.com/plait-quic/plait/congestion"
)

// A Trace is what became of one flow.
type Trace struct {
	Points []Point
	// Messages are those of the flow's Source.
	Messages []Message

	span time.Duration
}

// A Point is the state of a sender just after its controller saw an ACK.
type Point struct {
	At               time.Duration
	Window, InFlight int
	PacingRate       congestion.Rate
	// Acked and Lost are the bytes since the point before.
	Acked, Lost int
	// Queued is how long the newest packet acknowledged waited at the bottleneck.
	Queued time.Duration
}

// A Message is one that a [Source] made.
type Message struct {
	Due  time.Duration
	Size int
	// Latency runs from Due until all of it has arrived. It is zero if that never happened.
	Latency time.Duration
}

// Between returns the points, and the messages due, from one time until before another.
func (t Trace) Between(from, to time.Duration) Trace {
	return Trace{
		Points:   between(t.Points, from, to, func(p Point) time.Duration { return p.At }),
		Messages: between(t.Messages, from, to, func(m Message) time.Duration { return m.Due }),
		span:     to - from,
	}
}

func between[E any](sorted []E, from, to time.Duration, at func(E) time.Duration) []E {
	index := func(t time.Duration) int {
		i, _ := slices.BinarySearchFunc(sorted, t, func(e E, t time.Duration) int { return int(min(max(at(e)-t, -1), 1)) })
		return i
	}
	return sorted[index(from):index(max(from, to))]
}

// Throughput returns the rate at which bytes were acknowledged.
func (t Trace) Throughput() congestion.Rate {
	acked, _ := t.totals()
	return congestion.RateOf(acked, t.span)
}

// LossRate returns the share of the bytes that were declared lost.
func (t Trace) LossRate() float64 {
	acked, lost := t.totals()
	return float64(lost) / float64(max(acked+lost, 1))
}

func (t Trace) totals() (acked, lost int) {
	for _, p := range t.Points {
		acked, lost = acked+p.Acked, lost+p.Lost
	}
	return acked, lost
}

// QueueDelay returns the q-quantile of the points' waits at the bottleneck.
func (t Trace) QueueDelay(q float64) time.Duration {
	delays := make([]time.Duration, len(t.Points))
	for i, p := range t.Points {
		delays[i] = p.Queued
	}
	return quantile(delays, q)
}

// Latency returns the q-quantile of the latencies of the messages that have at
// least minSize bytes. One that never arrived counts as the longest duration.
func (t Trace) Latency(q float64, minSize int) time.Duration {
	var latencies []time.Duration
	for _, m := range t.Messages {
		switch {
		case m.Size < minSize:
		case m.Latency == 0:
			latencies = append(latencies, never)
		default:
			latencies = append(latencies, m.Latency)
		}
	}
	return quantile(latencies, q)
}

func quantile(values []time.Duration, q float64) time.Duration {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[min(max(int(q*float64(len(values))), 0), len(values)-1)]
}
