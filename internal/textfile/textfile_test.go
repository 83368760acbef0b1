package textfile

import (
	"fmt"
	"math"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

type testFile struct {
	Table
	Duration Duration   `toml:"duration"`
	Paths    []testPath `toml:"path"`
	Log      *struct {
		Verbose bool `toml:"verbose"`
	} `toml:"log"`
}

type testPath struct {
	Table
	Name    string            `toml:"name"`
	Addr    netip.Addr        `toml:"addr"`
	Labels  map[string]string `toml:"labels"`
	Weight  *uint8            `toml:"weight"`
	Offset  int               `toml:"offset"`
	Burst   float64           `toml:"burst"`
	Via     []string          `toml:"via"`
	Outages []struct {
		Length quantiles `toml:"length"`
	} `toml:"outage"`
}

// quantiles are written as a table or as one duration.
type quantiles map[string]Duration

func (q *quantiles) UnmarshalText(text []byte) error {
	var d Duration
	err := d.UnmarshalText(text)
	*q = quantiles{"all": d}
	return err
}

const sample = `# Zürich
Duration = "100 S"
log.verbose = true

[[path]]
name = "Sky"
addr = "127.0.0.2"
labels = { link = 0, Link = "Sat" }
weight = "010"
via = "a"

[[Path.OUTAGE]]
length = { p0 = "22ms" }

[[PATH]]
offset = -1_000
burst = 10
via = ["b",
  "c"]
[path.labels]
"a.b" = true

[[path.outage]]
length = "1s"
[[path.outage]]
length = "2s"
`

func TestFilesAreReadAsEditorsSaveThem(t *testing.T) {
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(sample, "\n", "\r\n"))
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	for name, data := range map[string]string{
		"plain":    sample,
		"BOM":      "\ufeff" + sample,
		"CRLF":     strings.ReplaceAll(sample, "\n", "\r\n"),
		"CR":       strings.ReplaceAll(sample, "\n", "\r"),
		"UTF-16LE": utf16(unicode.LittleEndian),
		"UTF-16BE": utf16(unicode.BigEndian),
	} {
		var f testFile
		if err := Decode("f", []byte(data), &f); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		a, b := f.Paths[0], f.Paths[1]
		got := fmt.Sprintln(f.Duration, f.Log.Verbose, a.Name, a.Addr, a.Labels, *a.Weight, a.Via, a.Outages,
			b.Weight, b.Offset, b.Burst, b.Via, b.Labels, b.Outages, b.Errorf("via", "bad"))
		const want = "1m40s true Sky 127.0.0.2 map[Link:Sat link:0] 10 [a] [{map[p0:22ms]}] " +
			"<nil> -1000 10 [b c] map[a.b:true] [{map[all:1s]} {map[all:2s]}] f:18: path.via: bad\n"
		if got != want {
			t.Errorf("%s:\n got %swant %s", name, got, want)
		}
	}
}

func TestErrorsNameFileLineAndKey(t *testing.T) {
	for text, want := range map[string]string{
		"\nduraton = 1":                           `f:2: duraton: unknown key: did you mean "duration"?`,
		"[[route]]":                               `f:1: route: unknown key: the nearest is "path" (have duration, path, log)`,
		"[[path]]\nNaame = 1":                     `f:2: path.Naame: unknown key: did you mean "name"?`,
		"duration = 5":                            `f:1: duration: "5" is not a duration`,
		"duration = '1s'\nDURATION = '2s'":        `f:2: duration: given twice, first on line 1`,
		"[[path]]\nlabels = {a = 1, a = 2}":       `f:2: path.labels.a: given twice`,
		"[[path]]\nlabels = {a.b = 1}":            `f:2: path.labels.a: want one value, not a table`,
		"[[path]]\nlabels = 'a'":                  `f:2: path.labels: want a table, not "a"`,
		"[[path]]\nweight = 256":                  `f:2: path.weight: want a whole number from 0 to 255, not "256"`,
		"[[path]]\noffset = 1.5":                  `f:2: path.offset: want a whole number`,
		"[[path]]\nburst = nan":                   `f:2: path.burst: want a number`,
		"[[path]]\nname = ['a']":                  `f:2: path.name: want one value, not a list`,
		"[[path]]\naddr = {}":                     `f:2: path.addr: want one value, not a table`,
		"[[path]]\nvia = [\n'a',\n{}]":            `f:4: path.via: want one value, not a table`,
		"[path]":                                  `f:1: path: each of these begins with [[path]]`,
		"[[path.outage]]":                         `f:1: path: each of these begins with [[path]]`,
		"[[log]]":                                 `f:1: log: want a table, not a list of tables`,
		"path = []\n[[path]]":                     `f:2: path: given twice`,
		"\nduration = 40ms":                       `go in quotes`,
		"[[path]]\nname = sky":                    `f:2: path.name: `,
		"[[path]]\nname = “sky”":                  `unexpected character U+201C '“' (use straight quotes`,
		"[[path]]\nname =\u00a0'sky'":             `f:2: path.name: a no-break or invisible space (U+00A0)`,
		"[[path]]\n\u200bname = 'sky'":            `f:2: a no-break or invisible space (U+200B)`,
		"```toml\n":                               `f:1: a Markdown fence`,
		"[[path]]\nname = \"sky\nvia = []":        `f:2: path.name: `,
		"[[path]]\nvia = [\n":                     `f:2: `,
		`"a\nb" = 1`:                              `f:1: a\nb: unknown key`,
		"\n# Z\xfcrich":                           `f:2: not text in a known encoding`,
		strings.Repeat("#", int(MaxSize)+1):       `f: larger than the limit of 1MiB`,
		"a = " + strings.Repeat("[", 1<<19) + "]": `f:1: a: `,
	} {
		err := Decode("f", []byte(text), new(testFile))
		if !IsError(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q:\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestValidationNamesTheLine(t *testing.T) {
	name := filepath.Join(t.TempDir(), "f")
	var f testFile
	if err := Load(name, &f); !IsError(err) || strings.Count(err.Error(), name) != 1 {
		t.Errorf("missing file: %v", err)
	}
	if err := os.WriteFile(name, []byte(sample), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := Load(name, &f); err != nil {
		t.Fatal(err)
	}
	p := f.Paths[1]
	for key, want := range map[string]string{
		"":           ":15: path: bad",
		"name":       ":15: path.name: bad",
		"labels.a.b": ":21: path.labels.a.b: bad",
		"labels.x":   ":20: path.labels.x: bad",
	} {
		if got := p.Errorf(key, "bad").Error(); got != name+want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if got := fmt.Sprint(f.Paths[0].Entries("labels")); got != "[link Link]" {
		t.Errorf("Entries: got %s, want the order of the file", got)
	}
	if p.Has("name") || !p.Has("burst") {
		t.Errorf("Has: name %v, burst %v", p.Has("name"), p.Has("burst"))
	}
}

func testQuantity[Q Duration | Rate | Size | Percent, P interface {
	*Q
	Set(string) error
	String() string
}](t *testing.T, good map[string]Q, bad ...string) {
	t.Helper()
	for text, want := range good {
		for _, text := range []string{text, P(&want).String()} {
			var got Q
			if err := P(&got).Set(text); err != nil || math.Abs(float64(got-want)) > 1e-12 {
				t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
			}
		}
	}
	for _, text := range append(bad, "", "x", "1 parsec", "1e999", "nan", "1 000") {
		var got Q
		if P(&got).Set(text) == nil {
			t.Errorf("%q: got %v, want an error", text, got)
		}
	}
}

func TestQuantities(t *testing.T) {
	testQuantity(t, map[string]Duration{"40ms": 40e6, "3.31 S": 3310e6, "1m30s": 90e9, "5\u00a0µs": 5e3, "0": 0},
		"40", "-1s", "1,5s", "1m30", "1.2.3s", "300000000h", "0 5s")
	testQuantity(t, map[string]Rate{"80Mbit": 80e6, "1.5 KBIT/S": 1500, "2gbps": 2e9, "8MBPS": 8e6}, "80", "80MB", "80MBps", "1Mbit 1bit")
	testQuantity(t, map[string]Size{"8KiB": 8192, "1100B": 1100, "1_100": 1100, "1.5 mb": 1.5e6}, "1.100B", "8K", "1,100B")
	testQuantity(t, map[string]Percent{"0.2%": 0.002, "100 %": 1, "0": 0}, "0.2", "101%", "0,2%")
}

func TestChoose(t *testing.T) {
	if i, err := Choose("mode", "HOLD", "drop", "hold"); i != 1 || err != nil {
		t.Errorf("got %d, %v", i, err)
	}
	const want = `unknown mode "dorp": did you mean "drop"?`
	if _, err := Choose("mode", "dorp", "hold", "drop"); err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(sample))
	f.Add([]byte("path = [{name = 'a', outage = [{length.p0 = '1s'}]}]\n[log]\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		err := Decode("f", data, new(testFile))
		if err != nil && (!IsError(err) || strings.ContainsAny(err.Error(), "\r\n")) {
			t.Errorf("not an Error of one line: %q", err)
		}
	})
}
