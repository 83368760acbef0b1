package momq

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/plait-quic/plait/scheduler"
)

// A Rule gives its actions to every object that meets all its matches.
type Rule struct {
	// ID names the rule within a session: installing it again replaces it.
	ID uint64
	// Name is for messages and statistics, and is never sent.
	Name string
	// Priority orders rules, higher first. Ties go to the lower ID.
	Priority uint64
	// Match is empty in a catch-all.
	Match   []Match
	Actions []Action
}

// title is how messages and statistics refer to the rule.
func (r *Rule) title() string { return cmp.Or(r.Name, strconv.FormatUint(r.ID, 10)) }

// A Match tests one key of an object's metadata, or an annotation.
type Match struct {
	Key      string
	Operator Operator
	Value    string
}

// An Operator is the test that a [Match] makes.
type Operator uint8

// The operators, by their values on the wire.
const (
	OpEquals Operator = 0x00
	OpExists Operator = 0x01
)

// Equals matches objects whose key has the value, byte for byte.
func Equals(key, value string) Match { return Match{key, OpEquals, value} }

// Exists matches objects that have the key.
func Exists(key string) Match { return Match{Key: key, Operator: OpExists} }

// Limits bound what one session may install. A field that is not positive has
// the paper's recommendation.
type Limits struct {
	Rules   int // per session; 100
	Matches int // per rule; 10
	Actions int // per rule; 20
	Key     int // bytes; 128
	Value   int // bytes; 1024
	Rate    int // installations per second; 10
	Burst   int // installations at once; 100
}

var defaultLimits = Limits{}.withDefaults()

func (l Limits) withDefaults() Limits {
	for field, value := range map[*int]int{
		&l.Rules: 100, &l.Matches: 10, &l.Actions: 20, &l.Key: 128, &l.Value: 1024, &l.Rate: 10, &l.Burst: 100,
	} {
		if *field <= 0 {
			*field = value
		}
	}
	return l
}

// errLimit tells a rule that is too large, and so REJECTED, from an invalid one.
var errLimit = errors.New("over the limit")

func within(limit, n int, what string) error {
	if n > limit {
		return fmt.Errorf("%d %s, %w of %d", n, what, errLimit, limit)
	}
	return nil
}

func (l *Limits) checkPair(key, value string) error {
	switch {
	case key == "":
		return errors.New("empty key")
	case !utf8.ValidString(key):
		return errors.New("key is not UTF-8")
	case len(key) > l.Key:
		return within(l.Key, len(key), "bytes of key")
	}
	return within(l.Value, len(value), "bytes of value")
}

func (l *Limits) checkMatch(m Match) error {
	switch {
	case m.Operator != OpEquals && m.Operator != OpExists:
		return fmt.Errorf("unknown operator %#x", uint8(m.Operator))
	case m.Operator == OpExists && m.Value != "":
		return errors.New("EXISTS takes no value")
	}
	return l.checkPair(m.Key, m.Value)
}

// check validates a rule and returns what its actions come to.
func (l *Limits) check(r *Rule) (effect, error) {
	var e effect
	if err := within(l.Matches, len(r.Match), "matches"); err != nil {
		return e, err
	}
	if err := within(l.Actions, len(r.Actions), "actions"); err != nil {
		return e, err
	}
	for i, m := range r.Match {
		if err := l.checkMatch(m); err != nil {
			return e, fmt.Errorf("match %d: %w", i+1, err)
		}
	}
	if len(r.Actions) == 0 {
		return e, errors.New("no action")
	}
	for i, a := range r.Actions {
		if err := e.add(a, l); err != nil {
			return e, fmt.Errorf("action %d: %w", i+1, err)
		}
	}
	return e, nil
}

// A subscriber's labels are bounded so that those of eight paths fit one
// report, with room for the operator's.
const (
	maxLabels     = 16
	maxLabelBytes = 4096
)

// CheckLabels returns an error unless a relay accepts the labels for one path:
// at most 16, and 4 KiB in all.
func CheckLabels(labels scheduler.Labels) error {
	size := 0
	for _, key := range sortedKeys(labels) {
		if err := defaultLimits.checkPair(key, labels[key]); err != nil {
			return fmt.Errorf("label %.32q: %w", key, err)
		}
		size += len(key) + len(labels[key])
	}
	if err := within(maxLabels, len(labels), "labels"); err != nil {
		return err
	}
	return within(maxLabelBytes, size, "bytes of labels")
}
