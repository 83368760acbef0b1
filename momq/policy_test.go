package momq

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/scheduler"
)

// A flag is an annotator that a test sets. It is absent while empty.
type flag struct {
	key, value string
	asked      int
}

func (f *flag) annotator() Annotator {
	return Annotator{Key: f.key, Annotate: func(time.Time, *moqt.Outgoing) (string, bool) {
		f.asked++
		return f.value, f.value != ""
	}}
}

func allowAll(Rule) ([]moqt.Namespace, bool) { return nil, true }

// steer returns the steering of a session that has installed the rules.
func steer(t interface{ Fatal(...any) }, rules []Rule, flags ...*flag) *steering {
	var annotators []Annotator
	for _, f := range flags {
		annotators = append(annotators, f.annotator())
	}
	store := ruleStore{limits: &defaultLimits}
	for _, r := range rules {
		if err := store.install(time.Unix(0, 0), r, allowAll); err != nil {
			t.Fatal(err)
		}
	}
	s := new(steering)
	s.setPolicy(newPolicy(store.rules, annotators))
	s.watchSizes = false // that takes a connection
	return s
}

// object has the metadata "key=value key=value".
func object(metadata string) *moqt.Outgoing {
	var m moqt.Metadata
	for _, pair := range strings.Fields(metadata) {
		key, value, _ := strings.Cut(pair, "=")
		m = m.Add(key, value)
	}
	return &moqt.Outgoing{Track: 1, Object: moqt.Object{Properties: m.Properties()}}
}

func (s *steering) send(o *moqt.Outgoing, id scheduler.MessageID) (d scheduler.Directive) {
	s.direct(time.Time{}, o, &d)
	s.queued(o, id)
	return d
}

func paperRules() []Rule {
	rules, _ := BuiltinRules("paper")
	return rules
}

func TestPaperRules(t *testing.T) {
	free := []scheduler.Label{{Key: "cost_class", Value: "free"}}
	metered := []scheduler.Label{{Key: "cost_class", Value: "metered"}}
	pending, leo := &flag{key: keyPending}, &flag{key: "leo_state"}
	s := steer(t, paperRules(), pending, leo)
	for i, c := range []struct {
		name, pending, leo, metadata string
		want                         scheduler.Directive
	}{
		{"keyframe", "", "", "frame_type=IDR object_id=0", scheduler.Directive{Prefer: free}},
		{"keyframe in the zone", "", "reconf", "frame_type=IDR object_id=0", scheduler.Directive{Prefer: metered}},
		{"frame behind it", "true", "reconf", "frame_type=P object_id=1 depends_on=0", scheduler.Directive{Priority: 255, Prefer: free, Affinity: 2}},
		{"later frame", "", "", "frame_type=P object_id=2 depends_on=1", scheduler.Directive{Prefer: free, Affinity: 3}},
		{"unknown reference", "", "", "frame_type=P depends_on=9", scheduler.Directive{Prefer: free}},
		{"reference spelled otherwise", "", "", "frame_type=P depends_on=01", scheduler.Directive{Prefer: free}},
		{"other letter case", "true", "reconf", "frame_type=idr Frame_Type=P", scheduler.Directive{Prefer: free}},
		{"repeated key", "true", "", "frame_type=audio frame_type=P", scheduler.Directive{Prefer: free}},
		{"no metadata", "true", "reconf", "", scheduler.Directive{Prefer: free}},
		{"forged zone", "", "", "frame_type=IDR leo_state=reconf", scheduler.Directive{Prefer: free}},
		{"forged pending", "", "", "frame_type=P pending_iframe=true", scheduler.Directive{Prefer: free}},
		{"denied zone", "", "reconf", "leo_state=calm frame_type=IDR", scheduler.Directive{Prefer: metered}},
	} {
		pending.value, leo.value = c.pending, c.leo
		if got := s.send(object(c.metadata), scheduler.MessageID(i+1)); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v, want %+v", c.name, got, c.want)
		}
	}
}

func TestAnnotatorIsAskedOnceAndOnlyIfItDecides(t *testing.T) {
	f := &flag{key: "busy", value: "yes"}
	match := []Match{Exists("busy"), Exists("video")}
	s := steer(t, []Rule{{ID: 1, Match: match, Actions: []Action{Urgency(1)}}, {ID: 2, Match: match, Actions: []Action{Urgency(2)}}}, f)
	s.send(object("audio=1"), 1)
	if d := s.send(object("video="), 2); f.asked != 1 || d.Priority != 2 {
		t.Errorf("asked %d times, priority %d", f.asked, d.Priority)
	}
}

func TestAffinityStaysInItsTrackAndGroup(t *testing.T) {
	s := steer(t, []Rule{{Actions: []Action{Affinity("ref")}}})
	first := object("")
	first.ID = 40 // which stands in for the missing object_id
	s.send(first, 1)
	follow := func(track, group uint64) scheduler.MessageID {
		o := object("ref=40")
		o.Track, o.Group = track, group
		return s.send(o, 2).Affinity
	}
	if a, b, c := follow(1, 0), follow(2, 0), follow(1, 1); a != 1 || b != 0 || c != 0 {
		t.Errorf("same group %d, other track %d, other group %d; want 1, 0, 0", a, b, c)
	}
	for range historySize - 4 {
		follow(3, 0)
	}
	if last, gone := follow(1, 0), follow(1, 0); last != 1 || gone != 0 {
		t.Errorf("at the end of the history %d, past it %d; want 1, 0", last, gone)
	}
}

// TestMerge compares the policy with the paper's section 3, done the slow way.
func TestTheShortestDeadlineCounts(t *testing.T) {
	rules, err := ParseRules("f", []byte("[[rule]]\ndeadline = '1 S'\n[[rule]]\nexists = ['a']\ndeadline = '79.5ms'"))
	if err != nil {
		t.Fatal(err)
	}
	s := steer(t, rules)
	for metadata, want := range map[string]time.Duration{"": time.Second, "a=1": 80 * time.Millisecond} {
		if got := s.send(object(metadata), 1).Deadline.Sub(time.Time{}); got != want {
			t.Errorf("%q has %v, not %v", metadata, got, want)
		}
	}
	for _, bad := range []time.Duration{0, -time.Second, 2 * time.Hour} {
		if new(effect).add(Deadline(bad), &defaultLimits) == nil {
			t.Errorf("a deadline of %v was accepted", bad)
		}
	}
}

func TestMerge(t *testing.T) {
	word := rapid.SampledFrom([]string{"a", "b", "c"})
	type action struct {
		kind       int
		key, value string
		urgency    uint8
	}
	actionOf := rapid.Custom(func(t *rapid.T) action {
		return action{rapid.IntRange(0, 5).Draw(t, "kind"), word.Draw(t, "key"), word.Draw(t, "value"), rapid.Uint8().Draw(t, "urgency")}
	})
	matchOf := rapid.Custom(func(t *rapid.T) Match {
		key := word.Draw(t, "key")
		return rapid.SampledFrom([]Match{Exists(key), Equals(key, word.Draw(t, "value"))}).Draw(t, "match")
	})
	rapid.Check(t, func(t *rapid.T) {
		var rules []Rule
		actions := map[uint64][]action{}
		for _, id := range rapid.Permutation([]uint64{1, 2, 3, 4, 5}).Draw(t, "ids") {
			r := Rule{ID: id, Priority: rapid.Uint64Max(2).Draw(t, "priority"), Match: rapid.SliceOfN(matchOf, 0, 2).Draw(t, "match")}
			actions[id] = rapid.SliceOfN(actionOf, 1, 3).Draw(t, "actions")
			for _, a := range actions[id] {
				r.Actions = append(r.Actions, []Action{
					Urgency(a.urgency), Balance(scheduler.SinglePath), Balance(scheduler.MultiPath),
					Prefer(a.key, a.value), Affinity(a.key), {Type: 0x7777, Params: a.value},
				}[a.kind])
			}
			rules = append(rules, r)
		}
		s := steer(t, rules)
		messages := map[string]scheduler.MessageID{"a": 1, "b": 2, "c": 3}
		for name, id := range messages {
			s.send(object("object_id="+name), id)
		}
		slices.SortFunc(rules, func(a, b Rule) int { return int(10*(b.Priority-a.Priority) + a.ID - b.ID) })

		for _, metadata := range rapid.SliceOfN(rapid.MapOf(word, word), 4, 8).Draw(t, "objects") {
			var want scheduler.Directive
			seen, settled := map[int]bool{}, map[string]bool{}
			for _, r := range rules {
				if slices.ContainsFunc(r.Match, func(m Match) bool {
					return metadata[m.Key] == "" || m.Operator == OpEquals && metadata[m.Key] != m.Value
				}) {
					continue
				}
				for _, a := range actions[r.ID] {
					switch {
					case a.kind == 0:
						want.Priority = max(want.Priority, a.urgency)
					case a.kind == 3 && !settled[a.key]:
						want.Prefer, settled[a.key] = append(want.Prefer, scheduler.Label{Key: a.key, Value: a.value}), true
					case a.kind == 4 && !seen[4]:
						want.Affinity = messages[metadata[a.key]]
					}
					seen[a.kind] = true
				}
			}
			if seen[2] && !seen[1] {
				want.Balancing = scheduler.MultiPath
			}
			text := ""
			for key, value := range metadata {
				text += " " + key + "=" + value
			}
			if got := s.send(object(text), 9); !reflect.DeepEqual(got, want) {
				t.Fatalf("%v: got %+v, want %+v", metadata, got, want)
			}
		}
	})
}

func TestPreferenceListsNeverChangeAndAreBounded(t *testing.T) {
	var rules []Rule
	for i := range 8 {
		key := strconv.Itoa(i)
		rules = append(rules, Rule{ID: uint64(i), Match: []Match{Exists(key)}, Actions: []Action{
			Prefer(key+"x", ""), Prefer(key+"y", ""), Prefer(key+"z", ""),
		}})
	}
	s := steer(t, append(rules, Rule{ID: 9, Match: []Match{Exists("9")}, Actions: []Action{Urgency(1)}}))
	if d := s.send(object("8 7"), 1); len(d.Prefer) != 3 || d.Prefer[0].Key != "7x" {
		t.Errorf("among many keys: got %v", d.Prefer)
	}
	var given, copies [][]scheduler.Label
	for set := range 256 {
		metadata := ""
		for i := range 8 {
			if set>>i&1 != 0 {
				metadata += fmt.Sprint(" ", i)
			}
		}
		prefer := s.send(object(metadata), 1).Prefer
		given, copies = append(given, prefer), append(copies, slices.Clone(prefer))
	}
	if !reflect.DeepEqual(given, copies) {
		t.Error("a list changed after the transport got it")
	}
	if lists, longest := len(s.policy.preferences.lists), len(given[255]); lists > maxPreferenceLists || longest != maxPreferences {
		t.Errorf("%d lists, the longest of %d labels", lists, longest)
	}
}

func TestKeysThatShareASlotAreToldApart(t *testing.T) {
	s := steer(t, []Rule{
		{ID: 1, Match: []Match{Exists("ab")}, Actions: []Action{Urgency(1)}},
		{ID: 2, Match: []Match{Exists("ac")}, Actions: []Action{Urgency(2)}},
		{ID: 3, Match: []Match{Equals("xy", "10")}, Actions: []Action{Urgency(3)}},
	})
	for metadata, want := range map[string]uint8{"ab": 1, "ac": 2, "ad": 0, "=1 xy=10": 3, "xz=10": 0, "xy=11": 0} {
		if got := s.send(object(metadata), 1).Priority; got != want {
			t.Errorf("%q has the urgency %d, want %d", metadata, got, want)
		}
	}
}

// FuzzPolicy runs any rule that a relay accepts over any properties.
func FuzzPolicy(f *testing.F) {
	for _, r := range paperRules() {
		f.Add((&ruleMessage{rule: r}).encode(), []byte(paperGroup()[1].Properties))
	}
	f.Fuzz(func(t *testing.T, body, properties []byte) {
		var m ruleMessage
		if m.decode(body) != nil {
			return
		}
		if _, err := defaultLimits.check(&m.rule); err != nil {
			if reason := resultOf(0, err).reason; reason == "" || len(reason) > 200 {
				t.Errorf("reason %q", reason)
			}
			return
		}
		s := steer(t, []Rule{m.rule}, &flag{key: keyPending})
		d := s.send(&moqt.Outgoing{Object: moqt.Object{Properties: properties}}, 1)
		forged := slices.ContainsFunc(m.rule.Match, func(m Match) bool { return m.Key == keyPending })
		if d.Affinity != 0 || forged && !reflect.DeepEqual(d, scheduler.Directive{}) {
			t.Errorf("%+v gives the first object %+v", m.rule, d)
		}
	})
}
