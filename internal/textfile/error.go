package textfile

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// An Error is a fault in a user's file, for which the command line exits 2.
type Error struct {
	File string
	Line int    // from 1, or 0 if the whole file is at fault
	Key  string // dotted, or empty
	Err  error
}

// Error returns one line, as in `rules.toml:7: rule.urgency: 300 is too large`.
func (e *Error) Error() string {
	text := e.File
	if e.Line > 0 {
		text += ":" + strconv.Itoa(e.Line)
	}
	if e.Key != "" {
		text += ": " + e.Key
	}
	return escape(text + ": " + e.Err.Error())
}

func (e *Error) Unwrap() error { return e.Err }

// IsError reports whether err is or wraps an [*Error].
func IsError(err error) bool {
	_, ok := errors.AsType[*Error](err)
	return ok
}

// escape spells out what would break the line or stay invisible on a terminal.
func escape(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// A Table remembers where a table and its keys stand in their file. Embed it in
// a struct, and [Decode] fills it, so that later validation can name the line.
type Table struct {
	file string
	name string // dotted, without indices
	line int
	keys map[string]position
}

// A position is a key's line, and its rank among the keys of its table.
type position struct{ line, rank int }

// Has reports whether the file gave the key, named as in its struct tag.
func (t Table) Has(key string) bool { return t.keys[key].line != 0 }

// Entries returns the keys of the map under key, in the order of the file.
func (t Table) Entries(key string) []string {
	var entries []string
	for name := range t.keys {
		if entry, ok := strings.CutPrefix(name, key+"."); ok {
			entries = append(entries, entry)
		}
	}
	rank := func(entry string) int { return t.keys[key+"."+entry].rank }
	slices.SortFunc(entries, func(a, b string) int { return rank(a) - rank(b) })
	return entries
}

// Errorf returns an [*Error] at a key of the table. An entry of a map is named
// "key.entry". The empty key, or one that the file lacks, gets the table's line.
func (t Table) Errorf(key, format string, args ...any) error {
	line := t.keys[key].line
	if line == 0 {
		field, _, _ := strings.Cut(key, ".")
		line = max(t.keys[field].line, t.line)
	}
	return &Error{File: t.file, Line: line, Key: dotted(t.name, key), Err: fmt.Errorf(format, args...)}
}

func dotted(table, key string) string {
	if table == "" || key == "" {
		return table + key
	}
	return table + "." + key
}
