package momq

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/plait-quic/plait/internal/textfile"
	"github.com/plait-quic/plait/scheduler"
)

//go:embed rules/*.toml
var ruleFiles embed.FS

// ruleSets gives each built-in set its file, and the rules that it leaves out.
var ruleSets = map[string]struct {
	file    string
	without []uint64
}{
	"paper":          {"rules/paper.toml", nil},
	"plait":          {"rules/plait.toml", nil},
	"paper-r4":       {"rules/paper.toml", []uint64{1, 2, 3}},
	"paper-r4-r1":    {"rules/paper.toml", []uint64{2, 3}},
	"paper-r4-r1-r2": {"rules/paper.toml", []uint64{3}},
}

// RuleSets returns the names of the built-in rule sets, in order.
func RuleSets() []string { return slices.Sorted(maps.Keys(ruleSets)) }

// BuiltinRules returns the built-in set of that name, in any letter case.
func BuiltinRules(name string) ([]Rule, bool) {
	set, ok := ruleSets[strings.ToLower(name)]
	if !ok {
		return nil, false
	}
	data, readErr := ruleFiles.ReadFile(set.file)
	rules, err := ParseRules(set.file, data)
	if err = errors.Join(readErr, err); err != nil {
		panic("momq: built-in rules: " + err.Error())
	}
	return slices.DeleteFunc(rules, func(r Rule) bool { return slices.Contains(set.without, r.ID) }), true
}

// LoadRules returns the built-in set of that name, or else reads the file of
// that name as [ParseRules] does.
func LoadRules(name string) ([]Rule, error) {
	if rules, ok := BuiltinRules(name); ok {
		return rules, nil
	}
	var f ruleFile
	err := textfile.Load(name, &f)
	if errors.Is(err, fs.ErrNotExist) && !strings.ContainsAny(name, `./\`) {
		_, unknown := textfile.Choose("rule set", name, RuleSets()...)
		err = &textfile.Error{File: name, Err: fmt.Errorf("no such file, and %w", unknown)}
	}
	if err != nil {
		return nil, err
	}
	return f.rules()
}

// ParseRules reads the bytes of a rule file. The rules get the IDs from 1, in
// order, and are within the default [Limits]. An error is one line that gives
// the name, the line and the key.
func ParseRules(name string, data []byte) ([]Rule, error) {
	var f ruleFile
	if err := textfile.Decode(name, data, &f); err != nil {
		return nil, err
	}
	return f.rules()
}

type ruleFile struct {
	textfile.Table
	Rules []ruleTable `toml:"rule"`
}

func (f *ruleFile) rules() ([]Rule, error) {
	if len(f.Rules) == 0 {
		return nil, f.Errorf("", "no rules: each begins with [[rule]]")
	}
	if err := within(defaultLimits.Rules, len(f.Rules), "rules"); err != nil {
		return nil, f.Rules[defaultLimits.Rules].Errorf("", "%w", err)
	}
	rules := make([]Rule, len(f.Rules))
	for i := range f.Rules {
		t := &f.Rules[i]
		t.rule = Rule{ID: uint64(i + 1), Name: t.Name, Priority: t.Priority}
		t.addMatches()
		t.addActions()
		if _, err := defaultLimits.check(&t.rule); err != nil {
			t.fail("", err)
		}
		if t.err != nil {
			return nil, t.err
		}
		rules[i] = t.rule
	}
	return rules, nil
}

// A ruleTable is one [[rule]], and what has been made of it so far.
type ruleTable struct {
	textfile.Table
	Name      string            `toml:"name"`
	Priority  uint64            `toml:"priority"`
	Equals    map[string]string `toml:"equals"`
	Exists    []string          `toml:"exists"`
	Urgency   uint8             `toml:"urgency"`
	Balancing string            `toml:"balancing"`
	Prefer    map[string]string `toml:"prefer"`
	Affinity  string            `toml:"affinity"`
	Deadline  textfile.Duration `toml:"deadline"`

	rule Rule
	err  error
}

// fail keeps the first fault.
func (t *ruleTable) fail(key string, err error) {
	if t.err == nil && err != nil {
		t.err = t.Errorf(key, "%w", err)
	}
}

func (t *ruleTable) addMatches() {
	add := func(key string, m Match) {
		t.fail(key, defaultLimits.checkMatch(m))
		t.rule.Match = append(t.rule.Match, m)
	}
	for _, key := range t.Entries("equals") {
		add("equals."+key, Equals(key, t.Equals[key]))
	}
	for _, key := range t.Exists {
		add("exists", Exists(key))
	}
}

func (t *ruleTable) addActions() {
	add := func(key string, a Action) {
		t.fail(key, new(effect).add(a, &defaultLimits))
		t.rule.Actions = append(t.rule.Actions, a)
	}
	if t.Has("urgency") {
		add("urgency", Urgency(t.Urgency))
	}
	if t.Has("balancing") {
		i, err := textfile.Choose("balancing", t.Balancing, "single", "multi")
		t.fail("balancing", err)
		add("balancing", Balance([]scheduler.Balancing{scheduler.SinglePath, scheduler.MultiPath}[i]))
	}
	for _, key := range t.Entries("prefer") {
		add("prefer."+key, Prefer(key, t.Prefer[key]))
	}
	if t.Has("affinity") {
		add("affinity", Affinity(t.Affinity))
	}
	if t.Has("deadline") {
		add("deadline", Deadline(time.Duration(t.Deadline)))
	}
	if len(t.rule.Actions) == 0 {
		t.fail("", errors.New("no action: give urgency, balancing, prefer, affinity or deadline"))
	}
}
