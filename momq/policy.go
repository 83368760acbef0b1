package momq

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/scheduler"
)

// An installedRule is a rule that has passed its checks. It never changes, so
// all sessions share the operator's.
type installedRule struct {
	Rule
	effect
	// scope lists the prefixes of the namespaces that the rule steers, or is nil for all.
	scope []moqt.Namespace
	// hits counts the objects that an operator's rule has matched.
	hits *atomic.Uint64
}

func (r *installedRule) covers(ns moqt.Namespace) bool {
	return slices.ContainsFunc(r.scope, ns.HasPrefix)
}

func compareRules(a, b *installedRule) int {
	return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.ID, b.ID))
}

// A policy is the rules of a session, arranged so that an object's metadata is
// read once however many there are, and that nothing is allocated.
type policy struct {
	rules       []boundRule
	preferences preferenceCache

	// metadata and annotations hold the keys that rules mention. No key is in
	// both, which is what keeps a publisher from forging an annotation.
	metadata, annotations variables
	// objectID is nil unless a rule has an affinity.
	objectID *variable

	// The object at hand, and a serial number that outdates the variables of
	// the one before.
	object *moqt.Outgoing
	now    time.Time
	serial uint64
}

// A variable is the value of one key for the object at hand.
type variable struct {
	key       string
	annotator *Annotator // nil for metadata
	serial    uint64
	present   bool
	value     []byte
}

// variables finds a variable by its key.
type variables struct {
	byKey map[string]*variable
	// slots settle most keys without hashing them: one is nil if no key leads to
	// it, and crowded if several do.
	slots [slotCount]*variable
}

const slotCount = 64

var crowded = new(variable)

// slot takes a key that is not empty.
func slot[K string | []byte](key K) uint8 { return (uint8(len(key)) + 5*key[0]) % slotCount }

func (vs *variables) add(v *variable) {
	if vs.byKey == nil {
		vs.byKey = map[string]*variable{}
	}
	vs.byKey[v.key] = v
	if s := &vs.slots[slot(v.key)]; *s == nil {
		*s = v
	} else {
		*s = crowded
	}
}

func (vs *variables) find(key []byte) *variable {
	if len(key) == 0 {
		return nil
	}
	switch v := vs.slots[slot(key)]; {
	case v == nil || v.key == string(key):
		return v
	case v == crowded:
		return vs.byKey[string(key)]
	}
	return nil
}

// A boundRule is a rule whose keys are resolved to the variables of a policy.
type boundRule struct {
	*installedRule
	tests   []test
	follows *variable
}

type test struct {
	*variable
	exists bool
	want   string
}

// newPolicy takes the rules in the order in which they prevail.
func newPolicy(rules []*installedRule, annotators []Annotator) *policy {
	p := new(policy)
	bind := func(key string) *variable {
		table, v := &p.metadata, &variable{key: key}
		if i := slices.IndexFunc(annotators, func(a Annotator) bool { return a.Key == key }); i >= 0 {
			table, v.annotator = &p.annotations, &annotators[i]
		}
		if table.byKey[key] == nil {
			table.add(v)
		}
		return table.byKey[key]
	}
	for _, r := range rules {
		bound := boundRule{installedRule: r}
		// Metadata is tested first, so that an annotator is asked only if it decides.
		var annotated []test
		for _, m := range r.Match {
			if t := (test{bind(m.Key), m.Operator == OpExists, m.Value}); t.annotator != nil {
				annotated = append(annotated, t)
			} else {
				bound.tests = append(bound.tests, t)
			}
		}
		bound.tests = append(bound.tests, annotated...)
		if r.affinity != "" {
			bound.follows, p.objectID = bind(r.affinity), bind(keyObjectID)
		}
		p.rules = append(p.rules, bound)
	}
	return p
}

// direct merges into d the actions of the rules that o matches. It returns the
// object_id of the object that o is to follow, if any.
func (p *policy) direct(now time.Time, o *moqt.Outgoing, d *scheduler.Directive) (follow []byte, ok bool) {
	p.load(now, o)
	var v verdict
	p.preferences.reset()
rules:
	for i := range p.rules {
		r := &p.rules[i]
		if r.scope != nil && !r.covers(o.Name.Namespace) {
			continue
		}
		for j := range r.tests {
			t := &r.tests[j]
			if value, ok := p.lookup(t.variable); !ok || !t.exists && !equal(value, t.want) {
				continue rules
			}
		}
		v.merge(r)
		if r.prefer != nil {
			p.preferences.add(i)
		}
		if r.hits != nil {
			r.hits.Add(1)
		}
	}
	v.apply(now, d)
	if prefer := p.preferences.merged(p.rules); prefer != nil {
		d.Prefer = prefer
	}
	if v.affinity == nil {
		return nil, false
	}
	return p.lookup(v.affinity)
}

func (p *policy) load(now time.Time, o *moqt.Outgoing) {
	p.object, p.now = o, now
	p.serial++
	if p.metadata.byKey == nil {
		return
	}
	for key, value := range o.Properties.Metadata().All() {
		// The first of a repeated key counts.
		if v := p.metadata.find(key); v != nil && v.serial != p.serial {
			v.serial, v.present, v.value = p.serial, true, value
		}
	}
}

func (p *policy) lookup(v *variable) ([]byte, bool) {
	if v.serial != p.serial {
		p.annotate(v)
	}
	return v.value, v.present
}

// annotate settles a variable that the object's metadata has not.
func (p *policy) annotate(v *variable) {
	v.serial, v.present = p.serial, false
	if a := v.annotator; a != nil && a.Annotate != nil {
		if value, ok := a.Annotate(p.now, p.object); ok {
			v.present, v.value = true, append(v.value[:0], value...)
		}
	}
}

// equal settles most comparisons without a call.
func equal(b []byte, s string) bool {
	return len(b) == len(s) && (len(b) == 0 || b[0] == s[0] && (len(b) == 1 || string(b) == s))
}
