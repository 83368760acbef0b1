package momq

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/plait-quic/plait/internal/textfile"
	"github.com/plait-quic/plait/scheduler"
)

const everyKey = "\ufeff[[Rule]]\r\n" + `NAME = "all"
Priority = 30
equals = { temporal_layer = 0, Frame_Type = "IDR" }
exists = "depends_on"
urgency = 0
balancing = "MULTI"
prefer = { link_type = "Wifi", cost_class = "free" }
affinity = "depends_on"

[[rule]]
prefer.z = "1"
prefer.a = "2"
`

func TestRuleFile(t *testing.T) {
	name := filepath.Join(t.TempDir(), "rules.toml")
	if err := os.WriteFile(name, []byte(everyKey), 0o600); err != nil {
		t.Fatal(err)
	}
	want := []Rule{
		{
			ID: 1, Name: "all", Priority: 30,
			Match: []Match{Equals("temporal_layer", "0"), Equals("Frame_Type", "IDR"), Exists("depends_on")},
			Actions: []Action{
				Urgency(0), Balance(scheduler.MultiPath), Prefer("link_type", "Wifi"), Prefer("cost_class", "free"), Affinity("depends_on"),
			},
		},
		{ID: 2, Actions: []Action{Prefer("z", "1"), Prefer("a", "2")}},
	}
	if got, err := LoadRules(name); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
}

func TestBadRuleFiles(t *testing.T) {
	const rule = "[[rule]]\nurgency = 1\n"
	for text, want := range map[string]string{
		"# nothing":                   `f: no rules: each begins with [[rule]]`,
		"[[rules]]":                   `f:1: rules: unknown key: did you mean "rule"?`,
		rule + "prefers = {a = 'b'}":  `f:3: rule.prefers: unknown key: did you mean "prefer"?`,
		rule + "[[rule]]\nname = 'x'": `f:3: rule: no action: give urgency, balancing, prefer, affinity or deadline`,
		"[[rule]]\nurgency = 256":     `f:2: rule.urgency: want a whole number from 0 to 255, not "256"`,
		rule + "balancing = 'mutli'":  `f:3: rule.balancing: unknown balancing "mutli": did you mean "multi"?`,
		rule + "affinity = ''":        `f:3: rule.affinity: empty key`,
		rule + "exists = ['']":        `f:3: rule.exists: empty key`,
		rule + "[rule.equals]\nk = '" + strings.Repeat("v", 1025) + "'": `f:4: rule.equals.k: 1025 bytes of value, over the limit of 1024`,
		rule + "exists = [" + strings.Repeat("'k',", 11) + "]":          `f:1: rule: 11 matches, over the limit of 10`,
		strings.Repeat(rule, 101):                                       `f:201: rule: 101 rules, over the limit of 100`,
	} {
		if _, err := ParseRules("f", []byte(text)); !textfile.IsError(err) || err.Error() != want {
			t.Errorf("got %v\nwant %s", err, want)
		}
	}
	if _, err := LoadRules("papre"); !textfile.IsError(err) || !strings.HasSuffix(err.Error(), `did you mean "paper"?`) {
		t.Errorf("a misspelled set: %v", err)
	}
}

func TestBuiltinSetsHoldTheRulesOfTheirNames(t *testing.T) {
	want := map[string]string{"paper": "R1R2R3R4", "paper-r4": "R4", "paper-r4-r1": "R1R4", "paper-r4-r1-r2": "R1R2R4"}
	for _, name := range RuleSets() {
		rules, err := LoadRules(strings.ToUpper(name))
		got := ""
		for _, r := range rules {
			got += r.Name[:2]
		}
		if err != nil || strings.HasPrefix(name, "paper") && got != want[name] {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
}

func FuzzParseRules(f *testing.F) {
	f.Add([]byte(everyKey))
	f.Fuzz(func(t *testing.T, data []byte) {
		rules, err := ParseRules("f", data)
		if err != nil && !textfile.IsError(err) {
			t.Errorf("not a file's error: %v", err)
		}
		for _, r := range rules {
			if size := len((&ruleMessage{rule: r}).encode()); size > maxBody {
				t.Errorf("a rule of %d bytes", size)
			}
		}
		steer(t, rules) // a relay accepts whatever a file may hold
	})
}
