package lab

import (
	"cmp"
	"slices"
	"time"

	"github.com/plait-quic/plait/bench/lab/internal/stage"
	"github.com/plait-quic/plait/internal/textfile"
	"github.com/plait-quic/plait/scheduler"
)

const (
	maxMessageSize = 16 << 20
	// maxMessages bounds a flow, of which a run remembers every message.
	maxMessages = 2_000_000
)

var (
	// These are in the order of stage.Kind, scheduler.Class and channel.Delivery.
	kinds      = []string{"svc", "bulk", "messages"}
	classes    = []string{"critical", "high", "normal", "low", "bulk"}
	deliveries = []string{"reliable", "datagram", "fixed-fec", "adaptive-fec", "rateless"}
)

type flowTable struct {
	textfile.Table
	Name     string            `toml:"name"`
	Kind     string            `toml:"kind"`
	Size     textfile.Size     `toml:"size"`
	Interval textfile.Duration `toml:"interval"`
	Rate     textfile.Rate     `toml:"rate"`
	Delivery string            `toml:"delivery"`
	Class    string            `toml:"class"`
	Deadline textfile.Duration `toml:"deadline"`

	flow stage.Flow // but for its delivery, which a config may replace
}

type rivalTable struct {
	textfile.Table
	Name       string `toml:"name"`
	Path       string `toml:"path"`
	Controller string `toml:"controller"`

	path int
}

func (t flowTable) isVideo() bool { return t.flow.Kind == stage.Video }

func (s *Scenario) readFlows() error {
	f := &s.file
	if len(f.Flows) == 0 {
		return f.Errorf("flow", "a scenario needs a [[flow]]")
	}
	var names nameSet
	for i := range f.Flows {
		t := &f.Flows[i]
		if err := cmp.Or(names.add(t.Table, t.Name), t.read(), t.checkCount(s.Duration)); err != nil {
			return err
		}
	}
	for i := range f.Rivals {
		t := &f.Rivals[i]
		err := names.add(t.Table, t.Name)
		if err != nil {
			return err
		}
		if !t.Has("path") {
			return t.Errorf("path", "must be given")
		}
		if t.path, err = s.findPath(t.Path); err != nil {
			return t.Errorf("path", "%w", err)
		}
	}
	return nil
}

// read checks the table and fills in its flow.
func (t *flowTable) read() error {
	if !t.Has("kind") {
		return t.Errorf("kind", "must be given: svc, bulk or messages")
	}
	kind, err := textfile.Choose("kind", t.Kind, kinds...)
	if err != nil {
		return t.Errorf("kind", "%w", err)
	}
	t.flow = stage.Flow{Name: t.Name, Kind: stage.Kind(kind)}
	if t.flow.Kind == stage.Bulk {
		t.flow.Class = scheduler.Bulk
	}
	if t.Has("class") {
		class, err := textfile.Choose("class", t.Class, classes...)
		if err != nil {
			return t.Errorf("class", "%w", err)
		}
		t.flow.Class = scheduler.Critical + scheduler.Class(class)
	}
	if t.flow.Kind == stage.Messages {
		return t.readMessages()
	}
	keys := []string{"size", "interval", "rate", "delivery", "deadline"}
	if i := slices.IndexFunc(keys, t.Has); i >= 0 {
		return t.Errorf(keys[i], `belongs to flows of kind "messages", and this one is %q`, kinds[kind])
	}
	return nil
}

func (t *flowTable) readMessages() error {
	if t.Size < 1 || t.Size > maxMessageSize {
		return t.Errorf("size", "must be given, between 1B and 16MiB")
	}
	if err := cmp.Or(exactlyOne(t.Table, "interval", "rate"), checkRate(t.Table, "rate", t.Rate)); err != nil {
		return err
	}
	if _, err := textfile.Choose("delivery", cmp.Or(t.Delivery, "reliable"), deliveries...); err != nil {
		return t.Errorf("delivery", "%w", err)
	}
	f := &t.flow
	f.Size, f.Interval, f.Deadline = int(t.Size), t.Interval.Std(), t.Deadline.Std()
	if t.Has("rate") {
		f.Interval = time.Duration(float64(t.Size) * float64(time.Second) / t.Rate.BytesPerSecond())
	}
	switch {
	case f.Interval <= 0 || f.Interval > maxDuration:
		return t.Errorf(t.paceKey(), "must leave some time between messages, and at most 10h")
	case float64(f.Size)*8/f.Interval.Seconds() > 2*maxRate:
		return t.Errorf(t.paceKey(), "makes the flow faster than any link")
	case t.Has("deadline") && (f.Deadline <= 0 || f.Deadline > maxDuration):
		return t.Errorf("deadline", "must be above zero and at most 10h")
	}
	return nil
}

func (t *flowTable) checkCount(duration time.Duration) error {
	if t.flow.Interval > 0 && duration/t.flow.Interval > maxMessages {
		return t.Errorf(t.paceKey(), "makes %d messages in %v, and a flow has at most %d", int64(duration/t.flow.Interval), duration, maxMessages)
	}
	return nil
}

func (t *flowTable) paceKey() string {
	if t.Has("rate") {
		return "rate"
	}
	return "interval"
}
