package moqbench

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plait-quic/plait/internal/textfile"
)

const camera = `; a comment
[Front camera] ; see [1]
namespace = cam/{}      ; one per publisher
name = HD
track_mode = stream
priority = 3
ttl = 5000
time_interval = 33.33
objects_per_group = 150
first_object_size = 64000
object_size = 8000
start_delay = 1000
total_transmit_time = 35000
`

func load(t *testing.T, name string) *Profile {
	t.Helper()
	profile, err := Load(name)
	if err != nil {
		t.Fatal(err)
	}
	return profile
}

func save(t *testing.T, text string) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "p.ini")
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

func TestProfilesAsPeopleSaveThem(t *testing.T) {
	want := []Track{{
		Title: "Front camera", Namespace: "cam/{}", Name: "HD", Priority: 3, TTL: 5 * time.Second, Interval: 33330 * time.Microsecond,
		ObjectsPerGroup: 150, FirstObjectSize: 64000, ObjectSize: 8000, StartDelay: time.Second, Duration: 35 * time.Second,
	}}
	utf16 := "\xff\xfe" + strings.Join(strings.Split(camera, ""), "\x00") + "\x00"
	for _, text := range []string{
		camera, utf16, strings.TrimSpace(camera),
		"\ufeff" + strings.ReplaceAll(camera, "\n", "\r\n"),
		strings.NewReplacer(" = ", "\t:\t", "\n", " \n\n\t", ";", "#").Replace(camera),
		strings.NewReplacer("track_mode", "Track_Mode", "stream", "STREAM", "HD", `"HD"`, "[Front", "[ Front").Replace(camera),
		strings.NewReplacer("35000", "35 s", "33.33", "33.33MS", "64000", "64 kB").Replace(camera),
	} {
		if got := load(t, save(t, text)).Tracks; !slices.Equal(got, want) {
			t.Errorf("%q:\ngot  %+v\nwant %+v", text, got, want)
		}
	}
}

func TestABadProfileNamesLineAndKey(t *testing.T) {
	for _, tt := range []struct{ old, new, want string }{
		{"priority", "priorty", `:6: priorty: unknown key "priorty": did you mean "priority"?`},
		{"= 3\n", "= 256\n", ":6: priority: "},
		{"= 3\n", "=\n", ":6: priority: has no value"},
		{"stream", "straem", `:5: track_mode: unknown mode "straem": did you mean "stream"?`},
		{"stream", "datagram", ":10: first_object_size: 64000 bytes do not fit in a datagram"},
		{"33.33", "33,33", ":8: time_interval: \"33,33\" is not a time"},
		{"33.33", "0", ":8: time_interval: must be between"},
		{"33.33", "NaN", ":8: time_interval: "},
		{"35000", "35.000", `:13: total_transmit_time: "35.000" is ambiguous`},
		{"35000", "-1", ":13: total_transmit_time: "},
		{"35000", "160h", ":13: total_transmit_time: makes more than"},
		{"150", "0", ":9: objects_per_group: must be at least 1"},
		{"8000", "24", ":11: object_size: must be between 25"},
		{"8000", "1TB", ":11: object_size: "},
		{"cam/", "cam//", ":3: namespace: "},
		{"name = HD\n", "", ":2: name: is missing from [Front camera]"},
		{"ttl =", "ttl", ":7: want [title] or key = value"},
		{"ttl", "PRIORITY", ":7: priority: is already set on line 6"},
		{"[Front camera] ; see [1]", "", ":3: namespace: belongs to no track"},
		{"35000\n", "35000\n" + camera, ":15: [Front camera] already begins on line 2"},
		{"35000\n", "35000\n" + strings.Replace(camera, "Front", "Rear", 1), ":17: name: [Front camera] has the same"},
		{camera, "; nothing\n", ": has no track"},
	} {
		_, err := Load(save(t, strings.Replace(camera, tt.old, tt.new, 1)))
		if !textfile.IsError(err) || !strings.Contains(err.Error(), "p.ini"+tt.want) {
			t.Errorf("with %.20q: %v, want %q", tt.new, err, tt.want)
		}
	}
}

func TestBuiltinsAreTheMethodsScenarios(t *testing.T) {
	for name, want := range map[string][]int{"Audio": {48000}, "audio-video": {48000, 669774}, "meeting": {48000, 669774}} {
		var rates []int
		for _, track := range load(t, name).Tracks {
			rates = append(rates, int(track.bitsPerSecond()+0.5))
		}
		if !slices.Equal(rates, want) {
			t.Errorf("%s sends %v bit/s, want %v", name, rates, want)
		}
	}
	if _, err := Load("meetng"); !textfile.IsError(err) || !strings.Contains(err.Error(), `did you mean "meeting"`) {
		t.Errorf("a mistyped name: %v", err)
	}
}

func TestCheck(t *testing.T) {
	numbered, fixed := load(t, "audio"), load(t, save(t, strings.Replace(camera, "{}", "1", 1)))
	for want, config := range map[string]Config{
		"tracks":       {Subscribers: 1},
		"at least one": {Profile: numbered, Subscribers: -1},
		"not both":     {Profile: numbered, Subscribers: 1, Meetings: 1, Size: 2},
		"at least 2":   {Profile: numbered, Meetings: 1, Size: 1},
		"at most":      {Profile: numbered, Meetings: 1, Size: 1 << 30},
		"needs {}":     {Profile: fixed, Meetings: 1, Size: 2},
		"cannot watch": {Profile: numbered, Subscribers: 1, RelayPID: -1},
	} {
		if err := config.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzProfile(f *testing.F) {
	f.Add([]byte(camera))
	f.Add([]byte("[DEFAULT]\n\"a\" = `b\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		profile, err := parseProfile("p.ini", text)
		if err == nil {
			err = (&Config{Profile: profile, Subscribers: 1}).Check()
		}
		if err != nil && (!textfile.IsError(err) || strings.Contains(err.Error(), "\n")) {
			t.Errorf("not one line that names the file: %v", err)
		}
	})
}
