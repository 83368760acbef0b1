package model

import "time"

const (
	// DrainTime is how long a sender keeps its flight small to see the path
	// without a queue.
	DrainTime = 200 * time.Millisecond
	// lullMemory spans the burst that may follow a lull.
	lullMemory = time.Second
)

// A Lull notices when the application, by itself, keeps the flight as small as a
// probe for the minimum round trip would, and for as long. Such a flow drains
// its queue anyway, and a forced probe would only delay its next burst.
type Lull struct {
	since, last time.Time
}

// Update takes whether the flight is small now, and not by the controller's doing.
func (l *Lull) Update(now time.Time, quiet bool) {
	switch {
	case !quiet:
		l.since = time.Time{}
	case l.since.IsZero():
		l.since = now
	case now.Sub(l.since) >= DrainTime:
		l.last = now
	}
}

// Recent reports whether there was a lull within the last second.
func (l *Lull) Recent(now time.Time) bool { return now.Sub(l.last) < lullMemory }
