package lab

import (
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/plait-quic/plait/internal/textfile"
)

const (
	maxDuration = 10 * time.Hour
	// maxTables bounds the tables of one kind in a file.
	maxTables = 64
)

// A Scenario is a network, the traffic on it, and the configs to compare. The
// exported fields may be changed before it is run.
type Scenario struct {
	Name string
	// Duration is how long the flows send. Warmup is the part of it that the
	// figures leave out.
	Duration, Warmup time.Duration
	// Clock is the time past the minute at which a run starts.
	Clock   time.Duration
	Configs []Config

	dir  string // that file names are relative to
	file scenarioFile
}

// A Config is one way to carry a scenario's flows.
type Config struct {
	Name string
	// Scheduler is a registered name, by default "directive".
	Scheduler string
	// Rules is a built-in set or a rule file, which the video's subscriber installs.
	Rules string
	// Paths names the paths to use, by default all.
	Paths []string
	// Controller and Delivery, if set, replace those of all paths and flows.
	Controller, Delivery string
	// IgnoreClasses sends every flow in the same class.
	IgnoreClasses bool

	source textfile.Table
}

type scenarioFile struct {
	textfile.Table
	Duration    textfile.Duration `toml:"duration"`
	Warmup      textfile.Duration `toml:"warmup"`
	Clock       clock             `toml:"clock"`
	Paths       []pathTable       `toml:"path"`
	Bottlenecks []linkTable       `toml:"bottleneck"`
	Flows       []flowTable       `toml:"flow"`
	Rivals      []rivalTable      `toml:"rival"`
	Configs     []configTable     `toml:"config"`
}

type configTable struct {
	textfile.Table
	Name       string   `toml:"name"`
	Scheduler  string   `toml:"scheduler"`
	Rules      string   `toml:"rules"`
	Paths      []string `toml:"paths"`
	Controller string   `toml:"controller"`
	Delivery   string   `toml:"delivery"`
	Classes    bool     `toml:"classes"`
}

// A clock is the second of the minute, so it needs no unit.
type clock textfile.Duration

func (c *clock) UnmarshalText(text []byte) error {
	if strings.Trim(string(text), "0123456789.") == "" {
		text = append(slices.Clip(text), 's')
	}
	return (*textfile.Duration)(c).UnmarshalText(text)
}

//go:embed scenarios/*.toml
var builtins embed.FS

// Builtins returns the names of the built-in scenarios.
func Builtins() []string {
	files, _ := fs.Glob(builtins, "scenarios/*.toml") // the pattern is well formed
	for i, file := range files {
		files[i] = stem(file)
	}
	return files
}

func stem(file string) string { return strings.TrimSuffix(filepath.Base(file), filepath.Ext(file)) }

// Builtin returns the built-in scenario of that name, in any letter case.
func Builtin(name string) (*Scenario, error) {
	names := Builtins()
	i, err := textfile.Choose("scenario", name, names...)
	if err != nil {
		return nil, &textfile.Error{File: name, Err: fmt.Errorf("no such file, and %w", err)}
	}
	data, err := builtins.ReadFile("scenarios/" + names[i] + ".toml")
	if err != nil {
		return nil, err
	}
	return Parse(names[i]+".toml", data)
}

// Load reads a scenario file or, if there is no file of that name, returns the
// built-in scenario.
func Load(name string) (*Scenario, error) {
	if !namesFile(name, name) {
		return Builtin(name)
	}
	data, err := textfile.Read(name, textfile.MaxSize)
	if err != nil {
		return nil, err
	}
	return Parse(name, data)
}

// namesFile reports whether a word that could also name something built in
// stands for a file: it looks like one, or there is one at path.
func namesFile(word, path string) bool {
	info, err := os.Stat(path)
	return stem(word) != word || err == nil && !info.IsDir()
}

// Parse reads the text of the named scenario file, and the traces that it names.
// An error gives the file, line and key. The names of controllers, schedulers and
// rule sets are looked up later, when a config is run.
func Parse(name string, data []byte) (*Scenario, error) {
	s := &Scenario{Name: stem(name), dir: filepath.Dir(name)}
	f := &s.file
	if err := textfile.Decode(name, data, f); err != nil {
		return nil, err
	}
	s.Duration, s.Warmup, s.Clock = f.Duration.Std(), f.Warmup.Std(), time.Duration(f.Clock)
	for _, c := range f.Configs {
		s.Configs = append(s.Configs, Config{
			Name: c.Name, Scheduler: c.Scheduler, Rules: c.Rules, Paths: c.Paths, Controller: c.Controller,
			Delivery: c.Delivery, IgnoreClasses: c.Has("classes") && !c.Classes, source: c.Table,
		})
	}
	if len(s.Configs) == 0 {
		s.Configs = []Config{{Name: "default", source: f.Table}}
	}
	for _, check := range []func() error{s.checkTimes, s.readLinks, s.readFlows, s.checkConfigs} {
		if err := check(); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *Scenario) checkTimes() error {
	f := &s.file
	switch {
	case s.Duration <= 0 || s.Duration > maxDuration:
		return f.Errorf("duration", `must be given, above zero and at most 10h, as in "30s"`)
	case s.Warmup < 0 || s.Warmup >= s.Duration:
		return f.Errorf("warmup", "%v leaves nothing of the duration, %v", s.Warmup, s.Duration)
	case s.Clock < 0 || s.Clock >= time.Minute:
		return f.Errorf("clock", "is the second of the minute, so must be below 60s")
	}
	return nil
}

func (s *Scenario) checkConfigs() error {
	var names nameSet
	for _, c := range s.Configs {
		if err := names.add(c.source, c.Name); err != nil {
			return err
		}
		if _, err := s.usedPaths(c); err != nil {
			return err
		}
		if c.Delivery != "" {
			if _, err := textfile.Choose("delivery", c.Delivery, deliveries...); err != nil {
				return c.source.Errorf("delivery", "%w", err)
			}
		}
		if c.Rules != "" && !slices.ContainsFunc(s.file.Flows, flowTable.isVideo) {
			return c.source.Errorf("rules", `rules steer video, and no flow is of kind "svc"`)
		}
	}
	return nil
}

// usedPaths reports, for each path of the scenario, whether c uses it.
func (s *Scenario) usedPaths(c Config) ([]bool, error) {
	if len(c.Paths) == 0 && c.source.Has("paths") {
		return nil, c.source.Errorf("paths", "is empty: leave it out to use all paths")
	}
	used := slices.Repeat([]bool{len(c.Paths) == 0}, len(s.file.Paths))
	for _, name := range c.Paths {
		i, err := s.findPath(name)
		if err != nil {
			return nil, c.source.Errorf("paths", "%w", err)
		}
		used[i] = true
	}
	return used, nil
}

func (s *Scenario) findPath(name string) (int, error) {
	return textfile.Choose("path", name, namesOf(s.file.Paths, func(p pathTable) string { return p.Name })...)
}

// resolve returns where a file that the scenario names is.
func (s *Scenario) resolve(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(s.dir, name)
}

func namesOf[T any](tables []T, name func(T) string) []string {
	names := make([]string, len(tables))
	for i, t := range tables {
		names[i] = name(t)
	}
	return names
}

// A nameSet holds the names of tables that must be told apart.
type nameSet []string

func (set *nameSet) add(t textfile.Table, name string) error {
	switch {
	case strings.TrimSpace(name) == "":
		return t.Errorf("name", "must be given")
	case strings.ContainsFunc(name, unicode.IsControl):
		return t.Errorf("name", "%q holds a control character", name)
	case slices.ContainsFunc(*set, func(other string) bool { return strings.EqualFold(name, other) }):
		return t.Errorf("name", "%q is used twice", name)
	case len(*set) == maxTables:
		return t.Errorf("", "a scenario has at most %d of these", maxTables)
	}
	*set = append(*set, name)
	return nil
}

// exactlyOne checks that a table has one of two keys that exclude each other.
func exactlyOne(t textfile.Table, a, b string) error {
	if !t.Has(a) && !t.Has(b) {
		return t.Errorf(a, "must be given, or else %s", b)
	}
	return notBoth(t, a, b)
}

func notBoth(t textfile.Table, a, b string) error {
	if t.Has(a) && t.Has(b) {
		return t.Errorf(b, "cannot be given together with %s", a)
	}
	return nil
}
