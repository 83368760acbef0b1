package moqbench

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"gopkg.in/ini.v1"

	"github.com/plait-quic/plait/internal/textfile"
)

//go:embed profiles/*.ini
var builtins embed.FS

const maxTracks = 100

// A Profile is the tracks that each publisher sends.
type Profile struct {
	// Name is that of a built-in profile, or of the file.
	Name   string
	Tracks []Track
}

// Builtins returns the names of the profiles of the method's three scenarios.
func Builtins() []string { return []string{"audio", "audio-video", "meeting"} }

// Load reads the INI file of that name, or else the built-in profile. An error
// names the file, the line and the key.
func Load(name string) (*Profile, error) {
	if info, err := os.Stat(name); errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir() {
		if i, err := textfile.Choose("profile", name, Builtins()...); err == nil {
			name = Builtins()[i]
			text, _ := builtins.ReadFile("profiles/" + name + ".ini") // a test loads each
			return parseProfile(name, text)
		} else if !strings.ContainsAny(name, `./\`) {
			return nil, &textfile.Error{File: name, Err: fmt.Errorf("no such file, and %w", err)}
		}
	}
	text, err := textfile.Read(name, textfile.MaxSize)
	if err != nil {
		return nil, err
	}
	return parseProfile(name, text)
}

// The keys are those of qperf, whose profiles are the ones that people have.
const (
	keyNamespace       = "namespace"
	keyName            = "name"
	keyMode            = "track_mode"
	keyPriority        = "priority"
	keyTTL             = "ttl"
	keyInterval        = "time_interval"
	keyObjectsPerGroup = "objects_per_group"
	keyFirstObjectSize = "first_object_size"
	keyObjectSize      = "object_size"
	keyStartDelay      = "start_delay"
	keyDuration        = "total_transmit_time"
)

var (
	requiredKeys = []string{keyNamespace, keyName, keyMode, keyInterval, keyObjectsPerGroup, keyFirstObjectSize, keyObjectSize, keyDuration}
	allKeys      = append([]string{keyPriority, keyTTL, keyStartDelay}, requiredKeys...)
)

// A section is a track, with the lines where it and its keys stand.
type section struct {
	Track
	line int
	keys map[string]int
}

type profileParser struct {
	file     string
	sections []*section
}

func parseProfile(file string, text []byte) (*Profile, error) {
	p := &profileParser{file: file}
	for i, line := range strings.Split(string(text), "\n") {
		if key, err := p.read(i+1, strings.TrimSpace(line)); err != nil {
			return nil, &textfile.Error{File: file, Line: i + 1, Key: key, Err: err}
		}
	}
	if len(p.sections) == 0 {
		return nil, &textfile.Error{File: file, Err: errors.New("has no track: begin one with a line such as [Audio]")}
	}
	profile := &Profile{Name: file}
	for _, s := range p.sections {
		if key, err := s.check(profile.Tracks); err != nil {
			return nil, &textfile.Error{File: file, Line: max(s.keys[key], s.line), Key: key, Err: err}
		}
		profile.Tracks = append(profile.Tracks, s.Track)
	}
	return profile, nil
}

// headerComment would become part of a title if it held a bracket.
var headerComment = regexp.MustCompile(`^(\[.*?\])\s*[;#].*`)

// read takes one line. The INI library sees each by itself, since it does not
// say where a key stands, and lets a repeated one pass.
func (p *profileParser) read(number int, line string) (key string, err error) {
	if line == "" {
		return "", nil
	}
	file, err := ini.LoadSources(ini.LoadOptions{IgnoreContinuation: true}, []byte(headerComment.ReplaceAllString(line, "$1")))
	if err != nil {
		return "", errors.New("want [title] or key = value")
	}
	last := file.Sections()[len(file.Sections())-1]
	if line[0] == '[' {
		return "", p.begin(number, strings.TrimSpace(last.Name()))
	}
	if len(last.Keys()) == 0 {
		return "", nil // a comment
	}
	entry := last.Keys()[0]
	i, err := textfile.Choose("key", entry.Name(), allKeys...)
	if err != nil {
		return entry.Name(), err
	}
	if key = allKeys[i]; len(p.sections) == 0 {
		return key, errors.New("belongs to no track: begin one with a line such as [Audio]")
	}
	s := p.sections[len(p.sections)-1]
	if first := s.keys[key]; first != 0 {
		return key, fmt.Errorf("is already set on line %d", first)
	}
	s.keys[key] = number
	return key, s.set(key, entry.Value())
}

func (p *profileParser) begin(line int, title string) error {
	if i := slices.IndexFunc(p.sections, func(s *section) bool { return s.Title == title }); i >= 0 {
		return fmt.Errorf("[%s] already begins on line %d", title, p.sections[i].line)
	}
	if len(p.sections) == maxTracks {
		return fmt.Errorf("more than %d tracks", maxTracks)
	}
	track := Track{Title: title, Priority: 128, StartDelay: 5 * time.Second}
	p.sections = append(p.sections, &section{Track: track, line: line, keys: map[string]int{}})
	return nil
}

func (s *section) set(key, value string) (err error) {
	if value == "" {
		return errors.New("has no value")
	}
	switch key {
	case keyNamespace:
		s.Namespace = value
	case keyName:
		s.Name = value
	case keyMode:
		var mode int
		mode, err = textfile.Choose("mode", value, "stream", "datagram")
		s.Datagrams = mode == 1
	case keyPriority:
		priority, err := strconv.ParseUint(value, 10, 8)
		if s.Priority = uint8(priority); err != nil {
			return fmt.Errorf("%q is not a whole number from 0 to 255", value)
		}
	case keyObjectsPerGroup:
		if s.ObjectsPerGroup, err = strconv.Atoi(value); err != nil {
			return fmt.Errorf("%q is not a whole number", value)
		}
	case keyFirstObjectSize:
		s.FirstObjectSize, err = parseSize(value)
	case keyObjectSize:
		s.ObjectSize, err = parseSize(value)
	case keyInterval:
		s.Interval, err = parseTime(value)
	case keyTTL:
		s.TTL, err = parseWholeTime(value)
	case keyStartDelay:
		s.StartDelay, err = parseWholeTime(value)
	case keyDuration:
		s.Duration, err = parseWholeTime(value)
	}
	return err
}

func (s *section) check(earlier []Track) (key string, err error) {
	for _, key := range requiredKeys {
		if unused := key == keyObjectSize && s.ObjectsPerGroup == 1; s.keys[key] == 0 && !unused {
			return key, fmt.Errorf("is missing from [%s]", s.Title)
		}
	}
	if other := s.clash(earlier); other != nil {
		return keyName, fmt.Errorf("[%s] has the same namespace and name", other.Title)
	}
	return s.Track.check()
}

func parseSize(value string) (int, error) {
	var size textfile.Size
	err := size.Set(value)
	return int(min(size, maxObjectSize+1)), err
}

var (
	bareNumber = regexp.MustCompile(`^[-+]?[\d.,]+$`)
	// thousands may as well be 35 as 35000.
	thousands = regexp.MustCompile(`^\d{1,3}\.\d{3}$`)
)

// parseTime reads milliseconds, or a time with its unit.
func parseTime(value string) (time.Duration, error) {
	var d textfile.Duration
	if !bareNumber.MatchString(value) {
		err := d.Set(value)
		return d.Std(), err
	}
	if d.Set(value+"ms") != nil {
		return 0, fmt.Errorf("%q is not a time: write milliseconds, such as 5000 or 33.33", value)
	}
	return d.Std(), nil
}

// parseWholeTime is parseTime for a key where a fraction is more likely a mistake.
func parseWholeTime(value string) (time.Duration, error) {
	if thousands.MatchString(value) {
		return 0, fmt.Errorf("%q is ambiguous: write whole milliseconds without a separator, or give a unit", value)
	}
	return parseTime(value)
}
