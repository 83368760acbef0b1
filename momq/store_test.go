package momq

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plait-quic/plait/scheduler"
)

func TestRulesAreAnswered(t *testing.T) {
	act := func(actions ...Action) Rule { return Rule{Actions: actions} }
	match := func(matches ...Match) Rule { return Rule{Match: matches, Actions: []Action{Urgency(1)}} }
	key, value := strings.Repeat("k", 128), strings.Repeat("v", 1024)
	for name, c := range map[string]struct {
		rule Rule
		want Status
	}{
		"at every limit": {Rule{
			Match:   slices.Repeat([]Match{Equals(key, value)}, 10),
			Actions: slices.Repeat([]Action{Prefer(key, value), Affinity(key)}, 10),
		}, StatusOK},
		"unknown action":        {act(Action{Type: 99, Params: "\xff"}), StatusOK},
		"value of any bytes":    {match(Equals("k", "\xff\x00")), StatusOK},
		"11 matches":            {match(slices.Repeat([]Match{Exists("k")}, 11)...), StatusRejected},
		"21 actions":            {act(slices.Repeat([]Action{{Type: 99}}, 21)...), StatusRejected},
		"long key":              {match(Exists(key + "k")), StatusRejected},
		"long value":            {match(Equals("k", value+"v")), StatusRejected},
		"long preference":       {act(Prefer("k", value+"v")), StatusRejected},
		"long affinity":         {act(Affinity(key + "k")), StatusRejected},
		"no action":             {act(), StatusInvalidRule},
		"unknown operator":      {match(Match{Key: "k", Operator: 2}), StatusInvalidRule},
		"EXISTS with a value":   {match(Match{"k", OpExists, "v"}), StatusInvalidRule},
		"empty key":             {match(Exists("")), StatusInvalidRule},
		"key that is not UTF-8": {match(Exists("\xff")), StatusInvalidRule},
		"short urgency":         {act(Action{actionPriority, ""}), StatusInvalidRule},
		"long urgency":          {act(Action{actionPriority, "ab"}), StatusInvalidRule},
		"unknown balancing":     {act(Action{actionBalancing, "\x02"}), StatusInvalidRule},
		"preference cut short":  {act(Action{actionPreference, "\x01k\x05v"}), StatusInvalidRule},
		"affinity to nothing":   {act(Affinity("")), StatusInvalidRule},
	} {
		store := ruleStore{limits: &defaultLimits}
		if err := store.install(time.Unix(0, 0), act(Urgency(77)), allowAll); err != nil {
			t.Fatal(err)
		}
		result := resultOf(0, store.install(time.Unix(0, 0), c.rule, allowAll))
		if result.status != c.want || (result.reason == "") != (c.want == StatusOK) {
			t.Errorf("%s: got %v %q, want %v", name, result.status, result.reason, c.want)
		}
		if kept := store.rules[0].urgency == 77; len(store.rules) != 1 || kept == (c.want == StatusOK) {
			t.Errorf("%s: %d rules, the old one kept: %v", name, len(store.rules), kept)
		}
	}
}

func TestRuleCountAndRate(t *testing.T) {
	store, now := ruleStore{limits: &defaultLimits}, time.Unix(0, 0)
	install := func(id uint64) Status {
		return resultOf(id, store.install(now, Rule{ID: id, Actions: []Action{Urgency(1)}}, allowAll)).status
	}
	accepted := func(id func(uint64) uint64) (n int) {
		for i := range uint64(300) {
			if install(id(i)) == StatusOK {
				n++
			}
		}
		return n
	}
	same := func(uint64) uint64 { return 0 }
	if n := accepted(func(i uint64) uint64 { return i }); n != 100 {
		t.Errorf("a burst installs %d rules, want 100", n)
	}
	if now = now.Add(time.Second); accepted(same) != 10 {
		t.Error("a second later, other than 10 replacements pass")
	}
	if now = now.Add(time.Hour); accepted(same) != 100 {
		t.Error("an hour later, other than 100 replacements pass")
	}
	now = now.Add(time.Hour)
	got := []Status{install(100), resultOf(5, store.remove(5)).status, resultOf(5, store.remove(5)).status, install(100)}
	if want := []Status{StatusRejected, StatusOK, StatusNotFound, StatusOK}; !slices.Equal(got, want) {
		t.Errorf("with a full store: got %v, want %v", got, want)
	}
}

func TestCheckLabels(t *testing.T) {
	labels := func(n, size int) scheduler.Labels {
		l := scheduler.Labels{}
		for i := range n {
			l[string(rune('a'+i))] = strings.Repeat("v", size)
		}
		return l
	}
	if err := CheckLabels(labels(16, 255)); err != nil {
		t.Error(err)
	}
	for _, bad := range []scheduler.Labels{labels(17, 1), labels(16, 256), labels(1, 1025), {"": "v"}} {
		if CheckLabels(bad) == nil {
			t.Errorf("%.60v passes", bad)
		}
	}
}
