package moqbench

import (
	"bytes"
	"errors"
	"time"

	"github.com/plait-quic/plait/moqt"
)

var (
	errNoStart      = errors.New("no START came first")
	errNoCompletion = errors.New("no COMPLETION came")
	errStranger     = errors.New("another publisher is sending on the track")
)

// A receiver measures one subscription. It does no I/O, and its times count
// from the start of the run.
// https://datatracker.ietf.org/doc/html/draft-evens-moq-bench#name-benchmark-metrics
type receiver struct {
	*feed
	// failure is the first reason for which the method counts the track as failed.
	failure            error
	started, completed bool
	completion         completionMessage

	objects, groups     bitset
	duplicates, damaged int
	// bytes leave out the first object's, which took no time that can be measured.
	bytes       int64
	firstIndex  int
	first, last time.Duration

	delta, publisherVariance, receiveVariance series
	// origin is when the first object left if this one took no time on its way.
	origin series
}

// receive takes an object that arrived at now.
func (r *receiver) receive(o moqt.Object, now time.Duration) {
	if o.Status != moqt.StatusNormal {
		return
	}
	if m, err := parseData(o.Payload); err == nil {
		r.requireStart()
		r.receiveData(m, now)
	} else if m, err := parseStart(o.Payload); err == nil {
		if r.started = true; m != r.start() {
			r.fail(errStranger)
		}
	} else if m, err := parseCompletion(o.Payload); err == nil {
		r.requireStart()
		r.completed, r.completion = true, m
	} else {
		r.damaged++
	}
}

func (r *receiver) receiveData(m dataMessage, now time.Duration) {
	if m.group >= maxObjects || m.object >= uint64(r.ObjectsPerGroup) {
		r.damaged++
		return
	}
	position := m.group*uint64(r.ObjectsPerGroup) + m.object
	if position >= uint64(r.Track.objects()) || !bytes.Equal(m.data, r.data(int(position))) {
		r.damaged++
		return
	}
	index := int(position)
	if !r.objects.add(index) {
		r.duplicates++
		return
	}
	r.groups.add(int(m.group))
	if r.objects.count == 1 {
		r.first, r.firstIndex = now, index
	} else {
		r.bytes += int64(r.size(index))
		r.delta.add(now - r.last)
	}
	r.last = now
	sent := time.Duration(m.sinceFirst) * time.Millisecond
	r.publisherVariance.add((sent - r.due(index).Truncate(time.Millisecond)).Abs())
	r.receiveVariance.add((now - r.first - r.due(index-r.firstIndex)).Abs())
	// The schedule is exact where the message's time is rounded down.
	r.origin.add(now - max(sent, r.due(index)))
}

func (r *receiver) requireStart() {
	if !r.started {
		r.fail(errNoStart)
	}
}

func (r *receiver) fail(err error) {
	if r.failure == nil {
		r.failure = err
	}
}

// whole reports whether nothing more is to come. COMPLETION alone does not say
// so, because it can overtake the last group.
func (r *receiver) whole() bool {
	return r.completed && uint64(r.objects.count) >= r.completion.objects
}

// A series sums up durations in constant space.
type series struct {
	n              int
	sum            float64 // in milliseconds; a long run's nanoseconds would overflow
	latest, utmost time.Duration
}

func (s *series) add(d time.Duration) {
	s.n++
	s.sum += milliseconds(d)
	s.latest, s.utmost = d, max(s.utmost, d)
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// A bitset holds small numbers.
type bitset struct {
	words []uint64
	count int
}

// add reports whether n is new.
func (b *bitset) add(n int) bool {
	word, bit := n/64, uint64(1)<<(n%64)
	if missing := word + 1 - len(b.words); missing > 0 {
		b.words = append(b.words, make([]uint64, missing)...)
	}
	if b.words[word]&bit != 0 {
		return false
	}
	b.words[word] |= bit
	b.count++
	return true
}
