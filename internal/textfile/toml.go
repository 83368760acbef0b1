package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2/unstable"
)

// Load reads the named TOML file into the struct that v points to, as [Decode] does.
func Load[T any](name string, v *T) error {
	text, err := Read(name, MaxSize)
	if err != nil {
		return err
	}
	return decode(name, text, reflect.ValueOf(v).Elem())
}

// Decode reads the bytes of a TOML file into the struct that v points to. The
// name is for errors.
//
// A key matches the field with its `toml` tag in any letter case, and a key
// that matches none is an error. The keys of a map stay as typed. Fields that
// the file leaves out keep their values. A type that implements
// [encoding.TextUnmarshaler] gets any value that is not a table.
func Decode[T any](name string, data []byte, v *T) error {
	text, err := Text(name, data, MaxSize)
	if err != nil {
		return err
	}
	return decode(name, text, reflect.ValueOf(v).Elem())
}

// A decoder places go-toml's expressions itself, because toml.Unmarshal neither
// keeps their lines nor sees that [[Rule]] continues [[rule]].
type decoder struct {
	parser   unstable.Parser
	newlines []int
}

// A scope is a struct or a map that keys are being decoded into.
type scope struct {
	Table
	value reflect.Value
	// prefix is the map's own key. A map records its entries in the Table of
	// the struct that holds it.
	prefix string
	// opened holds the latest scope under each key.
	opened map[string]*scope
}

func decode(name string, text []byte, v reflect.Value) error {
	var d decoder
	for i, c := range text {
		if c == '\n' {
			d.newlines = append(d.newlines, i)
		}
	}
	d.parser.Reset(text)
	root := newStructScope(Table{file: name}, v)
	current := root
	for d.parser.NextExpression() {
		var err error
		if node := d.parser.Expression(); node.Kind == unstable.KeyValue {
			err = d.keyValue(current, node)
		} else {
			current, err = d.header(root, node)
		}
		if err != nil {
			return err
		}
	}
	if err := d.parser.Error(); err != nil {
		return d.syntaxError(current, err)
	}
	return nil
}

func newStructScope(t Table, v reflect.Value) *scope {
	t.keys = map[string]position{}
	if field := v.FieldByName("Table"); field.IsValid() && field.Type() == reflect.TypeFor[Table]() {
		field.Set(reflect.ValueOf(t))
	}
	return &scope{Table: t, value: v, opened: map[string]*scope{}}
}

func (d *decoder) lineAt(offset int) int {
	before, _ := slices.BinarySearch(d.newlines, offset)
	return before + 1
}

func (d *decoder) syntaxError(s *scope, err error) error {
	e := &Error{File: s.file, Err: err}
	syntax, ok := errors.AsType[*unstable.ParserError](err)
	if !ok {
		return e
	}
	text := d.parser.Data()
	offset := max(0, min(cap(text)-cap(syntax.Highlight), len(text)-1))
	e.Line = d.lineAt(offset)
	start := bytes.LastIndexByte(text[:offset], '\n') + 1
	line, _, _ := strings.Cut(string(text[start:]), "\n")
	if key, _, ok := strings.Cut(line, "="); ok && len(key) < offset-start {
		e.Key = dotted(dotted(s.name, s.prefix), strings.TrimSpace(key))
	}
	before := strings.TrimRight(line[:min(len(line), offset-start)], " \t")
	culprit, _ := utf8.DecodeRune(text[offset:])
	if culprit >= utf8.RuneSelf {
		// The parser takes its first byte for the character.
		err = fmt.Errorf("unexpected character %#U", culprit)
		e.Err = err
	}
	switch {
	case culprit >= utf8.RuneSelf && unicode.In(culprit, unicode.Zs, unicode.Cf):
		e.Err = fmt.Errorf("a no-break or invisible space (%U), as pasted text has: use a plain space", culprit)
	case strings.HasPrefix(line, "```"):
		e.Err = errors.New("a Markdown fence: remove the lines that begin with ```")
	case strings.ContainsAny(line, "“”‘’„"):
		e.Err = fmt.Errorf(`%w (use straight quotes: ")`, err)
	case e.Key != "" && !strings.ContainsAny(before[strings.LastIndexByte(before, '=')+1:], `"'`):
		e.Err = fmt.Errorf(`%w (text and units go in quotes, as in "40ms")`, err)
	}
	return e
}

// A key is one part of a dotted key.
type key struct {
	name string
	line int
}

// walk opens all but the last part of the node's dotted key, and returns that.
func (d *decoder) walk(s *scope, node *unstable.Node) (*scope, key, error) {
	for parts := node.Key(); ; {
		parts.Next()
		k := key{string(parts.Node().Data), d.lineAt(int(parts.Node().Raw.Offset))}
		if parts.IsLast() {
			return s, k, nil
		}
		slot, err := s.find(k)
		if err != nil {
			return nil, k, err
		}
		if s = s.opened[slot.key]; s == nil {
			if s, err = slot.open(); err != nil {
				return nil, k, err
			}
		}
	}
}

func (d *decoder) header(root *scope, node *unstable.Node) (*scope, error) {
	s, k, err := d.walk(root, node)
	if err != nil {
		return nil, err
	}
	slot, err := s.find(k)
	if err != nil {
		return nil, err
	}
	if node.Kind == unstable.ArrayTable {
		return slot.appendTable()
	}
	if opened := s.opened[slot.key]; opened != nil && slot.value.Kind() != reflect.Slice {
		return opened, nil
	}
	return slot.open()
}

func (d *decoder) keyValue(s *scope, node *unstable.Node) error {
	s, k, err := d.walk(s, node)
	if err != nil {
		return err
	}
	slot, err := s.find(k)
	if err != nil {
		return err
	}
	if err := slot.claim(); err != nil {
		return err
	}
	if err := d.assign(slot, node.Value()); err != nil {
		return err
	}
	if s.value.Kind() == reflect.Map {
		s.value.SetMapIndex(reflect.ValueOf(k.name).Convert(s.value.Type().Key()), slot.value)
	}
	return nil
}

func (d *decoder) assign(slot slot, node *unstable.Node) error {
	slot.value = indirect(slot.value)
	switch {
	case slot.value.Kind() == reflect.Slice && !takesText(slot.value):
		return d.assignList(slot, node)
	case node.Kind == unstable.Array:
		return slot.errorf("want %s, not a list", describe(slot.value))
	case node.Kind == unstable.InlineTable:
		s, err := slot.enter()
		for pairs := node.Children(); err == nil && pairs.Next(); {
			err = d.keyValue(s, pairs.Node())
		}
		return err
	}
	if err := setScalar(slot.value, string(node.Data)); err != nil {
		return slot.errorf("%w", err)
	}
	return nil
}

// assignList takes a lone value for a list of one.
func (d *decoder) assignList(list slot, node *unstable.Node) error {
	list.value.Set(reflect.MakeSlice(list.value.Type(), 0, 0))
	if node.Kind != unstable.Array {
		return d.assign(list.grow(), node)
	}
	for items := node.Children(); items.Next(); {
		item := list.grow()
		if raw := items.Node().Raw; raw.Offset > 0 {
			item.line = d.lineAt(int(raw.Offset))
		}
		if err := d.assign(item, items.Node()); err != nil {
			return err
		}
	}
	return nil
}
