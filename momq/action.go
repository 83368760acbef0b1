package momq

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/scheduler"
)

// An Action is a delivery preference, as it travels. A relay skips the types
// that it does not know.
type Action struct {
	Type   uint64
	Params string
}

// A new type of action takes a code here, a constructor, a case in effect.add,
// a line each in verdict.merge and verdict.apply, and a key in rule files.
const (
	actionPriority   = 0x01
	actionBalancing  = 0x02
	actionPreference = 0x03
	actionAffinity   = 0x04
	actionDeadline   = 0x05
)

const (
	wireSinglePath = 0x00
	wireMultiPath  = 0x01
)

// Urgency is the PRIORITY action: higher goes first, within the session. The
// highest of all matching rules counts.
func Urgency(urgency uint8) Action { return Action{actionPriority, string([]byte{urgency})} }

// Balance is the BALANCING action. An object is split across paths only if a
// matching rule asks for it and none asks for a single path.
func Balance(b scheduler.Balancing) Action {
	if b == scheduler.MultiPath {
		return Action{actionBalancing, string([]byte{wireMultiPath})}
	}
	return Action{actionBalancing, string([]byte{wireSinglePath})}
}

// Prefer is the PATH_PREFERENCE action, for paths that have the label. The
// first preference for each key counts, and earlier ones weigh more.
func Prefer(key, value string) Action {
	return Action{actionPreference, string(moqt.AppendString(moqt.AppendString(nil, key), value))}
}

// Affinity is the PATH_AFFINITY action: an object follows the one, in its track
// and group, whose object_id is the value of its metadata key. The first
// affinity counts.
func Affinity(key string) Action {
	return Action{actionAffinity, string(moqt.AppendString(nil, key))}
}

// maxDeadline is far beyond any that could steer an object.
const maxDeadline = time.Hour

// Deadline is Plait's DEADLINE action: the object should arrive within so long
// of reaching the relay, rounded up to a millisecond. It leaves its preferred
// path as far as that takes. The shortest of all matching rules counts.
func Deadline(within time.Duration) Action {
	millis := (max(within, 0) + time.Millisecond - 1).Milliseconds()
	return Action{actionDeadline, string(moqt.AppendVarint(nil, uint64(millis)))}
}

// shorter returns the shorter of two deadlines, where zero is none.
func shorter(a, b time.Duration) time.Duration {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}

// An effect is what the actions of one rule come to.
type effect struct {
	urgency       uint8
	single, multi bool
	prefer        []scheduler.Label
	affinity      string
	deadline      time.Duration
}

func (e *effect) add(a Action, limits *Limits) error {
	d := moqt.NewDecoder([]byte(a.Params))
	var err error
	switch a.Type {
	case actionPriority:
		e.urgency = max(e.urgency, d.Uint8())
	case actionBalancing:
		switch mode := d.Uint8(); mode {
		case wireSinglePath:
			e.single = true
		case wireMultiPath:
			e.multi = true
		default:
			err = fmt.Errorf("unknown balancing %#x", mode)
		}
	case actionPreference:
		label := scheduler.Label{Key: string(d.Bytes()), Value: string(d.Bytes())}
		err = limits.checkPair(label.Key, label.Value)
		e.prefer = appendPreference(e.prefer, label)
	case actionAffinity:
		key := string(d.Bytes())
		err = limits.checkPair(key, "")
		e.affinity = cmp.Or(e.affinity, key)
	case actionDeadline:
		if millis := d.Varint(); millis == 0 || millis > uint64(maxDeadline.Milliseconds()) {
			err = errors.New("a deadline must be between 1 ms and an hour")
		} else {
			e.deadline = shorter(e.deadline, time.Duration(millis)*time.Millisecond)
		}
	default:
		return nil
	}
	return cmp.Or(d.Finish(), err)
}

// maxPreferences bounds the scheduler's work for each burst.
const maxPreferences = 20

// appendPreference adds a label unless a weightier one has settled its key.
func appendPreference(list []scheduler.Label, label scheduler.Label) []scheduler.Label {
	if len(list) == maxPreferences || slices.ContainsFunc(list, func(l scheduler.Label) bool { return l.Key == label.Key }) {
		return list
	}
	return append(list, label)
}

// A verdict is the merge of the rules that an object matches.
type verdict struct {
	urgency       uint8
	single, multi bool
	deadline      time.Duration
	// affinity is the variable that names the object to follow, or nil.
	affinity *variable
}

// merge adds a rule that yields to all those added before it. Preferences are
// left to [preferenceCache], because a list of them must be shared.
func (v *verdict) merge(r *boundRule) {
	v.urgency = max(v.urgency, r.urgency)
	v.single = v.single || r.single
	v.multi = v.multi || r.multi
	v.deadline = shorter(v.deadline, r.deadline)
	if v.affinity == nil {
		v.affinity = r.follows
	}
}

func (v *verdict) apply(now time.Time, d *scheduler.Directive) {
	if v.deadline != 0 && (d.Deadline.IsZero() || d.Deadline.Sub(now) > v.deadline) {
		d.Deadline = now.Add(v.deadline)
	}
	d.Priority = max(d.Priority, v.urgency)
	switch {
	case v.single:
		d.Balancing = scheduler.SinglePath
	case v.multi:
		d.Balancing = scheduler.MultiPath
	}
}
