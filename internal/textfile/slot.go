package textfile

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
)

// A slot is the place for the value of one key.
type slot struct {
	in    *scope
	key   string // as in the scope's Table
	line  int
	value reflect.Value
}

func (s *scope) find(k key) (slot, error) {
	found := slot{in: s, key: dotted(s.prefix, k.name), line: k.line}
	if s.value.Kind() == reflect.Map {
		found.key = s.prefix + "." + k.name
		found.value = reflect.New(s.value.Type().Elem()).Elem()
		return found, nil
	}
	var names []string
	for _, field := range reflect.VisibleFields(s.value.Type()) {
		name, _, _ := strings.Cut(field.Tag.Get("toml"), ",")
		if name == "" || name == "-" {
			continue
		}
		if strings.EqualFold(name, k.name) {
			found.key, found.value = name, s.value.FieldByIndex(field.Index)
			return found, nil
		}
		names = append(names, name)
	}
	return found, found.errorf("unknown key%s", suggest(k.name, names))
}

func (s slot) errorf(format string, args ...any) error {
	return &Error{File: s.in.file, Line: s.line, Key: dotted(s.in.name, s.key), Err: fmt.Errorf(format, args...)}
}

// claim records that the file gives the key, which it may do once.
func (s slot) claim() error {
	if first := s.in.keys[s.key].line; first != 0 {
		return s.errorf("given twice, first on line %d", first)
	}
	s.in.keys[s.key] = position{s.line, len(s.in.keys)}
	return nil
}

// open begins the table that a header or a dotted key names.
func (s slot) open() (*scope, error) {
	if s.value.Kind() == reflect.Slice && isTable(s.value.Type().Elem()) {
		return nil, s.errorf("each of these begins with [[%s]]", dotted(s.in.name, s.key))
	}
	if s.in.value.Kind() == reflect.Map {
		return nil, s.errorf("want %s, not a table (a key with a dot goes in quotes)", describe(s.value))
	}
	if err := s.claim(); err != nil {
		return nil, err
	}
	opened, err := s.enter()
	s.in.opened[s.key] = opened
	return opened, err
}

// appendTable begins the table that a [[header]] names.
func (s slot) appendTable() (*scope, error) {
	if s.value.Kind() != reflect.Slice || s.in.value.Kind() == reflect.Map {
		return nil, s.errorf("want %s, not a list of tables", describe(s.value))
	}
	if s.in.opened[s.key] == nil {
		if err := s.claim(); err != nil {
			return nil, err
		}
		s.value.SetZero()
	}
	opened, err := s.grow().enter()
	s.in.opened[s.key] = opened
	return opened, err
}

// grow returns the slot of a new last element.
func (s slot) grow() slot {
	s.value.Set(reflect.Append(s.value, reflect.Zero(s.value.Type().Elem())))
	s.value = s.value.Index(s.value.Len() - 1)
	return s
}

func (s slot) enter() (*scope, error) {
	v := indirect(s.value)
	switch {
	case !isTable(v.Type()):
		return nil, s.errorf("want %s, not a table", describe(v))
	case v.Kind() == reflect.Struct:
		return newStructScope(Table{file: s.in.file, name: dotted(s.in.name, s.key), line: s.line}, v), nil
	}
	v.Set(reflect.MakeMap(v.Type()))
	return &scope{Table: s.in.Table, value: v, prefix: s.key}, nil
}

func isTable(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() == reflect.Struct {
		for field := range t.Fields() {
			if field.Tag.Get("toml") != "" || field.Anonymous {
				return true
			}
		}
	}
	return t.Kind() == reflect.Map
}

// indirect follows a pointer, allocating what it points to.
func indirect(v reflect.Value) reflect.Value {
	if v.Kind() != reflect.Pointer {
		return v
	}
	if v.IsNil() {
		v.Set(reflect.New(v.Type().Elem()))
	}
	return v.Elem()
}

func takesText(v reflect.Value) bool {
	return reflect.PointerTo(v.Type()).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

func describe(v reflect.Value) string {
	switch v = indirect(v); {
	case takesText(v) || v.Kind() == reflect.String:
		return "one value"
	case v.Kind() == reflect.Bool:
		return "true or false"
	case v.Kind() == reflect.Slice:
		return "a list"
	case v.CanFloat():
		return "a number"
	case v.CanUint():
		return fmt.Sprintf("a whole number from 0 to %d", uint64(math.MaxUint64)>>(64-v.Type().Bits()))
	case v.CanInt():
		return "a whole number"
	}
	return "a table"
}

// setScalar goes by a value's spelling, not its TOML type, so that quotes never
// matter: layer = 0 is the text "0", and priority = "30" the number.
func setScalar(v reflect.Value, text string) error {
	if takesText(v) {
		return v.Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(text))
	}
	word := strings.ToLower(strings.TrimSpace(text))
	base := 0
	if !strings.ContainsAny(word, "xob_") {
		base = 10 // a leading zero does not mean octal
	}
	switch {
	case v.Kind() == reflect.String:
		v.SetString(text)
		return nil
	case v.Kind() == reflect.Bool && (word == "true" || word == "false"):
		v.SetBool(word == "true")
		return nil
	case v.CanInt():
		n, err := strconv.ParseInt(word, base, v.Type().Bits())
		if errors.Is(err, strconv.ErrRange) {
			return fmt.Errorf("%.64s is out of range", word)
		} else if err == nil {
			v.SetInt(n)
			return nil
		}
	case v.CanUint():
		if n, err := strconv.ParseUint(strings.TrimPrefix(word, "+"), base, v.Type().Bits()); err == nil {
			v.SetUint(n)
			return nil
		}
	case v.CanFloat():
		x, err := strconv.ParseFloat(strings.ReplaceAll(word, "_", ""), v.Type().Bits())
		if err == nil && !math.IsNaN(x) && !math.IsInf(x, 0) {
			v.SetFloat(x)
			return nil
		}
	}
	return fmt.Errorf("want %s, not %.64q", describe(v), text)
}
