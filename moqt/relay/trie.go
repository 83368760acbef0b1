package relay

import (
	"maps"
	"slices"

	"github.com/plait-quic/plait/moqt"
)

// A trie files values under namespaces. The zero value is empty.
type trie[T comparable] struct {
	values   []T
	children map[string]*trie[T]
}

func (t *trie[T]) add(ns moqt.Namespace, value T) {
	for _, field := range ns {
		if t.children == nil {
			t.children = map[string]*trie[T]{}
		}
		if t.children[field] == nil {
			t.children[field] = &trie[T]{}
		}
		t = t.children[field]
	}
	t.values = append(t.values, value)
}

func (t *trie[T]) remove(ns moqt.Namespace, value T) {
	if len(ns) == 0 {
		t.values = without(t.values, value)
	} else if child := t.children[ns[0]]; child != nil {
		if child.remove(ns[1:], value); len(child.values)+len(child.children) == 0 {
			delete(t.children, ns[0])
		}
	}
}

// at returns the values of the namespace, until the trie changes.
func (t *trie[T]) at(ns moqt.Namespace) []T {
	for _, field := range ns {
		if t = t.children[field]; t == nil {
			return nil
		}
	}
	return t.values
}

// nearest is at for the longest prefix of the namespace that has values.
func (t *trie[T]) nearest(ns moqt.Namespace) []T {
	values := t.values
	for _, field := range ns {
		if t = t.children[field]; t == nil {
			break
		}
		if len(t.values) > 0 {
			values = t.values
		}
	}
	return values
}

// above returns the values of the namespace and of its prefixes, the shortest first.
func (t *trie[T]) above(ns moqt.Namespace) []T {
	values := slices.Clone(t.values)
	for _, field := range ns {
		if t = t.children[field]; t == nil {
			break
		}
		values = append(values, t.values...)
	}
	return values
}

// below visits the values of each namespace with the prefix, in an order that
// repeats from run to run. The trie must not change meanwhile.
func (t *trie[T]) below(prefix moqt.Namespace, visit func([]T)) {
	for _, field := range prefix {
		if t = t.children[field]; t == nil {
			return
		}
	}
	if len(t.values) > 0 {
		visit(t.values)
	}
	for _, field := range slices.Sorted(maps.Keys(t.children)) {
		t.children[field].below(nil, visit)
	}
}
