package moqt

import (
	"fmt"
	"slices"
	"strings"

	"github.com/plait-quic/plait/moqt/internal/wire"
)

// A Namespace has up to 32 fields, none of them empty. They are compared byte
// for byte.
type Namespace []string

// ParseNamespace splits s at its slashes.
func ParseNamespace(s string) (Namespace, error) {
	ns := Namespace(strings.Split(s, "/"))
	if err := wire.CheckName(ns, ""); err != nil {
		return nil, fmt.Errorf("bad namespace %q: %w", s, err)
	}
	return ns, nil
}

// String joins the fields with slashes.
func (ns Namespace) String() string { return strings.Join(ns, "/") }

// HasPrefix reports whether ns begins with all the fields of prefix.
func (ns Namespace) HasPrefix(prefix Namespace) bool {
	return len(ns) >= len(prefix) && slices.Equal(ns[:len(prefix)], prefix)
}

// A FullName identifies a track.
type FullName struct {
	Namespace Namespace
	Name      string
}

// String returns the namespace and the name, with a slash between them.
func (n FullName) String() string { return n.Namespace.String() + "/" + n.Name }

// Key returns a string that no other name shares, for use in maps.
func (n FullName) Key() string {
	var b []byte
	for _, field := range n.Namespace {
		b = wire.AppendBytes(b, field)
	}
	return string(wire.AppendBytes(b, n.Name))
}
