package netsim

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/plait-quic/plait/congestion"
)

const (
	chanceBytes = 1500
	delayStep   = 10 * time.Millisecond
	// maxTraceTime bounds a trace's values, so that sums of them cannot overflow.
	maxTraceTime = 30 * 24 * time.Hour
)

// A TraceError is a fault in the text of a trace.
type TraceError struct {
	// Line counts from 1. It is zero for a fault of the whole trace.
	Line   int
	Reason string
}

func (e *TraceError) Error() string {
	if e.Line == 0 {
		return e.Reason
	}
	return fmt.Sprintf("line %d: %s", e.Line, e.Reason)
}

// A RateTrace is a recorded capacity, which loops. Links may share one.
type RateTrace struct {
	chances []time.Duration // in order; the last is also the period
}

// ParseRateTrace reads Mahimahi's format: one line for each chance to send 1500
// bytes, with its time in milliseconds. An error is a [*TraceError].
func ParseRateTrace(text string) (*RateTrace, error) {
	chances, err := parseMilliseconds(text, true)
	if err != nil {
		return nil, err
	}
	if chances[len(chances)-1] < time.Millisecond {
		return nil, &TraceError{Reason: "the trace must last at least 1 ms"}
	}
	return &RateTrace{chances}, nil
}

// Mean returns the mean rate.
func (t *RateTrace) Mean() congestion.Rate {
	return congestion.RateOf(chanceBytes, t.period()) * congestion.Rate(len(t.chances))
}

func (t *RateTrace) period() time.Duration { return t.chances[len(t.chances)-1] }

// when returns the time of a chance. Chances are numbered through all the loops.
func (t *RateTrace) when(chance int64) time.Duration {
	count := int64(len(t.chances))
	i := floorMod(chance, count)
	return time.Duration((chance-i)/count)*t.period() + t.chances[i]
}

// first returns the first chance at or after now.
func (t *RateTrace) first(now time.Duration) int64 {
	offset := floorMod(now-1, t.period()) + 1 // a loop's last chances are at its very end
	i, _ := slices.BinarySearch(t.chances, offset)
	return int64((now-offset)/t.period())*int64(len(t.chances)) + int64(i)
}

// A traceCursor is a transmitter's place in a trace. Packets share and span
// chances, and a chance that finds the queue empty is gone.
type traceCursor struct {
	trace  *RateTrace
	chance int64 // math.MinInt64 before the first
	left   int
}

// take returns when a packet that is ready now has been sent.
func (c *traceCursor) take(now time.Duration, size int) time.Duration {
	if c.chance == math.MinInt64 || c.trace.when(c.chance) < now {
		c.chance, c.left = c.trace.first(now), chanceBytes
	}
	for c.left < size {
		c.chance++
		c.left += chanceBytes
	}
	c.left -= size
	return c.trace.when(c.chance)
}

// A DelayTrace is a recorded delay, which loops. Links may share one.
type DelayTrace struct {
	delays []time.Duration
}

// ParseDelayTrace reads one line for each 10 ms, with the one-way delay of both
// directions in milliseconds. An error is a [*TraceError].
func ParseDelayTrace(text string) (*DelayTrace, error) {
	delays, err := parseMilliseconds(text, false)
	if err != nil {
		return nil, err
	}
	return &DelayTrace{delays}, nil
}

func (t *DelayTrace) at(now time.Duration) time.Duration {
	return t.delays[floorMod(now, time.Duration(len(t.delays))*delayStep)/delayStep]
}

func parseMilliseconds(text string, rising bool) ([]time.Duration, error) {
	var values []time.Duration
	number := 0
	for line := range strings.Lines(text) {
		number++
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		ms, err := strconv.ParseFloat(line, 64)
		if inRange := ms >= 0 && ms <= float64(maxTraceTime/time.Millisecond); err != nil || !inRange {
			return nil, &TraceError{number, fmt.Sprintf("%.40q is not a number of milliseconds between 0 and 30 days", line)}
		}
		value := time.Duration(ms * float64(time.Millisecond))
		if rising && len(values) > 0 && value < values[len(values)-1] {
			return nil, &TraceError{number, fmt.Sprintf("%v is earlier than the line before: a rate trace lists times in order", value)}
		}
		values = append(values, value)
	}
	if len(values) == 0 {
		return nil, &TraceError{Reason: "the trace is empty"}
	}
	return values, nil
}
