package moqbench

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/plait-quic/plait/moqt"
)

const (
	// placeholder stands for the publisher's number in a namespace or a name.
	placeholder = "{}"

	maxObjectSize = 16 << 20
	// maxDatagramObject leaves room for QUIC's and MoQT's headers on Ethernet.
	maxDatagramObject = 1400
	// maxObjects bounds what a subscriber must remember to tell a repeat.
	maxObjects  = 1 << 24
	minInterval = 10 * time.Microsecond
	// maxTime keeps well within the messages' 32 bits of milliseconds.
	maxTime = 7 * 24 * time.Hour
)

// A Track is one section of a profile.
type Track struct {
	// Title names the track in reports.
	Title string
	// Namespace has slashes between its fields. In it and in Name, "{}" stands
	// for the publisher's number.
	Namespace, Name string
	Datagrams       bool
	Priority        uint8
	// TTL is how long an object may wait to be sent. Zero is for ever.
	TTL      time.Duration
	Interval time.Duration
	// The sizes are those of whole DATA messages.
	ObjectsPerGroup, FirstObjectSize, ObjectSize int
	// START is repeated for StartDelay, and then DATA is sent for Duration.
	StartDelay, Duration time.Duration
}

// check returns what is wrong with the track, and the profile's key to blame.
func (t *Track) check() (key string, err error) {
	if _, err := t.fullName(0); err != nil {
		return keyNamespace, err
	}
	switch {
	case t.Interval < minInterval || t.Interval > maxTime:
		return keyInterval, fmt.Errorf("must be between %v and %v", minInterval, maxTime)
	case t.Duration <= 0 || t.Duration > maxTime:
		return keyDuration, fmt.Errorf("must be above 0 and at most %v", maxTime)
	case t.StartDelay < 0 || t.StartDelay > maxTime:
		return keyStartDelay, fmt.Errorf("must be between 0 and %v", maxTime)
	case t.TTL < 0 || t.TTL > maxTime:
		return keyTTL, fmt.Errorf("must be between 0 and %v", maxTime)
	case t.Duration/t.Interval > maxObjects:
		return keyDuration, fmt.Errorf("makes more than %d objects at this interval", maxObjects)
	case t.ObjectsPerGroup < 1 || t.ObjectsPerGroup > math.MaxInt32:
		return keyObjectsPerGroup, errors.New("must be at least 1, and fit in 31 bits")
	}
	if err := t.checkSize(t.FirstObjectSize); err != nil || t.ObjectsPerGroup == 1 {
		return keyFirstObjectSize, err
	}
	return keyObjectSize, t.checkSize(t.ObjectSize)
}

func (t *Track) checkSize(size int) error {
	switch {
	case size < dataHeaderSize || size > maxObjectSize:
		return fmt.Errorf("must be between %d bytes, the header of DATA, and %d", dataHeaderSize, maxObjectSize)
	case t.Datagrams && size > maxDatagramObject:
		return fmt.Errorf("%d bytes do not fit in a datagram: use at most %d, or %s = stream", size, maxDatagramObject, keyMode)
	}
	return nil
}

// fullName returns the track's name at the publisher of that number.
func (t *Track) fullName(instance int) (moqt.FullName, error) {
	number := strconv.Itoa(instance)
	namespace, err := moqt.ParseNamespace(strings.ReplaceAll(t.Namespace, placeholder, number))
	return moqt.FullName{Namespace: namespace, Name: strings.ReplaceAll(t.Name, placeholder, number)}, err
}

func (t *Track) numbered() bool {
	return strings.Contains(t.Namespace, placeholder) || strings.Contains(t.Name, placeholder)
}

// clash returns the track among others that has the same name, or nil.
func (t *Track) clash(others []Track) *Track {
	i := slices.IndexFunc(others, func(o Track) bool { return o.Namespace == t.Namespace && o.Name == t.Name })
	if i < 0 {
		return nil
	}
	return &others[i]
}

// objects counts those that fall due within the duration.
func (t *Track) objects() int { return int((t.Duration + t.Interval - 1) / t.Interval) }

// groups counts those that the first n objects begin.
func (t *Track) groups(n int) int { return (n + t.ObjectsPerGroup - 1) / t.ObjectsPerGroup }

// due returns how long after the first object the one of that index is to be sent.
func (t *Track) due(index int) time.Duration { return time.Duration(index) * t.Interval }

func (t *Track) size(index int) int {
	if index%t.ObjectsPerGroup == 0 {
		return t.FirstObjectSize
	}
	return t.ObjectSize
}

func (t *Track) largestSize() int { return max(t.size(0), t.size(1)) }

func (t *Track) bitsPerSecond() float64 {
	group := float64(t.FirstObjectSize) + float64(t.ObjectsPerGroup-1)*float64(t.ObjectSize)
	return 8 * group / (float64(t.ObjectsPerGroup) * t.Interval.Seconds())
}

func (t *Track) start() startMessage {
	return startMessage{
		objectsPerGroup:     uint32(t.ObjectsPerGroup),
		firstObjectSize:     uint32(t.FirstObjectSize),
		remainingObjectSize: uint32(t.ObjectSize),
		interval:            uint32(t.Interval.Round(time.Millisecond).Milliseconds()),
	}
}
